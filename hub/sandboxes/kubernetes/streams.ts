// A program's stdio over one WebSocket. The first byte of each message names its channel.
import { randomBytes } from 'node:crypto';
import { PassThrough, Transform, Writable } from 'node:stream';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { parseJson } from '../../runtime/text.ts';
import type { Exec, Stdio } from '../sandbox.ts';

const [STDIN, STDOUT, STDERR, STATUS, RESIZE, CLOSE] = [0, 1, 2, 3, 4, 255];
const MESSAGE_BYTES = 2 ** 16;
/** Load balancers cut a connection that is silent for a minute. */
const PING_MS = 20_000;

const statusSchema = z.object({
  status: z.string(),
  details: z.object({ causes: z.array(z.object({ reason: z.string().optional(), message: z.string() })) }).optional(),
});

export interface Streams extends Stdio, Pick<Exec, 'resize'> {
  /** The exit code, or `undefined` if the connection ended without one. */
  ended: Promise<number | undefined>;
  cut(): void;
}

export function streamsOf(socket: WebSocket): Streams {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const ended = Promise.withResolvers<number | undefined>();
  const pinging = setInterval(() => socket.ping(), PING_MS).unref();
  const cut = (): void => socket.terminate();
  // A write to a program that has ended is reported by `ended`.
  const send = (channel: number, bytes: Uint8Array, sent?: () => void): void =>
    socket.send(Buffer.concat([Buffer.of(channel), bytes]), () => sent?.());

  const flow = (): void => (stdout.writableNeedDrain || stderr.writableNeedDrain ? socket.pause() : socket.resume());
  for (const output of [stdout, stderr]) output.on('drain', flow).on('close', flow);
  let exitCode: number | undefined;
  socket.on('message', (message: Buffer) => {
    const [channel, bytes] = [message[0], message.subarray(1)];
    if (bytes.length === 0) return;
    if (channel === STDOUT) stdout.write(bytes);
    if (channel === STDERR) stderr.write(bytes);
    if (channel === STATUS) exitCode = exitCodeIn(String(bytes));
    flow();
  });
  socket.on('close', () => {
    clearInterval(pinging);
    for (const output of [stdout, stderr]) output.end();
    ended.resolve(exitCode);
  });

  const stdin = new Writable({
    write(chunk: Buffer, _, done) {
      for (let at = 0; at < chunk.length; at += MESSAGE_BYTES)
        send(STDIN, chunk.subarray(at, at + MESSAGE_BYTES), at + MESSAGE_BYTES >= chunk.length ? done : undefined);
      if (chunk.length === 0) done();
    },
    final: (done) => send(CLOSE, Buffer.of(STDIN), done),
  });
  stdin.on('error', () => {}).on('close', () => stdin.writableFinished || cut());
  const resize: Exec['resize'] = ({ rows, columns }) =>
    send(RESIZE, Buffer.from(JSON.stringify({ Height: rows, Width: columns })));
  return { stdin, stdout, stderr, resize, ended: ended.promise, cut };
}

function exitCodeIn(message: string): number | undefined {
  const { status, details } = statusSchema.safeParse(parseJson(message)).data ?? {};
  const code = details?.causes.find(({ reason }) => reason === 'ExitCode')?.message;
  return status === 'Success' ? 0 : code === undefined ? undefined : Number(code);
}

export interface Sealed {
  command: string[];
  /** Takes the command's output, and gives it without the seal. */
  unseal: Transform;
  /** Resolves once all of the output has come. Otherwise it never does. */
  exitCode: Promise<number>;
}

/**
 * A cluster can drop the end of the output of a program that has ended, and still report success. So a command whose
 * output is data ends it with a seal and its exit code, and then waits to be stopped.
 */
export function sealed(command: string[]): Sealed {
  const seal = randomBytes(16).toString('hex');
  const length = seal.length + 3;
  const exitCode = Promise.withResolvers<number>();
  let held = Buffer.alloc(0);
  const unseal = new Transform({
    transform(chunk: Buffer, _, done) {
      const all = Buffer.concat([held, chunk]);
      held = all.subarray(-length);
      if (all.length > length) this.push(all.subarray(0, -length));
      if (held.length === length && held.toString('latin1').startsWith(seal))
        exitCode.resolve(Number(held.subarray(seal.length)));
      done();
    },
  });
  const script = `"$@"; printf '%s%03d' "$0" $?; exec sleep infinity`;
  return { command: ['bash', '--norc', '-c', script, seal, ...command], unseal, exitCode: exitCode.promise };
}
