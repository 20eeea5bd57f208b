// A 2025-era session over node:http, as a transport for the SDK's server. An answer is plain JSON unless something has
// to be streamed before it. Requests get ids of the session's own, since real clients use one id twice.
import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { JSONRPCMessage, RequestId, Transport, TransportSendOptions } from '@modelcontextprotocol/server';
import { sendJson } from '../../runtime/http.ts';

/** A client that has this much unread is not reading, and is cut off. */
const MAX_UNREAD_BYTES = 64 * 2 ** 20;

/** The response to one POST, or the stream of a GET. */
class Reply {
  /** Requests that are still to be answered. */
  awaited = 0;
  /** It was already open at the last keep-alive. */
  lingers = false;
  readonly #response: ServerResponse;
  readonly #batch: boolean;

  constructor(response: ServerResponse, batch: boolean) {
    this.#response = response;
    this.#batch = batch;
  }

  /** `answer` is unset for a request that was cancelled. */
  settle(answer?: JSONRPCMessage): void {
    const last = --this.awaited === 0;
    if (answer && last && !this.#batch && !this.#response.headersSent) return sendJson(this.#response, 200, answer);
    this.stream(answer);
    if (last) this.#response.end();
  }

  /** Without a message it writes a comment, which keeps clients and proxies from giving up. */
  stream(message?: JSONRPCMessage): void {
    const response = this.#response;
    if (response.writableEnded || response.destroyed) return;
    if (response.writableLength > MAX_UNREAD_BYTES) return void response.destroy();
    if (!response.headersSent)
      response.writeHead(200, {
        'content-type': 'text/event-stream',
        'cache-control': 'no-cache, no-transform',
        'x-accel-buffering': 'no',
      });
    response.write(message ? `event: message\ndata: ${JSON.stringify(message)}\n\n` : ':\n\n');
  }

  end(): void {
    this.stream();
    this.#response.end();
  }
}

export class McpSession implements Transport {
  readonly sessionId = randomUUID();
  readonly path: string;
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  usedAt = 0;
  readonly #requests = new Map<RequestId, { id: RequestId; reply: Reply }>();
  #listening?: Reply;
  /** Changes of lists that came while no stream was open. */
  readonly #missed = new Map<string, JSONRPCMessage>();
  #lastId = 0;
  #closed = false;

  constructor(path: string) {
    this.path = path;
  }

  get busy(): boolean {
    return this.#requests.size > 0 || this.#listening !== undefined;
  }

  async start(): Promise<void> {}

  post(body: JSONRPCMessage | JSONRPCMessage[], response: ServerResponse): void {
    const messages = Array.isArray(body) ? body : [body];
    const reply = new Reply(response, Array.isArray(body));
    reply.awaited = messages.filter((message) => 'method' in message && 'id' in message).length;
    if (reply.awaited === 0) response.writeHead(202).end();
    for (const message of messages) {
      if ('method' in message && 'id' in message) {
        this.#requests.set(++this.#lastId, { id: message.id, reply });
        this.onmessage?.({ ...message, id: this.#lastId });
      } else if ('method' in message && message.method === 'notifications/cancelled') {
        for (const [own, { id }] of this.#requests) if (id === message.params?.requestId) this.#cancel(own);
      } else this.onmessage?.(message);
    }
  }

  /** A new stream takes the place of the old one, which may have broken unnoticed. */
  listen(response: ServerResponse): void {
    this.#listening?.end();
    const reply = new Reply(response, false);
    this.#listening = reply;
    response.once('close', () => {
      if (this.#listening === reply) this.#listening = undefined;
    });
    reply.stream();
    for (const message of this.#missed.values()) reply.stream(message);
    this.#missed.clear();
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!('method' in message)) {
      const request = this.#requests.get(message.id ?? '');
      this.#requests.delete(message.id ?? '');
      return request?.reply.settle({ ...message, id: request.id });
    }
    const reply = this.#requests.get(options?.relatedRequestId ?? '')?.reply ?? this.#listening;
    if (reply) reply.stream(message);
    else if (message.method.endsWith('/list_changed')) this.#missed.set(message.method, message);
  }

  keepAlive(): void {
    this.#listening?.stream();
    for (const { reply } of this.#requests.values()) {
      if (reply.lingers) reply.stream();
      reply.lingers = true;
    }
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    const error = { code: -32000, message: 'The hub ended the session before there was an answer.' };
    for (const { id, reply } of this.#requests.values()) reply.settle({ jsonrpc: '2.0', id, error });
    this.#requests.clear();
    this.#listening?.end();
    this.onclose?.();
  }

  #cancel(requestId: RequestId): void {
    this.#requests.get(requestId)?.reply.settle();
    this.#requests.delete(requestId);
    this.onmessage?.({
      jsonrpc: '2.0',
      method: 'notifications/cancelled',
      params: { requestId, reason: 'The caller cancelled it.' },
    });
  }
}
