// A group's volumes, and the way files pass in and out of them. The hub never opens a path that an agent chose:
// a short-lived container does, which has no network, no token and nothing but that workspace.
import { posix } from 'node:path';
import { Readable } from 'node:stream';

import { HISTORY_FOLDERS, HOME_FOLDER, WORKSPACE_FOLDER } from '../../../agent/contract.ts';
import { forwardedTo } from '../../config/containers.ts';
import type { Settings } from '../../config/settings.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { Refusal } from '../../runtime/errors.ts';
import { collectUpTo } from '../../runtime/streams.ts';
import { oneLine } from '../../runtime/text.ts';
import { PROXY_ENVIRONMENT, proxyServer } from '../proxy.ts';
import type { Exec, ShellCommand, WorkspaceCommand, Workspaces } from '../sandbox.ts';
import type { Driver, Plan, Volume } from './driver.ts';
import { openTunnel } from './open-tunnel.ts';

const MAX_WRITE_BYTES = 100 * 2 ** 20;
/** An agent could swap a file for a pipe that never ends. */
const TRANSFER_MS = 120_000;
const WORKSPACE_ALONE: Volume[] = [{ kind: 'workspace', path: WORKSPACE_FOLDER }];

// Paths reach these scripts as arguments, never as their text.
const INSIDE = `refuse() { echo "$1" >&2; exit 1; }
path=$(realpath -m -- "$1")
case $path in ${WORKSPACE_FOLDER}/*) ;; *) refuse "a link leads out of the workspace, and is not followed" ;; esac`;
const READ = `${INSIDE}
[ -f "$path" ] || refuse "the workspace has no such file"
head -c "$2" -- "$path"`;
const WRITE = `${INSIDE}
folder=$(dirname -- "$path")
mkdir -p -- "$folder"
part=$(mktemp -p "$folder" .part.XXXXXX)
trap 'rm -f -- "$part"' EXIT
cat >"$part"
[ "$(wc -c <"$part")" = "$2" ] || refuse "it was cut short"
chmod 644 "$part"
mv -fT -- "$part" "$path"`;

/**
 * An agent without a shell has a home of its own, and cannot write the workspace. So nothing that was left by a
 * shell, be it a setting, a plugin or a session's permission, can hand one to a guest.
 */
export function volumesOf(shell: boolean): Volume[] {
  return [
    { kind: 'workspace', path: WORKSPACE_FOLDER, readOnly: !shell },
    { kind: shell ? 'home' : 'plain', path: HOME_FOLDER },
  ];
}

export class ContainerWorkspaces implements Workspaces {
  readonly #driver: Driver;
  readonly #settings: Settings;

  constructor(driver: Driver, settings: Settings) {
    this.#driver = driver;
    this.#settings = settings;
  }

  async read(groupId: string, path: string, maxBytes: number): Promise<Uint8Array> {
    const command = ['sh', '-ec', READ, 'read', inWorkspace(path), String(maxBytes + 1)];
    const bytes = await this.#run(groupId, false, { command, failure: `${path} cannot be read`, limitMs: TRANSFER_MS });
    if (bytes.length > maxBytes) throw tooLarge(path, maxBytes);
    return bytes;
  }

  async write(groupId: string, path: string, bytes: Uint8Array): Promise<void> {
    if (bytes.length > MAX_WRITE_BYTES) throw tooLarge(path, MAX_WRITE_BYTES);
    const command = ['sh', '-ec', WRITE, 'write', inWorkspace(path), String(bytes.length)];
    const input = Readable.from([bytes]);
    await this.#run(groupId, false, { command, input, failure: `${path} cannot be written`, limitMs: TRANSFER_MS });
  }

  async deleteHistories(groupId: string): Promise<void> {
    // OpenCode keeps its logins beside its history.
    const script = 'shopt -s dotglob; for folder; do rm -rf -- "$folder"/!(auth.json|mcp-auth.json) || exit; done';
    const command = ['bash', '-O', 'extglob', '-c', script, 'bash', ...HISTORY_FOLDERS];
    const wanted = { command, failure: `The histories of ${groupId} cannot be deleted`, limitMs: TRANSFER_MS };
    await this.#run(groupId, false, wanted, [{ kind: 'home', path: HOME_FOLDER }]);
  }

  export(groupId: string): Promise<Readable | undefined> {
    return this.#driver.exportWorkspace(groupId, () => this.#plan(groupId, ['true']));
  }

  remove(groupId: string): Promise<void> {
    return this.#driver.removeWorkspace(groupId);
  }

  async import(groupId: string, tar: Readable): Promise<void> {
    const command = ['tar', '-xf', '-', '-C', WORKSPACE_FOLDER];
    await this.#run(groupId, false, { command, input: tar, failure: `The workspace of ${groupId} cannot be restored` });
  }

  /** A program such as git takes orders from the workspace's files, so it counts as a shell. */
  run(groupId: string, wanted: WorkspaceCommand): Promise<Buffer> {
    return this.#run(groupId, true, wanted);
  }

  async #run(groupId: string, shell: boolean, wanted: WorkspaceCommand, volumes?: Volume[]): Promise<Buffer> {
    const { command, failure, input = Readable.from([]), gate, limitMs, maxBytes = Infinity, signal } = wanted;
    // The image may take minutes to build.
    const planning = this.#plan(groupId, command, volumes);
    const plan = await (signal ? unlessAborted(planning, signal) : planning);
    const child = await this.#driver.run({ ...plan, shell, env: gate && PROXY_ENVIRONMENT }, signal);
    const stop = (): void => void child.stop();
    const limit = limitMs === undefined ? undefined : setTimeout(stop, limitMs);
    signal?.addEventListener('abort', stop);
    try {
      signal?.throwIfAborted();
      if (gate) await openTunnel(child, { proxy: proxyServer(gate) });
      input.on('error', stop).pipe(child.stdin);
      const [output, complaint] = await Promise.all([
        collect(child.stdout, maxBytes, failure),
        collect(child.stderr, maxBytes, failure),
      ]);
      const how = await child.exited;
      if (how !== 'exit code 0') throw new Refusal(`${failure}: ${oneLine(String(complaint), 200) || how}.`);
      return output;
    } catch (error) {
      await child.stop();
      throw error;
    } finally {
      clearTimeout(limit);
      signal?.removeEventListener('abort', stop);
    }
  }

  /** The container is never an agent's: what the owner starts from the group's files must not find a token there. */
  async shell<T>(groupId: string, wanted: ShellCommand, work: (exec: Exec) => Promise<T>): Promise<T> {
    const { containers, hub } = this.#settings;
    const env = { ...forwardedTo(groupId, containers), ...PROXY_ENVIRONMENT, TZ: hub.timeZone };
    const plan = await this.#plan(groupId, ['cat']);
    const container = await this.#driver.run({ ...plan, role: 'shell', shell: true, env, volumes: volumesOf(true) });
    try {
      await openTunnel(container, { proxy: proxyServer(wanted.gate) });
      return await work(await container.exec(wanted.command, { terminal: wanted.terminal, whole: true }));
    } finally {
      await container.stop();
    }
  }

  async #plan(groupId: string, entrypoint: string[], volumes = WORKSPACE_ALONE): Promise<Plan> {
    const { runtime } = this.#settings.containers;
    const image = await this.#driver.image(runtime);
    return { role: 'files', groupId, shell: false, runtime, image, entrypoint, volumes };
  }
}

/** An agent names its files by their whole path as readily as by a relative one. */
function inWorkspace(path: string): string {
  const whole = posix.resolve(WORKSPACE_FOLDER, path);
  if (whole.startsWith(`${WORKSPACE_FOLDER}/`) && !/\p{Cc}/u.test(path)) return whole;
  throw new Refusal(`${JSON.stringify(path)} is not a file in the workspace. Copy it to ${WORKSPACE_FOLDER} first.`);
}

function tooLarge(path: string, maxBytes: number): Refusal {
  return new Refusal(`${path} is over the limit of ${maxBytes.toLocaleString('en')} bytes. Compress it or split it.`);
}

async function collect(output: Readable, maxBytes: number, failure: string): Promise<Buffer> {
  const bytes = await collectUpTo(output, maxBytes);
  if (!bytes) throw new Refusal(`${failure}: it gave more than ${maxBytes / 2 ** 20} MB. Ask for less at once.`);
  return bytes;
}
