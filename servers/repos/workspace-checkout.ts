// A checkout in a group's workspace. Its hooks and settings are the agent's, so the hub never opens it: git runs in a
// short-lived sandbox, which has no token and nothing but that workspace.
import { Readable } from 'node:stream';
import { WORKSPACE_FOLDER } from '../../agent/contract.ts';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { MAX_OUTPUT_BYTES } from '../../hub/runtime/git.ts';
import type { OwnSite } from '../../hub/sandboxes/gate.ts';
import type { ShellMarks } from '../../hub/sandboxes/marks.ts';
import type { Gate } from '../../hub/sandboxes/proxy.ts';
import type { Workspaces, WorkspaceCommand } from '../../hub/sandboxes/sandbox.ts';
import type { Checkout } from './checkout.ts';
import { originOf } from './fetching.ts';
import { TRANSFER_MS, type Mirror, type Target } from './mirror.ts';

// Names reach these scripts as arguments, never as their text.
const FIND = 'if [ -e "$1/.git" ]; then echo repository; elif [ -e "$1" ] || [ -L "$1" ]; then echo other; fi';
const CLONE = `read -r _
folder=$1 part=$2 branch=$3 commit=$4; shift 4
rm -rf -- "$part"
trap 'rm -rf -- "$part"' EXIT
git -c init.defaultBranch="\${branch:-main}" clone "$@" "$part"
[ -z "$commit" ] || git -C "$part" checkout -q --detach "$commit"
mv -nT -- "$part" "$folder"`;
const GIT = 'env GIT_ALLOW_PROTOCOL=none git -c core.hooksPath=/dev/null -c core.fsmonitor=false'.split(' ');

export interface WorkspaceDeps {
  run: Workspaces['run'];
  shellMarks: ShellMarks;
  site: OwnSite;
}

export class WorkspaceCheckout implements Checkout {
  readonly mirror: Mirror;
  readonly where: string;
  readonly how = { commit: 'git commit', branch: 'git switch -c NAME', pull: 'git pull --rebase' };
  readonly #groupId: string;
  readonly #deps: WorkspaceDeps;

  constructor(deps: WorkspaceDeps, mirror: Mirror, groupId: string) {
    this.#deps = deps;
    this.mirror = mirror;
    this.#groupId = groupId;
    this.where = `${WORKSPACE_FOLDER}/${mirror.repo.name}`;
  }

  async find(signal: AbortSignal): ReturnType<Checkout['find']> {
    const found = String(await this.#run({ command: ['sh', '-c', FIND, 'find', this.where], signal })).trim();
    return found === 'repository' || found === 'other' ? found : 'nothing';
  }

  async clone(options: string[], { branch = '', commit = '' }: Target, signal: AbortSignal): Promise<void> {
    const { shellMarks, site } = this.#deps;
    const { repo } = this.mirror;
    const gate: Gate = async (url) => {
      if (url.host !== site.host) throw new Refusal('A checkout reaches only the hub.');
      return { answer: (request, response) => site.answer(this.#groupId, request, response) };
    };
    const part = `${WORKSPACE_FOLDER}/.${repo.name}.part`;
    shellMarks.set(this.#groupId);
    await this.#run({
      command: ['sh', '-ec', CLONE, 'clone', this.where, part, branch, commit, ...options, originOf(repo)],
      input: Readable.from(['the proxy is there\n']),
      gate,
      signal,
      limitMs: TRANSFER_MS,
    });
  }

  git(args: string[], input = ''): Promise<Buffer> {
    return this.#run({ command: [...GIT, `--git-dir=${this.where}/.git`, ...args], input: Readable.from([input]) });
  }

  #run(command: Omit<WorkspaceCommand, 'failure'>): Promise<Buffer> {
    const limits = { limitMs: 2 * MINUTE_MS, maxBytes: MAX_OUTPUT_BYTES };
    return this.#deps.run(this.#groupId, { failure: `git failed on ${this.where}`, ...limits, ...command });
  }
}
