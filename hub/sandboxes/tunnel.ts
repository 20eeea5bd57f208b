// The hub's end of a sandbox's one way in and out; agent/tunnel.ts is the other. That end is the agent's to tamper
// with, so it can only name one of the services that this tunnel was opened with, and never an address.
import { once } from 'node:events';
import type { Server } from 'node:http';
import { performServerHandshake, type ServerHttp2Stream } from 'node:http2';
import { createServer, type Socket } from 'node:net';
import { Duplex, duplexPair, type Readable, type Writable } from 'node:stream';
import { splice } from '../../agent/splice.ts';

/** Further connections wait. With the window of each, this bounds what an agent can make the hub hold. */
const MAX_CONNECTIONS = 256;
const WINDOW_BYTES = 2 ** 18;

export interface Services {
  hub?: Server;
  proxy?: Server;
}

export class Tunnel {
  readonly closed: Promise<void>;
  readonly close: () => void;
  readonly #ready = Promise.withResolvers<void>();
  /** The hub's connections to the agent that have no stream yet. */
  readonly #waiting: Socket[] = [];
  #control?: ServerHttp2Stream;

  /** Resolves once the other end listens, and rejects if it ends before that. */
  static async open(input: Readable, output: Writable, services: Services): Promise<Tunnel> {
    const tunnel = new Tunnel(input, output, services);
    await tunnel.#ready.promise;
    return tunnel;
  }

  private constructor(input: Readable, output: Writable, services: Services) {
    const session = performServerHandshake(Duplex.from({ readable: input, writable: output }), {
      settings: { maxConcurrentStreams: MAX_CONNECTIONS, initialWindowSize: WINDOW_BYTES },
      maxSessionMemory: 100,
    });
    session.once('connect', () => session.setLocalWindowSize(16 * WINDOW_BYTES));
    session.on('stream', (stream, headers) => this.#accept(stream, headers[':path'] ?? '', services));
    const closed = Promise.withResolvers<void>();
    this.closed = closed.promise;
    this.close = () => {
      session.destroy();
      output.destroy();
      for (const socket of this.#waiting.splice(0)) socket.destroy();
      this.#ready.reject(new Error('The tunnel has closed.'));
      closed.resolve();
    };
    session.on('error', this.close).on('close', this.close);
    input.on('end', this.close);
  }

  /** An address on the hub's loopback that leads to the agent's port, for as long as the tunnel is open. */
  async toAgent(): Promise<string> {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      this.#waiting.push(socket.on('error', () => {}));
      this.#control?.write(Buffer.of(1));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    void this.closed.then(() => server.close());
    const bound = server.address();
    return `http://127.0.0.1:${typeof bound === 'object' ? bound?.port : bound}`;
  }

  #accept(stream: ServerHttp2Stream, path: string, { hub, proxy }: Services): void {
    stream.on('error', () => {});
    if (stream.destroyed || stream.closed) return;
    stream.respond();
    const waiting = path === '/agent' && this.#waiting.shift();
    if (waiting) splice(waiting, stream);
    else if (path === '/hub' && hub) serve(hub, stream);
    else if (path === '/proxy' && proxy) serve(proxy, stream);
    else if (path === '/ready' && !this.#control) {
      this.#control = stream.on('close', this.close);
      this.#ready.resolve();
    } else stream.destroy();
  }
}

/** An HTTP/2 stream garbles a batch of strings that ends in an empty one, as a server writes them. It gets bytes only. */
function serve(server: Server, stream: ServerHttp2Stream): void {
  const [near, far] = duplexPair();
  splice(near, stream);
  stream.on('close', () => far.destroy());
  far.on('close', () => near.destroy());
  server.emit('connection', far);
}
