// What third-party servers can send, and what a client can have open with one.
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { calling } from '../../fakes/model.ts';
import type { Handler } from '../../support/serve.ts';
import { until } from '../../support/until.ts';
import { cappedHub } from './capped-hub.ts';
import { answer } from './excessive-server.ts';
import { expectCutOff, MIB, post, times } from './flood.ts';
import { message, newSession } from './raw-mcp.ts';

const { world, source, refusal } = await cappedHub();
Object.assign(world.env, {
  MCP_SERVER_PIPE_COMMAND: `"${process.execPath}" "${join(import.meta.dirname, 'excessive-server.ts')}"`,
  MCP_SERVER_PIPE_TRUST: 'trusted',
  MCP_SERVER_PIPE_SUBSCRIBE: 'much://event',
  MCP_SERVER_FAR_URL: source.url,
  [`MCP_SERVER_${'N'.repeat(1000)}_URL`]: source.url,
});

let onCall: Handler;
source.handle = (incoming, response, body) => {
  if (incoming.method !== 'POST') return response.writeHead(405).end();
  const sent = JSON.parse(body.toString());
  if (sent.id === undefined) return response.writeHead(202).end();
  if (sent.method === 'tools/call') return onCall(incoming, response, body);
  return response.writeHead(200, { 'content-type': 'application/json' }).end(answer(sent));
};

const servers = async (): Promise<any[]> => (await world.call('admin_servers')).data.servers;
const connected = (name: string) =>
  until(async () => (await servers()).some((server) => server.name === name && server.state === 'ok'));
const count = (text: string, piece: string) => text.split(piece).length - 1;

test("a server's name has at most 32 characters, and a tool's is shortened", async () => {
  await connected('pipe');
  expect(JSON.stringify(await servers())).toMatch(/up to 32/);
  const { tools } = await (await world.connect()).listTools();
  expect(tools.find(({ name }) => name.startsWith('pipe_xxx'))!.name).toHaveLength(60);
});

test('a prompt gets five pinned resources in 8,000 characters, and a search in place of over 40 tools', async () => {
  await connected('pipe');
  // A turn waits only a few seconds for the resources, which a busy machine can miss.
  await until(async () => {
    if ((await world.say('hello')).includes('than a prompt takes')) await world.hear();
    return world.model.last.everything.includes('much://');
  });
  expect(world.telegram.texts().filter((text) => text.includes('than a prompt takes'))).toHaveLength(1);
  const { everything } = world.model.last;
  expect(everything.match(/much:\/\/\d+/g)).toEqual(times(5, (index) => `much://${index}`));
  expect(count(everything, '¤')).toBeGreaterThan(7900);
  expect(count(everything, '¤')).toBeLessThan(8000);
  expect(everything).toContain('catalog_search');
  expect(everything).not.toContain('spare999');
});

test('an agent gets 40,000 characters and 4 MiB of media from a result', async () => {
  await world.say(`${calling('catalog_call', { name: 'pipe_large' })}\nSAY Done.`);
  const { everything } = world.model.last;
  expect(count(everything, '%')).toBe(40_000 - 1);
  expect(Number(/cut this result: (\d+) more/.exec(everything)![1])).toBeGreaterThan(12 * MIB - 40_000);
});

test("an event's turn gets 16,000 characters of the resource", async () => {
  world.model.script = () => ({ text: 'It changed.' });
  await world.call('pipe_change');
  expect(await world.hear()).toBe('It changed.');
  expect(count(world.model.last.everything, '§')).toBeGreaterThan(15_900);
  expect(count(world.model.last.everything, '§')).toBeLessThan(16_000);
});

test('a list without end stops at 1,000 pages', async () => {
  const { url, headers } = await newSession(world, '/mcp/pipe');
  expect(count(await post(url, headers, message('prompts/list', {})), '"name"')).toBe(1000);
});

test('100 lines a minute of what a server prints are logged', async () => {
  const before = world.output.length;
  expect((await world.call('pipe_babble')).text).toBe('done');
  await until(() => count(world.output.slice(before), 'A server printed') >= 100);
  // A busy machine may take more than one minute.
  expect(count(world.output.slice(before), 'A server printed')).toBeLessThanOrEqual(200);
});

test('a token has at most 512 calls in flight', async () => {
  const { name, url, headers } = await newSession(world, '/mcp/pipe');
  const answers: string[] = [];
  const calls = times(1000, (id) =>
    post(url, headers, message('tools/call', { name: 'wait' }, id)).then((text) => answers.push(text)),
  );
  await until(() => answers.length >= 1000 - 512);

  expect(answers.filter((text) => text.includes('512 calls in flight'))).toHaveLength(1000 - 512);
  await world.call('admin_token_revoke', { name });
  await Promise.all(calls);
});

test('a session has at most 1,000 subscriptions', async () => {
  const { name, url, headers } = await newSession(world, '/mcp/pipe');
  const subscribe = (id: number) => message('resources/subscribe', { uri: `much://${id}` }, id);
  let answers = '';
  for (let from = 0; from < 3000; from += 100)
    answers += await post(url, headers, `[${times(100, (index) => subscribe(from + index)).join()}]`);

  expect(count(answers, '1000 subscriptions')).toBe(2000);
  await world.call('admin_token_revoke', { name });
});

test('a client that leaves 64 MiB unread is cut off', async () => {
  const { url, headers } = await newSession(world, '/mcp/pipe');
  const call = message('tools/call', { name: 'progress', _meta: { progressToken: 1 } });
  const sent = request(url, { method: 'POST', headers, agent: false }).on('error', () => {});
  const [response] = (await once(sent.end(call), 'response')) as [IncomingMessage];
  // The server answers in turn, so by now it has sent 160 MiB of progress.
  await world.call('pipe_spare0');

  await expect(response.toArray()).rejects.toThrow('aborted');
});

test('a message of over 64 MiB ends a stdio server, which is started again', async () => {
  expect(await refusal('pipe_flood')).toContain('over 64 MiB');
  await connected('pipe');
  expect((await world.call('pipe_spare0')).text).toBe('done');
});

test.for([
  ['JSON', 200, 'application/json', 'over 64 MiB'],
  ['an event', 200, 'text/event-stream', 'over 64 MiB'],
  ['an error page', 500, 'text/html', 'gave no result'],
] as const)('over 64 MiB of %s from a server behind HTTP end the call', async ([, status, type, words]) => {
  await connected('far');
  onCall = source.flooding({ 'content-type': type }, { status, head: 'data: ' });
  expect(await refusal('far_flood')).toContain(words);
  await expectCutOff(source, 64);
});

test.for([
  ['pipe', 'wide', ''],
  ['pipe', 'deep', ''],
  ['far', 'wide', 'application/json'],
  ['far', 'deep', 'text/event-stream'],
] as const)('a message from the server %s that is too %s ends the call', async ([server, tool, type]) => {
  // A server that has failed again and again waits before its next attempt, unless it is reloaded.
  await world.call('admin_reload');
  await connected(server);
  onCall = (_, response, body) => {
    const text = answer(JSON.parse(body.toString()));
    response.writeHead(200, { 'content-type': type }).end(type === 'application/json' ? text : `data: ${text}\n\n`);
  };
  expect(await refusal(`${server}_${tool}`)).toContain('1,000 levels or a million values');
});

test("a token's unanswered calls hold at most 64 MiB, and the room comes back", async () => {
  await world.call('admin_reload');
  await connected('pipe');
  const { name, url, headers } = await newSession(world, '/mcp/pipe');
  const call = (tool: string, id: number) =>
    post(url, headers, message('tools/call', { name: tool, arguments: { text: 'x'.repeat(MIB - 200) } }, id));
  const answers: string[] = [];
  const calls: Promise<unknown>[] = [];
  const started = async () => (await world.call('admin_audit', { tool: 'pipe_wait', limit: 1 })).data.calls[0]?.id;
  for (let id = 0; id < 64; id++) {
    const before = await started();
    calls.push(call('wait', id).then((text) => answers.push(text)));
    await until(async () => (await started()) !== before);
  }
  for (let id = 64; id < 200; id++) expect(await call('wait', id)).toMatch(/^(429 .*64 MiB|closed$)/);
  expect(answers).toEqual([]);

  const cancel = (requestId: number) =>
    JSON.stringify({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } });
  await post(url, headers, `[${times(64, cancel).join()}]`);
  await Promise.all(calls);
  expect(await call('spare0', 200)).toContain('done');
  await world.call('admin_token_revoke', { name });
});

test('a stream may carry more than 64 MiB in smaller events', async () => {
  await connected('far');
  onCall = async (_, response, body) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const piece of times(100, () => `: ${'x'.repeat(MIB)}\r\n\r\n`))
      if (!response.write(piece)) await once(response, 'drain');
    response.end(`data: ${answer(JSON.parse(body.toString()))}\n\n`);
  };
  expect((await world.call('far_spare0')).text).toBe('done');
});
