// How much work a group can pile up, and how often a stranger can guess.
import { expect, test } from 'vitest';
import { NEVER, obey } from '../../fakes/model.ts';
import { until } from '../../support/until.ts';
import { cappedHub } from './capped-hub.ts';
import { MIB, times } from './flood.ts';

const { world } = await cappedHub();
const { telegram } = world;

/** Makes the same call so many times, and resolves with the refusals. */
async function refusalsOf(count: number, tool: string, args: Record<string, unknown>) {
  const results = await Promise.all(times(count, () => world.call(tool, args)));
  return results.filter(({ isError }) => isError).map(({ text }) => text);
}

/** A room that is a new group, with caps of its own. */
async function room(name: string, chat: number) {
  await world.call('groups_register', { chat: `tg:${chat}`, name });
  return name;
}

const toldOwner = (cap: string) => telegram.texts().filter((text) => text.includes(`its cap of ${cap}`));
async function expectToldOnce(cap: string) {
  await until(() => toldOwner(cap).length > 0);
  expect(toldOwner(cap)).toHaveLength(1);
}

test('a group has at most 200 schedules', async () => {
  const later = { prompt: 'a', schedule_type: 'once', schedule_value: '1d', to: await room('planners', -1) };
  expect(await refusalsOf(400, 'tasks_schedule', later)).toEqual(
    times(200, () => expect.stringContaining('200 schedules')),
  );
  await expectToldOnce('200 schedules');
});

test('a group has at most 100 waiting tasks', async () => {
  world.model.script = (request) => (request.said === 'hello' ? obey(request) : NEVER);
  const job = { prompt: 'a', wait_seconds: 0, group: await room('waiters', -2) };
  expect(await refusalsOf(300, 'tasks_run', job)).toEqual(
    times(200, () => expect.stringContaining('100 waiting tasks')),
  );
  expect(await world.say('hubbub, one more', { chat: -2 })).toContain('100 waiting tasks');
  await expectToldOnce('100 waiting tasks');
  await world.call('groups_delete', { group: 'waiters' });
});

test('a group has at most 90 unattended turns an hour', async () => {
  world.model.script = () => NEVER;
  const soon = { prompt: 'a', schedule_type: 'once', schedule_value: '1s', to: await room('busy', -3) };
  expect(await refusalsOf(180, 'tasks_schedule', soon)).toEqual([]);
  await expectToldOnce('90 unattended turns an hour');

  const { tasks } = (await world.call('tasks_list')).data;
  const states = tasks.filter(({ group }: any) => group === 'busy').map(({ state }: any) => state);
  expect(states).toEqual(times(90, () => 'active'));
  await world.call('groups_delete', { group: 'busy' });
});

test("a room's turn gets the last 30 messages, and 4,300 characters of the one replied to", async () => {
  await room('talkers', -4);
  world.model.script = () => ({ text: 'Heard.' });
  for (const index of times(300, String)) telegram.write(`remark ${index}`, { chat: -4 });
  const reply_to_message = { message_id: 1, date: 1, chat: { id: -4, type: 'supergroup' }, text: '§'.repeat(MIB) };
  expect(await world.say('hubbub, sum up', { chat: -4, extra: { reply_to_message } })).toBe('Heard.');

  const { everything } = world.model.last;
  expect(everything.match(/remark \d+/g)!.length).toBeLessThanOrEqual(30);
  expect(everything).toContain('remark 299');
  expect(everything).toMatch(/[^§]§{4299}…/);
});

test('an account has five wrong pairing codes an hour, and all together 200', async () => {
  const guess = (from: number) => world.say('/pair AAAAAAAA', { from });
  for (let tries = 0; tries < 5; tries++) expect(await guess(1000)).not.toContain('Too many');
  expect(await guess(1000)).toContain('Too many wrong codes');

  const answers = await Promise.all(times(300, (index) => guess(2000 + index)));
  expect(answers.filter((answer) => !answer.includes('Too many'))).toHaveLength(200 - 5);
});
