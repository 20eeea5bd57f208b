// A program's stdio over one WebSocket. The first byte of each message names its channel.
import { PassThrough, Writable } from 'node:stream';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { parseJson } from '../../runtime/text.ts';
import type { Exec, Stdio } from '../sandbox.ts';
import { Unsealer } from './seal.ts';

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

/** With a `seal`, only that shows that the program has succeeded. */
export function streamsOf(socket: WebSocket, seal?: string): Streams {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const ended = Promise.withResolvers<number | undefined>();
  const pinging = setInterval(() => socket.ping(), PING_MS).unref();
  const cut = (): void => socket.terminate();
  // A write to a program that has ended is reported by `ended`.
  const send = (channel: number, bytes: Uint8Array, sent?: () => void): void =>
    socket.send(Buffer.concat([Buffer.of(channel), bytes]), () => sent?.());

  const flow = (): void => (stdout.writableNeedDrain || stderr.writableNeedDrain ? socket.pause() : socket.resume());
  for (const output of [stdout, stderr]) output.on('drain', flow).on('close', flow);
  const [out, err] = seal ? [new Unsealer(seal), new Unsealer(seal)] : [];
  let exitCode: number | undefined;
  socket.on('message', (message: Buffer) => {
    const [channel, bytes] = [message[0], message.subarray(1)];
    if (bytes.length === 0) return;
    if (channel === STDOUT) stdout.write(out?.take(bytes) ?? bytes);
    if (channel === STDERR) stderr.write(err?.take(bytes) ?? bytes);
    if (channel === STATUS) exitCode = exitCodeIn(String(bytes));
    if (seal && exitCode === 0) exitCode = undefined;
    if (out?.exitCode === undefined || err?.exitCode === undefined) return flow();
    exitCode = out.exitCode;
    cut();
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
