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
import type { Turns } from '../../sessions/turn.ts';
import { VERSION } from '../../runtime/package.ts';
import type { Catalog } from '../catalog.ts';
import type { Gateway } from '../gateway.ts';
import type { Reader, Reading, Shelves } from '../resources.ts';
import { OWN_MARK, REFUSED, RpcError, type Arguments, type Peer } from '../upstream.ts';
import type { Audience } from './subscriber.ts';
import { ANSWER_MS, type Errand } from './suspended.ts';
import type { Visitor } from './client.ts';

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

export interface HandlerParts {
  gateway: Gateway;
  catalog: Catalog;
  shelves: Shelves;
  rights: Rights;
  turns: Turns;
}

export interface Visit {
  visitor: Visitor;
  /** The server in the path. */
  only?: string;
  modern: boolean;
}

export function readerOf({ visitor: { bearer }, only }: Visit, { turns, rights }: HandlerParts): Reader {
  const turn = bearer.kind === 'agent' ? turns.of(bearer.groupId) : undefined;
  const caller = turn?.caller ?? rights.ofBearer(bearer);
  if (!caller) throw new RpcError(REFUSED, 'This token or its group is gone. Ask the owner for a new token.');
  return { caller, turn, only };
}

export class CallerServer extends Server {
  readonly #visit: Visit;
  readonly #parts: HandlerParts;

  constructor(visit: Visit, parts: HandlerParts) {
    super(
      { name: 'hubbub', version: VERSION },
      { capabilities: EVERYTHING, instructions: instructionsFor(visit, parts) },
    );
    this.#visit = visit;
    this.#parts = parts;
    this.#serveTools();
    this.#serveShelves();
  }

  /** OpenCode would add three tools to each request for resources, which agents have tools for already. */
  override getCapabilities(): ServerCapabilities {
    return this.#visit.visitor.bearer.kind === 'agent' ? TOOLS : EVERYTHING;
  }

  /** For a 2025-era session. */
  serveSubscriptions(audience: Audience): void {
    this.setRequestHandler('resources/subscribe', async ({ params }) => {
      await audience.subscribe(params.uri);
      return {};
    });
    this.setRequestHandler('resources/unsubscribe', ({ params }) => {
      audience.unsubscribe(params.uri);
      return {};
    });
  }

  #serveTools(): void {
    const { gateway, catalog, rights } = this.#parts;
    const { only, visitor } = this.#visit;
    this.setRequestHandler('tools/list', (): { tools: Tool[] } => {
      const caller = rights.ofBearer(visitor.bearer);
      if (!caller || !only) return { tools: caller ? gateway.tools(caller) : [] };
      return {
        tools: gateway
          .visible(caller)
          .flatMap(({ upstream, tool }) => (upstream.name === only ? [tool.definition] : [])),
      };
    });
    this.#handle(
      'tools/call',
      z.looseObject({ name: z.string(), arguments: anyResult.default({}) }),
      async (params, reading) => {
        const tool = only ? catalog.nameOf(only, params.name) : params.name;
        const result = await gateway.call({ ...reading, tool, args: params.arguments });
        const schema = catalog.find(tool)?.tool.definition.outputSchema;
        return this.projectCallToolResult(schema ? withoutOwnError(result) : result, schema);
      },
    );
  }

  #serveShelves(): void {
    const { shelves } = this.#parts;
    const lists = {
      'resources/list': 'resources',
      'resources/templates/list': 'resourceTemplates',
      'prompts/list': 'prompts',
    } as const;
    for (const [method, list] of Object.entries(lists)) {
      this.setRequestHandler(method, anyParams, () =>
        this.#visit.visitor.count(async () => ({
          [list]: await shelves.list(list, readerOf(this.#visit, this.#parts)),
        })),
      );
    }
    const named = z.object({ name: z.string() });
    const located = z.object({ uri: z.string() });
    this.#handle('resources/read', located, (wanted, reading) =>
      shelves.get('resources/read', wanted, reading, (own) => own),
    );
    this.#handle('prompts/get', named.extend({ arguments: anyResult.optional() }), ({ name, ...rest }, reading) =>
      shelves.get('prompts/get', { name }, reading, (own) => ({ ...rest, ...own })),
    );
    const completion = z.object({ ref: z.union([named, located]), argument: anyResult, context: anyResult.optional() });
    this.#handle('completion/complete', completion, ({ ref, ...rest }, reading) =>
      shelves.get('completion/complete', ref, reading, (own) => ({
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
    const { visitor, modern } = this.#visit;
    this.setRequestHandler(method, { params: schema }, (params, context) => {
      const run = (errand: Errand): Promise<Result> => visitor.count(() => work(params, this.#readingOf(errand)));
      if (modern)
        return visitor.held.run(JSON.stringify([this.#visit.only, method, params.name, params.uri]), context, run);
      return run({ context, signal: context.mcpReq.signal, ask: (requests) => askInSession(requests, context) });
    });
  }

  #readingOf(errand: Errand): Reading {
    const { progressToken, ...meta } = errand.context.mcpReq._meta ?? {};
    const reading: Reading = { ...readerOf(this.#visit, this.#parts), meta, signal: errand.signal };
    if (reading.caller.via !== 'agent') reading.peer = this.#peerOf(errand);
    if (progressToken === undefined) return reading;
    reading.onprogress = (progress) => {
      const { notify, _meta } = errand.context.mcpReq;
      const params = { ...progress, progressToken: _meta?.progressToken ?? progressToken };
      notify({ method: 'notifications/progress', params }).catch(() => {});
    };
    return reading;
  }

  #peerOf(errand: Errand): Peer {
    const capabilities = this.getClientCapabilities() ?? {};
    return {
      bearerId: this.#visit.visitor.bearer.id,
      session: this,
      capabilities,
      inputResponses: errand.context.mcpReq.inputResponses,
      async ask(requests) {
        for (const request of Object.values(requests)) demandCapability(request, capabilities);
        return errand.ask(requests);
      },
      log: ({ level, data, logger }) => void errand.context.mcpReq.log(level, data, logger).catch(() => {}),
    };
  }
}

function instructionsFor(visit: Visit, parts: HandlerParts): string | undefined {
  const upstream = parts.catalog.upstream(visit.only ?? '');
  const instructions = upstream?.instructions?.();
  const caller = instructions ? parts.rights.ofBearer(visit.visitor.bearer) : undefined;
  return upstream && caller && parts.gateway.mayUse(caller, upstream) ? instructions : undefined;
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
