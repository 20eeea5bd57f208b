// Who gets in at /mcp and /llm.
import { request } from 'node:http';
import { expect, test } from 'vitest';
import { calling, MODEL_KEY, NEVER } from './fakes/model.ts';
import { BOT_TOKEN } from './fakes/telegram.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import { OWNER_TOKEN } from './support/world.ts';

const INITIALIZE = {
  jsonrpc: '2.0',
  id: 1,
  method: 'initialize',
  params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 't', version: '1' } },
};

function post(url: string, headers: Record<string, string>, body: object = INITIALIZE) {
  const all = { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers };
  return new Promise<number | undefined>((resolve, reject) => {
    request(url, { method: 'POST', headers: all }, (response) => resolve(response.resume().statusCode))
      .on('error', reject)
      .end(JSON.stringify(body));
  });
}

test('/mcp takes a bearer token, and only from its own host and origin; /healthz takes none', async () => {
  const { url } = await startWorld({ env: { AI_MODEL: '', HUB_PUBLIC_URL: 'https://hub.example.org' } });
  const authorization = `Bearer ${OWNER_TOKEN}`;
  expect((await fetch(`${url}/healthz`)).status).toBe(200);
  expect(await post(`${url}/mcp`, { authorization })).toBe(200);
  expect(await post(`${url}/mcp`, {})).toBe(401);
  expect(await post(`${url}/mcp`, { authorization: 'Bearer wrong' })).toBe(401);
  expect(await post(`${url}/mcp?token=${OWNER_TOKEN}&access_token=${OWNER_TOKEN}`, {})).toBe(401);
  expect(await post(`${url}/mcp`, { authorization, host: 'evil.example' })).toBe(403);
  expect(await post(`${url}/mcp`, { authorization, origin: 'https://evil.example' })).toBe(403);
  expect(await post(`${url}/mcp`, { authorization, origin: 'null' })).toBe(403);
  expect(await post(`${url}/mcp`, { authorization, host: 'hub.example.org', origin: 'https://hub.example.org' })).toBe(
    200,
  );
});

test.for(['legacy', 'auto'] as const)(
  'a client that negotiates %s can call a tool, and the call is journalled',
  async (mode) => {
    const world = await startWorld();
    const client = await world.connect(OWNER_TOKEN, '/mcp/memory', { versionNegotiation: { mode } });
    expect(client.getNegotiatedProtocolVersion()).toBe(mode === 'auto' ? '2026-07-28' : '2025-11-25');
    const result = await client.callTool({ name: 'write', arguments: { uri: 'memory://user/a.md', content: 'x' } });
    expect(result.structuredContent).toMatchObject({ uri: 'memory://user/a.md' });
    expect((await client.callTool({ name: 'write', arguments: {} })).content).toMatchObject([
      { text: expect.stringContaining('uri: is required') },
    ]);
    const rows = world.hub.store.database.prepare('SELECT tool, principal, state FROM calls').all();
    expect(rows.map((row) => Object.values(row).join(' '))).toEqual([
      'memory_write person:owner ok',
      'memory_write person:owner refused',
    ]);
  },
);

test("between turns a group's token can list its tools and do nothing else", async () => {
  const world = await startWorld();
  const { token } = world.hub.tokens.issueForAgent('main');
  const agent = await world.connect(token);
  const names = (await agent.listTools()).tools.map(({ name }) => name);
  expect(names).toContain('memory_read');
  expect(names.filter((name) => name.startsWith('admin_') || name === 'tasks_run')).toEqual([]);
  expect(await agent.callTool({ name: 'memory_list', arguments: {} })).toMatchObject({ isError: true });
  expect(
    await post(
      `${world.url}/llm/local/v1/chat/completions`,
      { authorization: `Bearer ${token}` },
      { model: 'test-model' },
    ),
  ).toBe(403);
  expect(await world.say(calling('admin_queue'))).toMatch(/owner's own terminal|no tool called/);
});

test("the model proxy allows only the group's models and the three paths, and only to agents", async () => {
  const world = await startWorld({ env: { GROQ_API_KEY: 'gsk-other-key', GROQ_BASE_URL: 'http://127.0.0.1:9' } });
  world.model.script = ({ said }) => (said === 'hold' ? NEVER : { text: 'ok' });
  world.telegram.write('hold');
  await until(() => world.model.requests.length === 1);
  const token = await world.agentToken();
  const ask = (path: string, body: object = {}, key = token) =>
    post(
      `${world.url}/llm/${path}`,
      { authorization: `Bearer ${key}` },
      { model: 'test-model', messages: [], ...body },
    );
  expect(await ask('local/v1/chat/completions')).toBe(200);
  expect(await ask('local/v1/chat/completions', { model: 'dearer' })).toBe(403);
  expect(await ask('local/v1/chat/completions', { models: ['dearer'] })).toBe(403);
  expect(await ask('groq/v1/chat/completions')).toBe(403);
  expect(await ask('local/v1/chat/completions', {}, world.hub.tokens.issueForAgent('main').token)).toBe(403);
  expect(await ask('local/v1/files')).toBe(404);
  expect(await ask('local/v1/chat/completions', {}, OWNER_TOKEN)).toBe(403);
  expect(await ask('local/v1/chat/completions', {}, MODEL_KEY)).toBe(401);
  expect(world.model.requests).toHaveLength(2);
});

test('a model that cannot call tools is named, with the harness that does without', async () => {
  const world = await startWorld();
  world.model.script = () => ({ status: 400, error: 'test-model does not support tools' });
  expect(await world.say('hello')).toMatch(/^The model test-model does not call tools .*AGENT_HARNESS=lite/);
});

test('log lines have a category and their task, and hold no secret', async () => {
  const world = await startWorld({ env: { LOG_FORMAT: 'json', LOG_LEVEL: 'debug' } });
  await world.say(`${calling('memory_list')}\nSAY ${MODEL_KEY} ${BOT_TOKEN} ${OWNER_TOKEN}`);
  await world.settled();
  const lines = world.output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ category }) => !/^(input|thinking|action|output|llm|system)$/.test(category))).toEqual([]);
  expect(new Set(lines.filter(({ task }) => task === 1).map(({ category }) => category))).toEqual(
    new Set(['input', 'llm', 'action', 'output']),
  );
  expect(world.output).toContain('SAY [secret] [secret] [secret]');
  expect(world.output).not.toMatch(new RegExp([MODEL_KEY, BOT_TOKEN, OWNER_TOKEN].join('|')));
});
