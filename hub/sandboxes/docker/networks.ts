// Each container that may use a network gets one of its own. Docker keeps bridges apart from each other.
import { parseSubnet, type Subnet } from '../../config/docker.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Engine, Role } from './engine.ts';

/** A /29 holds the gateway, the container and the hub. Docker's own ranges would run out at about 30 networks. */
const ADDRESSES = 8;

export interface Network {
  name: string;
  gateway: string;
  /** It has no way out. */
  internal: boolean;
  remove(): Promise<void>;
}

const dotted = (address: number): string => [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.');

function* freeAddresses(range: Subnet, taken: Subnet[]): Generator<number> {
  for (let start = range.first; start < range.first + range.size; start += ADDRESSES) {
    if (taken.every(({ first, size }) => start + ADDRESSES <= first || start >= first + size)) yield start;
  }
}

export async function createNetwork(engine: Engine, role: Role, owner: string, internal: boolean): Promise<Network> {
  const taken = (await engine.docker.listNetworks())
    .flatMap(({ IPAM }) => IPAM?.Config ?? [])
    .flatMap((config) => parseSubnet(config.Subnet ?? '') ?? []);
  // A container's way out is its first network by name. When the hub's container joins this one, it must keep its own.
  const name = `zz-${engine.freshName(role, owner)}`;
  for (const start of freeAddresses(engine.settings.subnet, taken)) {
    const gateway = dotted(start + 1);
    try {
      await engine.docker.createNetwork({
        Name: name,
        Driver: 'bridge',
        Internal: internal,
        EnableIPv6: false,
        IPAM: { Driver: 'default', Config: [{ Subnet: `${dotted(start)}/29`, Gateway: gateway }] },
        Labels: engine.labels(role, owner),
      });
      return { name, gateway, internal, remove: () => engine.removeNetwork(name) };
    } catch (error) {
      // Another start may have taken this one a moment ago.
      if (!/overlap|already (in )?use/i.test(describeError(error))) throw error;
    }
  }
  throw new Refusal('AGENT_SUBNET has no room for another network. Set it to a larger range that Docker does not use.');
}
