// A group's volumes, and the way files pass in and out of them. The hub never opens a path that an agent chose:
// a short-lived container does, which has no network, no token and nothing but that workspace.
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import type Docker from 'dockerode';
import { HOME_FOLDER, WORKSPACE_FOLDER } from '../../../agent/contract.ts';
import { Refusal } from '../../runtime/errors.ts';
import { oneLine } from '../../runtime/text.ts';
import type { WorkspaceFiles } from '../sandbox.ts';
import { createContainer, runContainer, type ContainerPlan } from './container.ts';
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
    const bytes = await this.#run(groupId, command, Readable.from([]), `${path} cannot be read`, TRANSFER_MS);
    if (bytes.length > maxBytes) throw tooLarge(path, maxBytes);
    return bytes;
  }

  async write(groupId: string, path: string, bytes: Uint8Array): Promise<void> {
    if (bytes.length > MAX_WRITE_BYTES) throw tooLarge(path, MAX_WRITE_BYTES);
    const command = ['sh', '-ec', WRITE, 'write', inWorkspace(path), String(bytes.length)];
    await this.#run(groupId, command, Readable.from([bytes]), `${path} cannot be written`, TRANSFER_MS);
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
    await this.#run(
      groupId,
      ['tar', '-xf', '-', '-C', WORKSPACE_FOLDER],
      tar,
      `The workspace of ${groupId} cannot be restored`,
    );
  }

  async #run(groupId: string, command: string[], input: Readable, failure: string, limitMs?: number): Promise<Buffer> {
    const container = await createContainer(this.#engine, await this.#plan(groupId, command));
    const child = await runContainer(this.#engine, container);
    const limit = limitMs === undefined ? undefined : setTimeout(() => void child.stop(), limitMs);
    input.on('error', () => void child.stop()).pipe(child.stdin);
    const [output, complaint, how] = await Promise.all([buffer(child.stdout), text(child.stderr), child.exited]);
    clearTimeout(limit);
    if (how !== 'exit code 0') throw new Refusal(`${failure}: ${oneLine(complaint, 200) || how}.`);
    return output;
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
