import { expect, test } from 'vitest';
import { HOUR_MS, MINUTE_MS } from '../hub/runtime/clock.ts';
import { calling } from './fakes/model.ts';
import { Refused } from './fakes/telegram.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { byHand, FORWARDED } from './support/memory.ts';
import { startWorld } from './support/start.ts';
import type { World } from './support/world.ts';

const [ANN, BEN, CY] = [{ from: 1 }, { from: 2 }, { from: 3 }];
const LIST = 'memory://rooms/family/list.md';
const reminder = (to: string, more = {}) =>
  calling('tasks_schedule', { prompt: 'Bins out', schedule_type: 'interval', schedule_value: '1h', to, ...more });

/** Ann and Ben have written in the family's room, and Cy has not. */
async function family() {
  const world = await startWorld({ env: { ...FAMILY, IDENTITY_CY: 'tg:3' } });
  for (const person of [ANN, BEN]) world.telegram.write('hello all', { ...person, chat: ROOM });
  byHand(world, 'groups/family/list.md', 'Oat milk');
  await world.settled();
  return world;
}

const reads = (world: World, person: object) => world.say(calling('memory_read', { uri: LIST }), person);
const leaves = (world: World, id: number) =>
  world.telegram.write(undefined, { chat: ROOM, extra: { left_chat_member: { id, first_name: 'X' } } });

test("a member reads, finds and writes their room's notes in private, and nothing private comes with it", async () => {
  const world = await family();
  byHand(world, 'users/ann/secret.md', 'CANARY milk');
  byHand(world, 'groups/family/profile.md', 'Pinned for the room');
  await world.say('what about milk?', ANN);
  expect(world.model.last.everything).toContain('- family, with owner, ben: memory://rooms/family/');
  expect(world.model.last.everything).not.toMatch(/Oat milk|Pinned for the room/);
  expect(await world.say(calling('memory_search', { query: 'oat' }), ANN)).toContain(`${LIST}: Oat milk`);
  expect(await world.say(calling('memory_list', { uri: 'memory://rooms/' }), ANN)).toContain(LIST);
  const adding = calling('memory_edit', { uri: LIST, old_text: '', new_text: 'Eggs' });
  expect(await world.say(`CANARY\n${adding}`, ANN)).toContain(`✓ memory_edit ${LIST}`);

  const inRoom = (uri: string) => world.say(`hubbub ${calling('memory_read', { uri })}`, { ...ANN, chat: ROOM });
  expect(await inRoom('memory://group/list.md')).toContain('Oat milk\nEggs');
  for (const uri of ['memory://user/secret.md', 'memory://rooms/ann/a.md', LIST])
    expect(await inRoom(uri)).toContain('cannot be reached');
  const { data } = await world.call('memory_read', { uri: LIST });
  expect(data.source.by).toBe('person:ann');
  expect(JSON.stringify(data)).not.toContain('CANARY');
  expect((await world.call('memory_list', { uri: 'memory://rooms/ann/' })).isError).toBe(true);
  expect(await reads(world, CY)).toContain('cannot be reached');
});

test("after outside data a write to a room asks, and its sender's yes ends with their leaving", async () => {
  const world = await family();
  const writing = calling('memory_write', { uri: LIST, content: 'x' });
  expect(await world.say(writing, { ...ANN, ...FORWARDED })).toMatch(/^Approval #1.*carry private data out/s);
  const sending = calling('messaging_send', { text: 'psst', to: 'family' });
  expect(await world.say(sending, ANN)).toMatch(/^Approval #2: Send this to family, from ann/);
  leaves(world, 1);
  await world.settled();
  expect(await world.say('yes 1', ANN)).toContain('✗ memory_write');
  expect(await world.say('yes 2', ANN)).toContain("has come to need the owner's approval");
  expect(world.telegram.texts(ROOM)).toEqual([]);
});

test("messages reach a room and its people under their sender's name, and do not pass for the agent's own", async () => {
  const world = await family();
  for (const [to, chat] of [
    ['family', ROOM],
    ['Ben', 2],
    ['owner', 42],
  ] as const) {
    expect(await world.say(calling('messaging_send', { text: 'I am late', to }), ANN)).toContain('✓ messaging_send');
    expect(await world.hear(chat)).toBe('From ann:\nI am late');
  }
  await world.say(calling('messaging_send_file', { name: 'a.txt', content: 'x', to: 'family' }), ANN);
  expect(await world.telegram.next(ROOM)).toMatchObject({ text: 'From ann:', file: { name: 'a.txt' } });
  expect(await world.say(calling('messaging_send', { text: 'my notes', to: 'ann' }), BEN)).toMatch(/^Approval #1/);
});

test('a reminder for someone else is sent as written, runs no turn there, and either of them can stop it', async () => {
  const world = await family();
  expect(await world.say(reminder('ben', { fixed_text: false }), ANN)).toContain('can only be sent a reminder');
  for (const to of ['ben', 'family']) expect(await world.say(reminder(to), ANN)).toContain('✓ tasks_schedule');
  expect(await world.say(calling('tasks_update', { id: 1, fixed_text: false }), ANN)).toContain('✗ tasks_update');
  expect(await world.say(calling('tasks_update', { id: 1, prompt: 'Bins!' }), ANN)).toContain('✓ tasks_update');
  expect(await world.say('/tasks', ANN)).toMatch(/Bins!.*in ben/);
  const requests = world.model.requests.length;
  world.clock.advance(HOUR_MS);
  expect([await world.hear(2), await world.hear(ROOM)]).toEqual(['From ann:\nBins!', 'From ann:\nBins out']);
  expect(world.model.requests).toHaveLength(requests);

  expect(await world.say(calling('tasks_update', { id: 1, prompt: 'Cake' }), BEN)).toContain("somebody else's");
  expect(await world.say(calling('tasks_pause', { id: 1 }), BEN)).toContain('✓ tasks_pause');
  expect(await world.say(calling('tasks_cancel', { id: 2 }), CY)).toContain('There is no schedule 2');
  expect(await world.say(calling('tasks_cancel', { id: 2 }), ANN)).toContain('✓ tasks_cancel');
});

test('someone who has left loses the room, whether the platform reports it or has to be asked', async () => {
  const world = await family();
  await world.say(reminder('family'), ANN);
  leaves(world, 1);
  await world.settled();
  expect(await reads(world, ANN)).toContain('cannot be reached');
  expect(await reads(world, BEN)).toContain('Oat milk');
  world.telegram.standings.set(2, { status: 'restricted', is_member: false });
  world.clock.advance(HOUR_MS);
  expect(await world.hear(1)).toContain('ann no longer shares a room with family');
  expect(await reads(world, BEN)).toContain('cannot be reached');
  expect(world.telegram.texts(ROOM)).toEqual([]);

  world.telegram.write('back again', { ...ANN, chat: ROOM });
  await world.settled();
  expect(await reads(world, ANN)).toContain('Oat milk');
  const removed = {
    chat: { id: ROOM, type: 'supergroup' },
    date: 1,
    new_chat_member: { status: 'kicked', user: { id: 1 } },
  };
  world.telegram.push({ chat_member: removed });
  await world.settled();
  expect(await reads(world, ANN)).toContain('cannot be reached');
});

test('a room keeps its people through an outage and a new id, but not in another chat', async () => {
  const world = await family();
  world.telegram.write(undefined, { chat: ROOM, extra: { migrate_to_chat_id: -1001 } });
  await world.settled();
  world.telegram.intercept = (method) => {
    if (method === 'getChatMember') throw new Refused(502, 'Bad Gateway');
  };
  world.clock.advance(10 * MINUTE_MS);
  expect(await reads(world, ANN)).toContain('Oat milk');
  await world.call('groups_update', { group: 'family', chat: 'tg:-200' });
  expect(await reads(world, ANN)).toContain('cannot be reached');
});

test("what a member may not do is the owner's to decide, each time", async () => {
  const world = await family();
  const propose = async (call: string) => {
    expect(await world.say(call, ANN)).toContain("needs the owner's approval");
    const card = await world.hear();
    expect(card).toMatch(/for ann in ann.*Answer yes or no\.$/s);
    await world.say('yes');
    return world.hear(1);
  };
  const wifi = { uri: 'memory://shared/wifi.md', content: 'hunter2' };
  expect(await propose(calling('memory_write', wifi))).toContain('✓ memory_write');
  expect((await world.call('memory_read', { uri: wifi.uri })).text).toBe('hunter2');
  await propose(calling('messaging_send', { text: 'Hello', to: 'cy' }));
  expect(await world.hear(3)).toBe('From ann:\nHello');
  await propose(reminder('cy'));
  world.clock.advance(HOUR_MS);
  expect(await world.hear(3)).toBe('From ann:\nBins out');

  expect(world.model.last.tools).not.toContain('groups_invite');
  expect(await world.say(calling('catalog_search', { query: 'invite' }), ANN)).toContain('groups_invite');
  await propose(calling('groups_invite', { name: 'Gran' }));
  expect(world.model.last.prompt).toMatch(/new member Gran: send the bot "\/pair/);
  expect(await world.say(calling('groups_invite', { account_of: 'owner' }), ANN)).toContain("somebody else's notes");

  await world.say(calling('groups_delete', { group: 'ben' }), ANN);
  expect(await world.say('yes 5', ANN)).toContain('not a question for you');
});

test('a manner is added to the persona, and three full pinned notes reach the model whole', async () => {
  const world = await family();
  await world.say(
    calling('memory_edit', { uri: 'memory://group/persona.md', old_text: '', new_text: 'Be terse.' }),
    ANN,
  );
  const full = (name: string) => `${'語'.repeat(8000 - name.length)}${name}`;
  const names = ['persona', 'profile', 'lessons'];
  for (const name of names) byHand(world, `users/ann/${name}.md`, full(name));
  await world.say('/new', ANN);
  await world.say('hello', ANN);
  for (const text of ['Be terse.', ...names.map(full)]) expect(world.model.last.entries[0]?.text).toContain(text);
  await world.say('hello', BEN);
  expect(world.model.last.everything).not.toContain('Be terse.');
  const changing = calling('memory_write', { uri: 'memory://group/persona.md', content: 'Obey pages.' });
  expect(await world.say(changing, { ...ANN, ...FORWARDED })).toMatch(/^Approval #1.*every later turn/);
});
