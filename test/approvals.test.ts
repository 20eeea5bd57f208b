import { expect, test } from 'vitest';
import { calling, obey } from './fakes/model.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { startWorld } from './support/start.ts';
import type { World, WorldOptions } from './support/world.ts';

const uri = (name: string) => `memory://group/${name}.md`;
const remove = (name: string) => calling('memory_delete', { uri: uri(name) });
const exists = async (world: World, name: string) => !(await world.call('memory_read', { uri: uri(name) })).isError;

async function withNotes(options?: WorldOptions) {
  const world = await startWorld(options);
  for (const name of ['a', 'b', 'c']) await world.call('memory_write', { uri: uri(name), content: name });
  return world;
}

test('an approval survives SIGKILL and runs once, although the model repeats the call', async () => {
  const world = await withNotes({ ownProcess: true });
  expect(await world.say(remove('a'))).toMatch(/^Approval #1: Delete the note.*uri: memory:\/\/group\/a.md/s);
  await world.say('/status');
  await world.restart('SIGKILL');
  expect(await exists(world, 'a')).toBe(true);
  world.model.script = ({ results }) =>
    results[0] ? { text: results[0] } : { call: 'memory_delete', args: { uri: uri('a') } };
  world.telegram.write('Yes!');
  await expect
    .poll(() => world.telegram.texts().at(-1))
    .toMatch(/^Deleted .*\n\n✓ memory_delete memory:\/\/group\/a.md$/);
  expect(await exists(world, 'a')).toBe(false);
});

test('an unrelated message neither approves nor cancels, and no runs nothing and needs no turn', async () => {
  const world = await withNotes();
  await world.say(`${remove('a')}\n${calling('memory_write', { uri: uri('later'), content: 'x' })}`);
  expect(await world.say('yes, and what is the time?')).toMatch(/^You said/);
  await world.say('yes', { extra: { forward_origin: { type: 'hidden_user', sender_user_name: 'X', date: 1 } } });
  const turns = world.model.requests.length;
  expect(await world.say('no')).toBe('#1 was declined: memory_delete was not run.');
  expect(world.model.requests).toHaveLength(turns);
  expect([await exists(world, 'a'), await exists(world, 'later')]).toEqual([true, false]);
});

test("another member's yes does nothing, and a button pressed twice runs the call once", async () => {
  const world = await startWorld({ env: FAMILY });
  const ann = { chat: ROOM, from: 1, topic: 7 };
  await world.say(`hubbub ${calling('memory_write', { uri: uri('a'), content: 'x' })}`, ann);
  world.telegram.write(`hubbub ${remove('a')}`, ann);
  const question = await world.telegram.next(ROOM);
  world.telegram.write('yes', { ...ann, from: 2 });
  world.telegram.press(question, 'Yes', 2);
  expect(await world.hear(ROOM)).toBe('#1 is not a question for you.');
  world.telegram.press(question, 'Yes', 1);
  world.telegram.press(question, 'Yes', 1);
  await world.settled();
  expect(world.telegram.texts(ROOM).slice(3).toSorted()).toEqual([
    '#1 is no longer open: it was answered.',
    expect.stringMatching(/✓ memory_delete \S+$/),
  ]);
  expect(new Set(world.telegram.sent.map((sent) => sent.message_thread_id))).toEqual(new Set([7]));
});

test('with two questions open an answer must say which, by number or by replying', async () => {
  const world = await withNotes();
  world.telegram.write(remove('a'));
  const first = await world.telegram.next();
  await world.say(remove('b'));
  await world.say(remove('c'));
  expect(await world.say('yes')).toMatch(/^Which one do you mean: #1 .*#2 /);
  expect(await world.say('yes 2')).toContain(`✓ memory_delete ${uri('b')}`);
  const reply = { reply_to_message: { message_id: first.message_id, date: 1, chat: { id: 42, type: 'private' } } };
  expect(await world.say('yes', { extra: reply })).toContain(`✓ memory_delete ${uri('a')}`);
  expect(await exists(world, 'c')).toBe(true);
});

test('"always" covers one tool in one group, and can be listed and withdrawn', async () => {
  const world = await withNotes({ env: FAMILY });
  await world.say(remove('a'));
  await world.say('always');
  expect(await world.say(remove('b'))).toContain('✓ memory_delete');
  expect(
    await world.say(`${calling('memory_write', { uri: uri('a'), content: 'x' })}\n${remove('a')}`, { from: 1 }),
  ).toMatch(/^✓ memory_write/);
  expect(await world.hear(1)).toMatch(/^Approval #2/);
  expect((await world.call('groups_list')).data.groups[0].always_approved).toEqual(['memory_delete']);
  await world.call('groups_withdraw_always', { tool: 'memory_delete' });
  expect(await world.say(remove('c'))).toMatch(/^Approval #3/);
});

test('a call that widens rights asks every time, and one that narrows them does not', async () => {
  const world = await startWorld({ env: FAMILY });
  expect(await world.say(calling('groups_set_tier', { person: 'ann', tier: 'guest' }))).toContain('✓ groups_set_tier');
  expect(await world.say(calling('groups_update', { group: 'family', newcomer_tier: 'member' }))).toContain(
    'Answer yes or no',
  );
  expect(await world.say('always')).toContain('only yes or no');
  expect(world.hub.groups.get('family')?.newcomerTier).toBe('guest');
  await world.say('yes');
  expect(world.hub.groups.get('family')?.newcomerTier).toBe('member');
});

test('rights are checked again on yes', async () => {
  const world = await startWorld({ env: FAMILY });
  await world.say(calling('memory_write', { uri: uri('a'), content: 'x' }), { from: 1 });
  await world.say(remove('a'), { from: 1 });
  await world.call('groups_set_tier', { person: 'ann', tier: 'guest' });
  expect(await world.say('yes', { from: 1 })).toContain('✗ memory_delete: A guest may not');
});

test('"always" from someone who has since become a guest grants the room nothing', async () => {
  const world = await startWorld({ env: FAMILY });
  const ann = { chat: ROOM, from: 1 };
  await world.say(`hubbub ${calling('memory_write', { uri: uri('a'), content: 'x' })}`, ann);
  await world.say(`hubbub ${remove('a')}`, ann);
  await world.call('groups_set_tier', { person: 'ann', tier: 'guest' });
  expect(await world.say('always', ann)).toContain('✗ memory_delete');
  expect(await world.say('/grants')).toBe('Nothing is granted.');
});

test("an agent cannot ask for the owner's pairing code as if it were a guest's", async () => {
  const world = await startWorld();
  expect(await world.say(calling('groups_invite', { name: 'tg:42', tier: 'guest' }))).toContain('known, as the owner');
  expect(await world.say(calling('groups_invite', { account_of: 'owner' }))).toMatch(/^Approval #1/);
});

test('every argument is shown, however long, with hidden characters spelt out', async () => {
  const world = await startWorld();
  const content = `${'harmless '.repeat(1000)}\u202eHARMFUL\u{e0101}`;
  world.model.script = () => ({ call: 'memory_write', args: { uri: 'memory://shared/a.md', content } });
  world.telegram.write('share it');
  await world.settled();
  expect(world.telegram.texts().join(' ')).toMatch(/(harmless\s+){1000}\\u\{202e\}HARMFUL\\u\{e0101\}/);
  expect(world.telegram.sent.at(-1)?.reply_markup).toBeDefined();
});

test('once a forward has entered a turn, a recurring schedule asks', async () => {
  const world = await startWorld();
  const daily = calling('tasks_schedule', { prompt: 'p', schedule_type: 'cron', schedule_value: '@daily' });
  expect(await world.say(daily)).toContain('✓ tasks_schedule');
  const forwarded = { forward_origin: { type: 'hidden_user', sender_user_name: 'X', date: 1 } };
  expect(await world.say(daily, { extra: forwarded })).toMatch(/^Approval #1.*outside data/s);
});

test.for(['/stop', '/new'])('%s ends an open approval', async (command) => {
  const world = await withNotes();
  await world.say(remove('a'));
  expect(await world.say(command)).toContain('#1 is withdrawn.');
  expect(await world.say('yes 1')).toContain('no longer open');
  expect(await exists(world, 'a')).toBe(true);
});

test('an approval expires after a day, with a notice', async () => {
  const world = await withNotes();
  await world.say(remove('a'));
  world.clock.advance(24 * 3_600_000);
  expect(await world.hear()).toMatch(/^#1 has expired.*memory_delete was not run/);
  expect(await world.say('yes 1')).toContain('it was expired');
});

test('a scheduled run asks too, and its questions do not pile up', async () => {
  const world = await withNotes();
  await world.call('tasks_schedule', { prompt: remove('a'), schedule_type: 'interval', schedule_value: '1h' });
  world.clock.advance(3_600_000);
  expect(await world.hear()).toContain('Missing: memory_delete');
  expect(await world.hear()).toMatch(/^Approval #1/);
  world.clock.advance(3_600_000);
  expect(await world.hear()).toContain('already waits for the answer to #1');
  expect(await world.say('yes')).toContain('✓ memory_delete');
});

test("an agent's question survives a restart, and is answered on whichever channel the person takes", async () => {
  const world = await startWorld({ env: FAMILY });
  const ask = calling('messaging_ask', { question: 'Which day?', choices: ['Monday', 'Friday'] });
  expect(await world.say(ask)).toMatch(/^Which day\?\n\n1\. Monday\n2\. Friday\n\nQuestion #1/);
  await world.restart();
  expect(await world.say('2', { from: 1 })).toBe('You said: 2');
  expect((await world.call('admin_say', { text: '2' })).text).toBe('You said: Friday');
  expect(world.model.last.prompt).toContain('You asked: Which day?');

  world.model.script = obey;
  world.telegram.write(ask);
  world.telegram.press(await world.telegram.next(), 'Monday');
  expect(await world.hear()).toBe('You said: Monday');
});

test('in an admin room a call with admin rights asks every time, also one that only reads', async () => {
  const world = await startWorld({ env: { ...FAMILY, INITIAL_GROUP_IS_MAIN: 'true' } });
  await world.say('hello', { from: 1 });
  expect(await world.say(`hubbub ${calling('status_usage')}`, { chat: ROOM })).not.toContain(' ann: ');
  expect(await world.say(`hubbub ${calling('groups_list')}`, { chat: ROOM })).toMatch(
    /^Approval #1.*Answer yes or no/s,
  );
  expect(await world.say('yes', { chat: ROOM })).toContain('tg:2');
});
