// The MCP server that a caller talks to. Each handler finds the caller anew from the token, and goes through a door.
import {
  MissingRequiredClientCapabilityError,
  Server,
  type CallToolResult,
  type ClientCapabilities,
  type InputRequest,
  type InputRequests,
  type Result,
  type ServerCapabilities,
  type ServerContext,
  type Tool,
} from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { Rights } from '../../access/rights.ts';
import type { Sessions } from '../../sessions/sessions.ts';
import { VERSION } from '../../runtime/package.ts';
import type { Catalog } from '../catalog.ts';
import type { Gateway } from '../gateway.ts';
import type { Reader, Reading, Resources } from '../resources.ts';
import { definitionFor, OWN_MARK, REFUSED, RpcError, textOf, type Arguments, type Peer } from '../upstream.ts';
import type { Subscriber } from './subscriber.ts';
import { ANSWER_MS, type Exchange } from './suspended.ts';
import type { EndpointClient } from './client.ts';

const TOOLS: ServerCapabilities = { tools: { listChanged: true } };
const EVERYTHING: ServerCapabilities = {
  ...TOOLS,
  resources: { listChanged: true, subscribe: true },
  prompts: { listChanged: true },
  completions: {},
  logging: {},
  experimental: { [OWN_MARK]: {} },
};
const anyParams = { params: z.looseObject({}) };
const anyResult = z.looseObject({});
// A 2026-era request gets a server of its own, and zod would compile a schema that is made there each time anew.
const named = z.object({ name: z.string() });
const located = z.object({ uri: z.string() });
const toolCall = z.looseObject({ name: z.string(), arguments: anyResult.default({}) });
const promptCall = named.extend({ arguments: anyResult.optional() });
const completion = z.object({ ref: z.union([named, located]), argument: anyResult, context: anyResult.optional() });

export interface HandlerDeps {
  gateway: Gateway;
  catalog: Catalog;
  resources: Resources;
  rights: Rights;
  sessions: Sessions;
}

export interface Scope {
  client: EndpointClient;
  /** The server in the path. */
  only?: string;
  modern: boolean;
}

export function readerOf({ client: { bearer }, only }: Scope, { sessions, rights }: HandlerDeps): Reader {
  const turn = sessions.turnOf(bearer);
  const caller = turn?.caller ?? rights.ofBearer(bearer);
  if (!caller) throw new RpcError(REFUSED, 'This token or its group is gone. Ask the owner for a new token.');
  return { caller, turn, only };
}

export class CallerServer extends Server {
  readonly #scope: Scope;
  readonly #deps: HandlerDeps;

  constructor(scope: Scope, deps: HandlerDeps) {
    super(
      { name: 'hubbub', version: VERSION },
      { capabilities: EVERYTHING, instructions: instructionsFor(scope, deps) },
    );
    this.#scope = scope;
    this.#deps = deps;
    this.#serveTools();
    this.#serveResources();
  }

  /** OpenCode would add three tools to each request for resources, which agents have tools for already. */
  override getCapabilities(): ServerCapabilities {
    return this.#scope.client.bearer.kind === 'agent' ? TOOLS : EVERYTHING;
  }

  /** For a 2025-era session. */
  serveSubscriptions(subscriber: Subscriber): void {
    this.setRequestHandler('resources/subscribe', async ({ params }) => {
      await subscriber.subscribe(params.uri);
      return {};
    });
    this.setRequestHandler('resources/unsubscribe', ({ params }) => {
      subscriber.unsubscribe(params.uri);
      return {};
    });
  }

  #serveTools(): void {
    const { gateway, catalog, rights } = this.#deps;
    const { only, client } = this.#scope;
    this.setRequestHandler('tools/list', (): { tools: Tool[] } => {
      const caller = rights.ofBearer(client.bearer);
      if (!caller || !only) return { tools: caller ? gateway.tools(caller, { withDeferred: true }) : [] };
      return {
        tools: gateway
          .visible(caller)
          .flatMap(({ upstream, tool }) => (upstream.name === only ? [definitionFor(tool, caller)] : [])),
      };
    });
    this.#handle('tools/call', toolCall, async (params, reading) => {
      const tool = only ? catalog.nameOf(only, params.name) : params.name;
      const result = await gateway.call({ ...reading, tool, args: params.arguments });
      // Claude Code and Codex would show the model the data in place of the text, which alone is marked and cut.
      if (reading.caller.via === 'agent' && !only && textOf(result)) return { ...result, structuredContent: undefined };
      const schema = catalog.find(tool)?.tool.definition.outputSchema;
      return this.projectCallToolResult(schema ? withoutOwnError(result) : result, schema);
    });
  }

  #serveResources(): void {
    const { resources } = this.#deps;
    const lists = {
      'resources/list': 'resources',
      'resources/templates/list': 'resourceTemplates',
      'prompts/list': 'prompts',
    } as const;
    for (const [method, list] of Object.entries(lists)) {
      this.setRequestHandler(method, anyParams, () =>
        this.#scope.client.count(async () => ({
          [list]: await resources.list(list, readerOf(this.#scope, this.#deps)),
        })),
      );
    }
    this.#handle('resources/read', located, (wanted, reading) =>
      resources.get('resources/read', wanted, reading, (own) => own),
    );
    this.#handle('prompts/get', promptCall, ({ name, ...rest }, reading) =>
      resources.get('prompts/get', { name }, reading, (own) => ({ ...rest, ...own })),
    );
    this.#handle('completion/complete', completion, ({ ref, ...rest }, reading) =>
      resources.get('completion/complete', ref, reading, (own) => ({
        ...rest,
        ref: { type: 'uri' in own ? 'ref/resource' : 'ref/prompt', ...own },
      })),
    );
  }

  /** Handles a request that goes on to a server, which may report progress, log, or ask the caller something. */
  #handle<Params extends Arguments>(
    method: string,
    schema: z.ZodType<Params>,
    work: (params: Params, reading: Reading) => Promise<Result>,
  ): void {
    const { client, modern } = this.#scope;
    this.setRequestHandler(method, { params: schema }, (params, context) => {
      const run = (exchange: Exchange): Promise<Result> => client.count(() => work(params, this.#readingOf(exchange)));
      if (modern)
        return client.suspended.run(JSON.stringify([this.#scope.only, method, params.name, params.uri]), context, run);
      return run({ context, signal: context.mcpReq.signal, ask: (requests) => askInSession(requests, context) });
    });
  }

  #readingOf(exchange: Exchange): Reading {
    const { progressToken, ...meta } = exchange.context.mcpReq._meta ?? {};
    const reading: Reading = { ...readerOf(this.#scope, this.#deps), meta, signal: exchange.signal };
    if (reading.caller.via !== 'agent') reading.peer = this.#peerOf(exchange);
    if (progressToken === undefined) return reading;
    reading.onprogress = (progress) => {
      const { notify, _meta } = exchange.context.mcpReq;
      const params = { ...progress, progressToken: _meta?.progressToken ?? progressToken };
      notify({ method: 'notifications/progress', params }).catch(() => {});
    };
    return reading;
  }

  #peerOf(exchange: Exchange): Peer {
    const capabilities = this.getClientCapabilities() ?? {};
    return {
      bearerId: this.#scope.client.bearer.id,
      session: this,
      capabilities,
      inputResponses: exchange.context.mcpReq.inputResponses,
      async ask(requests) {
        for (const request of Object.values(requests)) demandCapability(request, capabilities);
        return exchange.ask(requests);
      },
      log: ({ level, data, logger }) => void exchange.context.mcpReq.log(level, data, logger).catch(() => {}),
    };
  }
}

function instructionsFor(scope: Scope, deps: HandlerDeps): string | undefined {
  const upstream = deps.catalog.upstream(scope.only ?? '');
  const instructions = upstream?.instructions?.();
  const caller = instructions ? deps.rights.ofBearer(scope.client.bearer) : undefined;
  return upstream && caller && deps.gateway.mayUse(caller, upstream) ? instructions : undefined;
}

/** Some clients hold even an error's structured content against the tool's schema, and then hide the error. */
function withoutOwnError(result: CallToolResult): CallToolResult {
  const { structuredContent, ...rest } = result;
  return result.isError && Object.keys(structuredContent ?? {}).join() === 'error' ? rest : result;
}

function demandCapability(
  { method, params }: InputRequest,
  { elicitation, sampling, roots }: ClientCapabilities,
): void {
  const missing = (requiredCapabilities: ClientCapabilities): never => {
    const { code, message, data } = new MissingRequiredClientCapabilityError({ requiredCapabilities });
    throw new RpcError(code, message, data);
  };
  if (method === 'roots/list' && !roots) missing({ roots: {} });
  if (method === 'sampling/createMessage' && !sampling) missing({ sampling: {} });
  if (method !== 'elicitation/create') return;
  if (params.mode === 'url' && !elicitation?.url) missing({ elicitation: { url: {} } });
  // A client that names no mode means forms.
  if (params.mode !== 'url' && (!elicitation || (elicitation.url && !elicitation.form)))
    missing({ elicitation: { form: {} } });
}

async function askInSession(requests: InputRequests, { mcpReq }: ServerContext): Promise<Arguments> {
  const ask = async ([key, { method, params }]: [string, InputRequest]): Promise<[string, unknown]> => {
    // The older era wants an id that the newer one has dropped.
    const id = params && 'url' in params ? { elicitationId: crypto.randomUUID() } : {};
    return [
      key,
      await mcpReq.send({ method, params: { ...id, ...params } }, anyResult, {
        signal: mcpReq.signal,
        timeout: ANSWER_MS,
      }),
    ];
  };
  return Object.fromEntries(await Promise.all(Object.entries(requests).map(ask)));
}
