import { expect, test } from 'vitest';
import { CAPS } from '../hub/access/caps.ts';
import { HOUR_MS, MINUTE_MS } from '../hub/runtime/clock.ts';
import { calling, NEVER, obey } from './fakes/model.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const once = (prompt: string, value: string, more = {}) => ({
  prompt,
  schedule_type: 'once',
  schedule_value: value,
  ...more,
});
const hourly = (prompt: string, more = {}) => ({ prompt, schedule_type: 'interval', schedule_value: '1h', ...more });

/** Moves the clock, and waits until nothing is due any more. */
async function pass(world: World, ms: number) {
  world.clock.advance(ms);
  await until(() => (world.hub.schedules.nextDueAt() ?? Infinity) > world.clock.now());
}

test('a reminder set in a topic arrives there after a restart, and the agent knows what it sent', async () => {
  const world = await startWorld({ env: FAMILY });
  const place = { chat: ROOM, topic: 55, from: 1 };
  await world.say(
    `hubbub ${calling('tasks_schedule', once('Feed the cat', '90m', { fixed_text: true }))}\nSAY Set`,
    place,
  );
  await world.restart();
  const calls = world.model.requests.length;
  world.clock.advance(90 * MINUTE_MS);
  expect(await world.telegram.next(ROOM)).toMatchObject({ text: 'Feed the cat', message_thread_id: 55 });
  expect(world.model.requests).toHaveLength(calls);
  await world.say('hubbub, what was that about?', place);
  expect(world.model.last.prompt).toMatch(/<message from="you">\nFeed the cat/);
});

test('a local time is read in TZ and confirmed in it', async () => {
  const world = await startWorld({ env: { TZ: 'Asia/Tokyo' }, startAt: '2027-02-28T00:00Z' });
  const { text, data } = await world.call('tasks_schedule', once('p', '2027-03-01T09:00'));
  expect(data).toMatchObject({ id: 1, next_run: '2027-03-01T09:00:00+09:00' });
  expect(text).toContain('Monday 2027-03-01 09:00 (Asia/Tokyo)');
  expect(await world.say('/tasks')).toBe('1. p - once, next Monday 2027-03-01 09:00 (Asia/Tokyo)');
});

test('a delay is confirmed as it was written, however long the call takes', async () => {
  const world = await startWorld();
  const now = world.clock.now.bind(world.clock);
  let readings = 0;
  world.clock.now = () => now() + readings++;
  expect((await world.call('tasks_schedule', once('p', '90m'))).text).toMatch(/, in 1h 30m\.$/);
  expect((await world.call('tasks_update', { id: 1, schedule_value: '2h', timezone: '' })).text).toMatch(/, in 2h\.$/);
});

test('what was due during three days of downtime runs once, late, and says so', async () => {
  const world = await startWorld();
  await world.call('tasks_schedule', hourly('SAY Hourly'));
  await world.call('tasks_schedule', once('Call Ann', '2h', { fixed_text: true }));
  await world.stop();
  world.clock.advance(72.5 * HOUR_MS);
  await world.start();
  await pass(world, 0);
  await world.settled();
  expect(world.telegram.texts()).toEqual([
    expect.stringMatching(/^Call Ann\n\nThis is 2d 22h late/),
    expect.stringMatching(/^Hourly\n\nThis is 2d 23h late/),
  ]);
});

test('a run can have nothing to say, sees its previous result, and can be isolated', async () => {
  const world = await startWorld();
  await world.say('my bike is red');
  await world.call('tasks_schedule', hourly('watch the price', { context_mode: 'isolated' }));
  world.model.script = ({ prompt }) => ({
    text: prompt.includes('it was 7') ? 'It changed' : 'NOTHING_TO_SAY it was 7',
  });
  for (let run = 0; run < 2; run++) {
    await pass(world, HOUR_MS);
    await world.settled();
  }
  expect(world.telegram.texts().slice(1)).toEqual(['It changed']);
  expect(world.model.last.everything).not.toContain('my bike is red');
  const [listed] = (await world.call('tasks_list')).data.tasks;
  expect(listed.last_runs).toMatchObject([
    { state: 'done', result: 'It changed' },
    { result: 'NOTHING_TO_SAY it was 7' },
  ]);
});

test('a schedule that fails three times in a row is paused, and its maker is told', async () => {
  const world = await startWorld({ env: FAMILY });
  await world.say(calling('tasks_schedule', hourly('p')), { from: 1 });
  world.model.script = () => ({ status: 401, error: 'No' });
  for (let run = 0; run < 4; run++) {
    await pass(world, HOUR_MS);
    await world.settled();
  }
  const failed = expect.stringMatching(/^Schedule 1 failed/);
  expect(world.telegram.texts(1).slice(1)).toEqual([
    failed,
    failed,
    failed,
    expect.stringMatching(/is paused\. It has failed 3 times/),
  ]);
});

test('runs never pile up, a fixed text waits for no agent, and a run keeps no person waiting', async () => {
  const world = await startWorld({ env: { MAX_AGENTS: '1' } });
  await world.call('tasks_schedule', { ...hourly('scheduled'), schedule_value: '1m' });
  await world.call('tasks_schedule', once('Fixed', '2m', { fixed_text: true }));
  world.model.script = (request) => (request.said === 'scheduled' ? NEVER : obey(request));
  await pass(world, MINUTE_MS);
  await until(() => world.model.requests.length === 1);
  await pass(world, MINUTE_MS);
  expect(await world.hear()).toBe('Fixed');
  await pass(world, MINUTE_MS);
  expect(await world.say('17*23?')).toBe('You said: 17*23?');
  expect(world.model.requests.map(({ said }) => said)).toEqual(['scheduled', '17*23?']);
  expect(await world.say('/status')).toContain('1 running, 0 waiting');
  expect(await world.say('/stop')).toBe('Stopped 1 task.');
});

test('a schedule can be changed, paused, resumed and cancelled, by its maker or the owner alone', async () => {
  const world = await startWorld({ env: FAMILY, startAt: '2027-03-01T00:30Z' });
  const inRoom = (tool: string, args: object, from: number) =>
    world.say(`hubbub ${calling(tool, args)}`, { chat: ROOM, from });
  await inRoom('tasks_schedule', hourly('SAY tick'), 1);
  expect(await inRoom('tasks_update', { id: 1, prompt: 'mine' }, 2)).toContain("somebody else's");
  expect(await inRoom('tasks_pause', { id: 1 }, 1)).toContain('is paused');
  expect(world.hub.schedules.nextDueAt()).toBeUndefined();
  await world.call('tasks_update', {
    id: '1',
    schedule_type: 'cron',
    schedule_value: '0 9 * * *',
    timezone: 'Europe/Berlin',
  });
  expect((await world.call('tasks_resume', { id: 1 })).data.next_run).toBe('2027-03-01T09:00:00+01:00');
  await world.call('tasks_cancel', { id: 1 });
  expect(await world.say('/tasks')).toBe('Nothing is scheduled.');
});

test("a run has its maker's rights as they are then, and an admin can schedule for another group", async () => {
  const world = await startWorld({ env: FAMILY });
  await world.say(calling('tasks_schedule', hourly('SAY from Ann')), { from: 1 });
  await world.call('groups_set_tier', { person: 'ann', tier: 'guest' });
  await world.call('tasks_schedule', once(calling('groups_delete', { group: 'ann' }), '1h', { to: 'ben' }));
  world.clock.advance(HOUR_MS);
  expect(await world.hear(1)).toContain('is paused. Its maker no longer has the right');
  expect(await world.hear(2)).toContain('needs the owner');
  const refused = { isError: true, text: expect.stringMatching(/cannot run\..*ann is a guest/i) };
  expect(await world.call('tasks_resume', { id: 1 })).toMatchObject(refused);
  await world.call('groups_set_tier', { person: 'ann', tier: 'member' });
  expect((await world.call('tasks_resume', { id: 1 })).text).toContain('is active');
});

test('schedules over the cap wait their turn, through a restart, and say that they are late', async () => {
  const world = await startWorld();
  await world.call('tasks_schedule', once('SAY reminder 0', '1h'));
  const { id: _, ...row } = world.hub.schedules.get(1)!;
  world.hub.store.transaction(() => {
    for (let index = 1; index < 120; index++) world.hub.schedules.add({ ...row, prompt: `SAY reminder ${index}` });
  });
  await world.call('tasks_schedule', once('Pills', '90m', { fixed_text: true }));
  await world.stop();
  world.clock.advance(2 * HOUR_MS);
  await world.start();
  const reminders = () =>
    world.telegram.texts().flatMap((text) => /^reminder \d+(?=\n\nThis is .* late)/.exec(text) ?? []);
  await until(() => reminders().length === CAPS.unattendedTurnsAnHour);
  expect(world.telegram.texts()).toContainEqual(expect.stringContaining('Pills'));
  await world.restart();
  await world.settled();
  world.clock.advance(HOUR_MS);
  await until(() => reminders().length === 120);
  expect(new Set(reminders()).size).toBe(120);
});

test('a group at its cap of unattended turns starts no more, and the owner is told once', async () => {
  const world = await startWorld({ env: FAMILY });
  world.model.script = () => NEVER;
  const row = {
    groupId: 'ann',
    chat: 'tg:1',
    principal: 'person:ann',
    byEmail: false,
    tainted: false,
    prompt: 'p',
    fixedText: false,
  };
  const timing = {
    type: 'interval',
    value: '1h',
    timeZone: 'UTC',
    context: 'group',
    nextRunAt: world.clock.now(),
  } as const;
  world.hub.store.transaction(() =>
    Array.from({ length: CAPS.schedules }, () => world.hub.schedules.add({ ...row, ...timing })),
  );
  expect(await world.hear()).toContain('ann has reached its cap of 90 unattended turns an hour');
  expect(world.hub.tasks.open()).toHaveLength(CAPS.unattendedTurnsAnHour);
  expect((await world.call('tasks_schedule', hourly('p', { to: 'ann' }))).text).toContain('cap of 200 schedules');
  expect(await world.hear()).toContain('cap of 200 schedules');
  expect(world.telegram.texts()).toHaveLength(2);
});

test('with 10,000 schedules stored an idle hub sets no more timers, reads nothing and calls no model', async () => {
  const world = await startWorld();
  await world.call('tasks_schedule', once('p', '30d'));
  await world.settled();
  const { store, schedules } = world.hub;
  const timers = world.clock.pendingTimers;
  const { id: _, ...row } = schedules.get(1)!;
  store.transaction(() => Array.from({ length: 10_000 }, () => store.insert('schedules', row)));
  schedules.emit('changed');
  expect(world.clock.pendingTimers).toBeLessThanOrEqual(timers);

  let reads = 0;
  schedules.due = () => (reads++, []);
  world.clock.advance(7 * 24 * HOUR_MS);
  await world.say('/status');
  expect([reads, world.model.requests.length]).toEqual([0, 0]);
});

test("an admin room is not shown people's own schedules", async () => {
  const world = await startWorld({ env: { ...FAMILY, INITIAL_GROUP_IS_MAIN: 'true' } });
  const daily = { schedule_type: 'cron', schedule_value: '@daily' };
  await world.call('tasks_schedule', { prompt: 'Pills', ...daily });
  await world.call('tasks_schedule', { prompt: 'Bins', to: 'family', ...daily });
  expect(await world.say('/tasks')).toMatch(/Bins.*Pills/s);
  for (const text of ['/tasks', `hubbub ${calling('tasks_list')}`]) {
    const listed = await world.say(text, { chat: ROOM });
    expect(listed).toContain('Bins');
    expect(listed).not.toContain('Pills');
  }
});

test('outside data in a listed schedule counts as read', async () => {
  const world = await startWorld();
  const forwarded = { forward_origin: { type: 'hidden_user', sender_user_name: 'X', date: 1 } };
  await world.say(calling('tasks_schedule', once('p', '1h')), { extra: forwarded });
  await world.say('/new');
  const daily = calling('tasks_schedule', { prompt: 'p', schedule_type: 'cron', schedule_value: '@daily' });
  expect(await world.say(`${calling('tasks_list')}\n${daily}`)).toMatch(/^Approval #1.*outside data/s);
});

test('a schedule takes no zone that could be several', async () => {
  const world = await startWorld();
  const daily = { prompt: 'Tea', schedule_type: 'cron', schedule_value: '0 9 * * *' };
  expect((await world.call('tasks_schedule', { ...daily, timezone: 'CST' })).text).toContain('Asia/Shanghai');
  await world.call('tasks_schedule', daily);
  expect((await world.call('tasks_update', { id: 1, timezone: 'IST' })).text).toContain('Asia/Kolkata');
});

test("a run's answer names a source that failed, whatever the model says, and a silent run stays silent", async () => {
  const world = await startWorld();
  const read = calling('memory_read', { uri: 'memory://user/none.md' });
  const schedule = (answer: string, schedule_value: string) =>
    world.call('tasks_schedule', { prompt: `${read}\nSAY ${answer}`, schedule_type: 'once', schedule_value });
  await schedule('NOTHING_TO_SAY', '1h');
  await schedule('All is well.', '2h');
  world.clock.advance(HOUR_MS);
  await world.settled();
  world.clock.advance(HOUR_MS);
  expect(await world.hear()).toMatch(/^All is well\.\s+✗ memory_read: .*none\.md/);
});
