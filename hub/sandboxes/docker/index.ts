// Containers on a Docker engine. All passes through its API, so the engine may be on another machine.
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type Docker from 'dockerode';
import { pack } from 'tar-stream';
import { CONTRACT_FOLDER, WORKSPACE_FOLDER } from '../../../agent/contract.ts';
import type { Runtime } from '../../config/images.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import type { Log } from '../../runtime/log.ts';
import type { Container, Driver, Plan } from '../containers/driver.ts';
import { createContainer, execIn, runContainer } from './container.ts';
import { unlessStatus, type Engine } from './engine.ts';
import { Images } from './images.ts';
import { describeAddress } from './probe.ts';

export class DockerDriver implements Driver {
  readonly #engine: Engine;
  readonly #images: Images;
  /** Why the engine failed when it was last asked for an image. */
  #trouble?: string;

  constructor(engine: Engine, log: Log) {
    this.#engine = engine;
    this.#images = new Images(engine, log);
  }

  async image(runtime: Runtime, onProgress?: (text: string) => void): Promise<string> {
    try {
      const id = await this.#images.of(runtime).id(onProgress);
      this.#trouble = undefined;
      return id;
    } catch (error) {
      if (error instanceof Refusal) throw error;
      this.#trouble = `the Docker engine does not answer (${describeError(error)})`;
      throw new Error(this.#trouble);
    }
  }

  async run(plan: Plan, signal?: AbortSignal): Promise<Container> {
    const engine = this.#engine;
    const container = await this.#create(plan);
    try {
      if (plan.contract) await container.putArchive(await archiveOf(plan.contract), { path: CONTRACT_FOLDER });
      signal?.throwIfAborted();
    } catch (error) {
      await engine.removeContainer(container.id).catch(() => {});
      throw error;
    }
    const child = await runContainer(engine, container);
    return { ...child, exec: (command, options) => execIn(engine, container, command, options?.terminal) };
  }

  /** The engine packs it, and so no file's mode keeps it out. */
  async exportWorkspace(groupId: string, plan: () => Promise<Plan>): Promise<Readable | undefined> {
    const engine = this.#engine;
    if (!(await this.#workspace(groupId).inspect().catch(unlessStatus(404)))) return;
    const container = await this.#create(await plan());
    async function* archive(): AsyncGenerator<string | Buffer> {
      try {
        yield* await container.getArchive({ path: `${WORKSPACE_FOLDER}/.` });
      } finally {
        await engine.removeContainer(container.id);
      }
    }
    return Readable.from(archive(), { objectMode: false });
  }

  async removeWorkspace(groupId: string): Promise<void> {
    await this.#workspace(groupId).remove();
  }

  removeLeftovers(): Promise<void> {
    return this.#engine.removeLeftovers(['agent', 'files', 'shell']);
  }

  removeVolumes(): Promise<void> {
    return this.#engine.removeVolumes();
  }

  health(): Health {
    const { progress, failure = this.#trouble } = this.#images.of(this.#engine.settings.runtime);
    if (failure) return { name: 'sandbox', state: 'down', detail: `docker: ${failure}` };
    if (progress) return { name: 'sandbox', state: 'starting', detail: `docker: ${progress}` };
    const { info, address } = this.#engine;
    const detail = `docker ${info.ServerVersion} at ${describeAddress(address)}: a container for each group`;
    if (info.MemoryLimit && info.CpuCfsQuota) return { name: 'sandbox', state: 'ok', detail };
    const unlimited = `${detail}, but its kernel cannot limit memory or CPU. Enable those cgroups.`;
    return { name: 'sandbox', state: 'degraded', detail: unlimited };
  }

  async check(): Promise<Health> {
    try {
      const image = this.#images.of(this.#engine.settings.runtime);
      if (await image.current()) return this.health();
      const detail = `docker: the image ${image.name} is missing or outdated. The hub makes it when it starts.`;
      return { name: 'sandbox', state: 'starting', detail };
    } catch (error) {
      return { name: 'sandbox', state: 'down', detail: describeError(error) };
    }
  }

  async close(): Promise<void> {
    this.#images.close();
  }

  #workspace(groupId: string): Docker.Volume {
    return this.#engine.docker.getVolume(this.#engine.name('workspace', groupId));
  }

  #create({ role, groupId, image, entrypoint, env, volumes, contract, logged }: Plan): Promise<Docker.Container> {
    const engine = this.#engine;
    const Labels = engine.labels('volume', groupId);
    const mounts = volumes.map(({ kind, path, readOnly }): Docker.MountSettings => ({
      Type: 'volume',
      Source: engine.name(kind, groupId),
      Target: path,
      ReadOnly: readOnly,
      VolumeOptions: { NoCopy: false, Labels, DriverConfig: { Name: 'local', Options: {} } },
    }));
    // A volume without a name goes with its container.
    if (contract) mounts.push({ Type: 'volume', Source: '', Target: CONTRACT_FOLDER });
    return createContainer(engine, { role, owner: groupId, image, entrypoint, env, mounts, logged });
  }
}

/** The files belong to root. */
function archiveOf(files: Record<string, string>): Promise<Buffer> {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name, mode: 0o444 }, content);
  archive.finalize();
  return buffer(archive);
}
