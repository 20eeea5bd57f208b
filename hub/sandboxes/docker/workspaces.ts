// A group's volumes, and the way files pass in and out of them. The hub never opens a path that an agent chose:
// a short-lived container does, which has no network, no token and nothing but that workspace.
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import type Docker from 'dockerode';
import { HOME_FOLDER, WORKSPACE_FOLDER } from '../../../agent/contract.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { Refusal } from '../../runtime/errors.ts';
import { oneLine } from '../../runtime/text.ts';
import { PROXY_ENVIRONMENT, proxyServer } from '../proxy.ts';
import type { WorkspaceCommand, WorkspaceFiles } from '../sandbox.ts';
import { createContainer, openTunnel, runContainer, type ContainerPlan } from './container.ts';
import { unlessStatus, type Engine } from './engine.ts';
import type { AgentImage } from './images.ts';

const MAX_WRITE_BYTES = 100 * 2 ** 20;
/** An agent could swap a file for a pipe that never ends. */
const TRANSFER_MS = 120_000;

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

export class Workspaces implements WorkspaceFiles {
  readonly #engine: Engine;
  readonly #image: AgentImage;

  constructor(engine: Engine, image: AgentImage) {
    this.#engine = engine;
    this.#image = image;
  }

  /**
   * An agent without a shell has a home of its own, and cannot write the workspace. So nothing that was left by a
   * shell, be it a setting, a plugin or a session's permission, can hand one to a guest.
   */
  mounts(groupId: string, shell: boolean): Docker.MountSettings[] {
    return [
      { ...this.#volume(groupId, 'workspace', WORKSPACE_FOLDER), ReadOnly: !shell },
      this.#volume(groupId, shell ? 'home' : 'plain', HOME_FOLDER),
    ];
  }

  async read(groupId: string, path: string, maxBytes: number): Promise<Uint8Array> {
    const command = ['sh', '-ec', READ, 'read', inWorkspace(path), String(maxBytes + 1)];
    const bytes = await this.run(groupId, { command, failure: `${path} cannot be read`, limitMs: TRANSFER_MS });
    if (bytes.length > maxBytes) throw tooLarge(path, maxBytes);
    return bytes;
  }

  async write(groupId: string, path: string, bytes: Uint8Array): Promise<void> {
    if (bytes.length > MAX_WRITE_BYTES) throw tooLarge(path, MAX_WRITE_BYTES);
    const command = ['sh', '-ec', WRITE, 'write', inWorkspace(path), String(bytes.length)];
    const input = Readable.from([bytes]);
    await this.run(groupId, { command, input, failure: `${path} cannot be written`, limitMs: TRANSFER_MS });
  }

  /** The workspace as a tar stream, with its links as links. `undefined` for a group that has never had one. */
  async export(groupId: string): Promise<Readable | undefined> {
    const engine = this.#engine;
    if (!(await engine.docker.getVolume(engine.name('workspace', groupId)).inspect().catch(unlessStatus(404)))) return;
    const container = await createContainer(engine, await this.#plan(groupId, ['true']));
    async function* archive(): AsyncGenerator<string | Buffer> {
      try {
        yield* await container.getArchive({ path: `${WORKSPACE_FOLDER}/.` });
      } finally {
        await engine.removeContainer(container.id);
      }
    }
    return Readable.from(archive(), { objectMode: false });
  }

  /** Unpacks over what is there. */
  async import(groupId: string, tar: Readable): Promise<void> {
    const command = ['tar', '-xf', '-', '-C', WORKSPACE_FOLDER];
    await this.run(groupId, { command, input: tar, failure: `The workspace of ${groupId} cannot be restored` });
  }

  async run(groupId: string, wanted: WorkspaceCommand): Promise<Buffer> {
    const { command, failure, input = Readable.from([]), gate, limitMs, maxBytes = Infinity, signal } = wanted;
    // The image may take minutes to build.
    const planning = this.#plan(groupId, command);
    const plan = await (signal ? unlessAborted(planning, signal) : planning);
    const container = await createContainer(this.#engine, { ...plan, env: gate && PROXY_ENVIRONMENT });
    const child = await runContainer(this.#engine, container);
    const stop = (): void => void child.stop();
    const limit = limitMs === undefined ? undefined : setTimeout(stop, limitMs);
    signal?.addEventListener('abort', stop);
    try {
      signal?.throwIfAborted();
      if (gate) await openTunnel(this.#engine, container, { proxy: proxyServer(gate) });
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

  async #plan(groupId: string, entrypoint: string[]): Promise<ContainerPlan> {
    const mounts = [this.#volume(groupId, 'workspace', WORKSPACE_FOLDER)];
    return { role: 'files', owner: groupId, image: await this.#image.id(), entrypoint, mounts };
  }

  #volume(groupId: string, kind: string, Target: string): Docker.MountSettings {
    const Labels = this.#engine.labels('volume', groupId);
    const VolumeOptions = { NoCopy: false, Labels, DriverConfig: { Name: 'local', Options: {} } };
    return { Type: 'volume', Source: this.#engine.name(kind, groupId), Target, VolumeOptions };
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
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of output) {
    chunks.push(chunk);
    if ((bytes += chunk.length) > maxBytes)
      throw new Refusal(`${failure}: it gave more than ${maxBytes / 2 ** 20} MB. Ask for less at once.`);
  }
  return Buffer.concat(chunks);
}
