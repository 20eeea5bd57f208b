// A checkout on the hub, for a group without a shell. Its files are a workspace area. Git's own folder lies beside them,
// where no tool reaches, so the agent can change what is committed and never what git runs.
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import type { Settings } from '../../hub/config/settings.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { git } from '../../hub/runtime/git.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { authorOf, type Checkout } from './checkout.ts';
import { submodulesOf } from './left-out.ts';
import { lines, removeLocks, TRANSFER_MS, unlessFailed, type Mirror, type Target } from './mirror.ts';

export class HubCheckout implements Checkout {
  readonly mirror: Mirror;
  readonly where: string;
  readonly how = { commit: 'repos_commit', branch: 'repos_switch and create', pull: 'repos_pull' };
  readonly folder: string;
  readonly files: string;
  readonly #gitDir: string;
  readonly #settings: Settings;
  /** Changes are made one at a time, and none is broken off half way. */
  readonly #inTurn = pLimit(1);
  #opened = false;

  constructor(settings: Settings, mirror: Mirror, groupId: string) {
    this.#settings = settings;
    this.mirror = mirror;
    this.where = `${mirror.repo.name}/`;
    this.folder = join(settings.hub.dataDir, 'repos', groupId, mirror.repo.name);
    this.files = join(this.folder, 'files');
    this.#gitDir = join(this.folder, 'git');
  }

  async find(): ReturnType<Checkout['find']> {
    if (!existsSync(this.#gitDir)) return existsSync(this.folder) ? 'other' : 'nothing';
    // A backup holds no empty folder.
    for (const path of [this.files, join(this.#gitDir, 'refs')]) mkdirSync(path, { recursive: true });
    if (!this.#opened) {
      removeLocks(this.#gitDir);
      await this.#restoreSubmoduleFolders();
    }
    this.#opened = true;
    return 'repository';
  }

  /** Without its empty folder, the next commit would delete a submodule. */
  async #restoreSubmoduleFolders(): Promise<void> {
    const missing = (await submodulesOf(this)).filter((folder) => !existsSync(join(this.files, folder)));
    for (const folder of missing) mkdirSync(join(this.files, folder), { recursive: true });
  }

  async clone(options: string[], { branch = 'main', commit }: Target, signal: AbortSignal): Promise<void> {
    const part = `${this.folder}.part`;
    const files = join(part, 'files');
    await rm(part, { recursive: true, force: true });
    mkdirSync(part, { recursive: true, mode: 0o700 });
    const how = { environment: this.#settings.source.environment, signal, deadlineMs: TRANSFER_MS };
    // A link becomes a file that holds its target, so none leads out.
    await git(['clone', '--no-local', '--config=core.symlinks=false', ...options, this.mirror.path, files], {
      ...how,
      protocols: ['file'],
      config: { 'init.defaultBranch': branch },
    });
    if (commit) await git(['checkout', '-q', '--detach', commit], { ...how, cwd: files });
    renameSync(join(files, '.git'), join(part, 'git'));
    renameSync(part, this.folder);
    this.#opened = true;
  }

  git(args: string[], input?: string): Promise<Buffer> {
    return git(args, {
      environment: this.#settings.source.environment,
      cwd: this.files,
      protocols: args[0] === 'fetch' ? ['file'] : [],
      config: authorOf(this.#settings, this.mirror.repo),
      env: { GIT_DIR: this.#gitDir, GIT_WORK_TREE: this.files, GIT_LITERAL_PATHSPECS: '1' },
      input,
    });
  }

  /** The files that differ from the last commit, a line each. */
  async changes(): Promise<string[]> {
    return lines(await this.git(['--no-optional-locks', 'status', '--porcelain', '--untracked-files=all']));
  }

  async diff(): Promise<string> {
    return (await this.#commitOf('HEAD')) ? this.#text(['diff', 'HEAD', '--']) : '';
  }

  /** Commits every change, and resolves with git's summary. */
  commit(message: string): Promise<string> {
    return this.#inTurn(async () => {
      await this.#branch();
      const conflicts = await this.#conflicts();
      const marks = ['grep', '-lE', '^(<{7}|>{7}) ', '--', ...conflicts];
      const marked = conflicts.length > 0 && (await this.git(marks).catch(unlessFailed));
      if (marked)
        throw new Refusal(`Conflict marks are left in ${listed([...new Set(lines(marked))])}. Edit them out first.`);
      if ((await this.changes()).length === 0 && !(await this.#commitOf('MERGE_HEAD')))
        throw new Refusal(
          `Nothing in ${this.where} has changed, apart from what its .gitignore names. Edit a file first.`,
        );
      await this.git(['add', '--all']);
      return this.#text(['commit', '--file=-'], message);
    });
  }

  /** Puts its own commits on top of the host's. Where they conflict it merges instead, so that one commit settles all. */
  pull(signal: AbortSignal): Promise<string> {
    return this.#inTurn(async () => {
      const branch = await this.#branch();
      if ((await this.changes()).length > 0 || (await this.#commitOf('MERGE_HEAD')))
        throw new Refusal(
          `${this.where} has changes that are not committed. Call repos_commit or repos_discard first.`,
        );
      await this.#fetch(signal);
      const theirs = `refs/remotes/origin/${branch}`;
      if (!(await this.#commitOf(theirs))) return `The host has no branch ${branch} yet, so there is nothing to pull.`;
      if (await this.#succeeds(['merge-base', '--is-ancestor', theirs, 'HEAD'])) return `${branch} is up to date.`;
      const done = `${branch} now has the host's commits.`;
      if ((await this.#succeeds(['merge-base', theirs, 'HEAD'])) && (await this.#succeeds(['rebase', theirs])))
        return done;
      await this.#succeeds(['rebase', '--abort']);
      try {
        await this.git(['merge', '--no-edit', theirs]);
        return done;
      } catch (error) {
        const conflicts = await this.#conflicts();
        if (conflicts.length === 0) throw error;
        return `Both sides changed ${listed(conflicts)}. Edit out the conflict marks, then call repos_commit.`;
      }
    });
  }

  /** Changes that are not committed come along. Git refuses where they would be lost. */
  switchTo(ref: string, create: boolean, signal: AbortSignal): Promise<string> {
    return this.#inTurn(async () => {
      const isOwn = await this.#succeeds(['show-ref', '--verify', `refs/heads/${ref}`]);
      if (create || isOwn) {
        await this.git(['switch', ...(create ? [`--create=${ref}`] : ['--', ref])]);
        return `${this.where} is on the branch ${ref}.`;
      }
      await this.#fetch(signal);
      const target = await this.mirror.resolve(ref);
      if (!target) throw new Refusal(`There is no branch, tag or commit "${ref}". For a new branch, set create.`);
      const tracking = [`--create=${ref}`, '--track', `refs/remotes/origin/${ref}`];
      await this.git(['switch', ...(target.commit ? ['--detach', target.commit] : tracking)]);
      return `${this.where} is ${target.commit ? `detached at ${ref}` : `on the branch ${ref}`}.`;
    });
  }

  /** What `discard` would take away: changes, and the commits that no branch or tag of the host's has. */
  async unpushed(): Promise<{ changes: string[]; commits: string[] }> {
    const log = ['log', '--format=%h %s', '--ignore-missing', 'HEAD', '--not', '--remotes=origin', '--tags', '--'];
    return { changes: await this.changes(), commits: lines(await this.git(log)) };
  }

  discard(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#succeeds(['rebase', '--abort']);
      const own = lines(
        await this.git([
          'rev-list',
          '--first-parent',
          '--ignore-missing',
          'HEAD',
          '--not',
          '--remotes=origin',
          '--tags',
          '--',
        ]),
      );
      const back = own.length > 0 ? await this.#commitOf(`${own.at(-1)}^`) : undefined;
      if (own.length > 0 && !back) await this.git(['update-ref', '-d', 'HEAD']);
      await this.git(['reset', '-q', '--hard', ...(back ? [back] : [])]);
      await this.git(['clean', '-qfd']);
    });
  }

  async #fetch(signal: AbortSignal): Promise<void> {
    await this.mirror.update(signal);
    const refspecs = ['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*'];
    await this.git(['fetch', '-q', '--prune', this.mirror.path, ...refspecs]);
  }

  async #branch(): Promise<string> {
    const branch = await this.#text(['branch', '--show-current']);
    if (!branch) throw new Refusal(`${this.where} is on no branch. Start one with ${this.how.branch}.`);
    return branch;
  }

  async #conflicts(): Promise<string[]> {
    return (await this.#text(['diff', '--name-only', '-z', '--diff-filter=U'])).split('\0').filter(Boolean);
  }

  #commitOf(name: string): Promise<string | undefined> {
    return this.#text(['rev-parse', '--verify', '-q', name]).catch(unlessFailed);
  }

  async #succeeds(args: string[]): Promise<boolean> {
    return (await this.git(args).catch(unlessFailed)) !== undefined;
  }

  async #text(args: string[], input?: string): Promise<string> {
    return String(await this.git(args, input)).trimEnd();
  }
}

const listed = (names: string[]): string => oneLine(names.join(', '), 2000);
