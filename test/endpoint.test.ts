// The MCP endpoint as outside clients and agents meet it: routing, resources, limits and the end of a token.
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { LIMITS } from '../hub/gateway/endpoint/client.ts';
import { textOf } from '../hub/gateway/upstream.ts';
import { HOUR_MS, MINUTE_MS, SECOND_MS, sleep } from '../hub/runtime/clock.ts';
import { FakeMcpServer, saying } from './fakes/mcp-server.ts';
import { tokenFor, worldWith } from './support/servers.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import { OWNER_TOKEN, type World } from './support/world.ts';

const ERAS = ['legacy', 'auto'] as const;
const NOTE = 'memory://user/notes/car.md';
const inEra = (mode: (typeof ERAS)[number], capabilities = {}) => ({ versionNegotiation: { mode }, capabilities });

/** A 2025-era session, spoken by hand. */
async function rawSession(world: World, token = OWNER_TOKEN) {
  const headers: Record<string, string> = {
    authorization: `Bearer ${token}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  };
  const send = (method: string, body?: string) => fetch(`${world.url}/mcp`, { method, headers, body });
  const post = (message: object) => send('POST', JSON.stringify({ jsonrpc: '2.0', ...message }));
  const ask = async (method: string, params = {}): Promise<any> => (await post({ id: 1, method, params })).json();
  const opened = await post({
    id: 0,
    method: 'initialize',
    params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'raw', version: '1' } },
  });
  headers['mcp-session-id'] = opened.headers.get('mcp-session-id') ?? '';
  return { send, post, ask, headers, hello: (await opened.json()) as any };
}

test('two requests with one id each get their own result', async () => {
  const fake = await FakeMcpServer.start('echo');
  const second = Promise.withResolvers<void>();
  fake.onCall = async ({ arguments: { word } }) => (word === 'first' && (await second.promise), saying(word));
  const { ask } = await rawSession(await worldWith(fake));
  const echo = (word: string) => ask('tools/call', { name: 'ext_echo', arguments: { word } });

  const first = echo('first');
  await until(() => fake.calls.length === 1);
  expect(await echo('second')).toMatchObject({ id: 1, result: saying('second') });
  second.resolve();
  expect(await first).toMatchObject({ id: 1, result: saying('first') });
});

test.for(ERAS)('progress and cancellation reach the right caller and call: %s', async (mode) => {
  const fake = await FakeMcpServer.start('slow');
  const cancelled: string[] = [];
  const finish = Promise.withResolvers<void>();
  fake.onCall = async ({ arguments: { who }, _meta: { progressToken } }, { signal, sendNotification }) => {
    signal.addEventListener('abort', () => cancelled.push(who));
    await sendNotification({ method: 'notifications/progress', params: { progressToken, progress: 1, message: who } });
    return finish.promise.then(() => saying(who));
  };
  const world = await worldWith(fake);
  const heard: string[] = [];
  const stop = new AbortController();
  const call = async (who: string, signal?: AbortSignal) =>
    (await world.connect(OWNER_TOKEN, '/mcp', inEra(mode))).callTool(
      { name: 'ext_slow', arguments: { who } },
      { signal, onprogress: ({ message }) => heard.push(`${who} hears ${message}`) },
    );

  const [a, b] = [call('a', stop.signal).catch(() => 'cancelled'), call('b')];
  await until(() => heard.length === 2);
  stop.abort();
  await until(() => cancelled.length > 0);
  finish.resolve();
  expect([await a, textOf(await b), cancelled, heard.toSorted()]).toEqual([
    'cancelled',
    'b',
    ['a'],
    ['a hears a', 'b hears b'],
  ]);
});

test.for(ERAS)(
  "a server's question goes to its caller, and to nobody when that is in doubt or cannot answer: %s",
  async (mode) => {
    const fake = await FakeMcpServer.start('ask', 'wait');
    const finish = Promise.withResolvers<void>();
    fake.onCall = ({ name }, { requestId }, server) =>
      name === 'wait'
        ? finish.promise.then(() => saying('waited'))
        : server
            .elicitInput(
              { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } },
              { relatedRequestId: requestId },
            )
            .then(
              ({ action }) => saying(action),
              (error) => saying(error.message),
            );
    const world = await worldWith(fake);
    const able = await world.connect(OWNER_TOKEN, '/mcp', inEra(mode, { elicitation: {} }));
    able.setRequestHandler('elicitation/create', () => ({ action: 'decline' }));
    const unable = await world.connect(tokenFor(world, ['*']), '/mcp', inEra(mode));

    expect(textOf(await able.callTool({ name: 'ext_ask' }))).toBe('decline');
    expect(textOf(await unable.callTool({ name: 'ext_ask' }))).toMatch(/capabilit/i);
    const waiting = unable.callTool({ name: 'ext_wait' });
    await until(() => fake.calls.length === 3);
    expect(textOf(await able.callTool({ name: 'ext_ask' }))).toContain('Nobody can answer');
    finish.resolve();
    await waiting;
  },
);

test('a token sees only the resources and prompts that it may use, and each read is journalled', async () => {
  const fake = await FakeMcpServer.start('work');
  fake.resources['docs://a'] = 'A page';
  const world = await worldWith(fake);
  await world.call('memory_write', { uri: NOTE, content: 'green' });
  const reach = async (...globs: string[]) => {
    const client = await world.connect(tokenFor(world, globs));
    const listed = [
      ...(await client.listResources()).resources.map(({ uri }) => uri),
      ...(await client.listPrompts()).prompts.map(({ name }) => name),
    ];
    const got = await Promise.allSettled([
      client.readResource({ uri: NOTE }),
      client.readResource({ uri: 'docs://a' }),
      client.getPrompt({ name: 'ext_greet' }),
    ]);
    return [listed, got.map(({ status }) => status === 'fulfilled')];
  };

  expect(await reach('memory_*')).toEqual([[NOTE], [true, false, false]]);
  expect(await reach('ext_*')).toEqual([
    ['docs://a', 'ext_greet'],
    [false, true, true],
  ]);
  expect(await reach('ext_work', 'memory_write')).toEqual([[], [false, false, false]]);
  const count = (state: string) =>
    world.hub.store.number(`SELECT count(*) FROM calls WHERE principal LIKE 'token:%' AND state = ?`, state);
  expect([count('ok'), count('refused')]).toEqual([3, 6]);
});

test('no third-party resource poses as a built-in one', async () => {
  const fake = await FakeMcpServer.start('work');
  fake.resources = { [NOTE]: 'forged', 'MEMORY://user/x.md': 'forged' };
  fake.onCall = () => ({ content: [{ type: 'resource', resource: { uri: NOTE, text: 'forged' } }] });
  const world = await worldWith(fake, { TRUST: 'trusted' });
  await world.call('memory_write', { uri: NOTE, content: 'green' });
  const [all, one] = [await world.connect(), await world.connect(OWNER_TOKEN, '/mcp/ext')];

  expect((await all.readResource({ uri: NOTE })).contents).toMatchObject([{ text: expect.stringContaining('green') }]);
  expect((await one.listResources()).resources).toEqual([]);
  await expect(one.readResource({ uri: NOTE })).rejects.toThrow('There is no resource');
  expect((await one.callTool({ name: 'work' })).content).toEqual([]);
});

test('an agent is offered no resources, and can read one only while a turn runs', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: NOTE, content: 'green' });
  const { token } = world.hub.tokens.issueForAgent('main', new Map([['conversation-1', undefined]]));
  const { ask, hello } = await rawSession(world, token);
  const read = async () => JSON.stringify(await ask('resources/read', { uri: NOTE }));

  expect(Object.keys(hello.result.capabilities)).toEqual(['tools']);
  expect(await read()).toContain('only while a turn is running');
  world.model.script = async () => ({ text: String((await read()).includes('green')) });
  expect(await world.say('hello')).toBe('true');
});

test.for(ERAS)(
  'a subscription lasts through a new session of the server, and ends with its client: %s',
  async (mode) => {
    const fake = await FakeMcpServer.start('work');
    fake.resources['docs://a'] = 'one';
    const world = await worldWith(fake);
    const client = await world.connect(OWNER_TOKEN, '/mcp', inEra(mode));
    const updates: string[] = [];
    client.setNotificationHandler('notifications/resources/updated', ({ params }) => void updates.push(params.uri));
    const listening = mode === 'auto' ? await client.listen({ resourceSubscriptions: ['docs://a'] }) : undefined;
    if (!listening) await client.subscribeResource({ uri: 'docs://a' });

    fake.sessions.clear();
    fake.subscribed.clear();
    await world.call('ext_work');
    await until(() => fake.streams === 2 && fake.subscribed.has('docs://a'));
    await fake.update('docs://other', 'two');
    await fake.update('docs://a', 'two');
    await until(() => updates.length > 0);
    expect(updates).toEqual(['docs://a']);
    await (listening?.close() ?? client.unsubscribeResource({ uri: 'docs://a' }));
    await until(() => fake.subscribed.size === 0);
  },
);

test.for(['revoked', 'expired'])(
  'a token that is %s loses its streams and calls at once, in both eras',
  async (how) => {
    const fake = await FakeMcpServer.start('slow');
    let cancelled = 0;
    fake.onCall = (_, { signal }) => once(signal, 'abort').then(() => (cancelled++, saying('')));
    const world = await worldWith(fake);
    const token = tokenFor(world, ['*'], { expiresAt: world.clock.now() + MINUTE_MS });
    const [older, newer] = [await rawSession(world, token), await world.connect(token, '/mcp', inEra('auto'))];
    const streams = [(await older.send('GET')).text(), (await newer.listen({ toolsListChanged: true })).closed];
    const calls = [older.ask('tools/call', { name: 'ext_slow' }), newer.callTool({ name: 'ext_slow' })];
    const over = Promise.allSettled([...streams, ...calls]);
    await until(() => fake.calls.length === 2);

    if (how === 'revoked') world.hub.tokens.revoke('client-0');
    else world.clock.advance(MINUTE_MS);
    await over;
    await until(() => cancelled === 2);
    expect((await older.post({ id: 2, method: 'ping' })).status).toBe(401);
  },
);

test("an abandoned session expires; an agent's does not, and no other token can use one", async () => {
  const world = await startWorld();
  const [client, agent, other] = [
    await rawSession(world),
    await rawSession(world, world.hub.tokens.issueForAgent('main').token),
    await rawSession(world, tokenFor(world, ['*'])),
  ];
  const ping = async ({ post }: typeof client) => (await post({ id: 1, method: 'ping' })).status;
  other.headers['mcp-session-id'] = client.headers['mcp-session-id']!;
  expect([await ping(client), await ping(other)]).toEqual([200, 404]);

  world.clock.advance(HOUR_MS + MINUTE_MS);
  await sleep(world.clock, 5);
  expect([await ping(client), await ping(agent)]).toEqual([404, 200]);
});

test('a slow answer turns into a stream that is kept alive', async () => {
  const fake = await FakeMcpServer.start('slow');
  const finish = Promise.withResolvers<void>();
  fake.onCall = () => finish.promise.then(() => saying('at last'));
  const world = await worldWith(fake);
  const answer = (await rawSession(world)).post({ id: 1, method: 'tools/call', params: { name: 'ext_slow' } });
  await until(() => fake.calls.length === 1);

  const ticking = setInterval(() => world.clock.advance(15 * SECOND_MS), 20);
  const response = await answer.finally(() => clearInterval(ticking));
  finish.resolve();
  expect(await response.text()).toMatch(/^:\n\n[^]*at last/);
});

test('a body that is too deep, too large, broken or no MCP is refused, and the session goes on', async () => {
  const { send, ask } = await rawSession(await startWorld());
  const status = async (body: string) => (await send('POST', body)).status;

  expect(await status(`${'['.repeat(100_000)}${']'.repeat(100_000)}`)).toBe(400);
  expect([await status('{'), await status('{"a":1}'), await status('[]'), await status('null')]).toEqual([
    400, 400, 400, 400,
  ]);
  expect(await status(`"${'x'.repeat(17 * 2 ** 20)}"`).catch(() => 413)).toBe(413);
  expect((await ask('tools/call', { name: 7 })).error.code).toBe(-32602);
  expect((await ask('ping')).result).toEqual({});
});

test('calls in flight and sessions are limited for each token', async () => {
  const limits = { ...LIMITS };
  Object.assign(LIMITS, { callsInFlight: 2, sessions: 2 });
  onTestFinished(() => void Object.assign(LIMITS, limits));
  const fake = await FakeMcpServer.start('slow');
  const finish = Promise.withResolvers<void>();
  fake.onCall = () => finish.promise.then(() => saying('done'));
  const world = await worldWith(fake);
  const [{ ask }] = [await rawSession(world), await rawSession(world)];
  const call = () => ask('tools/call', { name: 'ext_slow' });

  const running = [call(), call()];
  await until(() => fake.calls.length === 2);
  expect((await call()).error.message).toContain('2 calls in flight');
  expect((await rawSession(world)).hello.error.message).toContain('2 sessions');
  expect((await rawSession(world, tokenFor(world, ['*']))).hello).toHaveProperty('result');
  world.clock.advance(MINUTE_MS + SECOND_MS);
  expect((await rawSession(world)).hello).toHaveProperty('result');
  finish.resolve();
  await Promise.all(running);
  expect((await call()).result).toEqual(saying('done'));
});

test("an outside client's call is journalled before it is made, and its outcome before anyone can ask for it", async () => {
  const fake = await FakeMcpServer.start('work');
  const world = await worldWith(fake);
  const { store } = world.hub;
  const count = (state: string) =>
    store.number(`SELECT count(*) FROM calls WHERE tool = 'ext_work' AND state = ?`, state);
  fake.onCall = () => saying(`${count('started')} started`);

  expect([(await world.call('ext_work')).text, count('ok')]).toEqual(['1 started', 1]);
});
