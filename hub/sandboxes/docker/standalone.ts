// The sandbox for commands that work with or without a running hub. It removes nothing that it has not made.
import type { Readable } from 'node:stream';
import type Docker from 'dockerode';
import { forwardedTo } from '../../config/docker.ts';
import type { Settings } from '../../config/settings.ts';
import { describeError } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import type { Log } from '../../runtime/log.ts';
import { PROXY_ENVIRONMENT, proxyServer, type Gate } from '../proxy.ts';
import { createContainer, openTunnel, runContainer } from './container.ts';
import type { Engine } from './engine.ts';
import { AgentImage } from './images.ts';
import { describeAddress } from './probe.ts';
import { Workspaces } from './workspaces.ts';

export function describeEngine({ info, address }: Engine): Health {
  const detail = `docker ${info.ServerVersion} at ${describeAddress(address)}: a container for each group`;
  return info.MemoryLimit && info.CpuCfsQuota
    ? { name: 'sandbox', state: 'ok', detail }
    : {
        name: 'sandbox',
        state: 'degraded',
        detail: `${detail}, but its kernel cannot limit memory or CPU. Enable those cgroups.`,
      };
}

export class StandaloneDocker {
  readonly engine: Engine;
  readonly #settings: Settings;
  readonly #image: AgentImage;
  readonly #workspaces: Workspaces;

  constructor(engine: Engine, settings: Settings, log: Log) {
    this.engine = engine;
    this.#settings = settings;
    this.#image = new AgentImage(engine, log);
    this.#workspaces = new Workspaces(engine, this.#image);
  }

  /** A tar stream, which must be read to its end. `undefined` for a group that has no workspace. */
  exportWorkspace(groupId: string): Promise<Readable | undefined> {
    return this.#workspaces.export(groupId);
  }

  importWorkspace(groupId: string, tar: Readable): Promise<void> {
    return this.#workspaces.import(groupId, tar);
  }

  /** Undoes an import. */
  async removeWorkspace(groupId: string): Promise<void> {
    await this.engine.docker.getVolume(this.engine.name('workspace', groupId)).remove();
  }

  /** Whether agents could run here. It builds and starts nothing. */
  async check(): Promise<Health> {
    try {
      if (await this.#image.current()) return describeEngine(this.engine);
      const detail = `docker: the image ${this.#settings.docker.image} is missing or outdated. The hub makes it when it starts.`;
      return { name: 'sandbox', state: 'starting', detail };
    } catch (error) {
      return { name: 'sandbox', state: 'down', detail: describeError(error) };
    }
  }

  /**
   * Gives `work` a container with the group's files. It is never an agent's: what the owner starts from those files must
   * not find a token there.
   */
  async inContainer<T>(groupId: string, gate: Gate, work: (container: Docker.Container) => Promise<T>): Promise<T> {
    const { engine } = this;
    const { docker, hub } = this.#settings;
    const container = await createContainer(engine, {
      role: 'shell',
      owner: groupId,
      image: await this.#image.id(),
      entrypoint: ['cat'],
      env: { ...forwardedTo(groupId, docker), ...PROXY_ENVIRONMENT, TZ: hub.timeZone },
      mounts: this.#workspaces.mounts(groupId, true),
    });
    const child = await runContainer(engine, container);
    try {
      await openTunnel(engine, container, { proxy: proxyServer(gate) });
      return await work(container);
    } finally {
      await child.stop();
    }
  }
}
