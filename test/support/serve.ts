import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export type Handler = (request: IncomingMessage, response: ServerResponse, body: Buffer) => unknown;

/** An HTTP server on a free loopback port. */
export async function serve(handler: Handler) {
  const server = createServer((request, response) => {
    buffer(request)
      .then((body) => handler(request, response, body))
      .catch((error) => response.destroy(error));
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const close = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

export function json(response: ServerResponse, status: number, body: unknown, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

/** A loopback port on which nothing listens. */
export async function freePort() {
  const { url, close } = await serve(() => {});
  await close();
  return Number(new URL(url).port);
}
