// Every server and tool that the hub has, under the names that callers use.
import { hash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { Caller } from '../access/caller.ts';
import type { ToolFacts } from '../access/policy.ts';
import type { Group } from '../directory/groups.ts';
import type { Upstream, UpstreamTool } from './upstream.ts';

/** Providers take 64 characters, and OpenCode puts `hub_` in front. */
const MAX_NAME_CHARS = 60;
const HASH_CHARS = 8;

export interface CatalogTool {
  /** `<server>_<tool>` */
  name: string;
  upstream: Upstream;
  tool: UpstreamTool;
}

interface CatalogEvents {
  /** The server's tools have changed, or it has come or gone. */
  changed: [server: string];
  listChanged: [server: string, list: 'resources' | 'prompts'];
  updated: [server: string, uri: string];
}

export class Catalog extends EventEmitter<CatalogEvents> {
  readonly #upstreams = new Map<string, Upstream>();
  #tools?: Map<string, CatalogTool>;
  #loading?: Promise<void>;

  add(upstream: Upstream): void {
    this.#upstreams.set(upstream.name, upstream);
    this.toolsChanged(upstream.name);
  }

  remove(server: string): void {
    this.#upstreams.delete(server);
    this.toolsChanged(server);
  }

  toolsChanged(server: string): void {
    this.#tools = undefined;
    this.emit('changed', server);
  }

  /** Adds the tools for the owner alone. Whoever may use them waits for this, so no client is told of a change. */
  loadOperatorTools(): Promise<void> {
    const load = async (): Promise<void> => {
      await Promise.all(this.upstreams().map(async (upstream) => upstream.loadTools?.()));
      this.#tools = undefined;
    };
    return (this.#loading ??= load());
  }

  upstream(name: string): Upstream | undefined {
    return this.#upstreams.get(name);
  }

  upstreams(): Upstream[] {
    return [...this.#upstreams.values()];
  }

  tools(): CatalogTool[] {
    return [...this.#index().values()];
  }

  find(name: string): CatalogTool | undefined {
    return this.#index().get(name);
  }

  /** The server to which a catalog name would belong: of two that fit, the one with the longer name. */
  ownerOf(name: string): Upstream | undefined {
    for (let end = name.lastIndexOf('_', MAX_NAME_CHARS); end > 0; end = name.lastIndexOf('_', end - 1)) {
      const upstream = this.#upstreams.get(name.slice(0, end));
      if (upstream) return upstream;
    }
    return undefined;
  }

  /** The built-in server whose scheme the URI has. */
  builtinOf(uri: string): Upstream | undefined {
    const scheme = /^([^:]*):/.exec(uri.replace(/[\s\p{C}]/gu, ''))?.[1]?.toLowerCase();
    return scheme === undefined ? undefined : this.upstreams().find(({ resources }) => resources?.scheme === scheme);
  }

  /** The catalog's name for a tool or a prompt. It depends on which servers are configured, never on which are up. */
  nameOf(server: string, own: string): string {
    const plain = `${server}_${own}`;
    const valid = own.replace(/[^\w-]/g, '_');
    if (valid === own && plain.length <= MAX_NAME_CHARS && this.ownerOf(plain)?.name === server) return plain;
    // No server's name holds two underscores in a row, so this leads out of any other server's names.
    const joint = this.ownerOf(`${server}_${valid}_`)?.name === server ? '_' : '__';
    const start = `${server}${joint}${valid}`.slice(0, MAX_NAME_CHARS - HASH_CHARS - 1);
    return `${start}_${hash('sha256', `${server}/${own}`).slice(0, HASH_CHARS)}`;
  }

  async close(): Promise<void> {
    await Promise.all(this.upstreams().map((upstream) => upstream.close()));
  }

  #index(): Map<string, CatalogTool> {
    const entries = (upstream: Upstream): CatalogTool[] =>
      upstream.tools().map((tool) => ({ name: this.nameOf(upstream.name, tool.definition.name), upstream, tool }));
    return (this.#tools ??= new Map(
      this.upstreams()
        .flatMap(entries)
        .map((entry) => [entry.name, entry]),
    ));
  }
}

type Traits = Pick<UpstreamTool, 'needs' | 'proposable' | 'only' | 'excludedWith' | 'changes' | 'held'>;

/** What policy has to know of a tool, or of anything else that a server has under a catalog name. */
export function factsOf(
  { name, upstream, tool }: { name: string; upstream: Upstream; tool: Traits },
  caller: Caller,
  group: Group | undefined,
): ToolFacts {
  const { needs, proposable, only, excludedWith, changes, held } = tool;
  const offered = group !== undefined && (upstream.offeredTo(group) || caller.principal === `server:${upstream.name}`);
  return {
    name,
    server: upstream.name,
    trust: upstream.trust,
    offered,
    needs,
    proposable,
    only,
    excludedWith,
    changes,
    held,
  };
}
