// A container's end of its one way in and out. Each connection is a stream of an HTTP/2 session on stdin and stdout.
import { once } from 'node:events';
import { connect as connectSession } from 'node:http2';
import { connect, createServer } from 'node:net';
import { Duplex } from 'node:stream';
import { AGENT_PORT, HUB_PORT, PROXY_PORT } from './contract.ts';
import { splice } from './splice.ts';

// An agent that ends its own Node programs by name does not mean this one.
process.title = 'hubbub-tunnel';

const session = connectSession('http://hub', {
  createConnection: () => Duplex.from({ readable: process.stdin, writable: process.stdout }),
  settings: { initialWindowSize: 2 ** 18 },
  maxSessionMemory: 100,
});
session.once('connect', () => session.setLocalWindowSize(2 ** 22));
session.on('close', () => process.exit());
const open = (path: string): Duplex => session.request({ ':method': 'POST', ':path': path });

for (const [path, port] of Object.entries({ '/hub': HUB_PORT, '/proxy': PROXY_PORT })) {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => splice(socket, open(path)));
  await once(server.listen(port, '127.0.0.1'), 'listening');
}
// Only this end can open a stream. So the hub sends a byte for each connection that it wants to the agent's port.
open('/ready').on('data', ({ length }: Buffer) => {
  for (let count = 0; count < length; count++)
    splice(connect({ host: '127.0.0.1', port: AGENT_PORT, allowHalfOpen: true, noDelay: true }), open('/agent'));
});
