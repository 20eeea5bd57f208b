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
import { Alarm, SECOND_MS, waitAtMost } from '../../runtime/clock.ts';
import { Bodies, parseBody } from '../../runtime/body.ts';
import { HttpError, sendJson } from '../../runtime/http.ts';
import { Shelves, type ShelfParts } from '../resources.ts';
import { Audience } from './subscriber.ts';
import { CallerServer, readerOf, type HandlerParts, type Visit } from './handlers.ts';
import { Session } from './mcp-session.ts';
import { Visitor } from './client.ts';

const MAX_BODY_BYTES = 16 * 2 ** 20;
const MAX_BATCH = 100;
const SWEEP_MS = 15 * SECOND_MS;
/** How long a new client of one server waits for that server's first attempt to connect. */
const PATIENCE_MS = 10 * SECOND_MS;

const listenRequest = z.object({
  method: z.literal('subscriptions/listen'),
  params: z.object({ notifications: z.object({ resourceSubscriptions: z.array(z.string()).default([]) }) }),
});

export interface EndpointParts extends ShelfParts, Omit<HandlerParts, 'shelves'> {
  tokens: Tokens;
}

export class Endpoint {
  readonly #parts: EndpointParts & HandlerParts;
  readonly #visitors = new Map<string, Visitor>();
  readonly #audiences = new Set<Audience>();
  readonly #bodies = new Bodies(MAX_BODY_BYTES);
  readonly #sweeper: Alarm;
  #sweeping = false;

  constructor(parts: EndpointParts) {
    const { catalog, groups, tokens, clock } = parts;
    this.#parts = { ...parts, shelves: new Shelves(parts) };
    this.#sweeper = new Alarm(clock, () => this.#sweep());
    catalog.on('changed', (server) => this.#audiences.forEach((each) => each.listChanged('tools', server)));
    catalog.on('shelfChanged', (server, list) => this.#audiences.forEach((each) => each.listChanged(list, server)));
    catalog.on('updated', (server, uri) => this.#audiences.forEach((each) => each.updated(server, uri)));
    groups.on('changed', () => this.#audiences.forEach((each) => each.listChanged('tools')));
    tokens.on('revoked', (bearerId) => {
      this.#visitors.get(bearerId)?.close();
      this.#visitors.delete(bearerId);
    });
  }

  async serve(request: IncomingMessage, response: ServerResponse, path: string, bearer: Bearer): Promise<void> {
    const only = path.slice('/mcp/'.length) || undefined;
    if (only && !this.#parts.catalog.upstream(only)) throw new HttpError(404, `There is no server called ${only}.`);
    const visitor = this.#visitorOf(bearer);
    visitor.track(response);
    if (request.method === 'GET') return this.#sessionOf(request, path, visitor).listen(response);
    if (request.method === 'DELETE') {
      await this.#sessionOf(request, path, visitor).close();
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
      return this.#serveModern(request, response, body, { visitor, only, modern: true });
    const opens = request.headers['mcp-session-id'] === undefined && isInitializeRequest(body);
    const session = opens
      ? await this.#open(path, { visitor, only, modern: false })
      : this.#sessionOf(request, path, visitor);
    if (opens) response.setHeader('mcp-session-id', session.sessionId);
    session.post(body, response);
  }

  async close(): Promise<void> {
    this.#sweeper.set(undefined);
    for (const visitor of this.#visitors.values()) visitor.close();
  }

  #visitorOf(bearer: Bearer): Visitor {
    const { tokens, clock } = this.#parts;
    const known = this.#visitors.get(bearer.id);
    if (known) return known;
    const visitor = new Visitor(
      bearer,
      clock,
      bearer.kind === 'named' ? tokens.get(bearer.tokenId)?.expiresAt : undefined,
    );
    this.#visitors.set(bearer.id, visitor);
    return visitor;
  }

  #sessionOf({ headers }: IncomingMessage, path: string, visitor: Visitor): Session {
    const { 'mcp-session-id': id, 'mcp-protocol-version': version } = headers;
    if (typeof id !== 'string')
      throw new HttpError(400, 'Send "initialize" first, and then its Mcp-Session-Id with each request.');
    const session = visitor.sessions.get(id);
    if (session?.path !== path) throw new HttpError(404, 'That session has ended. Initialise a new one.');
    if (typeof version === 'string' && !SUPPORTED_PROTOCOL_VERSIONS.includes(version))
      throw new HttpError(400, `That MCP-Protocol-Version is not one of ${SUPPORTED_PROTOCOL_VERSIONS.join(', ')}.`);
    session.usedAt = this.#parts.clock.now();
    return session;
  }

  async #open(path: string, visit: Visit): Promise<Session> {
    const { visitor } = visit;
    await this.#serverStarted(visit);
    visitor.makeRoomForSession();
    const session = new Session(path);
    const server = new CallerServer(visit, this.#parts);
    const audience = this.#audienceOf(visit, (event) => {
      const known = visitor.bearer.kind !== 'agent' || event.kind === 'tools_list_changed';
      if (known) server.notification(notificationOf(event)).catch(() => {});
    });
    server.serveSubscriptions(audience);
    server.onclose = () => {
      visitor.sessions.delete(session.sessionId);
      this.#dismiss(audience);
    };
    session.usedAt = this.#parts.clock.now();
    visitor.sessions.set(session.sessionId, session);
    if (!this.#sweeping) this.#sweep();
    await server.connect(session);
    return session;
  }

  async #serveModern(request: IncomingMessage, response: ServerResponse, body: unknown, visit: Visit): Promise<void> {
    const { toNodeHandler } = await import('@modelcontextprotocol/node');
    await this.#serverStarted(visit);
    // A handler of its own gives each stream a bus of its own, which carries only what its token may hear.
    const handler = createMcpHandler(() => new CallerServer(visit, this.#parts), { legacy: 'reject' });
    const uris = listenRequest.safeParse(body).data?.params.notifications.resourceSubscriptions;
    const audience = uris && this.#audienceOf(visit, (event) => handler.bus.publish(event));
    try {
      if (audience) await Promise.allSettled(uris.map((uri) => audience.subscribe(uri)));
      if (!response.destroyed) await toNodeHandler(handler)(request, response, body);
    } finally {
      if (audience) this.#dismiss(audience);
    }
  }

  async #serverStarted({ only = '', visitor }: Visit): Promise<void> {
    const upstream = this.#parts.catalog.upstream(only);
    if (upstream?.started && upstream.health().state === 'starting')
      await waitAtMost(this.#parts.clock, PATIENCE_MS, upstream.started());
    if (visitor.closed) throw new HttpError(401, 'This token has ended.');
  }

  #audienceOf(visit: Visit, tell: (event: ServerEvent) => void): Audience {
    const audience = new Audience(this.#parts.shelves, visit.only, () => readerOf(visit, this.#parts), tell);
    this.#audiences.add(audience);
    return audience;
  }

  #dismiss(audience: Audience): void {
    this.#audiences.delete(audience);
    audience.close();
  }

  #sweep(): void {
    for (const visitor of this.#visitors.values()) visitor.sweep();
    this.#sweeping = [...this.#visitors.values()].some(({ sessions }) => sessions.size > 0);
    if (this.#sweeping) this.#sweeper.set(this.#parts.clock.now() + SWEEP_MS);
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
