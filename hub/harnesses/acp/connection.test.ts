import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Connection } from './connection.ts';

function connect() {
  const stdio = { stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() };
  const noise: string[] = [];
  const excess = Promise.withResolvers<string>();
  const connection = new Connection(stdio, {
    onNoise: (line) => noise.push(line),
    onExcess(cause) {
      excess.resolve(cause);
      connection.close(new Error(cause));
    },
  });
  onTestFinished(() => connection.close(undefined));
  const print = (message: object) => stdio.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const told = async () => JSON.parse(String((await once(stdio.stdin, 'data'))[0]));
  return { ...stdio, connection, noise, excess: excess.promise, print, told };
}

test('what is not of the protocol is logged or dropped, and never reaches the hub’s own output', async () => {
  const errors = vi.spyOn(console, 'error');
  onTestFinished(() => errors.mockRestore());
  const { connection, stdout, noise, print, told } = connect();
  const asking = connection.agent.request('_ask', {});
  const { id } = await told();
  stdout.write('Loading…\n[1]\n{"half\n');
  print({ id: 'unasked', result: {} });
  print({ method: 'session/update', params: 5 });
  print({ id, result: { fine: true } });
  expect(await asking).toEqual({ fine: true });
  expect(noise).toEqual(['Loading…', '[1]', '{"half']);
  expect(errors).not.toHaveBeenCalled();
});

test('an agent gets no file of the hub, and a permission only once and only in a turn', async () => {
  const { connection, print, told } = connect();
  print({ id: 1, method: 'fs/read_text_file', params: { sessionId: 's', path: 'notes.md' } });
  expect((await told()).error.code).toBe(-32601);
  const ask = async (name: string) => {
    const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ kind, optionId: kind }));
    print({ id: 2, method: 'session/request_permission', params: { toolCall: { name }, options } });
    return (await told()).result.outcome.optionId;
  };
  expect(await ask('allowed')).toBe('reject_once');
  connection.listener = { onUpdate() {}, permits: (tool) => tool === 'allowed' };
  expect([await ask('allowed'), await ask('other')]).toEqual(['allow_once', 'reject_once']);
});

test.for([
  ['x'.repeat(33 * 2 ** 20), 'a line of over 32 MiB'],
  [`{"a":${'['.repeat(1000)}\n`, 'more than 100 levels'],
])('an agent is given up for printing too much (%#)', async ([printed, cause]) => {
  const { stdout, excess } = connect();
  stdout.write(printed);
  expect(await excess).toContain(cause);
});
