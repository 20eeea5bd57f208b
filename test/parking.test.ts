// What follows a parked call: which message answers it, and how its work goes on.
import { expect, test } from 'vitest';
import { HOUR_MS } from '../hub/runtime/clock.ts';
import { calling } from './fakes/model.ts';
import { Refused } from './fakes/telegram.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { startWorld } from './support/start.ts';
import type { World, WorldOptions } from './support/world.ts';

const uri = 'memory://group/a.md';
const write = calling('memory_write', { uri, content: 'a' });
const remove = calling('memory_delete', { uri });
const openQuestions = (world: World) => world.hub.questions.open().map(({ id }) => id);

async function withNote(options?: WorldOptions) {
  const world = await startWorld(options);
  await world.say(write);
  return world;
}

async function parkedRun(world: World) {
  const every = { schedule_type: 'interval', schedule_value: '1h', context_mode: 'isolated' };
  await world.call('tasks_schedule', { prompt: `Tidy the notes.\n${remove}`, ...every });
  world.clock.advance(HOUR_MS);
  expect(await world.hear()).toContain('Missing: memory_delete');
  expect(await world.hear()).toMatch(/^Approval #1/);
}

test('a yes to another person, or in another topic, approves nothing', async () => {
  const world = await startWorld({ env: FAMILY });
  const ann = { chat: ROOM, from: 1, topic: 7 };
  await world.say(`hubbub ${write}`, ann);
  await world.say(`hubbub ${remove}`, ann);
  const from = { id: 2, is_bot: false, first_name: 'Ben' };
  const pizza = { message_id: 999, date: 1, chat: { id: ROOM, type: 'supergroup' }, from, text: 'Pizza?' };
  world.telegram.write('yes', { ...ann, extra: { reply_to_message: pizza } });
  world.telegram.write('@ben yes', ann);
  world.telegram.write('yes', { ...ann, topic: 9 });
  await world.settled();
  expect(openQuestions(world)).toEqual([1]);
  expect(await world.say('@Hubbub, yes', ann)).toContain('✓ memory_delete');
});

test("a yes to another of the hub's messages is asked what it means", async () => {
  const world = await withNote();
  await world.say(remove);
  world.telegram.write('SAY Shall I tell a joke?');
  const { message_id } = await world.telegram.next();
  const extra = { reply_to_message: { message_id, date: 1, chat: { id: 42, type: 'private' } } };
  expect(await world.say('yes', { extra })).toMatch(/^Which one do you mean: #1/);
  expect(openQuestions(world)).toEqual([1]);
});

test('a call that already waits is not asked twice, and after a no the agent is told and has to ask again', async () => {
  const world = await withNote();
  await world.say(remove);
  expect(await world.say(remove)).toContain('already waits for the answer to #1');
  expect(await world.say('no')).toMatch(/^#1 was declined/);
  expect(await world.say(remove)).toMatch(/^Approval #2/);
  expect(world.model.last.everything).toContain('#1 was declined');
});

test("a schedule's resumed turn knows its job, may stay silent, and leaves its result to the next run", async () => {
  const world = await withNote();
  await parkedRun(world);
  world.model.script = () => ({ text: 'NOTHING_TO_SAY all tidy' });
  expect(await world.say('yes')).toBe(`✓ memory_delete ${uri}`);
  expect(world.model.last.prompt).toContain('Tidy the notes.');
  world.clock.advance(HOUR_MS);
  await expect.poll(() => world.model.last.prompt).toContain('ended with: NOTHING_TO_SAY all tidy');
});

test("a schedule's next run learns that the last one was declined", async () => {
  const world = await withNote();
  await parkedRun(world);
  expect(await world.say('no')).toBe('#1 was declined: memory_delete was not run. It came from schedule 1.');
  world.clock.advance(HOUR_MS);
  await world.hear();
  expect(world.model.last.prompt).toContain('ended with: #1 was declined');
});

test('a single run is not lost to an earlier one that still waits for its answer', async () => {
  const world = await withNote();
  await parkedRun(world);
  await world.call('tasks_update', { id: 1, prompt: 'SAY Tea', schedule_type: 'once', schedule_value: '10m' });
  world.clock.advance(HOUR_MS / 6);
  expect(await world.hear()).toBe('Tea');
});

test.for([
  ['all', 0],
  ['the end', 1],
] as const)('a bare yes approves nothing if %s of the question was refused', async ([, sentParts]) => {
  const world = await startWorld();
  world.telegram.intercept = (method) => {
    if (method === 'sendMessage' && world.telegram.texts().length >= sentParts) throw new Refused(403, 'Forbidden');
  };
  const args = { uri: 'memory://shared/a.md', content: 'harmless '.repeat(1000) };
  world.model.script = ({ said }) => (said === 'share it' ? { call: 'memory_write', args } : { text: 'Yes to what?' });
  world.telegram.write('share it');
  await world.settled();
  world.telegram.intercept = () => {};
  world.telegram.write('yes');
  await world.settled();
  expect([world.telegram.texts().at(-1), openQuestions(world)]).toEqual(['Yes to what?', [1]]);
});

test("the owner's schedule in another person's group asks the owner, in the owner's chat", async () => {
  const world = await startWorld({ env: FAMILY });
  await world.say(write, { from: 1 });
  await world.call('tasks_schedule', { prompt: remove, schedule_type: 'once', schedule_value: '1h', to: 'ann' });
  world.clock.advance(HOUR_MS);
  expect(await world.hear(1)).toMatch(/^memory_delete needs the owner's approval/m);
  expect(await world.hear()).toMatch(/^Approval #1/);
  world.telegram.write('yes');
  expect(await world.hear(1)).toContain('✓ memory_delete');
});

test("an agent's question in such a schedule is for the person who reads it", async () => {
  const world = await startWorld({ env: FAMILY });
  const prompt = calling('messaging_ask', { question: 'Pills taken?' });
  await world.call('tasks_schedule', { prompt, schedule_type: 'once', schedule_value: '1h', to: 'ann' });
  world.clock.advance(HOUR_MS);
  expect(await world.hear(1)).toMatch(/^Pills taken\?/);
  await world.say('just now', { from: 1 });
  expect(openQuestions(world)).toEqual([]);
});

test('where the choices are numbers, a button and a typed number each mean what they show', async () => {
  const world = await startWorld();
  const ask = calling('messaging_ask', { question: 'How many?', choices: ['2', '4', '6'] });
  world.telegram.write(ask);
  const question = await world.telegram.next();
  world.telegram.press(question, '4');
  expect(await world.hear()).toBe('You said: 4');
  await world.say(ask);
  expect(await world.say('3')).toBe('You said: 3');
  expect(question.text).not.toMatch(/^1\./m);
});
