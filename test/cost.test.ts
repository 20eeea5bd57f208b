// What models cost is shown in dollars, never as 0 when it is unknown, and stops at a budget.
import { expect, onTestFinished, test } from 'vitest';
import { DAY_MS, HOUR_MS } from '../hub/runtime/clock.ts';
import { fakeEmbeddings } from './fakes/embeddings.ts';
import { calling, MODEL_KEY } from './fakes/model.ts';
import { FakeSdcpp } from './fakes/sdcpp.ts';
import { awayFromMidnight } from './support/clock.ts';
import { FAMILY } from './support/family.ts';
import { PRINTING_LOADS } from './support/loads.ts';
import { closeConversation } from './support/memory.ts';
import { startOn } from './support/provider-rules.ts';
import { json, serve } from './support/serve.ts';
import { createWorld, startWorld } from './support/start.ts';
import { until } from './support/until.ts';

/** A call of the fake model, 100 tokens in and 10 out, costs $0.10. */
const PRICED = { AI_PRICE_INPUT: '$800', AI_PRICE_OUTPUT: '2,000' };
const [SONNET, HAIKU, OPUS] = ['sonnet-4-6', 'haiku-4-5', 'opus-4-5'].map((name) => `claude-${name}`);
const hourly = { prompt: 'SAY Briefing', schedule_type: 'interval', schedule_value: '1h' };

test('usage is told by day, group, model and source, and a member sees only their own', async () => {
  const world = await startWorld({ env: { ...FAMILY, ...PRICED, MEMORY_LEARN: '' }, startAt: '2027-03-01T10:00Z' });
  await world.say('I live in Leeds');
  await closeConversation(world);
  await expect.poll(async () => (await world.call('status_usage')).data.cost).toBe(0.2);
  await world.say(calling('tasks_schedule', { ...hourly, prompt: 'SAY Private matter' }), { from: 1 });
  await world.call('tasks_schedule', hourly);
  const { url } = (await world.call('hooks_create', { name: 'ci', prompt: 'Look.' })).data;
  await fetch(url, { method: 'POST', body: 'SAY red' });
  await world.hear();
  for (const _ of [1, 2]) {
    world.clock.advance(HOUR_MS);
    await Promise.all([world.hear(), world.hear(1)]);
    await world.call('tasks_pause', { id: 1 }).then(() => world.call('tasks_resume', { id: 1 }));
  }
  const { text, data } = await world.call('status_usage');
  expect(text).toMatch(/^Cost in the last 7 days: \$0\.90, \$0\.20 of it schedule/);
  for (const line of [
    '2027-03-01: $0.90 (990 tokens in 9 calls)',
    'ann: $0.40',
    'local/test-model: $0.90',
    'schedule 1 in ann: $0.20',
    'schedule 2 ("SAY Briefing"): $0.20',
    'hook ci: $0.10',
    'memory: $0.10',
  ])
    expect(text).toContain(`\n${line}`);
  expect(data).toMatchObject({ cost: 0.9, unpriced_calls: 0, days: [{ cost: 0.4 }, { cost: 0.5 }] });
  expect(await world.say('/usage 30')).toMatch(/^Cost in the last 30 days/);
  const own = await world.say('/usage', { from: 1 });
  expect(own).toContain('$0.40, $0.20 of it schedule 1 ("SAY Private matter")');
  expect(own).not.toMatch(/main|Briefing/);
});

test('an unknown price is never 0, and a budget that cannot be priced is refused', async () => {
  const world = await startWorld();
  await world.say('hello');
  expect((await world.call('status_usage')).data.cost).toBeNull();
  expect(await world.say('/usage')).toMatch(/^Cost in the last 7 days: unknown\.[^$]*$/);
  const refused = await world.call('groups_update', { group: 'main', daily_budget: 1 });
  expect(refused.text).toMatch(/price of local\/test-model is unknown.*AI_PRICE_INPUT/);

  Object.assign(world.env, PRICED);
  await world.restart();
  await world.say('hello');
  expect(await world.say('/usage')).toContain('at least $0.10.\nThe price of 1 call is unknown.');
  await world.call('groups_update', { group: 'main', daily_budget: 1 });

  Object.assign(world.env, { AI_PRICE_INPUT: '', AI_PRICE_OUTPUT: '' });
  await world.restart();
  expect(await world.say('hello')).toContain('is unknown, so a budget in dollars cannot hold');
  expect(world.model.requests).toHaveLength(2);

  for (const env of [{}, { MODEL: 'anthropic/claude-unheard-of', ANTHROPIC_API_KEY: MODEL_KEY }]) {
    const other = await createWorld({ env: { MONTHLY_BUDGET: '20', ANTHROPIC_BASE_URL: world.model.url, ...env } });
    await expect(other.start()).rejects.toThrow(/^MONTHLY_BUDGET: The price of \S+ is unknown/);
  }
});

test('speech, embeddings and images show as unknown, and never as 0', async () => {
  const [sd, embeddings] = [await FakeSdcpp.start(), await fakeEmbeddings()];
  const speech = await serve((_, response) => json(response, 200, { text: 'Hello' }));
  onTestFinished(() => Promise.all([sd.close(), speech.close()]).then(() => {}));
  const services = { STT_URL: speech.url, SDCPP_URL: sd.url };
  const env = { ...FAMILY, ...PRICED, ...services, ...embeddings.env };
  const world = await startWorld({ env, startAt: '2027-03-01T10:00Z' });
  world.telegram.write(undefined, { from: 1, extra: { voice: world.telegram.upload('sound') } });
  expect([await world.hear(1), await world.hear(1)]).toEqual(['🎤 Hello', 'You said: Hello']);
  const own = await world.say('/usage', { from: 1 });
  expect(own).toContain('at least $0.10.\nThe price of 1 call is unknown.');
  expect(own).toContain('stt/whisper-1: unknown (1 call)');

  await world.call('memory_write', { uri: 'memory://user/car.md', content: 'The Saab is on level B7.' });
  world.telegram.write(calling('media_generate_image', { prompt: 'a cat' }));
  const models = async () => (await world.call('status_usage')).data.models;
  for (const model of ['embeddings/topics', 'sdcpp/image'])
    await until(async () => (await models()).some((row: any) => row.model === model && row.cost === null), model);
  expect((await world.call('admin_requests')).data.requests[0]).toMatchObject({ unpriced_calls: 1 });
  const { groups } = (await world.call('admin_activity', { days: 1 })).data.days[0];
  expect(groups).toContainEqual(expect.objectContaining({ group: 'ann', cost: 0.1, unpriced_calls: 1 }));
});

test('the price table is loaded by the first call, and not by a start with a budget', async () => {
  const env = { NODE_OPTIONS: PRINTING_LOADS, DAILY_BUDGET: '1', MODEL: `anthropic/${HAIKU}`, ...awayFromMidnight() };
  const world = await createWorld({ harness: 'lite', ownProcess: true, env });
  Object.assign(world.env, { ANTHROPIC_API_KEY: MODEL_KEY, ANTHROPIC_BASE_URL: world.model.url });
  await world.start();
  expect(await world.say('/usage')).toContain('daily budget: $0.00 of $1.00');
  expect(world.output).not.toContain('genai-prices');
  await world.say('hello');
  expect(await world.say('/usage')).toContain('daily budget: $0.00015 of $1.00');
  await expect.poll(() => world.output).toContain('genai-prices');
});

test('a budget warns once at 80%, stops at 100% across a restart, and starts again with its period', async () => {
  const env = { ...PRICED, DAILY_BUDGET: '0.50', MONTHLY_BUDGET: '0.70' };
  const world = await startWorld({ env, startAt: '2027-03-30T20:00Z' });
  const hello = async (notice: RegExp) =>
    expect([await world.say('SAY hi'), await world.hear()]).toEqual([expect.stringMatching(notice), 'hi']);
  for (const _ of [1, 2, 3]) expect(await world.say('SAY hi')).toBe('hi');
  await hello(/daily budget \(\$0\.50\) is past 80%: \$0\.40 is spent/);
  await hello(/daily budget \(\$0\.50\) is used up/);
  await world.restart();
  expect(await world.say('hello')).toMatch(/used up.*at midnight.*DAILY_BUDGET/);
  expect(world.model.requests).toHaveLength(5);

  world.clock.advance(DAY_MS);
  await hello(/monthly budget \(\$0\.70\) is past 80%/);
  await hello(/monthly budget \(\$0\.70\) is used up/);
  await world.call('tasks_schedule', hourly);
  world.clock.advance(HOUR_MS);
  expect(await world.say('hello')).toMatch(/used up.*first of the month.*MONTHLY_BUDGET/);
  world.clock.advance(4 * HOUR_MS);
  expect(await world.hear()).toMatch(/^Briefing/);
});

test("a group's own budget stops that group alone, and both it and the owner are told", async () => {
  const world = await startWorld({ env: { ...FAMILY, ...PRICED, ...awayFromMidnight() } });
  await world.call('groups_update', { group: 'ann', monthly_budget: 0.1 });
  expect(await world.say(calling('tasks_list'), { from: 1 })).toContain('monthly budget of ann ($0.10) is used up');
  expect(await world.hear()).toContain('monthly_budget with groups_update');
  expect(await world.hear(1)).toContain('is used up');
  expect(await world.say('hello', { from: 2 })).toBe('You said: hello');
  expect(world.model.requests).toHaveLength(2);
  expect(await world.say(calling('groups_update', { group: 'ann', monthly_budget: 0 }))).toMatch(/^Approval/);
});

test('a schedule and a hook run on their own model, and a member can name only one that costs less', async () => {
  const world = await startOn('lite', `anthropic/${SONNET}`, { ...FAMILY, AI_PRICE_INPUT: '0', AI_PRICE_OUTPUT: '0' });
  world.model.listed.push(HAIKU!, OPUS!, 'claude-unheard-of');
  const ask = (tool: string, args: object) =>
    world.say(calling(tool, args), { from: 1 }).then(() => world.model.last.results[0]);
  for (const model of [`anthropic/${OPUS}`, 'anthropic/claude-unheard-of', 'local/other-model'])
    expect(await ask('tasks_schedule', { ...hourly, model })).toContain('only the owner can choose it');
  expect(await ask('hooks_create', { name: 'a', prompt: 'b', model: `anthropic/${OPUS}` })).toContain('only the owner');
  expect(await ask('tasks_schedule', { ...hourly, model: `anthropic/${HAIKU}` })).toContain(`on anthropic/${HAIKU}`);
  expect(await ask('tasks_update', { id: 1, model: `anthropic/${OPUS}` })).toContain('only the owner');
  world.clock.advance(HOUR_MS);
  expect([await world.hear(1), world.model.last.model]).toEqual(['Briefing', HAIKU]);

  const { url } = (await world.call('hooks_create', { name: 'ci', prompt: 'Look.', model: `anthropic/${OPUS}` })).data;
  await fetch(url, { method: 'POST', body: 'SAY red' });
  await world.hear();
  expect(world.model.last.model).toBe(OPUS);
  expect((await world.call('status_usage')).data.sources).toMatchObject([
    { source: 'hook:1', cost: (100 * 5 + 10 * 25) / 1e6 },
    { source: 'schedule:1', cost: (100 * 1 + 10 * 5) / 1e6 },
  ]);

  await world.call('groups_update', { group: 'ann', daily_budget: 5 });
  const unpriced = await world.call('tasks_update', { id: 1, model: 'anthropic/claude-unheard-of' });
  expect(unpriced.text).toContain('a budget in dollars cannot hold');
  expect((await world.call('tasks_update', { id: 1, model: 'default' })).data.model).toBeUndefined();
});
