import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { errorCode } from '../../hub/runtime/errors.ts';

export type Handler = (request: IncomingMessage, response: ServerResponse, body: Buffer) => unknown;

/** An HTTP server on a free loopback port. */
export async function serve(handler: Handler) {
  // Only the client ends an idle connection. If the server did too, it could cut a request that is on its way.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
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

/**
 * A loopback port on which nothing listens, and which nobody else is given while this process lives. It lies below the
 * ports that the system hands out. A UDP socket keeps other test files from choosing it, at a number 10,000 lower, since
 * a server with HTTP/3 takes its own number for UDP too.
 */
export async function freePort(): Promise<number> {
  const port = randomInt(20_000, 30_000);
  const [claim, probe] = [createSocket('udp4').unref(), createServer()];
  try {
    await once(claim.bind(port - 10_000, '127.0.0.1'), 'listening');
    await once(probe.listen(port, '127.0.0.1'), 'listening');
  } catch (error) {
    claim.close();
    if (errorCode(error) === 'EADDRINUSE') return freePort();
    throw error;
  }
  await once(probe.close(), 'close');
  return port;
}
