import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readSettings } from '../hub/config/settings.ts';
import { DAY_MS } from '../hub/runtime/clock.ts';
import { calling, NEVER, obey } from './fakes/model.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const rows = (world: World, table: string) => world.hub.store.number(`SELECT count(*) FROM ${table}`);
const taskIds = (world: World) => world.hub.tasks.newest(100).map(({ id }) => id);

async function pruneAfter(world: World, days: number) {
  const from = world.output.length;
  world.clock.advance(days * DAY_MS);
  await until(() => world.output.includes('Pruned', from));
}

test('old tasks, audit rows and attachments go; newer ones, memory and the transcript stay', async () => {
  const world = await startWorld({ env: { RETENTION: '30d', SESSION_IDLE_TIMEOUT: '300d' } });
  await world.say(calling('memory_write', { uri: 'memory://user/car.md', content: 'A Saab' }));
  await world.settled();
  const file = world.hub.files.absolute(world.hub.files.save(Buffer.from('old')));
  world.clock.advance(20 * DAY_MS);
  await world.say(calling('status_usage'));
  await world.settled();
  expect([taskIds(world), existsSync(file)]).toEqual([[2, 1], true]);

  await pruneAfter(world, 11);
  expect([taskIds(world), existsSync(file)]).toEqual([[2], false]);
  expect((await world.call('admin_audit')).data.calls).toMatchObject([{ tool: 'status_usage' }]);
  expect([world.hub.usage.ofTask(1), world.hub.outbox.ofTask(1)]).toEqual([[], []]);
  expect(world.hub.transcript.ofTask(1)).toHaveLength(2);
  expect((await world.call('memory_read', { uri: 'memory://user/car.md' })).text).toContain('A Saab');
});

test('an open task, an unsent message and the last runs of a live schedule outlast any age, with their files', async () => {
  const world = await startWorld({ env: { RETENTION: '1d', AGENT_TIMEOUT: '300d' } });
  const { tasks, outbox, files, schedules, journal } = world.hub;
  const finished = (more = {}) =>
    world.hub.store.transaction(() => {
      const place = { groupId: 'main', conversationId: 1, chat: 'tg:42', principal: 'person:owner' };
      const id = tasks.add({ kind: 'schedule', ...place, ...more });
      tasks.end(tasks.get(id)!, 'done');
      return id;
    });
  await world.call('tasks_schedule', { prompt: 'p', schedule_type: 'interval', schedule_value: '300d' });
  const runs = Array.from({ length: 5 }, () => finished({ scheduleId: schedules.list({ limit: 1 })[0]!.id }));
  const unsent = { path: files.save(Buffer.from('unsent')), name: 'a.txt', mime: 'text/plain' };
  const taskId = finished();
  world.hub.store.transaction(() =>
    outbox.update(outbox.add('tg:42', { file: unsent }, { taskId }), { state: 'failed' }),
  );
  world.model.script = (request) => (request.results.length > 0 ? NEVER : obey(request));
  world.telegram.writeFile({ name: 'b.txt', mime: 'text/plain', bytes: 'open' }, calling('status_usage'));
  const open = await until(() => tasks.open().find(({ id }) => journal.ofTask(id).length > 0));
  const received = world.hub.transcript.ofTask(open.id)[0]!.files![0]!.path!;

  await pruneAfter(world, 100);
  expect(taskIds(world)).toEqual([open.id, taskId, ...runs.slice(2).toReversed()]);
  expect([journal.ofTask(open.id).length, outbox.unsent(9).length]).toEqual([1, 1]);
  expect([unsent.path, received].map((path) => existsSync(files.absolute(path)))).toEqual([true, true]);
});

test('ended schedules, notices and the keys of events go too, but no key before 90 days', async () => {
  const world = await startWorld({ env: { RETENTION: '1d' } });
  const left = () => ['schedules', 'notices', 'seen_events'].map((table) => rows(world, table));
  await world.say('hello', { from: 9 });
  for (const schedule_value of ['1s', '300d'])
    await world.call('tasks_schedule', { prompt: 'Tea', fixed_text: true, schedule_type: 'once', schedule_value });
  world.clock.advance(1000);
  await world.hear();
  await world.settled();
  expect(left()).toEqual([2, 1, 1]);
  await pruneAfter(world, 3);
  expect(left()).toEqual([1, 0, 1]);
  await pruneAfter(world, 90);
  expect(left()).toEqual([1, 0, 0]);
});

test('what ties a reply to its question goes with the question', async () => {
  const world = await startWorld({ env: { RETENTION: '30d' } });
  for (const days of [20, 0]) {
    await world.say(calling('messaging_ask', { question: 'Which?' }));
    await world.say('That one');
    await world.settled();
    world.clock.advance(days * DAY_MS);
  }
  expect(rows(world, 'asked_parts')).toBe(2);
  await pruneAfter(world, 11);
  expect(rows(world, 'asked_parts')).toBe(1);
});

test('a large backlog goes a batch at a time, and the hub runs in between', async () => {
  const world = await startWorld();
  const fill = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
    INSERT INTO calls (at, group_id, principal, via, tool, args, changes, state) SELECT ?, 'main', 'p', 'v', 't', '{}', 0, 'ok' FROM n`;
  world.hub.store.run(fill, world.clock.now());
  const seen = new Set();
  world.clock.advance(91 * DAY_MS);
  await until(() => seen.add(rows(world, 'calls')).has(0));
  expect(seen.size).toBeGreaterThan(3);
});

test('RETENTION is 90 days unless it names a day or more, or forever', async () => {
  const { folder: cwd } = await startWorld();
  const read = (RETENTION: string) => readSettings({ environment: { RETENTION, DATA_DIR: cwd }, cwd });
  expect(['', '7d', 'forever'].map((each) => read(each).hub.retentionMs)).toEqual([90 * DAY_MS, 7 * DAY_MS, Infinity]);
  expect(read('6m').problems).toEqual([expect.stringContaining('a day or more')]);
});
