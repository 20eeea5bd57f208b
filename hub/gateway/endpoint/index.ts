// `/mcp`, for both eras of MCP. Identity hangs on the token of each request, never on a session.
import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  classifyInboundRequest,
  createMcpHandler,
  isInitializeRequest,
  isJsonContentType,
  isJSONRPCNotification,
  isJSONRPCRequest,
  isJSONRPCResponse,
  PROTOCOL_VERSION_META_KEY,
  SUPPORTED_PROTOCOL_VERSIONS,
  type JSONRPCMessage,
  type ServerEvent,
} from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { Bearer, Tokens } from '../../access/tokens.ts';
import type { Groups } from '../../directory/groups.ts';
import { Alarm, SECOND_MS, waitAtMost, type Clock } from '../../runtime/clock.ts';
import { Bodies, parseBody } from '../../runtime/body.ts';
import { HttpError, sendJson } from '../../runtime/http.ts';
import { Resources, type ResourceDeps } from '../resources.ts';
import { Subscriber } from './subscriber.ts';
import { CallerServer, readerOf, type HandlerDeps, type Scope } from './handlers.ts';
import { McpSession } from './mcp-session.ts';
import { EndpointClient } from './client.ts';

const MAX_BODY_BYTES = 16 * 2 ** 20;
const MAX_BATCH = 100;
const SWEEP_MS = 15 * SECOND_MS;
/** How long a new client of one server waits for that server's first attempt to connect. */
const PATIENCE_MS = 10 * SECOND_MS;

const listenRequest = z.object({
  method: z.literal('subscriptions/listen'),
  params: z.object({ notifications: z.object({ resourceSubscriptions: z.array(z.string()).default([]) }) }),
});

export interface EndpointDeps extends ResourceDeps, Omit<HandlerDeps, 'resources'> {
  tokens: Tokens;
  groups: Groups;
  clock: Clock;
}

export class Endpoint {
  readonly #deps: EndpointDeps & HandlerDeps;
  readonly #clients = new Map<string, EndpointClient>();
  readonly #subscribers = new Set<Subscriber>();
  readonly #bodies = new Bodies(MAX_BODY_BYTES);
  readonly #sweeper: Alarm;
  #sweeping = false;
  #nodeAdapter?: Promise<typeof import('@modelcontextprotocol/node')>;

  constructor(deps: EndpointDeps) {
    const { catalog, groups, tokens, clock } = deps;
    this.#deps = { ...deps, resources: new Resources(deps) };
    this.#sweeper = new Alarm(clock, () => this.#sweep());
    catalog.on('changed', (server) => this.#subscribers.forEach((each) => each.listChanged('tools', server)));
    catalog.on('listChanged', (server, list) => this.#subscribers.forEach((each) => each.listChanged(list, server)));
    catalog.on('updated', (server, uri) => this.#subscribers.forEach((each) => each.updated(server, uri)));
    groups.on('changed', () => this.#subscribers.forEach((each) => each.listChanged('tools')));
    tokens.on('revoked', (bearerId) => {
      this.#clients.get(bearerId)?.close();
      this.#clients.delete(bearerId);
    });
  }

  async serve(request: IncomingMessage, response: ServerResponse, path: string, bearer: Bearer): Promise<void> {
    const only = path.slice('/mcp/'.length) || undefined;
    if (only && !this.#deps.catalog.upstream(only)) throw new HttpError(404, `There is no server called ${only}.`);
    const client = this.#clientOf(bearer);
    client.track(response);
    if (request.method === 'GET') return this.#sessionOf(request, path, client).listen(response);
    if (request.method === 'DELETE') {
      await this.#sessionOf(request, path, client).close();
      return void response.end();
    }
    if (request.method !== 'POST') {
      response.setHeader('allow', 'GET, POST, DELETE');
      throw new HttpError(405, 'MCP is spoken with POST.');
    }
    if (!isJsonContentType(request.headers['content-type'] ?? null))
      throw new HttpError(415, 'Send the body as application/json.');
    const body = parseBody(await this.#bodies.read(request, response, bearer.id));
    if (body === undefined)
      return sendJson(response, 400, {
        jsonrpc: '2.0',
        id: null,
        error: { code: -32700, message: 'The body is not JSON.' },
      });

    if (!isOfSessionEra(request, body))
      return this.#serveModern(request, response, body, { client, only, modern: true });
    const opens = request.headers['mcp-session-id'] === undefined && isInitializeRequest(body);
    const session = opens
      ? await this.#open(path, { client, only, modern: false })
      : this.#sessionOf(request, path, client);
    if (opens) response.setHeader('mcp-session-id', session.sessionId);
    session.post(body, response);
  }

  async close(): Promise<void> {
    this.#sweeper.set(undefined);
    for (const client of this.#clients.values()) client.close();
  }

  #clientOf(bearer: Bearer): EndpointClient {
    const { tokens, clock } = this.#deps;
    const known = this.#clients.get(bearer.id);
    if (known) return known;
    const client = new EndpointClient(
      bearer,
      clock,
      bearer.kind === 'named' ? tokens.get(bearer.tokenId)?.expiresAt : undefined,
    );
    this.#clients.set(bearer.id, client);
    return client;
  }

  #sessionOf({ headers }: IncomingMessage, path: string, client: EndpointClient): McpSession {
    const { 'mcp-session-id': id, 'mcp-protocol-version': version } = headers;
    if (typeof id !== 'string')
      throw new HttpError(400, 'Send "initialize" first, and then its Mcp-Session-Id with each request.');
    const session = client.sessions.get(id);
    if (session?.path !== path) throw new HttpError(404, 'That session has ended. Initialise a new one.');
    if (typeof version === 'string' && !SUPPORTED_PROTOCOL_VERSIONS.includes(version))
      throw new HttpError(400, `That MCP-Protocol-Version is not one of ${SUPPORTED_PROTOCOL_VERSIONS.join(', ')}.`);
    session.usedAt = this.#deps.clock.now();
    return session;
  }

  async #open(path: string, scope: Scope): Promise<McpSession> {
    const { client } = scope;
    await this.#serverStarted(scope);
    client.makeRoomForSession();
    const session = new McpSession(path);
    const server = new CallerServer(scope, this.#deps);
    const subscriber = this.#subscriberOf(scope, (event) => {
      const known = client.bearer.kind !== 'agent' || event.kind === 'tools_list_changed';
      if (known) server.notification(notificationOf(event)).catch(() => {});
    });
    server.serveSubscriptions(subscriber);
    server.onclose = () => {
      client.sessions.delete(session.sessionId);
      this.#dismiss(subscriber);
    };
    session.usedAt = this.#deps.clock.now();
    client.sessions.set(session.sessionId, session);
    if (!this.#sweeping) this.#sweep();
    await server.connect(session);
    return session;
  }

  async #serveModern(request: IncomingMessage, response: ServerResponse, body: unknown, scope: Scope): Promise<void> {
    const { toNodeHandler } = await (this.#nodeAdapter ??= import('@modelcontextprotocol/node'));
    await this.#serverStarted(scope);
    // A handler of its own gives each stream a bus of its own, which carries only what its token may hear.
    const handler = createMcpHandler(() => new CallerServer(scope, this.#deps), { legacy: 'reject' });
    const uris = listenRequest.safeParse(body).data?.params.notifications.resourceSubscriptions;
    const subscriber = uris && this.#subscriberOf(scope, (event) => handler.bus.publish(event));
    try {
      if (subscriber) await Promise.allSettled(uris.map((uri) => subscriber.subscribe(uri)));
      if (!response.destroyed) await toNodeHandler(handler)(request, response, body);
    } finally {
      if (subscriber) this.#dismiss(subscriber);
    }
  }

  async #serverStarted({ only = '', client }: Scope): Promise<void> {
    if (client.bearer.kind === 'owner') await this.#deps.catalog.loadOperatorTools();
    const upstream = this.#deps.catalog.upstream(only);
    if (upstream?.started && upstream.health().state === 'starting')
      await waitAtMost(this.#deps.clock, PATIENCE_MS, upstream.started());
    if (client.closed) throw new HttpError(401, 'This token has ended.');
  }

  #subscriberOf(scope: Scope, tell: (event: ServerEvent) => void): Subscriber {
    const subscriber = new Subscriber(this.#deps.resources, scope.only, () => readerOf(scope, this.#deps), tell);
    this.#subscribers.add(subscriber);
    return subscriber;
  }

  #dismiss(subscriber: Subscriber): void {
    this.#subscribers.delete(subscriber);
    subscriber.close();
  }

  #sweep(): void {
    for (const client of this.#clients.values()) client.sweep();
    this.#sweeping = [...this.#clients.values()].some(({ sessions }) => sessions.size > 0);
    if (this.#sweeping) this.#sweeper.set(this.#deps.clock.now() + SWEEP_MS);
  }
}

/** False also for a body that is no MCP at all, which the SDK's newer handler refuses in the proper words. */
function isOfSessionEra({ headers }: IncomingMessage, body: unknown): body is JSONRPCMessage | JSONRPCMessage[] {
  // The common case, decided without the SDK's trying each kind of message in turn.
  if (
    headers['mcp-session-id'] !== undefined &&
    isJSONRPCRequest(body) &&
    !body.params?._meta?.[PROTOCOL_VERSION_META_KEY]
  )
    return true;
  if (Array.isArray(body) && body.length > MAX_BATCH)
    throw new HttpError(400, `A batch holds at most ${MAX_BATCH} messages.`);
  const header = (name: string): string | undefined => headers[name]?.toString();
  const outcome = classifyInboundRequest({
    httpMethod: 'POST',
    protocolVersionHeader: header('mcp-protocol-version'),
    mcpMethodHeader: header('mcp-method'),
    mcpNameHeader: header('mcp-name'),
    body,
  });
  return (
    outcome.kind === 'legacy' &&
    [body].flat().every((each) => isJSONRPCRequest(each) || isJSONRPCNotification(each) || isJSONRPCResponse(each))
  );
}

function notificationOf(event: ServerEvent): { method: string; params?: { uri: string } } {
  if (event.kind === 'resource_updated')
    return { method: 'notifications/resources/updated', params: { uri: event.uri } };
  return { method: `notifications/${event.kind.replace('_', '/')}` };
}
