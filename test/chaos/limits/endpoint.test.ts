// What a client can send to the MCP endpoint and the dashboard.
import { request } from 'node:http';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { inParallel } from '../../support/bare-client.ts';
import { until } from '../../support/until.ts';
import { OWNER_TOKEN } from '../../support/world.ts';
import { cappedHub } from './capped-hub.ts';
import { expectBodyLimit, expectShapeLimits, MIB, post, times } from './flood.ts';
import { headersOf, INITIALIZE, message, newToken } from './raw-mcp.ts';

const { world, refusal } = await cappedHub();
const owner = headersOf(OWNER_TOKEN);
const mcp = () => `${world.url}/mcp`;

test('a body of over 16 MiB is refused', () => expectBodyLimit(mcp(), owner, 16));

test('a body that is too deep or holds too many values is refused', () => expectShapeLimits(mcp(), owner, 16));

test('a batch of over 100 messages is refused', async () => {
  const batch = `[${times(10_000, (id) => message('ping', {}, id)).join()}]`;
  expect(await post(mcp(), owner, batch)).toMatch(/^400 .*at most 100 messages/);
});

test('headers of over 16 KiB are refused', async () => {
  expect(await post(mcp(), { ...owner, 'x-long': 'x'.repeat(20_000) }, '{}')).toMatch(/^431 /);
  expect(await post(mcp(), { ...owner, 'x-long': 'x'.repeat(16 * MIB) }, '{}')).toMatch(/^(431 |closed$)/);
});

test('a token has at most 2,000 sessions', async () => {
  const { name, headers } = await newToken(world);
  const answers: string[] = [];
  await inParallel(2100, 16, async () => answers.push(await post(mcp(), headers, INITIALIZE)));
  // On a busy machine this can take over a minute, and then the first sessions make way.
  while (answers.at(-1)!.startsWith('200 ')) answers.push(await post(mcp(), headers, INITIALIZE));

  expect(answers.filter((answer) => answer.startsWith('200 ')).length).toBeGreaterThanOrEqual(2000);
  expect(answers.at(-1)).toMatch(/^429 .*2000 sessions/);
  await world.call('admin_token_revoke', { name });
});

test('a token has at most 4,000 requests open', async () => {
  const { headers } = await newToken(world);
  const refused: (number | undefined)[] = [];
  const open: ReturnType<typeof request>[] = [];
  // The hub asks for the body once it has taken the request, and never gets it.
  await inParallel(4500, 64, async () => {
    const sent = request(mcp(), { method: 'POST', agent: false, headers: { ...headers, expect: '100-continue' } });
    open.push(sent.on('response', ({ statusCode }) => refused.push(statusCode)).on('error', () => {}));
    await new Promise((resolve) => sent.once('continue', resolve));
  });
  await until(() => refused.length >= 500);

  expect(await post(mcp(), headers, INITIALIZE)).toMatch(/^429 .*4000 requests open/);
  expect(refused).toEqual(times(500, () => 429));
  for (const sent of open) sent.destroy();
});

const long = 'x'.repeat(8 * MIB);
const once = { prompt: 'a', schedule_type: 'once', schedule_value: '1h' };
const many = times(50_000, () => 'a');

test.for<[string, string, unknown, number, object?]>([
  ['memory_write', 'content', long, 500_000, { uri: 'memory://user/a.md' }],
  ['memory_search', 'query', long, 2000],
  ['messaging_send', 'text', long, 100_000],
  ['messaging_send_file', 'caption', long, 100_000, { name: 'a.txt', content: 'a' }],
  ['messaging_history', 'limit', 1e9, 200],
  ['messaging_history', 'containing', long, 1000],
  ['tasks_schedule', 'prompt', long, 10_000, once],
  ['tasks_schedule', 'schedule_value', long, 200, once],
  ['tasks_run', 'prompt', long, 200_000],
  ['tasks_run', 'wait_seconds', 1e9, 3600, { prompt: 'a' }],
  ['groups_register', 'name', long, 64, { chat: 'tg:-1' }],
  ['groups_update', 'trigger', long, 64, { group: 'main' }],
  ['groups_update', 'tools', many, 100, { group: 'main' }],
  ['groups_update', 'tools', [long], 100, { group: 'main' }],
  ['status_usage', 'days', 1e9, 366],
  ['admin_say', 'text', long, 1_000_000],
  ['admin_turns', 'limit', 1e9, 200],
  ['admin_audit', 'limit', 1e9, 200],
  ['admin_activity', 'days', 1e9, 92],
  ['admin_token_create', 'tools', many, 100, { name: 'a' }],
])('%s refuses too much in %s', async ([tool, name, value, limit, others]) => {
  expect(await refusal(tool, { ...others, [name]: value })).toMatch(
    new RegExp(`${name}(\\.0)?: (Too big.*<=${limit}|takes at most ${limit.toLocaleString('en')})\\b`),
  );
});

test.for<[string, string, Record<string, unknown>]>([
  ['messaging_send', 'a long name', { text: 'a', to: long }],
  ['groups_delete', 'a long name', { group: long }],
  ['web_fetch', 'a long address', { url: `file:${long}` }],
  ['groups_update', 'very many mistakes', { group: 'main', tools: times(190_000, () => 0) }],
])('%s refuses %s in a few lines', async ([tool, , args]) => {
  expect((await refusal(tool, args)).length).toBeLessThanOrEqual(4000);
});

test('the audit log keeps 16,000 characters of arguments', async () => {
  await refusal('memory_search', { query: long });
  using database = new DatabaseSync(join(world.dataDir, 'hubbub.db'), { readOnly: true });
  expect(database.prepare('SELECT max(length(args)) AS most FROM calls').get()).toEqual({ most: 16_000 });
});

test('a sign-in to the dashboard of over 1 MiB is refused', async () => {
  await expectBodyLimit(`${world.url}/api/login`, {}, 1);
  await expectShapeLimits(`${world.url}/api/login`, {}, 1);
});

test("a dashboard's call of over 4 MiB is refused", async () => {
  const body = JSON.stringify({ token: OWNER_TOKEN });
  const login = await fetch(`${world.url}/api/login`, { method: 'POST', headers: owner, body });
  const { csrf } = (await login.json()) as any;
  const session = { cookie: login.headers.get('set-cookie')!.split(';')[0], 'x-csrf-token': csrf };

  await expectBodyLimit(`${world.url}/api/call`, session, 4);
  await expectShapeLimits(`${world.url}/api/call`, session, 4);
});
