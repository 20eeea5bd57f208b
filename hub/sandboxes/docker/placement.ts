// Where the hub stands in relation to the engine. That decides how it and an agent reach each other.
import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import type { Settings } from '../../config/settings.ts';
import { Refusal } from '../../runtime/errors.ts';
import { unlessStatus, type Engine } from './engine.ts';

export type Placement =
  /** On the engine's machine: the hub has an address on each group's network, its gateway. */
  | { kind: 'host' }
  /** In a container on the engine, which joins each group's network. */
  | { kind: 'container'; id: string }
  /** The engine is on another machine, or in a virtual one. Without `url`, that is Docker Desktop's. */
  | { kind: 'apart'; url?: string };

export async function findPlacement(engine: Engine, { docker, agents }: Settings): Promise<Placement> {
  const placement = docker.hubUrl ? ({ kind: 'apart', url: docker.hubUrl } as const) : await detect(engine);
  if (placement.kind === 'apart' && agents.network === 'none') {
    throw new Refusal(
      'AGENT_NETWORK=none cannot be kept on this engine, since agents must leave their network to reach the hub. ' +
        'Run the hub on that engine with Docker Compose and without HUB_AGENT_URL, or set AGENT_SANDBOX=process.',
    );
  }
  return placement;
}

async function detect(engine: Engine): Promise<Placement> {
  const { docker, info } = engine;
  if (existsSync('/.dockerenv') || existsSync('/run/.containerenv')) {
    const own = await docker.getContainer(hostname()).inspect().catch(unlessStatus(404));
    if (own?.Config.Hostname === hostname() && own.HostConfig.NetworkMode !== 'host')
      return { kind: 'container', id: own.Id };
  }
  const kind = outOfReach(engine);
  if (kind) {
    throw new Refusal(
      `Agents on a ${kind} engine need a way back to the hub. ` +
        'Set HUB_AGENT_URL to an address of this machine that they can reach, such as http://10.0.0.2:7421.',
    );
  }
  return { kind: process.platform !== 'linux' || info.OperatingSystem.includes('Docker Desktop') ? 'apart' : 'host' };
}

/** What kind of engine it is, if the hub cannot listen on the gateways of its networks. */
function outOfReach({ address, info }: Engine): string | undefined {
  if ('host' in address && !/^(localhost|127\.[\d.]+)$/.test(address.host)) return 'remote Docker';
  // Podman gives a network its gateway only once a container runs on it.
  if (info.BuildahVersion !== undefined) return 'Podman';
  return info.SecurityOptions?.includes('name=rootless') ? 'rootless Docker' : undefined;
}
