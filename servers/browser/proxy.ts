// A SOCKS5 proxy that applies the address rule. Chromium hands it every connection by name, so redirects,
// subresources, workers and WebSockets all pass here, and Chromium resolves nothing itself.
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Listener } from '../../hub/runtime/http.ts';
import { bareHost, type AddressRule } from '../../hub/sandboxes/address-rule.ts';

const VERSION = 5;
const NO_AUTHENTICATION = Buffer.from([VERSION, 0]);
const CONNECT_BY_NAME = Buffer.from([VERSION, 1, 0, 3]);
const reply = (status: number): Buffer => Buffer.from([VERSION, status, 0, 1, 0, 0, 0, 0, 0, 0]);

/** `onFailure` hears why a connection was not made, which SOCKS has no way to tell the browser. */
export async function startProxy(rule: AddressRule, onFailure: (reason: string) => void): Promise<Listener> {
  const clients = new Set<Socket>();
  const server = createServer((client) => {
    const gone = new AbortController();
    clients.add(client);
    client.on('error', () => {});
    client.on('close', () => {
      clients.delete(client);
      gone.abort();
    });
    relay(client, gone.signal).catch(() => client.destroy());
  });

  async function relay(client: Socket, signal: AbortSignal): Promise<void> {
    const url = await requestedAddress(client, signal);
    let site: Socket;
    try {
      const lookup = await rule.admit(url);
      site = connect({ host: bareHost(url), port: Number(url.port || 80), lookup, signal }).on('error', () => {});
      await once(site, 'connect');
    } catch (error) {
      if (!signal.aborted) onFailure(describeError(error));
      return void client.end(reply(2));
    }
    client.write(reply(0));
    await Promise.all([pipeline(client, site), pipeline(site, client)]);
  }

  await once(server.listen(0, '127.0.0.1'), 'listening');
  const bound = server.address();
  return {
    port: typeof bound === 'object' && bound ? bound.port : 0,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const client of clients) client.destroy();
      }),
  };
}

async function requestedAddress(client: Socket, signal: AbortSignal): Promise<URL> {
  const take = async (count: number): Promise<Buffer> => {
    for (;;) {
      const bytes: Buffer | null = client.read(count);
      if (bytes) return bytes;
      await once(client, 'readable', { signal });
    }
  };
  const greeting = await take(2);
  if (greeting[0] !== VERSION) throw new Error('not SOCKS5');
  await take(greeting.readUInt8(1));
  client.write(NO_AUTHENTICATION);
  if (!(await take(4)).equals(CONNECT_BY_NAME)) throw new Error('not a connection by name');
  const host = (await take((await take(1)).readUInt8())).toString();
  const port = (await take(2)).readUInt16BE();
  return new URL(`http://${host.includes(':') ? `[${host}]` : host}:${port}`);
}
