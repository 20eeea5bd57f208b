// Finds the server that holds a resource or a prompt, which is then read through the gateway. Policy sees a prompt under
// its catalog name, and a server's resources as one reading tool: `<server>_resources`, or a built-in's `<server>_read`.
import { UriTemplate, type Result } from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { Caller } from '../access/caller.ts';
import type { Turn } from '../sessions/turn.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { shorten } from '../runtime/text.ts';
import { type Catalog } from './catalog.ts';
import type { Gateway } from './gateway.ts';
import { resourceContents } from './results.ts';
import {
  INVALID_PARAMS,
  REFUSED,
  RpcError,
  stamped,
  type Arguments,
  type CallOptions,
  type Listed,
  type ListName,
  type Lookup,
  type Upstream,
} from './upstream.ts';

const BY_TRUST = ['builtin', 'trusted', 'limited', 'untrusted'];
const promptMessages = z.array(
  z.looseObject({
    content: z.looseObject({ uri: z.string().optional(), resource: z.looseObject({ uri: z.string() }).optional() }),
  }),
);

export interface Reader {
  caller: Caller;
  turn?: Turn;
  /** The one server that the caller addresses, by that server's own names. */
  only?: string;
}

export interface Reading extends Reader, CallOptions {
  meta?: Arguments;
}

/** A prompt or a resource as the caller names it. */
export type Wanted = { name: string } | { uri: string };

interface Target {
  upstream: Upstream;
  /** What policy and the journal call it. */
  tool: string;
  /** As its server names it. */
  own: Wanted;
}

export interface ResourceDeps {
  catalog: Catalog;
  gateway: Gateway;
  log: Log;
}

export class Resources {
  readonly #deps: ResourceDeps;

  constructor(deps: ResourceDeps) {
    this.#deps = deps;
  }

  async list(list: ListName, reader: Reader): Promise<Listed[]> {
    // Agents are not offered resources, but one may ask all the same. A name can be outside data, and would carry no label.
    if (reader.caller.via === 'agent') return [];
    const { catalog } = this.#deps;
    const ofServer = async (upstream: Upstream): Promise<Listed[]> => {
      if (list !== 'prompts') return this.#mayRead(reader, upstream) ? this.#listed(upstream, list, reader) : [];
      return (await this.#listed(upstream, list, reader)).flatMap((prompt) => {
        const name = catalog.nameOf(upstream.name, prompt.name);
        return this.#may(reader, upstream, name) ? [reader.only ? prompt : { ...prompt, name }] : [];
      });
    };
    return (await Promise.all(this.#servers(reader).map(ofServer))).flat();
  }

  /** Reads a resource, gets a prompt, or completes an argument of either. `paramsFor` gets the server's own name for it. */
  async get(
    method: Lookup['method'],
    wanted: Wanted,
    reading: Reading,
    paramsFor: (own: Wanted) => Arguments,
  ): Promise<Result> {
    const { gateway } = this.#deps;
    const { caller, turn } = reading;
    // Completion comes with each keystroke, and is worth no line of the journal.
    const call = { caller, turn, tool: method, args: paramsFor(wanted), routine: method === 'completion/complete' };
    const target = await this.#find(wanted, reading);
    const resources = target?.upstream.resources;
    if (!target || !resources) {
      const refusal = notFound(wanted, reading);
      if (!call.routine) gateway.refuse(call, refusal.message);
      throw refusal;
    }
    const { upstream, tool, own } = target;
    const params = { ...paramsFor(own), _meta: stamped(reading.meta, caller, upstream.trust) };
    try {
      const result = await gateway.read({ ...call, tool }, upstream, () => resources.get({ method, params }, reading));
      return upstream.trust === 'builtin' ? result : this.#withoutSpoofed(result);
    } catch (error) {
      const passesOn = error instanceof RpcError || upstream.trust === 'builtin';
      throw passesOn ? error : new RpcError(REFUSED, `${upstream.name} gave no result (${describeError(error)}).`);
    }
  }

  /** Resolves with the resource's server, and a function that ends the subscription. */
  async watch(uri: string, reader: Reader): Promise<{ server: string; release: () => void }> {
    const upstream = (await this.#find({ uri }, reader))?.upstream;
    if (!upstream) throw notFound({ uri }, reader);
    if (!upstream.resources?.watch)
      throw new RpcError(INVALID_PARAMS, `${upstream.name} does not announce changes of its resources.`);
    return { server: upstream.name, release: await upstream.resources.watch(uri) };
  }

  mayRead(reader: Reader, server: string): boolean {
    const upstream = this.#deps.catalog.upstream(server);
    return upstream !== undefined && this.#mayRead(reader, upstream);
  }

  #mayRead(reader: Reader, upstream: Upstream): boolean {
    return this.#may(reader, upstream, resourcesName(upstream));
  }

  #may(reader: Reader, upstream: Upstream, tool: string): boolean {
    return this.#deps.gateway.mayRead({ ...reader, tool }, upstream);
  }

  /** The more trusted come first, and so win a URI that two servers claim. */
  #servers({ only }: Reader): Upstream[] {
    const servers = this.#deps.catalog
      .upstreams()
      .filter(({ name, resources }) => resources && (!only || name === only));
    return servers.toSorted((a, b) => BY_TRUST.indexOf(a.trust) - BY_TRUST.indexOf(b.trust));
  }

  /** A server that fails is left out, so that the others are still listed. */
  async #listed({ name, trust, resources }: Upstream, list: ListName, { caller }: Reader): Promise<Listed[]> {
    const { catalog, log } = this.#deps;
    try {
      const items = resources?.has(list) ? await resources.list(list, caller) : [];
      return trust === 'builtin' ? items : items.filter((item) => !catalog.builtinOf(addressOf(item)));
    } catch (error) {
      log.warn('system', `The ${list} of ${name} cannot be listed: ${describeError(error)}`);
      return [];
    }
  }

  async #find(wanted: Wanted, reader: Reader): Promise<Target | undefined> {
    if ('uri' in wanted) {
      const upstream = await this.#holderOf(wanted.uri, reader);
      return upstream && { upstream, tool: resourcesName(upstream), own: wanted };
    }
    const { catalog } = this.#deps;
    const tool = reader.only ? catalog.nameOf(reader.only, wanted.name) : wanted.name;
    const upstream = catalog.ownerOf(tool);
    if (!upstream?.resources?.has('prompts') || !this.#may(reader, upstream, tool)) return undefined;
    if (reader.only) return { upstream, tool, own: wanted };
    const listed = (await this.#listed(upstream, 'prompts', reader)).find(
      ({ name }) => catalog.nameOf(upstream.name, name) === tool,
    );
    return listed && { upstream, tool, own: { name: listed.name } };
  }

  async #holderOf(uri: string, reader: Reader): Promise<Upstream | undefined> {
    const readable = this.#servers(reader).filter((upstream) => this.#mayRead(reader, upstream));
    const builtin = this.#deps.catalog.builtinOf(uri);
    if (builtin) return readable.includes(builtin) ? builtin : undefined;
    const others = readable.filter(
      ({ trust, resources }) => trust !== 'builtin' && (reader.only || resources?.has('resources')),
    );
    if (others.length <= 1) return others[0];
    const addressesOf = async (upstream: Upstream): Promise<string[]> => {
      const lists = await Promise.all([
        this.#listed(upstream, 'resources', reader),
        this.#listed(upstream, 'resourceTemplates', reader),
      ]);
      return lists.flat().map(addressOf);
    };
    const addresses = await Promise.all(others.map(addressesOf));
    const having = (fits: (address: string) => boolean): Upstream[] =>
      others.filter((_, index) => addresses[index]?.some(fits));
    // A tool may link to a resource that is in no list. Its scheme then decides, if only one server uses that.
    const ofScheme = having((address) => address.split(':')[0] === uri.split(':')[0]);
    return (
      having((address) => address === uri)[0] ??
      having((address) => fitsTemplate(uri, address))[0] ??
      (ofScheme.length === 1 ? ofScheme[0] : undefined)
    );
  }

  #withoutSpoofed(result: Result): Result {
    const own = (uri = ''): boolean => !this.#deps.catalog.builtinOf(uri);
    const { contents, messages } = result;
    if (contents) return { ...result, contents: resourceContents.parse(contents).filter(({ uri }) => own(uri)) };
    if (!messages) return result;
    return {
      ...result,
      messages: promptMessages.parse(messages).filter(({ content }) => own(content.uri) && own(content.resource?.uri)),
    };
  }
}

function resourcesName({ name, trust }: Upstream): string {
  return `${name}_${trust === 'builtin' ? 'read' : 'resources'}`;
}

function addressOf({ uri, uriTemplate }: Listed): string {
  return uri ?? uriTemplate ?? '';
}

function fitsTemplate(uri: string, template: string): boolean {
  try {
    return UriTemplate.isTemplate(template) && new UriTemplate(template).match(uri) !== null;
  } catch {
    return false;
  }
}

/** The same for what is hidden as for what is not there. */
function notFound(wanted: Wanted, { caller, turn }: Reader): RpcError {
  if (caller.via === 'agent' && !turn)
    return new RpcError(REFUSED, 'Resources can be read only while a turn is running.');
  const what = 'uri' in wanted ? `resource ${wanted.uri}` : `prompt ${wanted.name}`;
  return new RpcError(INVALID_PARAMS, `There is no ${shorten(what, 200)} that this token may use.`, wanted);
}
