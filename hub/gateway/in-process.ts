// A built-in server as a real MCP server, reached by a real client over an in-memory transport.
import type { Client } from '@modelcontextprotocol/client';
import type { CallToolResult, Server, ServerContext } from '@modelcontextprotocol/server';
import { CALLER_META_KEY, callerSchema } from '../access/caller.ts';
import type { Group } from '../directory/groups.ts';
import { DAY_MS } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Health } from '../runtime/health.ts';
import type { Log } from '../runtime/log.ts';
import { VERSION } from '../runtime/package.ts';
import type { BuiltinResources, BuiltinServer, ToolContext } from './builtin.ts';
import {
  errorResult,
  INVALID_PARAMS,
  RpcError,
  stamped,
  VERBATIM_META_KEY,
  type Arguments,
  type CallOptions,
  type UpstreamResources,
  type Upstream,
  type UpstreamTool,
} from './upstream.ts';

/** What the hub knows of a call and cannot put into a message, which holds its number instead. */
type Circumstances = Pick<CallOptions, 'turn' | 'approved' | 'plan'>;
const CALL_META_KEY = 'hubbub/call';

export class InProcessUpstream implements Upstream {
  readonly name: string;
  readonly trust = 'builtin';
  readonly resources?: UpstreamResources;
  readonly #server: BuiltinServer;
  readonly #log: Log;
  /** Connected on first use, so that the hub takes requests before the SDK has loaded. */
  #client?: Promise<Client>;
  readonly #underWay = new Map<unknown, Circumstances>();
  #requests = 0;
  #loading?: Promise<void>;

  constructor(server: BuiltinServer, log: Log) {
    this.name = server.name;
    this.#server = server;
    this.#log = log;
    if (server.deferred) for (const tool of server.tools) tool.deferred = true;
    if (server.resources) this.resources = this.#resourcesOf(server.resources);
  }

  offeredTo(group: Group): boolean {
    return this.#server.offeredTo?.(group) ?? true;
  }

  tools(): readonly UpstreamTool[] {
    return this.#server.tools;
  }

  loadTools(): Promise<void> {
    const load = async (): Promise<void> =>
      void this.#server.tools.push(...((await this.#server.operatorTools?.()) ?? []));
    return (this.#loading ??= load());
  }

  async callTool(
    params: Parameters<Upstream['callTool']>[0],
    { signal, onprogress, turn, approved, plan }: CallOptions,
  ): Promise<CallToolResult> {
    const client = await (this.#client ??= this.#connect());
    // A built-in tool sets its own limits, and some wait for a person.
    const options = { signal, onprogress, timeout: DAY_MS };
    return this.#request(params, { turn, approved, plan }, (sent) =>
      client.request({ method: 'tools/call', params: sent }, options),
    );
  }

  health(): Health {
    return this.#server.health?.() ?? { name: this.name, state: 'ok' };
  }

  async close(): Promise<void> {
    await (await this.#client)?.close();
    await this.#server.close?.();
  }

  #resourcesOf({ scheme }: BuiltinResources): UpstreamResources {
    const connected = (): Promise<Client> => (this.#client ??= this.#connect());
    return {
      scheme,
      has: (list) => list === 'resources',
      list: async (_, caller) => {
        const params = { _meta: stamped({}, caller, 'builtin') };
        return (await (await connected()).request({ method: 'resources/list', params })).resources;
      },
      get: async ({ method, params }, { turn }) => {
        if (method !== 'resources/read') return { completion: { values: [] } };
        return this.#request(params, { turn }, async (sent) => (await connected()).request({ method, params: sent }));
      },
    };
  }

  async #request<Params extends { _meta?: unknown }, T>(
    params: Params,
    circumstances: Circumstances,
    send: (params: Params) => Promise<T>,
  ): Promise<T> {
    const key = ++this.#requests;
    this.#underWay.set(key, circumstances);
    try {
      return await send({ ...params, _meta: Object.assign({}, params._meta, { [CALL_META_KEY]: key }) });
    } finally {
      this.#underWay.delete(key);
    }
  }

  #contextOf({ mcpReq }: ServerContext): Omit<ToolContext, 'signal' | 'progress'> {
    const caller = callerSchema.parse(mcpReq._meta?.[CALLER_META_KEY]);
    const { turn, approved = false, plan } = this.#underWay.get(mcpReq._meta?.[CALL_META_KEY]) ?? {};
    return { caller, turn, approved, plan };
  }

  async #connect(): Promise<Client> {
    const { InMemoryTransport, Server } = await import('@modelcontextprotocol/server');
    const { Client } = await import('@modelcontextprotocol/client');
    const server = new Server({ name: this.name, version: VERSION }, { capabilities: { tools: {} } });
    server.setRequestHandler('tools/list', () => ({ tools: this.#server.tools.map(({ definition }) => definition) }));
    server.setRequestHandler('tools/call', ({ params }, context) =>
      this.#run(params.name, params.arguments ?? {}, context),
    );
    if (this.#server.resources) this.#serveResources(server, this.#server.resources);
    const client = new Client({ name: 'hubbub', version: VERSION });
    const [near, far] = InMemoryTransport.createLinkedPair();
    await Promise.all([server.connect(far), client.connect(near)]);
    return client;
  }

  async #run(name: string, args: Arguments, request: ServerContext): Promise<CallToolResult> {
    const { mcpReq } = request;
    const tool = this.#server.tools.find((each) => each.name === name);
    if (!tool) return errorResult(`${this.name} has no tool called ${name}.`);
    const progressToken = mcpReq._meta?.progressToken;
    let steps = 0;
    const progress = (message: string): void => {
      if (progressToken === undefined) return;
      mcpReq
        .notify({ method: 'notifications/progress', params: { progressToken, progress: ++steps, message } })
        .catch(() => {});
    };
    try {
      const context = { ...this.#contextOf(request), signal: mcpReq.signal, progress };
      const { text, data, content = [], verbatim } = await tool.run(args, context);
      const meta = verbatim ? { _meta: { [VERBATIM_META_KEY]: true } } : {};
      return { content: [{ type: 'text', text }, ...content], structuredContent: data, ...meta };
    } catch (error) {
      if (error instanceof Refusal) return errorResult(error.message);
      if (!mcpReq.signal.aborted) this.#log.error('action', `${this.name}_${name} failed: ${describeError(error)}`);
      return errorResult(`It failed inside the hub (${describeError(error)}). Tell the owner.`);
    }
  }

  #serveResources(server: Server, resources: BuiltinResources): void {
    server.registerCapabilities({ resources: {} });
    server.setRequestHandler('resources/list', (_, context) => ({
      resources: resources.list(this.#contextOf(context).caller),
    }));
    server.setRequestHandler('resources/read', ({ params: { uri } }, context) => {
      try {
        return { contents: [{ uri, ...resources.read(uri, this.#contextOf(context)) }] };
      } catch (error) {
        throw error instanceof Refusal ? new RpcError(INVALID_PARAMS, error.message, { uri }) : error;
      }
    });
  }
}
