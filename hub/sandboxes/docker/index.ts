// OpenCode in a container of its group's own, with a shell and files. It has no network, and shares no folder
// with the hub: all passes through the engine's API, so it does not matter where the engine is.
import type { Server } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import type Docker from 'dockerode';
import { pack } from 'tar-stream';
import { AGENT_FILE, CONTRACT_FOLDER, HUB_PORT, SECRETS_FILE } from '../../../agent/contract.ts';
import { forwardedTo } from '../../config/docker.ts';
import type { Settings } from '../../config/settings.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { describeError } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { httpServer, type Route } from '../../runtime/http.ts';
import type { Log } from '../../runtime/log.ts';
import { listening } from '../listening.ts';
import { PROXY_ENVIRONMENT, proxyServer } from '../proxy.ts';
import type { AgentStart, RunningAgent, Sandbox, WorkspaceCommand } from '../sandbox.ts';
import { createContainer, execIn, openTunnel, runContainer } from './container.ts';
import type { Engine } from './engine.ts';
import { AgentImage } from './images.ts';
import { describeEngine } from './standalone.ts';
import { Workspaces } from './workspaces.ts';

export interface DockerDeps {
  settings: Settings;
  /** What agents may ask of the hub. */
  route: Route;
  log: Log;
}

export class DockerSandbox implements Sandbox {
  readonly hasShell = true;
  readonly files: Workspaces;
  readonly #engine: Engine;
  readonly #api: Server;
  readonly #image: AgentImage;
  readonly #deps: DockerDeps;
  /** Why the engine failed the last turn. */
  #trouble?: string;

  /** The caller holds the data folder, so whatever carries this hub's label is a leftover. */
  static async open(engine: Engine, deps: DockerDeps): Promise<DockerSandbox> {
    await engine.removeLeftovers(['agent', 'files', 'shell']);
    return new DockerSandbox(engine, deps);
  }

  constructor(engine: Engine, deps: DockerDeps) {
    this.#engine = engine;
    this.#api = httpServer(deps.route, deps.log);
    this.#deps = deps;
    this.#image = new AgentImage(engine, deps.log);
    this.files = new Workspaces(engine, this.#image);
    if (deps.settings.agents.harness === 'opencode')
      void this.#image.id().catch((error: unknown) => deps.log.error('system', describeError(error)));
  }

  async prepare(signal: AbortSignal, onProgress: (text: string) => void): Promise<string> {
    try {
      const id = await unlessAborted(this.#image.id(onProgress), signal);
      this.#trouble = undefined;
      return id;
    } catch (error) {
      if (signal.aborted || this.#image.failure) throw error;
      this.#trouble = `the Docker engine does not answer (${describeError(error)})`;
      throw new Error(this.#trouble);
    }
  }

  async start({ groupId, shell, contract, secrets, gate, signal }: AgentStart): Promise<RunningAgent> {
    const { settings, log } = this.#deps;
    const engine = this.#engine;
    const container = await createContainer(engine, {
      role: 'agent',
      owner: groupId,
      image: await this.#image.id(),
      env: {
        ...(shell && { ...forwardedTo(groupId, settings.docker), ...PROXY_ENVIRONMENT }),
        TZ: settings.hub.timeZone,
      },
      // A volume without a name goes with its container.
      mounts: [...this.files.mounts(groupId, shell), { Type: 'volume', Source: '', Target: CONTRACT_FOLDER }],
    });
    let stop = (): Promise<void> => engine.removeContainer(container.id);
    try {
      const files = await archiveOf({
        [AGENT_FILE]: contract(`http://127.0.0.1:${HUB_PORT}`),
        [SECRETS_FILE]: secrets,
      });
      await container.putArchive(files, { path: CONTRACT_FOLDER });
      signal.throwIfAborted();
      const child = await runContainer(engine, container);
      stop = () => child.stop();
      const exited = child.exited.then((how) => `its container ended with ${how}`);
      const up = listening(child, exited, log, groupId);
      const services = { hub: this.#api, proxy: gate && proxyServer(gate) };
      // An agent that ends as it starts takes the tunnel with it, and knows the better cause.
      const opening = openTunnel(engine, container, services).catch((error: unknown) =>
        up.then(() => Promise.reject(error)),
      );
      const [tunnel] = await unlessAborted(Promise.all([opening, up]), signal);
      void tunnel.closed.then(stop);
      return { url: await tunnel.toAgent(), exited, stop, folder: (name) => makeFolder(container, name) };
    } catch (error) {
      await stop().catch((cause: unknown) => log.warn('system', describeError(cause), { group: groupId }));
      throw error;
    }
  }

  runInWorkspace(groupId: string, command: WorkspaceCommand): Promise<Buffer> {
    return this.files.run(groupId, command);
  }

  health(): Health {
    const { progress, failure = this.#trouble } = this.#image;
    if (failure) return { name: 'sandbox', state: 'down', detail: `docker: ${failure}` };
    if (progress) return { name: 'sandbox', state: 'starting', detail: `docker: ${progress}` };
    return describeEngine(this.#engine);
  }

  async close(): Promise<void> {
    this.#image.close();
  }

  discard(): Promise<void> {
    return this.#engine.removeVolumes();
  }
}

/** It goes with the container's /tmp. */
async function makeFolder(container: Docker.Container, name: string): ReturnType<RunningAgent['folder']> {
  const path = `/tmp/${name}`;
  const { connection } = await execIn(container, { Cmd: ['mkdir', '-p', path] });
  await finished(connection.resume(), { writable: false });
  connection.destroy();
  return { path, remove: () => {} };
}

/** The files belong to root, so the agent can read them and not change them. */
function archiveOf(files: Record<string, object>): Promise<Buffer> {
  const archive = pack();
  for (const [name, content] of Object.entries(files))
    archive.entry({ name, mode: 0o444 }, JSON.stringify(content, undefined, 2));
  archive.finalize();
  return buffer(archive);
}
