// The hub as an OAuth server. test/services/sign-in.test.ts has the page, Python's client, documents and HTTPS.
import { readFileSync, globSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { MAX_UNKNOWN_CLIENTS } from '../hub/oauth/records.ts';
import { MAX_SIGN_INS, SignIns } from '../hub/oauth/sign-ins.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../hub/runtime/clock.ts';
import { MovableClock } from './support/clock.ts';
import { freePort } from './support/serve.ts';
import { App, CALLBACK, visit } from './support/sign-in.ts';
import { startWorld } from './support/start.ts';
import type { World } from './support/world.ts';

async function publicWorld() {
  const port = await freePort();
  return startWorld({ env: { HUB_PORT: String(port), HUB_PUBLIC_URL: `http://127.0.0.1:${port}` } });
}

async function signIn(world: World, app: App, tools: string[], ask = false) {
  const browser = await visit(await app.begin());
  await world.call('admin_sign_in', { code: (await browser.request()).code, yes: true });
  const client = await app.finish(await browser.answer({ allow: { group: 'main', tools, ask } }));
  expect(await world.hear()).toContain('has signed in');
  return client;
}

async function post(world: World, path: string, body: Record<string, string> | string) {
  const response = await fetch(`${world.url}/oauth/${path}`, {
    method: 'POST',
    ...(typeof body === 'string'
      ? { body, headers: { 'content-type': 'application/json' } }
      : { body: new URLSearchParams(body) }),
  });
  return { status: response.status, ...((await response.json().catch(() => ({}))) as any) };
}
const register = (world: World, fields = {}) =>
  post(world, 'register', JSON.stringify({ redirect_uris: [CALLBACK], token_endpoint_auth_method: 'none', ...fields }));
const refresh = (world: World, app: App, token = app.held?.refresh_token ?? '') =>
  post(world, 'token', {
    grant_type: 'refresh_token',
    refresh_token: token,
    client_id: app.registration?.client_id ?? '',
  });
const tokenNames = async (world: World) => (await world.call('admin_tokens')).data.tokens.map((each: any) => each.name);

function changed(address: string, params: Record<string, string | undefined>) {
  const url = new URL(address);
  for (const [name, value] of Object.entries(params))
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  return url.href;
}

test('a client signs in by a code in the chat, calls a tool, refreshes after a restart, and is cut off', async () => {
  const world = await publicWorld();
  const app = new App(`${world.url}/mcp`, { name: '[Notes](https://x) *App*' });
  const browser = await visit(await app.begin());
  const allow = { group: 'main', tools: ['memory_search', 'groups_list'], ask: false };

  const { code, ...shown } = await browser.request();
  expect(shown).toEqual({
    status: 200,
    client: { id: expect.any(String), name: 'Notes https x App', redirect: CALLBACK },
  });
  expect(await world.say(`/connect ${code}`)).toMatch(
    /Notes https x App.*app\.example.*If somebody sent you this code/,
  );
  const invitation = (await world.call('groups_invite', { name: 'Ann' })).data.code;
  await world.say(`/pair ${invitation}`, { from: 7 });
  await world.hear();
  expect(await world.say(`/connect ${code} yes`, { from: 7 })).toContain('Only the owner');
  expect((await browser.request({ allow })).status).toBe(403);
  expect(await world.say('/connect BBBB-BBBB yes')).toContain('No sign-in is waiting');
  expect(await world.say(`/connect ${code.toLowerCase().replace('-', ' ')} Yes.`)).toContain('Confirmed');
  for (const tool of ['admin_tokens', 'groups_register', '*'])
    expect((await browser.request({ allow: { ...allow, tools: [tool] } })).status).toBe(400);
  expect((await browser.request({ allow }, { origin: 'http://127.0.0.1:1' })).status).toBe(403);
  expect((await browser.request({ allow }, { cookie: '' })).status).toBe(410);

  const client = await app.finish(await browser.answer({ allow }));
  expect(await world.hear()).toContain('has signed in, with 2 tools in main');
  expect((await client.listTools()).tools.map(({ name }) => name).toSorted()).toEqual(allow.tools.toSorted());
  await world.call('memory_write', { uri: 'memory://user/tea.md', content: 'Likes green tea' });
  expect(JSON.stringify(await client.callTool({ name: 'memory_search', arguments: { query: 'tea' } }))).toContain(
    'green',
  );
  expect((await world.call('admin_tokens')).text).toBe(
    'Notes https x App: memory_search,groups_list in main, signed in',
  );
  expect((await world.call('admin_audit')).text).toMatch(/Notes https x App.*memory_search/);
  expect((await world.call('admin_audit')).text).toContain('admin_sign_in_allow');

  const first = app.held;
  const stored = globSync('*.db*', { cwd: world.dataDir }).map((file) =>
    readFileSync(join(world.dataDir, file), 'latin1'),
  );
  expect(stored.join()).toContain('RefreshToken');
  for (const secret of [first?.access_token, first?.refresh_token])
    expect(stored.join() + world.output).not.toContain(secret);
  await client.close();
  await world.restart();
  await world.say('/chatid');
  world.clock.advance(HOUR_MS);
  const again = await app.connect();
  expect(app.held?.refresh_token).not.toBe(first?.refresh_token);

  await world.call('admin_token_revoke', { name: 'Notes https x App' });
  expect(await refresh(world, app)).toMatchObject({ status: 400, error: 'invalid_grant' });
  await expect(again.listTools()).rejects.toThrow(/Unauthorized/);
});

test('a grant has no admin rights, asks if told to, and ends with a replay, a sign-out or disuse', async () => {
  const world = await publicWorld();
  const app = new App(`${world.url}/mcp`);
  const client = await signIn(world, app, ['memory_write', 'messaging_send'], true);
  const shared = await client.callTool({
    name: 'memory_write',
    arguments: { uri: 'memory://shared/a.md', content: 'x' },
  });
  expect(JSON.stringify(shared)).toMatch(/owner.*"isError":true/);
  const sending = client.callTool({ name: 'messaging_send', arguments: { text: 'Hello' } });
  expect(await world.hear()).toContain('asks before every change');
  world.telegram.write('no');
  expect((await sending).isError).toBe(true);
  await world.hear();

  const rotated = await refresh(world, app);
  expect(await refresh(world, app)).toMatchObject({ error: 'invalid_grant' });
  expect(await refresh(world, app, rotated.refresh_token)).toMatchObject({ error: 'invalid_grant' });
  expect(await tokenNames(world)).toEqual([]);

  await signIn(world, app, ['memory_search']);
  const narrow = new App(`${world.url}/mcp/memory`);
  await signIn(world, narrow, ['memory_search']);
  const token = app.held?.refresh_token ?? '';
  await post(world, 'revoke', { token, client_id: narrow.registration?.client_id ?? '' });
  expect(await tokenNames(world)).toEqual(['Notes App', 'Notes App-2']);
  await post(world, 'revoke', { token, client_id: app.registration?.client_id ?? '' });
  expect(await tokenNames(world)).toEqual(['Notes App-2']);

  const browser = await visit(narrow.opened);
  await world.call('admin_sign_in', { code: (await browser.request()).code, yes: true });
  expect(new Set((await browser.request()).groups[0].tools.map((tool: any) => tool.server))).toEqual(
    new Set(['memory']),
  );
  world.clock.advance(90 * DAY_MS);
  expect(await refresh(world, narrow)).toMatchObject({ error: 'invalid_grant' });
  expect((await browser.request()).status).toBe(410);
});

test('bad requests are refused, and strangers fill nothing and ring nobody', async () => {
  const world = await publicWorld();
  const app = new App(`${world.url}/mcp`);
  await signIn(world, app, ['memory_search']);
  const outcome = async (params: Record<string, string | undefined>) => {
    const response = await fetch(changed(app.opened, params), { redirect: 'manual', headers: { accept: 'text/html' } });
    return response.headers.get('location') ?? (await response.text());
  };
  expect(await outcome({ code_challenge: undefined, code_challenge_method: undefined })).toContain(
    'error=invalid_request',
  );
  expect(await outcome({ resource: 'https://other.example/mcp' })).toContain('error=invalid_target');
  expect(await outcome({ redirect_uri: 'https://other.example/' })).toContain('This sign-in cannot go on');
  expect(await (await visit(app.opened)).answer({})).toContain('error=access_denied');

  // No scope, no resource, and another verifier than the challenge's.
  const browser = await visit(changed(app.opened, { scope: undefined, resource: undefined, prompt: undefined }));
  await world.call('admin_sign_in', { code: (await browser.request()).code, yes: true });
  const back = new URL(await browser.answer({ allow: { group: 'main', tools: ['memory_search'], ask: false } }));
  await world.hear();
  const exchange = (verifier: string) =>
    post(world, 'token', {
      grant_type: 'authorization_code',
      code: back.searchParams.get('code') ?? '',
      code_verifier: verifier,
      redirect_uri: CALLBACK,
      client_id: app.registration?.client_id ?? '',
    });
  expect(await exchange('x'.repeat(43))).toMatchObject({ error: 'invalid_grant' });
  expect(await exchange(app.codeVerifier())).toMatchObject({ refresh_token: expect.any(String) });

  let connections = 0;
  const inside = createServer((socket) => void (connections++, socket.destroy()));
  const port = await freePort();
  inside.listen(port, '127.0.0.1');
  onTestFinished(() => void inside.close());
  for (let count = 0; count < 31; count++)
    expect(await outcome({ client_id: `https://127.0.0.1:${port}/client.json` })).toContain("The hub's log says why");
  expect(connections).toBe(0);
  expect(world.output.match(/it is a local or private address/g)).toHaveLength(30);

  expect((await register(world, { redirect_uris: ['http://app.example/'], application_type: 'web' })).status).toBe(400);
  expect((await register(world, { redirect_uris: ['javascript:alert(1)'] })).status).toBe(400);
  const editor = await register(world, {
    redirect_uris: ['http://localhost/back', 'cursor://app/back'],
    scope: 'claudeai',
    grant_types: ['authorization_code', 'refresh_token', 'urn:ietf:params:oauth:grant-type:device_code'],
  });
  const asEditor = {
    client_id: editor.client_id,
    redirect_uri: 'http://localhost:4711/back',
    scope: 'claudeai openid',
  };
  expect(await outcome(asEditor)).toContain('/oauth/consent/');
  for (let count = 0; count < MAX_UNKNOWN_CLIENTS; count++) await register(world);
  expect(await outcome(asEditor)).toContain('This sign-in cannot go on');
  expect((await refresh(world, app)).status).toBe(200);
  expect(await world.say('/chatid')).toContain('Your account');
});

test('a client is not refused for nulls, or for what the hub never reads', async () => {
  const world = await publicWorld();
  for (const fields of [
    { client_name: null, jwks: null, grant_types: null, response_types: null, token_endpoint_auth_method: null },
    { client_name: '', client_uri: '', logo_uri: 'data:image/png;base64,AAAA', contacts: ['Support'] },
    { response_types: ['code', 'token'], id_token_signed_response_alg: 'ES256' },
  ])
    expect(await register(world, fields)).toMatchObject({
      status: 201,
      grant_types: ['authorization_code', 'refresh_token'],
    });
  for (const uris of [null, [], ['http://app.example/callback'], [CALLBACK, 'http://app.example/callback']])
    expect((await register(world, { redirect_uris: uris })).status).toBe(400);
});

test('unanswered sign-ins make way for new ones, and a confirmed one stays until it expires', () => {
  const clock = new MovableClock();
  const signIns = new SignIns(clock);
  signIns.save('owner', {});
  Object.assign(signIns.get('owner') ?? {}, { confirmed: true });
  const ids = Array.from({ length: 2 * MAX_SIGN_INS }, (_, index) => String(index));
  for (const id of ids) signIns.save(id, {});
  expect(['owner', ...ids].filter((id) => signIns.get(id))).toEqual(['owner', ...ids.slice(1 - MAX_SIGN_INS)]);
  clock.advance(15 * MINUTE_MS);
  expect(signIns.get('owner')).toBeUndefined();
});

test('without HUB_PUBLIC_URL nothing offers a sign-in, and connect says what is missing', async () => {
  const world = await startWorld();
  for (const path of ['oauth-protected-resource/mcp', 'oauth-authorization-server'])
    expect((await fetch(`${world.url}/.well-known/${path}`)).status).toBe(404);
  expect((await fetch(`${world.url}/mcp`)).headers.get('www-authenticate')).toBe('Bearer realm="hubbub"');
  expect(await world.cli(['connect', 'claude.ai'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('set HUB_PUBLIC_URL'),
  });
});
