// Third-party servers: connecting, failing, naming and reloading.
import { spawn } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readSettings } from '../hub/config/settings.ts';
import { checkServer } from '../hub/gateway/third-party/check.ts';
import { startChild, type Child } from '../hub/runtime/child.ts';
import { MINUTE_MS } from '../hub/runtime/clock.ts';
import { demandLogin } from './fakes/mcp-login.ts';
import { FakeMcpServer, plainTool, saying } from './fakes/mcp-server.ts';
import { calling, NEVER } from './fakes/model.ts';
import { isAlive } from './support/processes.ts';
import { json } from './support/serve.ts';
import { healthOf, tokenFor, worldWith } from './support/servers.ts';
import { createWorld, startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import { ROOT } from './support/world.ts';

const NOISY = `node ${JSON.stringify(join(ROOT, 'test/fakes/noisy-server.js'))}`;

test('a noisy server under sh -c works, gets only its own variables, comes back after a crash, and leaves no process', async () => {
  const env = { MCP_SERVER_EXT_COMMAND: `sh -c '${NOISY} "two words"; true'`, MCP_SERVER_EXT_ENV_DB_URL: 'db' };
  const world = await startWorld({ env });

  const { text, data } = await world.call('ext_about');
  expect([text, data.argv]).toEqual(['naïve 🌍', ['two words']]);
  const { PWD: _, OLDPWD: _old, SHLVL: _level, _: _last, ...given } = data.env;
  const HOME = join(world.dataDir, 'servers/ext');
  expect(given).toEqual({ PATH: world.env.PATH, HOME, TMPDIR: join(HOME, 'tmp'), DB_URL: 'db' });
  expect(world.output).toMatch(/server="ext".*noise noise/);
  expect(world.output.length).toBeLessThan(100_000);
  expect((await world.call('admin_servers')).data.servers[0].tools).toEqual(['ext_about', 'ext_crash']);

  expect((await world.call('ext_crash')).text).toMatch(/it ended with exit code.*It may have run/);
  const { pid } = (await world.call('ext_about')).data;
  expect(pid).not.toBe(data.pid);
  await world.stop();
  await until(() => !isAlive(pid));
});

test('a server that keeps failing is named with its last words, backs off, and leaves no process', async () => {
  const world = await createWorld();
  const starts = join(world.dataDir, 'servers/ext/starts');
  world.env.MCP_SERVER_EXT_COMMAND = `sh -c 'sleep 300 & echo $! >> "${starts}"; echo "Error: no API key" >&2; exit 1'`;
  await world.start();
  const pids = () => readFileSync(starts, 'utf8').trim().split('\n').map(Number);
  const waits: number[] = [];
  const at = world.clock.at.bind(world.clock);
  world.clock.at = (timeMs, action) => {
    const seconds = Math.round((timeMs - world.clock.now()) / 1000);
    if (seconds < 1 || seconds > 8) return at(timeMs, action);
    waits.push(seconds);
    return at(seconds < 8 ? 0 : timeMs, action);
  };

  await until(() => waits.includes(8));
  expect(waits).toEqual([1, 2, 4, 8]);
  expect(healthOf(world)).toMatchObject({ state: 'down', detail: 'it ended with exit code 1: Error: no API key' });
  expect(pids()).toHaveLength(4);
  await until(() => !pids().some(isAlive));
});

test('a silent server and wrong ones stop nothing else, and the silent one joins later with list_changed', async () => {
  const [slow, quick] = [await FakeMcpServer.start('late'), await FakeMcpServer.start('now')];
  const asked = Promise.withResolvers<void>();
  slow.intercept = () => (asked.resolve(), NEVER);
  const wrong = { MCP_SERVER_GONE_COMMAND: 'no-such-program serve', MCP_SERVER_MEMORY_URL: quick.url };
  const world = await startWorld({ env: { ...wrong, MCP_SERVER_SLOW_URL: slow.url, MCP_SERVER_QUICK_URL: quick.url } });
  expect((await world.call('quick_now')).text).toBe('ran now');
  expect((await world.call('memory_search', { query: 'car' })).isError).toBe(false);
  expect((await world.call('status_overview')).text).toMatch(
    /gone.*command not found: no-such-program[^]*memory.*reserved/,
  );
  const client = await world.connect();
  let changes = 0;
  client.setNotificationHandler('notifications/tools/list_changed', () => {
    changes++;
  });

  await asked.promise;
  world.clock.advance(MINUTE_MS);
  await until(() => healthOf(world, 'slow').detail?.includes('did not answer within a minute'));
  slow.intercept = undefined;
  world.clock.advance(MINUTE_MS);
  await until(() => changes > 0);
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain('slow_late');
});

test('long, odd and clashing names become stable, distinct, valid ones that reach the right tool', async () => {
  const own = ['b_c', `${'x'.repeat(70)}1`, `${'x'.repeat(70)}2`, 'dot.ted', 'dot_ted'];
  const [a, ab] = [await FakeMcpServer.start(...own), await FakeMcpServer.start('c')];
  const world = await startWorld({ env: { MCP_SERVER_A_URL: a.url, MCP_SERVER_A_B_URL: ab.url } });
  const names = async (): Promise<string[]> => {
    await world.hub.thirdParty.started();
    return (await world.call('admin_servers')).data.servers.flatMap(({ tools }: any) => tools);
  };
  const first = await names();

  expect(new Set(first).size).toBe(6);
  for (const name of first) expect(`hub_${name}`).toMatch(/^[\w-]{1,64}$/);
  for (const name of first) await world.call(name);
  expect([a, ab].map(({ calls }) => calls.map(({ name }) => name))).toEqual([own, ['c']]);
  await world.restart();
  expect(await names()).toEqual(first);
});

test('tools on three pages are all listed with their schemas unchanged, and a hidden one is refused', async () => {
  const inputSchema = {
    type: 'object',
    properties: { at: { $ref: '#/$defs/place' } },
    $defs: { place: { type: 'string' } },
  } as const;
  const fake = await FakeMcpServer.start('t1', 't2', 't3', 'hidden', plainTool('t5', { inputSchema }));
  const world = await worldWith(fake, { TOOLS: 't*' });

  const { tools } = await (await world.connect(undefined, '/mcp/ext')).listTools();
  expect(tools.map(({ name }) => name)).toEqual(['t1', 't2', 't3', 't5']);
  expect(tools[3]?.inputSchema).toEqual(inputSchema);
  expect((await world.call('ext_hidden')).isError).toBe(true);
  expect(fake.calls).toEqual([]);
});

test('when the session expires, calls succeed on a new one and each runs once', async () => {
  const fake = await FakeMcpServer.start('work');
  const world = await worldWith(fake);
  for (const _ of [1, 2]) {
    fake.sessions.clear();
    const results = await Promise.all([1, 2, 3].map(() => world.call('ext_work')));
    expect(results.map(({ text }) => text)).toEqual(['ran work', 'ran work', 'ran work']);
  }
  expect(fake.calls).toHaveLength(6);
});

test('a call that fails under way is not made again, and the caller is told that it may have run', async () => {
  const fake = await FakeMcpServer.start('work');
  const world = await worldWith(fake);
  let sent = 0;
  fake.intercept = (_, response, body) => body.includes('tools/call') && ++sent && response.destroy();

  expect((await world.call('ext_work')).text).toContain('It may have run');
  expect(sent).toBe(1);
});

test('a call over HTTP follows a redirect, resumes a stream that broke, and does not wait on one that has ended', async () => {
  const fake = await FakeMcpServer.start('moved', 'resumed', 'mute', 'garbled');
  const world = await worldWith(fake);
  const stream = { 'content-type': 'text/event-stream' };
  const sent: string[] = [];
  let answer = '';
  fake.intercept = ({ url, headers }, response, body) => {
    if (headers['last-event-id'] === 'e1') return response.writeHead(200, stream).end(`data: ${answer}\n\n`);
    const { id, method, params } = JSON.parse(String(body) || '{}');
    if (method !== 'tools/call') return false;
    // Only `fetch` sends this header.
    sent.push(headers['sec-fetch-mode'] ? 'by fetch' : params.name);
    if (params.name === 'moved') return url === '/mcp' && response.writeHead(307, { location: '/mcp/' }).end();
    if (params.name === 'mute') return response.writeHead(200, stream).end(': bye\n\n');
    if (params.name === 'garbled') return (json(response, 200, { jsonrpc: '2.0', id, result: 5 }), true);
    answer = JSON.stringify({ jsonrpc: '2.0', id, result: saying('after the break') });
    response.writeHead(200, stream).write('id: e1\nretry: 1\ndata:\n\n', () => response.destroy());
    return true;
  };

  expect((await world.call('ext_moved')).text).toBe('ran moved');
  expect((await world.call('ext_resumed')).text).toBe('after the break');
  for (const tool of ['ext_mute', 'ext_garbled'])
    expect((await world.call(tool)).text).toMatch(/ended without an answer.*It may have run/);
  expect(sent).toEqual(['moved', 'moved', 'resumed', 'mute', 'garbled']);
});

test('reload applies a changed .env, leaves the other servers alone, and reports tools or the cause', async () => {
  const [kept, added] = [await FakeMcpServer.start('old'), await FakeMcpServer.start('new')];
  const world = await worldWith(kept);
  const sessions = [...kept.sessions.keys()];
  const env = join(world.folder, '.env');

  writeFileSync(env, `MCP_SERVER_MORE_URL=${added.url}\nMCP_SERVER_PY_COMMAND=no-such-uvx tool\n`);
  const { stdout } = await world.cli(['server', 'reload']);
  expect(stdout).toContain('more (limited): ok, 1 tool\n  more_new');
  expect(stdout).toContain('py (limited): down: command not found: no-such-uvx');
  expect([...kept.sessions.keys()]).toEqual(sessions);

  writeFileSync(env, 'MCP_SERVER_MORE_TOOLS="open\n');
  expect((await world.call('admin_reload')).text).toContain('Nothing was changed');
  writeFileSync(env, '');
  expect((await world.call('admin_reload')).data.removed).toEqual(['more', 'py']);
  expect((await world.call('more_new')).isError).toBe(true);
});

test("under Compose, a reload and a restart take the servers from the project's .env, or say why not", async () => {
  const fake = await FakeMcpServer.start('a', 'b');
  const world = await createWorld({ env: { MCP_SERVER_OLD_URL: fake.url, MCP_SERVER_KEPT_URL: fake.url } });
  const file = join(world.folder, 'mounted.env');
  world.env.HUBBUB_COMPOSE_ENV = file;
  await world.start();
  const tools = async () => (await world.call('admin_servers')).data.servers.flatMap((server: any) => server.tools);
  expect((await world.call('admin_reload')).text).toMatch(/Nothing was changed.*cannot read.*docker compose up -d/);

  const lines = `MCP_SERVER_KEPT_URL=\${BASE}/mcp\nMCP_SERVER_KEPT_TOOLS=a\nMCP_SERVER_NEW_URL=${fake.url}\n`;
  writeFileSync(file, `${lines}MCP_SERVER_NEW_BEARER_TOKEN='pa$word'\n`);
  expect((await world.call('admin_reload')).text).toContain('MCP_SERVER_KEPT_URL holds a $');
  expect(await tools()).toEqual(['kept_a', 'new_a', 'new_b']);
  await world.restart();
  await world.hub.thirdParty.started();
  expect(await tools()).toEqual(['kept_a', 'new_a', 'new_b']);

  writeFileSync(file, `${lines}MCP_SERVER_NEW_BEARER_TOKEN=$FROM_THE_SHELL\n`);
  expect((await world.call('admin_reload')).text).toMatch(/Nothing was changed.*only Compose can fill in/);
});

test.for(['application/json', 'text/event-stream'])(
  'nulls for optional fields are read as absent in %s',
  async (type) => {
    const fake = await FakeMcpServer.start('a');
    const results: Record<string, object> = {
      'tools/list': {
        tools: [{ name: 'a', title: null, inputSchema: { type: 'object', required: null } }],
        nextCursor: null,
      },
      'tools/call': {
        content: [{ type: 'text', text: 'null 🌍', annotations: null }],
        structuredContent: { due: null },
        isError: null,
        _meta: null,
      },
    };
    fake.intercept = async (_, response, body) => {
      const { id, method } = JSON.parse(String(body) || '{}');
      if (!results[method]) return false;
      const text = JSON.stringify({ jsonrpc: '2.0', id, result: results[method], error: null }, null, 1);
      response.writeHead(200, { 'content-type': type });
      const sent = type.includes('json') ? text : `: hello\r\n\r\n${text.replace(/^(.*)\n?/gm, 'data: $1\r\n')}\r\n`;
      for (const byte of Buffer.from(sent)) await new Promise((written) => response.write(Buffer.of(byte), written));
      return response.end();
    };
    const world = await worldWith(fake);
    expect(await world.call('ext_a')).toEqual({ text: 'null 🌍', data: { due: null }, isError: false });
  },
);

test('a server is checked without the hub, with the token that the settings give it', async () => {
  const fake = await FakeMcpServer.start('a', 'b');
  fake.intercept = ({ headers }, response) =>
    headers.authorization !== 'Bearer right-token' && response.writeHead(401).end();
  const { hub } = await worldWith(
    fake,
    { BEARER_TOKEN: 'right-token' },
    { MCP_SERVER_WRONG_URL: fake.url, MCP_SERVER_WRONG_BEARER_TOKEN: 'wrong-token' },
  );
  const { settings, clock, log } = hub;

  expect(await Promise.all(settings.servers.map((server) => checkServer(server, { settings, clock, log })))).toEqual([
    { name: 'ext', state: 'ok', detail: '2 tools' },
    { name: 'wrong', state: 'down', detail: expect.stringContaining('Check MCP_SERVER_WRONG_BEARER_TOKEN') },
  ]);
});

test('a login is asked for, kept across a restart, and renewed once for calls that are turned down together', async () => {
  const fake = await FakeMcpServer.start('work');
  const oauth = demandLogin(fake);
  const world = await startWorld({ env: { MCP_SERVER_EXT_URL: fake.url } });
  await world.hub.thirdParty.started();
  expect(healthOf(world).detail).toContain('hubbub server login ext');

  const command = spawn(process.execPath, [join(ROOT, 'cmd/hubbub.js'), 'server', 'login', 'ext'], {
    cwd: world.folder,
    env: world.env,
  });
  onTestFinished(() => void command.kill());
  let printed = '';
  command.stdout.on('data', (chunk) => (printed += String(chunk)));
  const page = await until(() => /^http\S+(?=\n)/m.exec(printed)?.[0]);
  const forged = await world.call('admin_login', {
    name: 'ext',
    returned_to: 'http://127.0.0.1/callback?code=granted&state=other',
  });
  expect(forged.text).toContain('does not belong to this login');
  await fetch(page);
  await until(() => command.exitCode === 0 && printed.includes('ext (limited): ok, 1 tool'));
  expect(statSync(join(world.dataDir, 'logins/ext.json')).mode & 0o777).toBe(0o600);

  await world.restart();
  expect((await world.call('ext_work')).text).toBe('ran work');
  oauth.access = 'expired';
  const results = await Promise.all([1, 2, 3].map(() => world.call('ext_work')));
  expect(results.map(({ text }) => text)).toEqual(['ran work', 'ran work', 'ran work']);
  expect(oauth.renewals).toBe(1);

  Object.assign(oauth, { access: 'expired', refresh: 'revoked' });
  expect((await world.call('ext_work')).text).toContain('hubbub server login ext');
});

test('a scope that a tool turns out to need is named, and the next login asks for it beside the earlier ones', async () => {
  const fake = await FakeMcpServer.start('needs_read', 'needs_write');
  const oauth = demandLogin(fake);
  const world = await startWorld({ env: { MCP_SERVER_EXT_URL: fake.url, MCP_SERVER_EXT_SCOPES: 'read' } });
  const logIn = async () => {
    const { data } = await world.call('admin_login', { name: 'ext', redirect_url: 'http://127.0.0.1:1/callback' });
    const { headers } = await fetch(data.authorization_url, { redirect: 'manual' });
    await world.call('admin_login', { name: 'ext', returned_to: headers.get('location') });
  };
  await logIn();
  const { text } = await world.call('ext_needs_write');
  expect(text).toMatch(/more rights than its token has \(write\)\. Run "hubbub server login ext"/);
  expect(text).not.toContain('may have run');
  expect((await world.call('ext_needs_read')).text).toBe('ran needs_read');

  world.env.MCP_SERVER_EXT_SCOPES = '';
  await world.restart();
  await logIn();
  expect(oauth.scope).toBe('read write');
  expect((await world.call('ext_needs_write')).text).toBe('ran needs_write');
});

test('a client that the owner has registered logs in and renews with its id and secret', async () => {
  const fake = await FakeMcpServer.start('work');
  const oauth = demandLogin(fake, { id: 'own-client', secret: 'own-secret' });
  const world = await startWorld({ env: { MCP_SERVER_EXT_URL: fake.url } });
  const begin = () => world.call('admin_login', { name: 'ext', redirect_url: 'http://127.0.0.1:1/callback' });
  const logIn = async (secret: string) => {
    const lines = `MCP_SERVER_EXT_CLIENT_ID=own-client\nMCP_SERVER_EXT_CLIENT_SECRET=${secret}\n`;
    writeFileSync(join(world.folder, '.env'), lines);
    await world.call('admin_reload');
    const { headers } = await fetch((await begin()).data.authorization_url, { redirect: 'manual' });
    return (await world.call('admin_login', { name: 'ext', returned_to: headers.get('location') })).text;
  };

  expect((await begin()).text).toContain('MCP_SERVER_EXT_CLIENT_ID');
  expect(await logIn('mistyped')).toContain('Check MCP_SERVER_EXT_CLIENT_ID and MCP_SERVER_EXT_CLIENT_SECRET');
  expect(await logIn('own-secret')).toContain('ext (limited): ok, 1 tool');
  expect(JSON.stringify((await world.call('admin_audit')).data)).not.toContain('code=granted');
  oauth.access = 'expired';
  expect((await world.call('ext_work')).text).toBe('ran work');
  expect(oauth.renewals).toBe(1);
});

test("a server's secret does not reach a caller in the cause of a failed call", async () => {
  const fake = await FakeMcpServer.start('work');
  const world = await worldWith(fake, { BEARER_TOKEN: 'the-long-secret' });
  fake.intercept = ({ headers }, response, body) =>
    body.includes('tools/call') && response.writeHead(500).end(`No account for ${headers.authorization}`);
  expect((await world.call('ext_work')).text).toContain('No account for Bearer [secret]');

  fake.intercept = undefined;
  fake.onCall = () => Promise.reject(new Error('Bad key the-long-secret'));
  await expect((await world.connect()).callTool({ name: 'ext_work' })).rejects.toThrow('Bad key [secret]');
});

test("a server that is the hub itself, as in a client's file after `hubbub connect`, is refused", async () => {
  const world = await startWorld();
  const lines = `MCP_SERVER_EXT_URL=${world.url}/mcp\nMCP_SERVER_EXT_BEARER_TOKEN=${tokenFor(world, ['*'])}\n`;
  writeFileSync(join(world.folder, '.env'), lines);

  expect((await world.call('admin_reload')).text).toContain('ext (limited): down: It is this hub itself');
  expect(world.hub.thirdParty.named('ext').tools()).toEqual([]);
});

test('_TOOLS excludes a tool by the name that the catalog shows, hash and all', async () => {
  const world = await worldWith(await FakeMcpServer.start('files.read', 'files.delete'));
  const [kept, unwanted] = (await world.call('admin_servers')).data.servers[0].tools;

  writeFileSync(join(world.folder, '.env'), `MCP_SERVER_EXT_TOOLS=*,!${unwanted}\n`);
  expect((await world.call('admin_reload')).data.servers[0].tools).toEqual([kept]);
});

test('an exclusion in _ALLOW that matches nothing is named, and the tool that was meant does not run unasked', async () => {
  const fake = await FakeMcpServer.start('erase');
  const world = await worldWith(fake, { ALLOW: '*,!earse' });
  expect((await world.call('admin_servers')).text).toContain('MCP_SERVER_EXT_ALLOW: !earse matches no tool');
  expect(await world.say(calling('ext_erase'))).toMatch(/^Approval #1/);
  expect(fake.calls).toEqual([]);
});

test.for([
  ['*,!delte_*', '!delte_* matches no tool (the nearest is delete_all). Correct or remove it'],
  ['!delete_*', 'it has only exclusions. Put "*," before them'],
])('_TOOLS=%s offers no tool, and the owner is told how to mend it', async ([globs, mend]) => {
  const fake = await FakeMcpServer.start('list_notes', 'delete_all');
  const world = await worldWith(fake, { TRUST: 'trusted' });
  const reloadWith = async (tools = '') => {
    writeFileSync(join(world.folder, '.env'), `MCP_SERVER_EXT_TOOLS=${tools}\n`);
    return (await world.call('admin_reload')).data.servers[0];
  };
  const why = `MCP_SERVER_EXT_TOOLS: ${mend}`;

  expect(await reloadWith(globs)).toMatchObject({ state: 'down', cause: expect.stringContaining(why), tools: [] });
  expect(await world.hear()).toContain('none of the tools of ext is offered');
  expect((await world.call('ext_delete_all')).text).toContain(why);
  expect(fake.calls).toEqual([]);
  expect(await reloadWith('*,!delete_*')).toMatchObject({ state: 'ok', tools: ['ext_list_notes'] });
});

test('a tool whose schema does not say that it takes an object is offered, unless it takes none', async () => {
  const schemas: any[] = [{ anyOf: [{ required: ['id'] }] }, {}, { type: ['object', 'null'] }, { type: 'string' }];
  const fake = await FakeMcpServer.start(...schemas.map((inputSchema, at) => plainTool(`t${at}`, { inputSchema })));
  const world = await worldWith(fake);
  const { tools } = await (await world.connect(undefined, '/mcp/ext')).listTools();
  expect(tools.map(({ name }) => name)).toEqual(['t0', 't1', 't2']);
  expect(tools[0]?.inputSchema).toEqual({ ...schemas[0], type: 'object' });
});

test('an image that is slow to come keeps to the deadline, and its late container is stopped', async () => {
  const world = await startWorld();
  const { settings, clock, log } = world.hub;
  const [server] = readSettings({ ...settings.source, environment: { MCP_SERVER_EXT_IMAGE: 'slow' } }).servers;
  const [asked, pulled] = [Promise.withResolvers<void>(), Promise.withResolvers<Child>()];
  const startInContainer = () => (asked.resolve(), pulled.promise);

  const checked = checkServer(server!, { settings, clock, log, startInContainer });
  await asked.promise;
  world.clock.advance(MINUTE_MS);
  expect((await checked).detail).toContain('Its image may still be downloading');
  const late = startChild('sleep', ['300'], { env: { PATH: world.env.PATH! } });
  pulled.resolve(late);
  expect(await late.exited).toContain('signal');
});
