// The HTTP proxy that is a shell's only network. It connects to nothing that its gate has not admitted.
import { once } from 'node:events';
import { createServer, request as forward, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { connect, type LookupFunction, type Socket } from 'node:net';
import { addAbortSignal, type Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { PROXY_PORT } from '../../agent/contract.ts';
import { splice } from '../../agent/splice.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import { bareHost } from './address-rule.ts';

/** Where an address leads: to the addresses that `lookup` yields, or to a part of the hub that answers itself. */
export type Way =
  | { lookup: LookupFunction }
  | { answer: (request: IncomingMessage, response: ServerResponse) => Promise<void> };

/** Refuses an address, or says where it leads and when the connection must end. */
export type Gate = (url: URL) => Promise<Way & { signal?: AbortSignal }>;

const [PROXY_URL, LOOPBACK] = [`http://127.0.0.1:${PROXY_PORT}`, 'localhost,127.0.0.1,::1'];
/** Programs differ in which spelling they read. Node's `fetch` reads none unless it is told to. */
export const PROXY_ENVIRONMENT = {
  http_proxy: PROXY_URL,
  https_proxy: PROXY_URL,
  no_proxy: LOOPBACK,
  HTTP_PROXY: PROXY_URL,
  HTTPS_PROXY: PROXY_URL,
  NO_PROXY: LOOPBACK,
  NODE_USE_ENV_PROXY: '1',
};

/** It listens nowhere: a tunnel hands it connections. */
export function proxyServer(gate: Gate): Server {
  const server = createServer((request, response) => {
    relayRequest(gate, request, response).catch((error: unknown) => {
      if (response.headersSent) return void response.destroy();
      const { status, reason } = failure(error);
      response.writeHead(status, reason, { 'content-type': 'text/plain' }).end(`${reason}\n`);
    });
  });
  return server.on('connect', (request, client, head) => {
    client.on('error', () => {});
    relayConnection(gate, request.url ?? '', client, head).catch((error: unknown) => {
      const { status, reason } = failure(error);
      client.resume().end(`HTTP/1.1 ${status} ${reason}\r\ncontent-length: ${reason.length}\r\n\r\n${reason}`);
    });
  });
}

/** The cause goes into the status line too, which is all that programs show of a refused HTTPS connection. */
function failure(error: unknown): { status: number; reason: string } {
  const refused = error instanceof Refusal;
  const reason = refused ? error.message : `The site could not be reached (${describeError(error)}).`;
  return { status: refused ? 403 : 502, reason: reason.replace(/[^ -~]/g, '?') };
}

async function reach(
  { lookup, signal }: { lookup: LookupFunction; signal?: AbortSignal },
  url: URL,
  client: Duplex | ServerResponse,
): Promise<Socket> {
  signal?.throwIfAborted();
  if (client.destroyed) throw new Error('the client has gone');
  const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
  const site = connect({ host: bareHost(url), port, lookup, allowHalfOpen: true, noDelay: true }).on('error', () => {});
  const cut = (): void => {
    site.destroy(new Error('the turn has ended'));
    client.destroy();
  };
  signal?.addEventListener('abort', cut);
  site.once('close', () => signal?.removeEventListener('abort', cut));
  client.once('close', () => site.connecting && cut());
  await once(site, 'connect');
  return site;
}

async function relayConnection(gate: Gate, authority: string, client: Duplex, head: Buffer): Promise<void> {
  const url = URL.parse(`https://${authority}`);
  if (!url) throw new Refusal('CONNECT needs a host and a port.');
  const way = await gate(url);
  if ('answer' in way) throw new Refusal(`${url.host} is part of the hub. Reach it with http://.`);
  const site = await reach(way, url, client);
  client.write('HTTP/1.1 200 Connected\r\n\r\n');
  site.write(head);
  splice(client, site);
}

async function relayRequest(gate: Gate, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const url = URL.parse(request.url ?? '');
  if (url?.protocol !== 'http:') throw new Refusal('This is a proxy. Send it a whole http:// address, or CONNECT.');
  const way = await gate(url);
  if ('answer' in way) {
    if (way.signal) addAbortSignal(way.signal, response);
    return way.answer(request, response);
  }
  const site = await reach(way, url, response);
  response.once('close', () => site.destroy());
  const { 'proxy-connection': _, ...headers } = request.headers;
  const outgoing = forward({
    createConnection: () => site,
    method: request.method,
    path: url.pathname + url.search,
    // Another name in `host` could lead to another site at the same address.
    headers: { ...headers, host: url.host, connection: 'close' },
  });
  const answer = await new Promise<IncomingMessage>((resolve, reject) =>
    request.pipe(outgoing.on('response', resolve).on('error', reject)),
  );
  await pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers));
}
