// Outside clients: named tokens, jobs, printed configuration and the stdio bridge.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport as OldTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { expect, onTestFinished, test } from 'vitest';
import { textOf } from '../hub/gateway/upstream.ts';
import { calling, NEVER, obey } from './fakes/model.ts';
import { createWorld, startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import { ROOT, type World } from './support/world.ts';

const NOTE = { uri: 'memory://group/a.md', content: 'plums' };

async function clientWith(world: World, token: object) {
  const client = await world.connect((await world.call('admin_token_create', { name: 'editor', ...token })).data.token);
  const call = async (name: string, args = {}, options = {}) => {
    const result = await client.callTool({ name, arguments: args }, options);
    return { text: textOf(result), data: result.structuredContent as any, isError: result.isError ?? false };
  };
  return { client, call };
}

test('a token is printed alone and stored hashed, sees only its tools, and ends when it is revoked', async () => {
  const world = await startWorld();
  const { stdout, stderr } = await world.cli([
    'token',
    'create',
    'editor',
    '--tools',
    'memory_*,!memory_delete,admin_*',
  ]);
  expect(stdout).toMatch(/^hub_\S+\n$/);
  expect(stderr).toContain('admin_* fits no tool');
  const token = stdout.trim();
  for (const file of ['hubbub.db', 'hubbub.db-wal'])
    expect(readFileSync(join(world.dataDir, file), 'latin1')).not.toContain(token);

  const client = new OldClient({ name: 'old', version: '1' });
  onTestFinished(() => client.close());
  await client.connect(
    new OldTransport(new URL(`${world.url}/mcp`), { requestInit: { headers: { authorization: `Bearer ${token}` } } }),
  );
  const names = (await client.listTools()).tools.map(({ name }) => name);
  expect(names.toSorted()).toEqual(
    ['edit', 'learnt', 'list', 'read', 'search', 'write'].map((name) => `memory_${name}`),
  );
  expect(await client.callTool({ name: 'memory_write', arguments: NOTE })).toMatchObject({
    structuredContent: { uri: NOTE.uri },
  });
  expect(await client.callTool({ name: 'admin_tokens', arguments: {} })).toMatchObject({ isError: true });

  expect(JSON.parse((await world.cli(['token', 'list', '--json'])).stdout).tokens).toMatchObject([
    { name: 'editor', group: 'main' },
  ]);
  await world.cli(['token', 'revoke', 'editor']);
  await expect(client.listTools()).rejects.toThrow(/token/);
});

test('a list that excludes a tool excludes those that do its work', async () => {
  const { call } = await clientWith(await startWorld(), { tools: ['memory_*', '!memory_delete', '!memory_read'] });
  expect((await call('memory_forget', { words: 'car' })).text).toContain('not among the tools');
  expect((await call('memory_learnt')).text).toContain('not among the tools');

  expect((await call('memory_write', NOTE)).isError).toBe(false);
});

test('a token works in its own group only, and until it expires', async () => {
  const world = await startWorld({ env: { IDENTITY_ANN: 'tg:1' } });
  await world.call('memory_write', NOTE);
  const { call } = await clientWith(world, { tools: ['*'], group: 'ann', expires: '30d' });
  expect((await call('memory_read', { uri: NOTE.uri })).isError).toBe(true);
  expect((await call('tasks_run', { prompt: 'hi', group: 'main' })).text).toContain('belongs to the group ann');
  expect((await call('messaging_send', { text: 'hi', to: 'main' })).isError).toBe(true);
  await call('messaging_send', { text: 'For Ann' });
  expect(await world.hear(1)).toBe('For Ann');
  world.clock.advance(30 * 86_400_000);
  await expect(call('memory_list')).rejects.toThrow(/token|closed/);
});

test("with --ask a change waits, with progress, for the owner's answer in their chat", async () => {
  const world = await startWorld();
  const { call } = await clientWith(world, { tools: ['memory_*'], ask: true });
  const progress: unknown[] = [];
  const refused = call('memory_write', NOTE, { onprogress: (each: unknown) => progress.push(each) });
  expect(await world.hear()).toMatch(/^Approval #1: Write .*\nThis is memory_write, for the client editor/);
  await until(() => progress.length > 0);
  await world.say('no');
  expect(await refused).toMatchObject({ isError: true, text: 'The owner said no.' });
  expect((await call('memory_read', { uri: NOTE.uri })).text).toContain('no note');

  const allowed = call('memory_write', NOTE);
  world.telegram.press(await world.telegram.next(), 'Yes');
  expect((await allowed).isError).toBe(false);
  expect((await call('memory_read', { uri: NOTE.uri })).text).toBe('plums');
});

test("a job returns the agent's reply, and has no more rights or knowledge than its token", async () => {
  const world = await startWorld();
  await world.say('my bike is red');
  await world.call('memory_write', { uri: 'memory://user/profile.md', content: 'The bike lock code is 4711' });
  const { call } = await clientWith(world, { tools: ['tasks_run', 'status_*'] });
  expect((await call('tasks_run', { prompt: 'SAY Done with the bike' })).data).toMatchObject({
    state: 'done',
    reply: 'Done with the bike',
  });
  expect(world.model.last.everything).not.toMatch(/is red|4711/);
  expect((await call('tasks_run', { prompt: calling('memory_write', NOTE) })).data.changes).toEqual([
    expect.stringMatching(/^✗ memory_write/),
  ]);
  expect(world.telegram.texts()).toHaveLength(1);
});

test('a job that parks or passes its deadline returns its id', async () => {
  const world = await startWorld();
  await world.call('memory_write', NOTE);
  const { call } = await clientWith(world, { tools: ['tasks_*', 'memory_*'] });
  expect((await call('tasks_run', { prompt: calling('memory_delete', { uri: NOTE.uri }) })).data).toMatchObject({
    id: 1,
    state: 'parked',
  });
  expect(await world.hear()).toMatch(/^Approval #1/);

  const gate = Promise.withResolvers<void>();
  world.model.script = (request) => gate.promise.then(() => obey(request));
  expect((await call('tasks_run', { prompt: 'SAY Late', wait_seconds: 0 })).text).toMatch(/^Task 2 is still/);
  gate.resolve();
  expect((await call('tasks_result', { id: 2 })).text).toBe('Late');
  expect((await world.call('tasks_result', { id: 2 })).isError).toBe(true);
});

test('connect prints a configuration whose address and token work, for every client', async () => {
  const world = await startWorld();
  const clients = ['claude-code', 'cursor', 'VS Code', 'codex', 'opencode'];
  for (const { stdout } of await Promise.all(clients.map((client) => world.cli(['connect', client])))) {
    expect(stdout).toContain(`${world.url}/mcp`);
    const names = (await (await world.connect(/Bearer (hub_[\w-]+)/.exec(stdout)![1])).listTools()).tools.map(
      ({ name }) => name,
    );
    expect([names.includes('memory_search'), names.includes('groups_delete')]).toEqual([true, false]);
  }
});

test.for(['legacy', 'auto'] as const)(
  "Claude Desktop's configuration starts a bridge that outlives a restart of the hub (%s)",
  async (mode) => {
    const world = await startWorld();
    world.env.HUB_PORT = new URL(world.url).port;
    const { hubbub } = JSON.parse((await world.cli(['connect', 'claude-desktop'])).stdout).mcpServers;
    expect(hubbub.args[0]).toBe(join(ROOT, 'cmd/hubbub.js'));
    const client = new Client({ name: 'desktop', version: '1' }, { versionNegotiation: { mode } });
    onTestFinished(() => client.close());
    await client.connect(new StdioClientTransport({ ...hubbub, cwd: world.folder }));
    await client.callTool({ name: 'memory_write', arguments: NOTE });

    world.model.script = () => NEVER;
    const cut = client.callTool({ name: 'tasks_run', arguments: { prompt: 'hang' } }).then(textOf, String);
    await until(() => world.model.requests.length > 0);
    await world.restart();
    expect(await cut).toMatch(/hub|Task 1/);
    expect(textOf(await client.callTool({ name: 'memory_read', arguments: { uri: NOTE.uri } }))).toBe('plums');
  },
);

test("the bridge takes no token to a host that only the folder's .env names", async () => {
  const world = await createWorld({ env: { HUB_PORT: '7420' } });
  writeFileSync(join(world.folder, '.env'), 'HUB_HOST=127.0.0.2');
  // It is given no message, so it connects to nothing.
  expect(await world.cli(['mcp'])).toMatchObject({ code: 1, stderr: expect.stringContaining('--url') });
  expect(await world.cli(['mcp'], { env: { HUB_HOST: '127.0.0.2' } })).toMatchObject({ code: 0, stderr: '' });
});

test('a token whose globs only exclude is refused, with the globs that were meant', async () => {
  const world = await startWorld();
  expect((await world.call('admin_token_create', { name: 'editor', tools: ['!groups_*'] })).text).toContain(
    'Write *,!groups_*',
  );
  expect(world.hub.tokens.list()).toEqual([]);
});
