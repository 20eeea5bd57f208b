// What waits for a chat follows it: when a room gets a new address, and when a private chat stops being private.
import { expect, test } from 'vitest';
import { HOUR_MS } from '../hub/runtime/clock.ts';
import { calling, NEVER, obey } from './fakes/model.ts';
import { Refused } from './fakes/telegram.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const NEW_ROOM = -100_200;
const uri = 'memory://group/a.md';
const write = calling('memory_write', { uri, content: 'a' });
const remove = calling('memory_delete', { uri });
const openQuestions = (world: World) => world.hub.questions.open().map(({ id }) => id);

test('an approval follows its room to a new address', async () => {
  const world = await startWorld({ env: FAMILY });
  await world.say(`hubbub ${write}`, { chat: ROOM });
  await world.say(`hubbub ${remove}`, { chat: ROOM });
  await world.settled();
  await world.hub.intake.submit({ kind: 'moved', key: 'moved', chat: `tg:${ROOM}`, to: `tg:${NEW_ROOM}` });
  world.telegram.write('yes', { chat: NEW_ROOM });
  await world.settled();
  expect(world.telegram.texts(NEW_ROOM)).toEqual([expect.stringContaining('✓ memory_delete')]);
});

test("messages from before and after a room's move are all answered, when they arrive together with it", async () => {
  const world = await startWorld({ env: FAMILY });
  await world.stop();
  world.telegram.write('hubbub SAY before', { chat: ROOM, from: 1 });
  world.telegram.write(undefined, { chat: ROOM, extra: { migrate_to_chat_id: NEW_ROOM } });
  world.telegram.write('hubbub SAY after', { chat: NEW_ROOM, from: 2 });
  await world.start();
  await world.settled();
  expect(world.telegram.texts(NEW_ROOM)).toEqual(['before', 'after']);
});

test('a group that is given another room takes its messages, questions, tasks and schedules along', async () => {
  const world = await startWorld({ env: FAMILY });
  const topic = { chat: ROOM, topic: 7 };
  const reminder = { prompt: 'Bins', schedule_type: 'once', schedule_value: '1h', fixed_text: true };
  await world.say(`hubbub ${write}\n${calling('tasks_schedule', reminder)}`, topic);
  await world.call('groups_register', { chat: `tg:${ROOM}/9`, name: 'chess' });
  world.telegram.intercept = (method, { chat_id }) => {
    if (method === 'sendMessage' && chat_id === ROOM) throw new Refused(403, 'Forbidden: bot was kicked');
  };
  world.telegram.write(`hubbub ${remove}`, topic);
  await world.call('messaging_send', { text: 'Check', to: 'chess' });
  await world.settled();
  const gate = Promise.withResolvers<void>();
  world.model.script = (request) => gate.promise.then(() => obey(request));
  world.telegram.write('hubbub SAY running', topic);
  await until(() => world.model.last.said.includes('running'));

  await world.call('groups_update', { group: 'family', chat: `tg:${NEW_ROOM}` });
  gate.resolve();
  await world.settled();
  expect(world.telegram.texts(NEW_ROOM)).toEqual([expect.stringMatching(/^Approval #1/), 'running']);
  world.telegram.write('yes', { chat: NEW_ROOM });
  await world.settled();
  expect(world.telegram.texts(NEW_ROOM).at(-1)).toContain('✓ memory_delete');
  expect(world.telegram.sent.at(-1)?.message_thread_id).toBeUndefined();
  expect(world.hub.schedules.get(1)?.chat).toBe(`tg:${NEW_ROOM}`);
  expect(world.hub.outbox.unsent(9)).toMatchObject([{ chat: `tg:${ROOM}/9` }]);
});

test('messages that wait behind a download, and a running turn, follow their group to another room', async () => {
  const world = await startWorld({ env: FAMILY });
  const gate = Promise.withResolvers<void>();
  world.model.script = (request) => gate.promise.then(() => obey(request));
  world.telegram.intercept = (method) => method === 'getFile' && gate.promise;
  world.telegram.write(`hubbub ${calling('messaging_send', { text: 'Progress' })}\nSAY running`, {
    chat: ROOM,
    from: 1,
  });
  await until(() => world.model.requests.length);
  world.telegram.writeFile({ name: 'a.txt', mime: 'text/plain', bytes: 'a' }, 'hubbub SAY file', { chat: ROOM });
  world.telegram.write('hubbub SAY behind', { chat: ROOM, from: 2 });
  await until(() => world.telegram.paramsOf('getFile').length && world.telegram.pending.length === 0);
  await world.call('groups_update', { group: 'family', chat: `tg:${NEW_ROOM}` });
  gate.resolve();
  await world.settled();
  const firstLines = world.telegram.texts(NEW_ROOM).map((text) => text.split('\n')[0]);
  expect(firstLines.filter((line) => !line?.startsWith('⏳'))).toEqual(['Progress', 'running', 'file', 'behind']);
  expect(world.telegram.texts(ROOM)).toEqual([]);
});

test('a send to the old address that ends after the move does not start its message again', async () => {
  const world = await startWorld({ env: FAMILY });
  const slow = Promise.withResolvers<void>();
  world.telegram.intercept = (method, { chat_id }) => method === 'sendMessage' && chat_id === ROOM && slow.promise;
  const { id } = (await world.call('messaging_send', { text: 'word '.repeat(1000), to: 'family' })).data;
  await until(() => world.telegram.paramsOf('sendMessage').length);
  await world.call('groups_update', { group: 'family', chat: `tg:${NEW_ROOM}` });
  await world.settled();
  slow.resolve();
  await until(() => world.telegram.texts(ROOM).length);
  await world.restart();
  await world.settled();
  expect(world.hub.outbox.get(id)?.state).toBe('sent');
  expect(world.telegram.texts(NEW_ROOM)).toHaveLength(2);
});

// This hub has no Matrix channel, so what it would send there stays in the outbox, where the tests can see it.
const CHAT = 'mx:!private:example.org';
const inMatrix = (account: string) => ({ chat: CHAT, account, name: 'Someone', key: crypto.randomUUID() });
const writeInMatrix = (world: World, account: string, text: string, chat = CHAT) =>
  world.hub.intake.submit({ ...inMatrix(account), kind: 'message', chat, private: true, messageId: '$1', text });
const invite = (world: World, account: string) =>
  world.hub.intake.submit({ ...inMatrix(account), kind: 'added', private: false });
const waitingFor = (world: World, lane: string) =>
  world.hub.outbox
    .unsent(50)
    .filter((letter) => letter.lane === lane)
    .map(({ message }) => message.text ?? message.note);

test('when others join a private chat, its replies, questions and turns go to another private chat', async () => {
  const ann = 'mx:@ann:example.org';
  const world = await startWorld({ env: { IDENTITY_ANN: `tg:1,${ann}` } });
  await writeInMatrix(world, ann, `${write}\n${remove}`, `${CHAT}/$thread`);
  await until(() => openQuestions(world).length);
  world.model.script = () => NEVER;
  await writeInMatrix(world, ann, 'my secret');
  await until(() => world.model.last.said === 'my secret');
  world.model.script = obey;
  await invite(world, ann);
  await until(() => world.telegram.texts(1).includes('You said: my secret'));
  expect(world.telegram.texts(1)[1]).toMatch(/^Approval #1/);
  world.telegram.write('yes', { from: 1 });
  await until(() => world.telegram.texts(1).some((text) => text.includes('✓ memory_delete')));
  expect(waitingFor(world, CHAT)).toEqual([expect.stringContaining('no longer private')]);
});

test('with no other private chat they wait for one, and a yes counts only once its question has gone out', async () => {
  const ben = 'mx:@ben:example.org';
  const world = await startWorld({ env: { IDENTITY_BEN: ben } });
  const reminder = { prompt: 'Pills', schedule_type: 'once', schedule_value: '1h', fixed_text: true };
  await writeInMatrix(world, ben, [calling('tasks_schedule', reminder), write, remove].join('\n'));
  await until(() => openQuestions(world).length);
  await invite(world, ben);
  world.clock.advance(HOUR_MS);
  await until(() => world.hub.schedules.nextDueAt() === undefined);
  await world.restart();
  const next = 'mx:!next:example.org';
  await writeInMatrix(world, ben, 'yes', next);
  expect(waitingFor(world, next)).toEqual(expect.arrayContaining(['Pills', expect.stringMatching(/^Approval #1/)]));
  expect(waitingFor(world, CHAT)).toEqual([expect.stringContaining('no longer private')]);
  expect(openQuestions(world)).toEqual([1]);
});
