// What the dashboard's listings show of the hub's records, and what they no longer show.
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { meaningOf } from '../hub/approvals/cards.ts';
import { findRequests } from '../hub/queue/request-search.ts';
import { DAY_MS } from '../hub/runtime/clock.ts';
import { calling } from './fakes/model.ts';
import { World } from './support/world.ts';

let world: World;
beforeAll(async () => {
  world = await World.create();
  await world.start();
});
afterAll(() => world.close());

const textOf = async (tool: string, args = {}) => (await world.call(tool, args)).text;

function failedSend(chat: string, text: string) {
  const { store, outbox } = world.hub;
  return store.transaction(() => {
    const id = outbox.add(chat, { text });
    outbox.update(id, { state: 'failed', error: 'Blocked' });
    return id;
  });
}

test('what is forgotten goes from the results and the snippets that traces keep', async () => {
  const [car, key] = ['memory://user/notes/car.md', 'memory://user/notes/key.md'];
  await world.call('memory_write', { uri: car, content: 'The car is blue.' });
  await world.call('memory_write', { uri: key, content: 'The spare key is under the walnut.' });
  await world.say(`${calling('memory_read', { uri: key })}\n${calling('memory_read', { uri: car })}\nSAY Read`);
  await world.say('Where is the spare key?');
  const steps = async (task: number) => (await world.call('admin_trace', { task })).data.steps;
  expect(await steps(1)).toContainEqual(expect.objectContaining({ result: expect.stringContaining('walnut') }));
  expect(JSON.stringify((await steps(2)).filter(({ kind }: { kind: string }) => kind === 'memory'))).toContain(
    'walnut',
  );

  await world.call('memory_forget', { words: 'walnut' });
  const left = JSON.stringify([await steps(1), await steps(2)]);
  expect(left).not.toContain('walnut');
  expect(left).toContain('The car is blue.');

  await world.call('admin_note_delete', { uri: car });
  expect(await world.say(calling('memory_forget', { words: 'blue' }))).toContain('in the trash goes too');
  await world.say('no');
});

test('cards, grants and listings call a group by its name', async () => {
  for (const [chat, name] of Object.entries({ 'tg:-1': 'Семья', 'tg:-2': 'Работа' }))
    await world.call('groups_register', { chat, name });
  await world.say('hubbub hello', { chat: -2 });
  const daily = { prompt: 'Report', schedule_type: 'interval', schedule_value: '1d' };
  const sending = { tool: 'messaging_send', args: {}, definition: '' };
  vi.spyOn(world.hub.harnesses, 'health').mockReturnValueOnce([{ name: 'agent g-2', state: 'ok' }]);
  const texts = [
    await textOf('status_overview'),
    meaningOf('always', { ...sending, effects: [{ kind: 'sends', destination: 'g-2' }] }, 'here', world.hub.groups),
    await world.say(calling('tasks_schedule', { ...daily, allow: ['messaging_send Работа'] })),
    await world.say('yes').then(() => textOf('admin_grants')),
    ...(await Promise.all(
      ['admin_turns', 'admin_requests', 'admin_activity', 'status_usage'].map((tool) => textOf(tool)),
    )),
  ];
  for (const text of texts) {
    expect(text).toContain('Работа');
    expect(text).not.toContain('g-2');
  }
});

test('a dismissed send leaves the queue and its count, is never sent, and is pruned', async () => {
  const { outbox, store } = world.hub;
  const send = failedSend('tg:42', 'Late');
  expect(await textOf('admin_dismiss', { send })).toBe('The message is dismissed.');
  expect((await world.call('admin_queue')).data.sends).toEqual([]);
  expect((await world.call('status_overview')).data.queue.failed_sends).toBe(0);
  expect((await world.call('admin_retry', { send })).isError).toBe(true);
  store.transaction(() => outbox.moveChats((chat) => chat));
  expect(outbox.get(send)?.state).toBe('failed');
  Array.from(outbox.prune(world.clock.now() + DAY_MS));
  expect(outbox.get(send)).toBeUndefined();
});

test('the queue hides what was meant for a chat that is nobody’s now, and says when it has more', async () => {
  world.hub.store.transaction(() => {
    for (let count = 0; count < 100; count++) failedSend('tg:42', 'Mine');
    failedSend('tg:7', 'For a person who has been removed');
  });
  const { sends, more } = (await world.call('admin_queue')).data;
  expect([sends[0].text, sends[1].text, sends.length, more]).toEqual(['(private)', 'Mine', 100, true]);
});

test('finished schedules never push a paused one out of the listing', async () => {
  const { schedules } = world.hub;
  const make = async () =>
    (await world.call('tasks_schedule', { prompt: 'Go', schedule_type: 'once', schedule_value: '9h' })).data.id;
  const [paused, finished] = [await make(), await make()];
  await world.call('tasks_pause', { id: paused });
  schedules.update(schedules.get(finished)!, { state: 'finished', nextRunAt: undefined });
  const ids = schedules.list({ ended: true, limit: 10 }).map(({ id }) => id);
  expect(ids.slice(-2)).toEqual([paused, finished]);
});

test('a search reads every task, and lets the hub work meanwhile', async () => {
  const { store } = world.hub;
  const task = { kind: 'run', groupId: 'main', conversationId: 1, chat: 'tg:42', principal: 'person:owner' };
  const ended = { state: 'done', dueAt: 0, createdAt: 0, endedAt: 0 };
  const ids = store.transaction(() =>
    Array.from({ length: 1000 }, (_, at) =>
      store.insert('tasks', { ...task, ...ended, prompt: at ? 'hay' : 'a needle' }),
    ),
  );
  const find = (containing: string, limit: number, signal = new AbortController().signal) =>
    findRequests(store, { limit, text: { containing, groupIds: ['main'] } }, signal);
  expect(await find('needle', 20)).toEqual([ids[0]]);
  expect(await find('hay', 450)).toEqual(ids.slice(-450).toReversed());

  const leaving = new AbortController();
  setImmediate(() => leaving.abort());
  await expect(find('nothing', 20, leaving.signal)).rejects.toThrow('aborted');
});
