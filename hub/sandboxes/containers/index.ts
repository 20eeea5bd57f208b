// An agent in a container of its group's own, with a shell and files. It has no network, and shares no folder with the
// hub: all passes through the driver, so it does not matter where the container runs.
import type { Server } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { AGENT_FILE, HUB_PORT, SECRETS_FILE } from '../../../agent/contract.ts';
import { forwardedTo } from '../../config/containers.ts';
import type { Runtime } from '../../config/images.ts';
import type { Settings } from '../../config/settings.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { describeError } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { httpServer, type Route } from '../../runtime/http.ts';
import type { Log } from '../../runtime/log.ts';
import { watchOutput } from '../output.ts';
import { PROXY_ENVIRONMENT, proxyServer } from '../proxy.ts';
import type { AgentStart, RunningAgent, Sandbox } from '../sandbox.ts';
import type { Container, Driver } from './driver.ts';
import { openTunnel } from './open-tunnel.ts';
import { ContainerWorkspaces, volumesOf } from './workspaces.ts';

/** How long a container whose tunnel failed gets to show that it has ended. */
const CAUSE_MS = 5000;

export interface ContainerDeps {
  settings: Settings;
  /** What agents may ask of the hub. */
  route: Route;
  log: Log;
}

export class ContainerSandbox implements Sandbox {
  readonly workspaces: ContainerWorkspaces;
  readonly #driver: Driver;
  readonly #api: Server;
  readonly #deps: ContainerDeps;

  /** The caller holds the data folder, so whatever carries this hub's id is a leftover. */
  static async open(driver: Driver, deps: ContainerDeps): Promise<ContainerSandbox> {
    const { settings, log } = deps;
    await driver.removeLeftovers();
    const report = (error: unknown): void => log.error('system', describeError(error));
    if (settings.agents.harness !== 'lite') driver.image(settings.containers.runtime).catch(report);
    driver.probe?.().catch(report);
    return new ContainerSandbox(driver, deps);
  }

  constructor(driver: Driver, deps: ContainerDeps) {
    this.#driver = driver;
    this.#api = httpServer(deps.route, deps.log);
    this.#deps = deps;
    this.workspaces = new ContainerWorkspaces(driver, deps.settings);
  }

  get hasShell(): boolean {
    return !this.#driver.hasOpenNetwork || this.#deps.settings.agents.network === 'internet';
  }

  get hasOpenNetwork(): boolean {
    return this.hasShell && this.#driver.hasOpenNetwork === true;
  }

  async prepare(runtime: Runtime, signal: AbortSignal, onProgress: (text: string) => void): Promise<string> {
    if (this.#driver.probe) await unlessAborted(this.#driver.probe(onProgress), signal);
    return unlessAborted(this.#driver.image(runtime, onProgress), signal);
  }

  async start(start: AgentStart): Promise<RunningAgent> {
    const { runtime, groupId, shell, contract, secrets, gate, signal } = start;
    const { settings, log } = this.#deps;
    const env = {
      ...(shell && { ...forwardedTo(groupId, settings.containers), ...PROXY_ENVIRONMENT }),
      TZ: settings.hub.timeZone,
    };
    const files = {
      [AGENT_FILE]: JSON.stringify(contract(`http://127.0.0.1:${HUB_PORT}`), undefined, 2),
      [SECRETS_FILE]: JSON.stringify(secrets),
    };
    const image = await this.#driver.image(runtime);
    const logged = !start.talksOnStdio;
    const container = await this.#driver.run(
      { role: 'agent', groupId, shell, runtime, image, env, volumes: volumesOf(shell), contract: files, logged },
      signal,
    );
    const { stdin, stdout, stderr } = container;
    const stop = (): Promise<void> => container.stop();
    const exited = container.exited.then((how) => `its container ended with ${how}`);
    try {
      const opening = openTunnel(container, { hub: this.#api, proxy: gate && proxyServer(gate) }).catch(
        // An agent that ends as it starts takes the tunnel with it, and knows the better cause.
        (error: unknown) =>
          Promise.race([
            watchOutput([stdout, stderr], exited, log, groupId),
            setTimeout(CAUSE_MS, undefined, { ref: false }).then(() => Promise.reject(error)),
          ]),
      );
      const tunnel = await unlessAborted(opening, signal);
      void tunnel.closed.then(stop);
      const reach = (): Promise<string> => tunnel.toAgent();
      return { stdin, stdout, stderr, exited, stop, reach, folder: (name) => makeFolder(container, name) };
    } catch (error) {
      await stop().catch((cause: unknown) => log.warn('system', describeError(cause), { group: groupId }));
      throw error;
    }
  }

  health(): Health {
    return this.#driver.health();
  }

  close(): Promise<void> {
    return this.#driver.close();
  }

  discard(): Promise<void> {
    return this.#driver.removeVolumes();
  }
}

/** It goes with the container's /tmp. */
async function makeFolder(container: Container, name: string): ReturnType<RunningAgent['folder']> {
  const path = `/tmp/${name}`;
  const { stdout, stderr, exitCode } = await container.exec(['mkdir', '-p', path]);
  for (const output of [stdout, stderr]) output.resume();
  await exitCode;
  return { path, remove: () => {} };
}
