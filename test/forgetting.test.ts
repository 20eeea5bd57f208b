// What is forgotten leaves the hub's records too, while the audit log still tells that the calls were made.
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { BLOCK_CALLS } from '../hub/access/call-index.ts';
import { ERASED } from '../hub/queue/transcript.ts';
import { HOUR_MS } from '../hub/runtime/clock.ts';
import { calling, NEVER } from './fakes/model.ts';
import { callerOf } from './support/caller.ts';
import { CAR } from './support/memory.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const KEY = 'memory://user/notes/key.md';
const FORGET = `${calling('memory_forget', { words: 'walnut' })}\nSAY The walnut is forgotten`;

/** The tables that have the word in any row, so that a new table cannot be overlooked. */
function tablesWith({ hub: { store } }: World, word = 'walnut') {
  const sql = "SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*'";
  return store
    .all(z.object({ name: z.string() }), sql)
    .map(({ name }) => name)
    .filter((name) =>
      JSON.stringify(store.database.prepare(`SELECT * FROM ${name}`).all())
        .toLowerCase()
        .includes(word),
    )
    .toSorted();
}

const audit = async (world: World, filter: object) => (await world.call('admin_audit', { ...filter })).data.calls;
const reminder = (value: string) => ({
  prompt: 'Water the walnut',
  fixed_text: true,
  schedule_type: 'once',
  schedule_value: value,
});

test('no record keeps the words, also of the request to forget them, and the calls stay in the audit log', async () => {
  const world = await startWorld();
  await world.say(calling('memory_write', { uri: KEY, content: 'By the walnut' }));
  await world.call('memory_write', { uri: KEY, content: 'Spare key:\nWalnut tree' });
  await world.say(calling('memory_write', { uri: CAR, content: 'The car is blue.' }));
  await world.say(calling('messaging_ask', { question: 'Which tree?', choices: ['Oak', 'Walnut'] }));
  await world.say('2');
  await world.call('admin_say', { text: 'The walnut is by the shed' });
  const job = (await world.call('tasks_run', { prompt: 'SAY Under the walnut' })).data;
  await world.call('tasks_schedule', { ...reminder('1h'), to: 'tg:42' });
  world.clock.advance(HOUR_MS);
  expect(await world.hear()).toContain('Water the walnut');
  const { url } = (await world.call('hooks_create', { name: 'garden', prompt: 'Tell me.' })).data;
  await fetch(url, { method: 'POST', body: '{"tree": "walnut"}' });
  await world.hear();
  await world.settled();
  // Enough for the audit log to index the first calls.
  const listing = { caller: callerOf('owner', 'person:owner'), tool: 'memory_list', args: {}, changes: false };
  const { store, journal } = world.hub;
  store.transaction(() => Array.from({ length: BLOCK_CALLS }, () => journal.add(listing, { state: 'ok' })));
  expect(await audit(world, { tool: 'memory_write', text: 'tree' })).toHaveLength(1);
  expect(tablesWith(world)).toEqual([
    'call_terms',
    'calls',
    'hook_deliveries',
    'messages',
    'outbox',
    'questions',
    'recalls',
    'schedules',
    'tasks',
  ]);

  expect(await world.say(FORGET)).toContain('traces and audit log');
  world.model.script = () => ({ text: 'The walnut is forgotten' });
  expect(await world.say('yes')).toMatch(/^The walnut is forgotten.*✓ memory_forget/s);
  await world.settled();
  expect(tablesWith(world)).toEqual([]);
  expect((await world.call('tasks_result', { id: job.id })).text).toBe(ERASED);
  expect((await audit(world, { tool: 'memory_write' })).map(({ args, state }: any) => [args, state])).toEqual([
    [expect.stringContaining('The car is blue.'), 'ok'],
    [ERASED, 'ok'],
    [ERASED, 'ok'],
  ]);
  expect(await audit(world, { tool: 'memory_write', text: 'erased' })).toHaveLength(2);
  for (const page of ['admin_chat', 'admin_requests', 'admin_queue', 'admin_turns'])
    expect((await world.call(page)).isError).toBe(false);
  expect((await world.call('admin_approvals', { closed: 9 })).data.closed).toMatchObject([
    { tool: 'memory_forget', answer: 'yes', summary: ERASED },
    { text: ERASED },
  ]);
});

test('a restart during the turn that forgets leaves nothing behind', async () => {
  const world = await startWorld();
  await world.say(FORGET);
  world.model.script = () => NEVER;
  world.telegram.write('yes');
  await until(() => world.model.requests.length === 2);
  await world.stop();
  world.model.script = () => ({ text: 'The walnut is forgotten' });
  await world.start();
  expect(await world.hear()).toContain('The walnut is forgotten');
  await world.settled();
  expect(tablesWith(world)).toEqual([]);
});

test("an open approval and a live schedule go on working, and another group's records stay", async () => {
  const world = await startWorld({ env: { IDENTITY_MEMBER: 'tg:7' } });
  const uri = 'memory://user/notes/walnut.md';
  await world.say(calling('memory_write', { uri, content: 'Mine' }), { from: 7 });
  await world.say(calling('memory_write', { uri: 'memory://shared/trees.md', content: 'A walnut' }));
  await world.call('tasks_schedule', reminder('2d'));
  await world.settled();
  expect((await world.call('memory_forget', { words: 'walnut' })).text).toContain('Schedule 1 has them');
  expect((await world.call('tasks_list')).text).toContain('Water the walnut');
  expect((await world.call('admin_approvals')).text).toContain('A walnut');

  await world.say('yes');
  await world.settled();
  expect((await world.call('memory_read', { uri: 'memory://shared/trees.md' })).text).toBe('A walnut');
  expect(JSON.stringify((await world.call('admin_approvals', { closed: 9 })).data)).not.toContain('walnut');
  expect(world.hub.journal.ofTask(1)[0]?.args).toContain(uri);
  expect(await world.say(calling('messaging_history'), { from: 7 })).toContain(uri);
});

test("a note's earlier text and an erased message's file go with it, and a call is not erased for an argument's name", async () => {
  const world = await startWorld();
  for (const content of ['Under the chestnut', 'Under the walnut'])
    await world.call('memory_write', { uri: KEY, content });
  await world.call('memory_write', { uri: CAR, content: 'The car is blue.' });
  const files = [{ name: 'map.txt', base64: btoa('Ten steps north') }];
  await world.call('admin_say', { text: 'Where the walnut is\nSAY Noted', files });
  expect((await world.call('messaging_read_file', { file: 'map.txt' })).text).toContain('Ten steps');
  await world.settled();
  for (const words of ['walnut', 'content']) await world.call('memory_forget', { words });
  expect([...tablesWith(world), ...tablesWith(world, 'chestnut')]).toEqual([]);
  expect((await world.call('messaging_read_file', { file: 'map.txt' })).isError).toBe(true);
  expect(await audit(world, { tool: 'memory_write', text: 'blue' })).toHaveLength(1);
});

test('words behind the escapes of JSON go too, and a task that has lost its prompt is not tried again', async () => {
  const world = await startWorld();
  const { url } = (await world.call('hooks_create', { name: 'clinic', prompt: 'Tell me.' })).data;
  world.model.script = () => ({ status: 400 });
  await fetch(`${url}?state=new`, { method: 'POST', body: String.raw`{"text": "Patient:\nM\u00fcller"}` });
  await until(() => world.hub.tasks.get(1)?.state === 'failed');
  await world.settled();
  expect(tablesWith(world, 'fcller')).toEqual(expect.arrayContaining(['hook_deliveries', 'tasks']));
  await world.call('memory_forget', { words: 'Müller' });
  expect(tablesWith(world, 'fcller')).toEqual([]);
  expect((await world.call('admin_retry', { task: 1 })).text).toContain('has been forgotten on request');
});

test('a turn that starts and ends while something is being forgotten does not keep it', async () => {
  const world = await startWorld();
  const turn = { mayStart: false, ended: false };
  // A journal that is as long as the turn needs.
  vi.spyOn(world.hub.journal, 'pages').mockImplementation(function* () {
    turn.mayStart = true;
    while (!turn.ended) yield [];
  });
  const forgotten = world.call('memory_forget', { words: 'walnut' });
  await until(() => turn.mayStart);
  await world.say('SAY By the walnut');
  await world.settled();
  turn.ended = true;
  await forgotten;
  expect(tablesWith(world)).toEqual([]);
});
