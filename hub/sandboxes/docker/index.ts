// OpenCode in a container of its group's own, with a shell and files. It shares no folder with the hub.
import { buffer } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import type Docker from 'dockerode';
import { pack } from 'tar-stream';
import { AGENT_FILE, CONTRACT_FOLDER, SECRETS_FILE } from '../../../agent/contract.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { describeError } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { listening } from '../listening.ts';
import type { AgentStart, RunningAgent, Sandbox } from '../sandbox.ts';
import { createContainer, execIn, runContainer } from './container.ts';
import type { Engine } from './engine.ts';
import { AgentImage } from './images.ts';
import { Links, type LinkDeps } from './links.ts';
import { createNetwork } from './networks.ts';
import { findPlacement } from './placement.ts';
import { describeEngine } from './standalone.ts';
import { Workspaces } from './workspaces.ts';

export class DockerSandbox implements Sandbox {
  readonly hasShell = true;
  readonly files: Workspaces;
  readonly #engine: Engine;
  readonly #links: Links;
  readonly #image: AgentImage;
  readonly #deps: LinkDeps;
  /** Why the engine failed the last turn. */
  #trouble?: string;

  /** The caller holds the data folder, so whatever carries this hub's label is a leftover. */
  static async open(engine: Engine, deps: LinkDeps): Promise<DockerSandbox> {
    const links = new Links(engine, await findPlacement(engine, deps.settings), deps);
    await engine.removeLeftovers(['agent', 'files', 'shell']);
    await links.open();
    return new DockerSandbox(engine, links, deps);
  }

  constructor(engine: Engine, links: Links, deps: LinkDeps) {
    this.#engine = engine;
    this.#links = links;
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

  async start({ groupId, shell, contract, secrets, signal }: AgentStart): Promise<RunningAgent> {
    const { settings, log } = this.#deps;
    const engine = this.#engine;
    const opened = new AsyncDisposableStack();
    let stop = (): Promise<void> => opened.disposeAsync();
    try {
      const image = await this.#image.id();
      const network = await createNetwork(engine, 'agent', groupId, settings.agents.network === 'none');
      opened.defer(() => network.remove());
      const hubUrl = await this.#links.toHub(network, opened);
      const container = await createContainer(engine, {
        role: 'agent',
        owner: groupId,
        image,
        env: { ...(shell && settings.docker.forwardEnv), TZ: settings.hub.timeZone },
        // A volume without a name goes with its container.
        mounts: [...this.files.mounts(groupId, shell), { Type: 'volume', Source: '', Target: CONTRACT_FOLDER }],
        network,
      });
      opened.defer(() => engine.removeContainer(container.id));
      const files = await archiveOf({ [AGENT_FILE]: contract(hubUrl), [SECRETS_FILE]: secrets });
      await container.putArchive(files, { path: CONTRACT_FOLDER });
      signal.throwIfAborted();
      const child = await runContainer(engine, container, () => opened.disposeAsync());
      stop = () => child.stop();
      const exited = child.exited.then((how) => `its container ended with ${how}`);
      await unlessAborted(listening(child, exited, log, groupId), signal);
      return {
        url: await this.#links.toAgent(container, network, opened),
        exited,
        stop,
        folder: (name) => makeFolder(container, name),
      };
    } catch (error) {
      await stop().catch((cause: unknown) => log.warn('system', describeError(cause), { group: groupId }));
      throw error;
    }
  }

  facesAgents(address: string): boolean {
    return this.#links.facesAgents(address);
  }

  health(): Health {
    const { progress, failure = this.#trouble } = this.#image;
    if (failure) return { name: 'sandbox', state: 'down', detail: `docker: ${failure}` };
    if (progress) return { name: 'sandbox', state: 'starting', detail: `docker: ${progress}` };
    return describeEngine(this.#engine);
  }

  async close(): Promise<void> {
    this.#image.close();
    await this.#links.close();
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
