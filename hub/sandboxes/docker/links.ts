// The two ways between the hub and an agent: a listener that serves agents only, and the way to the agent's port.
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import type Docker from 'dockerode';
import { AGENT_PORT } from '../../../agent/contract.ts';
import type { Settings } from '../../config/settings.ts';
import { Refusal } from '../../runtime/errors.ts';
import { listen, type Listener, type Route } from '../../runtime/http.ts';
import type { Log } from '../../runtime/log.ts';
import { execIn, splitOutput } from './container.ts';
import type { Engine } from './engine.ts';
import type { Network } from './networks.ts';
import type { Placement } from './placement.ts';

/** Joins its input and output to the agent's port, and ends when either side does. */
const RELAY = `exec 3<>/dev/tcp/127.0.0.1/${AGENT_PORT} 4<&0; cat <&3 & cat <&4 >&3 & wait -n; kill $(jobs -p)`;

export interface LinkDeps {
  settings: Settings;
  /** The hub's own listener. */
  url: string;
  /** What agents may ask for. */
  route: Route;
  log: Log;
}

export class Links {
  readonly #engine: Engine;
  readonly #placement: Placement;
  readonly #deps: LinkDeps;
  readonly #addresses = new Set<string>();
  /** When the engine is apart, all agents come by one way. */
  #shared?: { url: string; listener?: Listener };

  constructor(engine: Engine, placement: Placement, deps: LinkDeps) {
    this.#engine = engine;
    this.#placement = placement;
    this.#deps = deps;
  }

  async open(): Promise<void> {
    if (this.#placement.kind !== 'apart') return;
    const { hub, docker } = this.#deps.settings;
    const url = this.#placement.url;
    if (!url) {
      const listener = await this.#listen(docker.listenHost ?? '127.0.0.1');
      this.#shared = { url: `http://host.docker.internal:${listener.port}`, listener };
      return;
    }
    const { hostname, port: written } = new URL(url);
    const named = hostname === 'host.docker.internal' ? '127.0.0.1' : hostname.replace(/^\[|\]$/g, '');
    const [host, port] = [docker.listenHost ?? named, docker.listenPort ?? (Number(written) || undefined)];
    const isHubsOwn = String(port) === new URL(this.#deps.url).port && ['0.0.0.0', '::', host].includes(hub.host);
    this.#shared = { url, listener: isHubsOwn ? undefined : await this.#listen(host, port) };
  }

  /** Whether this address of the hub lies on a group's network. */
  facesAgents(address: string): boolean {
    return this.#addresses.has(address.replace('::ffff:', ''));
  }

  /** Where a container on this network reaches the hub. */
  async toHub(network: Network, opened: AsyncDisposableStack): Promise<string> {
    if (this.#shared) return this.#shared.url;
    const host = this.#placement.kind === 'container' ? await this.#join(network, this.#placement.id) : network.gateway;
    this.#addresses.add(host);
    opened.defer(() => void this.#addresses.delete(host));
    const listener = await this.#listen(host);
    opened.defer(() => listener.close());
    return `http://${host}:${listener.port}`;
  }

  /** Where the hub reaches a running container. On an engine that is apart, no port is published: it goes by the engine's API. */
  async toAgent(container: Docker.Container, network: Network, opened: AsyncDisposableStack): Promise<string> {
    if (!this.#shared) return `http://${await addressOn(network, container)}:${AGENT_PORT}`;
    const server = createServer({ noDelay: true }, (socket) => void this.#relay(container, socket));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    opened.defer(() => void server.close());
    const bound = server.address();
    return `http://127.0.0.1:${typeof bound === 'object' ? bound?.port : bound}`;
  }

  async close(): Promise<void> {
    await this.#shared?.listener?.close();
  }

  async #relay(container: Docker.Container, socket: Socket): Promise<void> {
    socket.on('error', () => {});
    try {
      const { connection } = await execIn(container, { Cmd: ['bash', '-c', RELAY] });
      const { stdout, stderr } = splitOutput(this.#engine, connection);
      stderr.resume();
      stdout.pipe(socket).pipe(connection);
      socket.on('close', () => connection.end());
    } catch {
      // The container has ended, and its own exit says why.
      socket.destroy();
    }
  }

  async #join(network: Network, hubId: string): Promise<string> {
    const { docker } = this.#engine;
    await docker.getNetwork(network.name).connect({ Container: hubId });
    return addressOn(network, docker.getContainer(hubId));
  }

  async #listen(host: string, port = this.#deps.settings.docker.listenPort): Promise<Listener> {
    const { settings, route, log } = this.#deps;
    const chosen = port ?? (settings.hub.port && settings.hub.port + 1);
    try {
      return await listen({ host, port: chosen }, route, log);
    } catch {
      throw new Refusal(
        `The hub cannot listen for agents on ${host}:${chosen}. If that port is in use, set HUB_AGENT_PORT. ` +
          (this.#placement.kind === 'apart'
            ? 'If that is not an address of this machine, set HUB_AGENT_HOST to one that is.'
            : 'If the engine is on another machine, set HUB_AGENT_URL.'),
      );
    }
  }
}

async function addressOn(network: Network, container: Docker.Container): Promise<string> {
  const address = (await container.inspect()).NetworkSettings.Networks[network.name]?.IPAddress;
  if (!address) throw new Error('its container ended while it was starting');
  return address;
}
