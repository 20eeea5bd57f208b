// The tools behind the dashboard's forms. The pages themselves are tested in `services/dashboard/`.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { DAY_MS } from '../hub/runtime/clock.ts';
import { textOf } from '../hub/gateway/upstream.ts';
import { World } from './support/world.ts';

let world: World;
beforeAll(async () => {
  world = await World.create({ env: { TZ: 'Asia/Tokyo', IDENTITY_ANN: 'tg:7' }, startAt: '2027-03-01T00:00:00Z' });
  await world.start();
});
afterAll(() => world.close());

const data = async (tool: string, args = {}) => {
  const result = await world.call(tool, args);
  expect(result).toMatchObject({ isError: false });
  return result.data;
};
const refusal = async (tool: string, args = {}) => {
  const { isError, text } = await world.call(tool, args);
  return isError ? text : 'It was done';
};

interface Row {
  at?: string;
  group?: string;
  by?: string;
  tool?: string;
  args?: object;
  state?: string;
}
function record({ at, group = 'main', by = 'server:x', tool = 'x_do', args = {}, state = 'ok' }: Row) {
  const sql = `INSERT INTO calls (at, group_id, principal, via, tool, args, changes, state) VALUES (?, ?, ?, 'agent', ?, ?, 0, ?)`;
  return world.hub.store.add(sql, at ? Date.parse(at) : world.clock.now(), group, by, tool, args, state);
}
const pad = (rows = 300) => world.hub.store.transaction(() => Array.from({ length: rows }, () => record({})));
/** Of the calls that `record` made. */
const found = async (filter: object) =>
  (await data('admin_audit', { tool: 'x_', ...filter })).calls.map(({ id }: { id: number }) => id);

test('the audit log is searched by words, caller and day, alike before and after it is indexed', async () => {
  const tea = record({ args: { text: 'Green\nCafé at example.org/Tea' }, by: 'person:ann' });
  const tokyo = record({ args: { text: '明日は東京で会議' }, at: '2027-02-10T15:00:00Z', state: 'error' });
  const path = record({ args: { path: 'C:\\new "x"' }, at: '2027-02-10T14:59:59Z' });
  record({ group: 'ann', args: { text: 'medlar sloe' } });
  record({ args: { key: world.env.AI_API_KEY } });
  const cases: [object, number[]][] = [
    [{ text: 'CAFE gre' }, [tea]],
    [{ text: 'example.org/tea' }, [tea]],
    [{ text: 'tea/example' }, []],
    [{ text: 'reen' }, []],
    [{ text: '東京' }, [tokyo]],
    [{ text: '京東' }, []],
    [{ text: 'C:\\new "x"' }, [path]],
    [{ text: '* OR _1' }, []],
    [{ caller: 'ANN' }, [tea]],
    [{ caller: 'Ann', state: 'error' }, []],
    [{ from: '2027-02-11', to: '2027-02-11' }, [tokyo]],
    [{ to: '2027-02-10' }, [path]],
    [{ text: 'medlar' }, []],
    [{ text: world.env.AI_API_KEY }, []],
  ];
  for (const rows of [0, 300]) {
    pad(rows);
    for (const [filter, ids] of cases) expect([filter, await found(filter)]).toEqual([filter, ids]);
  }
  const indexed = (word: string) => world.hub.store.number('SELECT count(*) FROM call_words(?)', word);
  expect([indexed('green'), indexed('sloe')]).toEqual([1, 0]);
  expect(await refusal('admin_audit', { caller: 'Bob' })).toContain('is or was called Bob');
  expect(await refusal('admin_audit', { from: '2027-02-02', to: '2027-02-01' })).toContain('after the last');
});

test('pages of a filter miss no call, nor an outcome that came after its block was indexed', async () => {
  const ids = [1, 2, 3].map(() => [record({ tool: 'x_slow', state: 'started' }), pad(130)][0]).toReversed();
  const first = await data('admin_audit', { tool: 'x_slow', limit: 2 });
  const second = await data('admin_audit', { tool: 'x_slow', limit: 2, before: first.next });
  expect([...first.calls, ...second.calls].map(({ id }) => id)).toEqual(ids);
  expect(second.next).toBeUndefined();
  world.hub.journal.finish(Number(ids[1]), { state: 'error', detail: 'Quince not found' });
  expect(await found({ state: 'error', text: 'quince' })).toEqual([ids[1]]);
});

test('calls that get the ids of pruned ones are found', async () => {
  Array.from(world.hub.auditLog.prune(world.clock.now() + DAY_MS));
  const id = record({ args: { text: 'rowan' } });
  pad();
  expect([id, await found({ text: 'rowan' })]).toEqual([1, [1]]);
});

test('a read-only token gets the reading tools by name, and keeps its name in the log when it is revoked', async () => {
  const wish = { tools: ['*'], read_only: true };
  const { tools } = await data('admin_token_preview', wish);
  expect(tools).toContain('memory_search');
  expect(tools.filter((name: string) => /write|delete|^(web|browser|admin)_/.test(name))).toEqual([]);
  expect((await data('admin_token_preview', { ...wish, tools: ['web_*'] })).tools).toContain('web_fetch');
  const { token, url } = await data('admin_token_create', { name: 'laptop', ...wish });
  const client = await world.connect(token);
  expect([url, (await client.listTools()).tools.map(({ name }) => name)]).toEqual([`${world.url}/mcp`, tools]);
  expect(textOf(await client.callTool({ name: 'memory_write', arguments: {} }))).toContain('not among the tools');
  await data('admin_token_revoke', { name: 'laptop' });
  expect((await data('admin_audit', { caller: 'laptop' })).calls).toMatchObject([
    { by_name: 'token laptop (revoked)', state: 'refused' },
  ]);
});

test('a note is never saved over a newer text, and comes back from the trash without what was forgotten', async () => {
  const uri = 'memory://user/home/door.md';
  const { version } = await data('admin_note_save', { uri, content: 'Red door' });
  await data('memory_write', { uri, content: 'Blue door\nThe code is walnut' });
  expect(await refusal('admin_note_save', { uri, content: 'Mine', version })).toContain('changed since');
  expect(await refusal('admin_note_save', { uri, content: 'Mine' })).toContain('already a note');
  expect(await refusal('admin_note_delete', { uri, version })).toContain('changed since');
  expect(await refusal('admin_note_move', { uri, to: 'memory://shared/door.md' })).toContain('top folder');

  await data('admin_note_delete', { uri });
  expect((await data('memory_search', { query: 'door' })).results).toEqual([]);
  await data('memory_forget', { words: 'walnut' });
  const [deleted] = (await data('admin_trash')).notes;
  await data('admin_note_save', { uri, content: 'Another' });
  expect(await refusal('admin_note_restore', deleted)).toContain('newer note');
  await data('admin_note_move', { uri, to: 'memory://user/other.md' });
  await data('admin_note_restore', deleted);
  expect(await data('memory_read', { uri })).toMatchObject({ content: 'Blue door', versions: 1 });
  expect((await data('memory_search', { query: 'door' })).results).toMatchObject([{ uri }]);
});

test("a skill is never saved over a newer text, and another person's stays theirs", async () => {
  const skill = { name: 'tea', description: 'Brewing', text: 'Boil' };
  await data('admin_skill_save', skill);
  const { version } = await data('admin_skill', { name: 'tea' });
  await data('skills_write', { ...skill, text: 'Steep' });
  expect(await refusal('admin_skill_save', { ...skill, version })).toContain('changed since');
  expect(await refusal('admin_skill_save', skill)).toContain('already a skill');
  await data('skills_write', { ...skill, description: 'Medlars', group: 'ann' });
  expect(JSON.stringify(await world.call('admin_skills'))).not.toContain('Medlars');
  expect(await refusal('admin_skill', { name: 'tea', group: 'ann' })).toContain('stays theirs');
});

test.for([
  ['cron', '0 8 * * 1-5', 'At 08:00, Monday through Friday'],
  ['cron', '30 7 * * *', 'At 07:30, every day'],
  ['cron', '0 8 1 * 1', 'At 08:00, on day 1 of the month, and on Monday'],
  ['interval', '90m', 'Every 1 hour and 30 minutes'],
  ['interval', '1d', 'Every day'],
  ['once', '2027-03-02 09:00', expect.stringMatching(/^Once, on Tuesday,? 2 March 2027 at 09:00$/)],
])('the timing %s %s is said in words', async ([type, value, timing]) => {
  const said = await data('admin_timing', { schedule_type: type, schedule_value: value });
  expect(said).toMatchObject({ timing, timezone: 'Asia/Tokyo' });
});

test('a person is told what to check, and not to call again', async () => {
  expect(await refusal('groups_invite', { name: ' ' })).toBe('Nothing was done. Check name: cannot be empty.');
});
