// The hub's own bare copy of a repository. Checkouts fetch from it, and what they push passes through it: only objects
// come in, so no hook or setting of theirs does. It is a cache, and is made again when it is missing.
import { hash } from 'node:crypto';
import { existsSync, globSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { Repo } from '../../hub/config/repos.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { git, GitFailure, startGit, type GitOptions } from '../../hub/runtime/git.ts';
import { ANSWER_MS, remoteGit } from './remote.ts';

export const TRANSFER_MS = 20 * MINUTE_MS;
export const COMMIT = /^[\da-f]{7,64}$/i;

/** Where a checkout stands: on a branch, or detached at a commit. */
export type Target = { branch: string; commit?: undefined } | { branch?: undefined; commit: string };

export const lines = (output: string | Buffer): string[] => String(output).split('\n').filter(Boolean);

/** For a command whose failure is an answer. */
export const unlessFailed = (error: unknown): undefined | Promise<never> =>
  error instanceof GitFailure ? undefined : Promise.reject(error);

/** Those that a crash has left in git's own folder. */
export function removeLocks(cwd: string): void {
  for (const lock of globSync(['*.lock', 'refs/**/*.lock'], { cwd })) rmSync(join(cwd, lock), { force: true });
}

export function noSuchRef({ url, ref, variable }: Repo): Refusal {
  return new Refusal(`${url} has no branch, tag or commit "${ref}". Mend ${variable}_REF, or take it out.`);
}

export class Mirror {
  readonly repo: Repo;
  readonly path: string;
  readonly #settings: Settings;
  readonly #inTurn = pLimit(1);
  #opened = false;

  constructor(settings: Settings, repo: Repo) {
    this.#settings = settings;
    this.repo = repo;
    this.path = join(settings.hub.dataDir, 'cache', 'repos', `${repo.name}-${hash('sha256', repo.url).slice(0, 12)}`);
  }

  /** Brings its branches and tags to where the host has them. */
  update(signal: AbortSignal): Promise<void> {
    const { url } = this.repo;
    const work = async (): Promise<void> => {
      // A transfer may take minutes, and a host that is silent must not.
      await remoteGit(this.#settings, this.repo, ['ls-remote', '--heads', url], { signal, deadlineMs: ANSWER_MS });
      if (!existsSync(this.path)) return this.#create(signal);
      if (!this.#opened) removeLocks(this.path);
      this.#opened = true;
      await this.#remote(
        ['fetch', '-q', '--prune', url, '+refs/heads/*:refs/heads/*', '+refs/tags/*:refs/tags/*'],
        signal,
      );
    };
    return unlessAborted(this.#inTurn(work), signal);
  }

  async #create(signal: AbortSignal): Promise<void> {
    const part = `${this.path}.part`;
    await rm(part, { recursive: true, force: true });
    mkdirSync(dirname(part), { recursive: true, mode: 0o700 });
    await remoteGit(this.#settings, this.repo, ['clone', '-q', '--bare', this.repo.url, part], {
      signal,
      deadlineMs: TRANSFER_MS,
    });
    renameSync(part, this.path);
  }

  /** What the settings ask a checkout to be on. */
  async wanted(signal: AbortSignal): Promise<Target> {
    const { ref, url } = this.repo;
    if (ref) return (await this.resolve(ref)) ?? Promise.reject(noSuchRef(this.repo));
    const head = await this.#remote(['ls-remote', '--symref', url, 'HEAD'], signal);
    const [, branch] = /^ref: refs\/heads\/(\S+)/.exec(head) ?? [];
    if (branch) return { branch };
    // The host's default is a branch that does not exist yet, as in an empty repository or one made by hand.
    const all = lines(await this.git(['for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads']));
    const usual = all.find((name) => name === 'main') ?? all[0];
    return { branch: usual ?? (await this.git(['symbolic-ref', '--short', 'HEAD'])) };
  }

  async resolve(ref: string): Promise<Target | undefined> {
    if (await this.tipOf(ref)) return { branch: ref };
    const commit = (await this.#commitOf(`refs/tags/${ref}`)) ?? (COMMIT.test(ref) && (await this.#commitOf(ref)));
    return commit ? { commit } : undefined;
  }

  async tipOf(branch: string): Promise<string | undefined> {
    return this.git(['show-ref', '--verify', '--hash', `refs/heads/${branch}`]).catch(unlessFailed);
  }

  async accepts(branch: string): Promise<boolean> {
    return (await this.git(['check-ref-format', `refs/heads/${branch}`]).catch(unlessFailed)) !== undefined;
  }

  #commitOf(name: string): Promise<string | undefined> {
    return this.git(['rev-parse', '--verify', `${name}^{commit}`]).catch(unlessFailed);
  }

  /** Those of the commits that it has. */
  async known(commits: string[]): Promise<string[]> {
    const input = commits.map((commit) => `${commit}\n`).join('');
    const found = await this.git(['cat-file', '--batch-check=%(objecttype) %(objectname)'], input);
    return found.match(/(?<=^commit )\w+$/gm) ?? [];
  }

  /** Never with force: the host takes it only on top of what the branch has. */
  async push(commit: string, branch: string, signal: AbortSignal): Promise<void> {
    await this.#inTurn(async () => {
      await this.#remote(['push', '-q', this.repo.url, `${commit}:refs/heads/${branch}`], signal);
      await this.git(['update-ref', `refs/heads/${branch}`, commit]);
    });
  }

  async git(args: string[], input?: GitOptions['input'], env?: GitOptions['env']): Promise<string> {
    return String(await git(args, { ...this.#options(), input, env })).trimEnd();
  }

  /** One step of a fetch from it. Without a request, that is the list of its refs. */
  uploadPack(request: Buffer | undefined, signal: AbortSignal): ReturnType<typeof startGit> {
    const args = ['upload-pack', '--stateless-rpc', ...(request ? [] : ['--advertise-refs']), '.'];
    return startGit(args, { ...this.#options(), input: request, signal, deadlineMs: TRANSFER_MS });
  }

  #options(): GitOptions {
    return { environment: this.#settings.source.environment, cwd: this.path };
  }

  #remote(args: string[], signal: AbortSignal): Promise<string> {
    return remoteGit(this.#settings, this.repo, args, { cwd: this.path, signal, deadlineMs: TRANSFER_MS });
  }
}
