// One hub's share of a Docker engine. All that it makes carries the hub's label, and it touches nothing else.
import { randomBytes } from 'node:crypto';

import Docker from 'dockerode';
import { z } from 'zod';
import type { ContainerSettings, EngineAddress } from '../../config/containers.ts';
import type { Settings } from '../../config/settings.ts';
import { Refusal } from '../../runtime/errors.ts';
import { hubIdOf } from '../containers/hub-id.ts';
import { certificates } from './probe.ts';

/** What a container or a network is for. */
export type Role = 'agent' | 'files' | 'shell' | 'server';

const infoSchema = z.object({
  ServerVersion: z.string(),
  DockerRootDir: z.string().default(''),
  NCPU: z.number(),
  CpuCfsQuota: z.boolean().default(true),
  MemoryLimit: z.boolean().default(true),
});
type EngineInfo = z.infer<typeof infoSchema>;

export class Engine {
  readonly docker: Docker;
  readonly address: EngineAddress;
  readonly info: EngineInfo;
  readonly settings: ContainerSettings;
  readonly #hubId: string;

  static async open(address: EngineAddress, settings: Settings): Promise<Engine> {
    // Whatever is left out here, dockerode takes from the process's own environment.
    const docker = new Docker(
      'socketPath' in address
        ? { socketPath: address.socketPath, host: undefined, protocol: 'http' }
        : {
            host: address.host,
            port: address.port,
            protocol: address.tls ? 'https' : 'http',
            ...certificates(address),
          },
    );
    const info = infoSchema.parse(await docker.info());
    if (info.DockerRootDir.startsWith('/var/snap/')) {
      throw new Refusal(
        "This Docker is Ubuntu's snap, whose AppArmor profile starts no container with no-new-privileges. " +
          'Install Docker from apt in its place.',
      );
    }
    return new Engine(docker, address, info, settings);
  }

  constructor(docker: Docker, address: EngineAddress, info: EngineInfo, settings: Settings) {
    this.docker = docker;
    this.address = address;
    this.info = info;
    this.settings = settings.containers;
    this.#hubId = hubIdOf(settings.hub.dataDir);
  }

  name(...deps: string[]): string {
    return ['hubbub', this.#hubId, ...deps].join('-').replace(/[^\w.-]/g, (odd) => `.${odd.charCodeAt(0)}.`);
  }

  /** A name that no leftover can be holding. */
  freshName(role: Role, owner: string): string {
    return this.name(role, owner, randomBytes(3).toString('hex'));
  }

  labels(role: Role | 'volume', owner: string): Record<string, string> {
    return {
      'hubbub.hub': this.#hubId,
      'hubbub.role': role,
      [role === 'server' ? 'hubbub.server' : 'hubbub.group']: owner,
    };
  }

  /** Removes what an earlier run of this hub left behind. Volumes stay. */
  async removeLeftovers(roles: Role[]): Promise<void> {
    for (const role of roles) {
      const filters = { label: [`hubbub.hub=${this.#hubId}`, `hubbub.role=${role}`] };
      const containers = await this.docker.listContainers({ all: true, filters });
      await Promise.all(containers.map(({ Id }) => this.removeContainer(Id)));
      for (const { Id } of await this.docker.listNetworks({ filters })) await this.removeNetwork(Id);
    }
  }

  async removeVolumes(): Promise<void> {
    const { Volumes } = await this.docker.listVolumes({ filters: { label: [`hubbub.hub=${this.#hubId}`] } });
    for (const { Name } of Volumes ?? []) await this.docker.getVolume(Name).remove().catch(unlessStatus(404, 409));
  }

  async removeContainer(id: string): Promise<void> {
    // 409 says that somebody else is removing it.
    await this.docker.getContainer(id).remove({ force: true, v: true }).catch(unlessStatus(404, 409));
  }

  /** A bridge with a way out. Docker keeps bridges apart from each other. */
  async createNetwork(role: Role, owner: string): Promise<string> {
    const Name = this.freshName(role, owner);
    await this.docker.createNetwork({ Name, Driver: 'bridge', Labels: this.labels(role, owner) });
    return Name;
  }

  async removeNetwork(id: string): Promise<void> {
    const network = this.docker.getNetwork(id);
    const details = await network.inspect().catch(unlessStatus(404));
    for (const Container of Object.keys(details?.Containers ?? {})) {
      // One that is going at this moment cannot be disconnected, and need not be.
      await network.disconnect({ Container, Force: true }).catch(unlessStatus(403, 404, 500));
    }
    await network.remove().catch(unlessStatus(404));
  }
}

/** A handler that takes these answers of the engine for "nothing", and throws any other failure on. */
export function unlessStatus(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof Error && 'statusCode' in error && statuses.includes(Number(error.statusCode))) return;
    throw error;
  };
}
