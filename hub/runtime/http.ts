// The little that every HTTP route shares.
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { describeError, errorCode, Refusal } from './errors.ts';
import type { Log } from './log.ts';
import { http } from './node-http.ts';

export type Route = (request: IncomingMessage, response: ServerResponse, path: string) => void | Promise<void>;

/** Thrown by a route to answer with this status and sentence. */
export class HttpError extends Refusal {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export interface Listener {
  port: number;
  close(): Promise<void>;
}

/** A server that listens nowhere yet. */
export function httpServer(route: Route, log: Log): Server {
  const serve = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    try {
      await route(request, response, request.url?.split('?')[0] ?? '/');
    } catch (error) {
      const known = error instanceof HttpError ? error : new HttpError(500, 'The hub failed. Its log says why.');
      if (known !== error && !response.destroyed) log.error('system', `A request failed: ${describeError(error)}`);
      if (response.headersSent) return void response.destroy();
      if (known.status === 401 && !response.hasHeader('www-authenticate'))
        response.setHeader('www-authenticate', 'Bearer realm="hubbub"');
      if (known.status === 413) response.setHeader('connection', 'close');
      // MCP clients and model clients both find the sentence in this shape.
      sendJson(response, known.status, { jsonrpc: '2.0', id: null, error: { code: -32000, message: known.message } });
    }
  };
  return http.createServer({ keepAliveTimeout: 65_000 }, (request, response) => void serve(request, response));
}

export async function listen(address: { host: string; port: number }, route: Route, log: Log): Promise<Listener> {
  const server = httpServer(route, log);
  await new Promise<void>((resolve, reject) => {
    server.once('error', (error) => reject(cannotListen(address, error)));
    server.listen(address.port, address.host, resolve);
  });
  const bound = server.address();
  return {
    port: typeof bound === 'object' && bound ? bound.port : address.port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function cannotListen({ host, port }: { host: string; port: number }, error: Error): Refusal {
  return new Refusal(
    errorCode(error) === 'EADDRINUSE'
      ? `Port ${port} on ${host} is in use. Stop the program that has it, or set HUB_PORT to another port.`
      : `Cannot listen on ${host}:${port} (${error.message}). Check HUB_HOST and HUB_PORT.`,
  );
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  const text = JSON.stringify(body);
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) });
  response.end(text);
}

export function bearerToken(request: IncomingMessage): string | undefined {
  return /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
}

/** The address at which this machine reaches its own listener. */
export function localUrl(host: string, port: number): string {
  const reachable = host === '0.0.0.0' ? '127.0.0.1' : host === '::' ? '::1' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}
