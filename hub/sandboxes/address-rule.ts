// Where the web and the browser may connect. Callers connect to the addresses that were checked, never to the name
// again, so a second DNS answer cannot lead elsewhere.
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { WebSettings } from '../config/web.ts';
import { describeError, Refusal } from '../runtime/errors.ts';

export type Resolver = (host: string) => Promise<LookupAddress[]>;
type Hosts = Pick<WebSettings, 'allowedHosts' | 'onlyAllowedHosts'>;

export function isPublicAddress(address: string): boolean {
  if (!isIP(address)) return false;
  const parsed = ipaddr.process(address);
  if (parsed.kind() === 'ipv4') return parsed.range() === 'unicast';
  // On a network without IPv4, every IPv4 site is reached through a NAT64 address that ends in its own.
  if (parsed.match(ipaddr.parseCIDR('64:ff9b::/96'))) return isPublicAddress(parsed.toByteArray().slice(12).join('.'));
  return parsed.range() === 'unicast' && parsed.match(ipaddr.parseCIDR('2000::/3'));
}

export class AddressRule {
  readonly #hosts: Hosts;
  readonly #resolve: Resolver;
  #admittedPrivate = false;

  constructor(hosts: Hosts, resolve: Resolver = (host) => lookup(host, { all: true })) {
    this.#hosts = hosts;
    this.#resolve = resolve;
  }

  /** Whether any host so far has been on the owner's own network. */
  get admittedPrivate(): boolean {
    return this.#admittedPrivate;
  }

  /**
   * Refuses the URL, or returns a `lookup` for a socket that yields only the checked addresses.
   * For a guest, listing a host does not open the owner's own network.
   */
  async admit(url: URL, { guest = false } = {}): Promise<LookupFunction> {
    const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
    const listed = this.#hosts.allowedHosts.some((each) => each.host === url.hostname && (each.port ?? port) === port);
    if (!listed && this.#hosts.onlyAllowedHosts)
      throw new Refusal(`${url.host} is refused: only the hosts in WEB_ALLOWED_HOSTS may be reached.`);
    const addresses = await this.#addressesOf(bareHost(url));
    const [first] = addresses;
    if (!first) throw new Refusal(`${url.hostname} has no address. Check the spelling.`);
    const isPrivate = !addresses.every(({ address }) => isPublicAddress(address));
    if (isPrivate && (!listed || guest)) {
      const mend = guest ? 'A guest may read only public pages.' : 'The owner can list it in WEB_ALLOWED_HOSTS.';
      throw new Refusal(`${url.host} is refused: it is a local or private address. ${mend}`);
    }
    this.#admittedPrivate ||= isPrivate;
    return (_host, { all }, done) =>
      setImmediate(() => (all ? done(null, addresses) : done(null, first.address, first.family)));
  }

  async #addressesOf(host: string): Promise<LookupAddress[]> {
    if (isIP(host)) return [{ address: host, family: isIP(host) }];
    try {
      return await this.#resolve(host);
    } catch (error) {
      throw new Refusal(`${host} was not found (${describeError(error)}). Check the spelling.`);
    }
  }
}

/** The host as a socket takes it: an IPv6 address has no brackets. */
export function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}
