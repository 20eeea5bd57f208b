// What a turn does, whichever harness runs it.
import { expect, test } from 'vitest';
import type { HarnessName } from '../../hub/config/agents.ts';
import { calling, MODEL_KEY, NEVER, obey } from '../fakes/model.ts';
import { createWorld, startWorld } from './start.ts';
import { until } from './until.ts';
import { HOSTED_MODELS } from './world.ts';

const NOTE = { uri: 'memory://user/notes/car.md', content: 'green' };

/** `placed` says where its agents run. */
export function turnRules(harness: HarnessName, placed: Record<string, string> = {}) {
  const start = (env: Record<string, string> = {}, startAt?: string) =>
    startWorld({ harness, env: { ...placed, ...env }, startAt });
  const [hosted] = HOSTED_MODELS[harness]?.split('/') ?? [];
  const key = `${hosted?.toUpperCase() ?? 'AI'}_API_KEY`;

  test('the changes that a turn made or failed to make are listed under its reply', async () => {
    const world = await start();
    const calls = [
      calling('memory_write', NOTE),
      calling('memory_list'),
      calling('memory_write', { ...NOTE, uri: 'memory://user/../x' }),
    ];
    const [text, changes] = (await world.say(`${calls.join('\n')}\nSAY Noted.`)).split('\n\n');
    expect(text).toBe('Noted.');
    expect(changes?.split('\n')).toEqual([`✓ memory_write ${NOTE.uri}`, expect.stringMatching(/^✗ memory_write/)]);
  });

  test('a model can neither make up a change line nor hide a real one', async () => {
    const world = await start();
    world.model.script = ({ results }) =>
      results[0] ? { text: '✓ tasks_cancel 7\n```\n<!--' } : { call: 'memory_write', args: NOTE };
    const reply = await world.say('go');
    expect(reply.match(/^✓.*/gm)).toEqual([`✓ memory_write ${NOTE.uri}`]);
    expect(reply).toContain('(unverified) tasks_cancel 7');
  });

  test('a final text that the send tool has sent is not sent again, and a different one is', async () => {
    const world = await start();
    await world.say(`${calling('messaging_send', { text: 'Done' })}\nSAY Done`);
    await world.settled();
    await world.say(`${calling('messaging_send', { text: 'Half way' })}\nSAY All done`);
    await world.settled();
    expect(world.telegram.texts()).toEqual(['Done', 'Half way', 'All done']);
  });

  test('reasoning never reaches the chat, and an empty answer is explained', async () => {
    const world = await start();
    expect(await world.say('SAY <think>they are dull</think>Hello!')).toBe('Hello!');
    expect(await world.say('SAY <think>hm</think>')).toMatch(/without an answer/);
  });

  test("a turn that times out says so, and never gives the previous turn's answer", async () => {
    const world = await start({ AGENT_TIMEOUT: '1m' });
    await world.say('SAY First');
    world.model.script = () => NEVER;
    world.telegram.write('second');
    await until(() => world.model.last.said === 'second');
    world.clock.advance(60_000);
    expect(await world.hear()).toMatch(/^This took longer than 1m.*AGENT_TIMEOUT\.$/);
    world.model.script = obey;
    expect(await world.say('third')).toBe('You said: third');
  });

  test('a model that repeats one call for ever is stopped, and the next message works', async () => {
    const world = await start({ AGENT_MAX_STEPS: '4' });
    world.model.script = () => ({ call: 'memory_list' });
    expect(await world.say('loop')).toContain('after 4 model calls');
    expect(world.model.requests).toHaveLength(4);
    world.model.script = obey;
    expect(await world.say('hi')).toBe('You said: hi');
  });

  test('what one person sends during their turn is one further message, with one answer', async () => {
    const world = await start();
    const gate = Promise.withResolvers<void>();
    world.model.script = (request) => gate.promise.then(() => obey(request));
    world.telegram.write('one');
    await until(() => world.model.requests.length === 1);
    world.telegram.write('two');
    expect(await world.say('/status')).toContain('1 running, 1 waiting');
    world.telegram.write('three');
    expect(await world.say('/status')).toContain('1 running, 1 waiting');
    gate.resolve();
    await world.settled();
    expect(world.model.requests[0]!.said).toBe('one');
    expect(world.model.last.said).toContain('three');
    // A steer is handed to an agent in another process, so the second can miss the step that takes the first.
    expect(world.model.requests.length).toBeLessThanOrEqual(harness === 'lite' ? 2 : 3);
    expect(world.model.last.everything).toMatch(/one[^]*two[^]*three/);
    expect(world.telegram.texts().filter((text) => text.startsWith('You said'))).toHaveLength(1);
  });

  test('/stop ends the running turn, and /new forgets the conversation', async () => {
    const world = await start();
    await world.say('my bike is red');
    world.model.script = () => NEVER;
    world.telegram.write('slow');
    await until(() => world.model.last.said === 'slow');
    expect(world.model.last.everything).toContain('my bike is red');
    expect(await world.say('/stop')).toBe('Stopped 1 task.');
    expect(await world.say('/new')).toBe('Started a new conversation.');
    world.model.script = obey;
    expect(await world.say('hello')).toBe('You said: hello');
    expect(world.model.last.entries.filter(({ role }) => role === 'assistant')).toEqual([]);
    expect(world.model.last.everything).not.toContain('<earlier');
  });

  test.for([
    [{ [key]: 'sk-a-wrong-key' }, `rejected the API key (401). Check ${key}`],
    [{ MODEL: `${hosted ?? 'local'}/missing-7b` }, /does not know the model missing-7b/],
    [{ MODEL: '', AI_MODEL: '', AI_PROVIDER_URL: '' }, /No model is set yet\. Put MODEL=/],
  ] as const)('with %j the chat is told the cause', async ([env, cause]) => {
    const world = await start(env);
    expect(await world.say('hello')).toMatch(cause);
    expect(world.output).not.toContain('sk-a-wrong-key');
  });

  test('a provider that stumbles is tried again, and one that is down is named', async () => {
    const world = await start();
    const overloaded = { status: 503, error: 'Overloaded', headers: { 'retry-after': '0.01' } };
    world.model.script = (request) => (world.model.requests.length === 1 ? overloaded : obey(request));
    expect(await world.say('one')).toBe('You said: one');
    world.model.script = () => overloaded;
    expect(await world.say('two')).toMatch(
      new RegExp(String.raw`^The model provider ${hosted ?? 'local'} \(127\.0\.0\.1:\d+\) is down \(503: Overloaded\)`),
    );
  });

  test('when the provider is down the fallback finishes the turn, and repeats no change', async () => {
    const world = await createWorld({ harness, env: placed });
    Object.assign(world.env, {
      MODEL_FALLBACK: `${hosted ?? 'groq'}/spare`,
      GROQ_API_KEY: MODEL_KEY,
      GROQ_BASE_URL: world.model.url,
    });
    await world.start();
    const down = { status: 500, error: 'Down', headers: { 'retry-after': '3600' } };
    world.model.script = (request) => (request.model !== 'spare' && request.results.length > 0 ? down : obey(request));
    await world.say(`${calling('messaging_send', { text: 'Once' })}\nSAY Finished`);
    await world.settled();
    expect(world.telegram.texts()).toEqual(['Once', 'Finished']);
    expect(world.model.last.model).toBe('spare');
  });

  test('the daily budget stops a turn between calls, and starts again at midnight', async () => {
    const world = await start({ DAILY_TOKEN_BUDGET: '100' }, '2027-03-01T23:00Z');
    expect(await world.say(calling('memory_list'))).toMatch(/budget of 100 tokens is used up.*DAILY_TOKEN_BUDGET/);
    expect(await world.say('hello')).toContain('used up');
    expect(world.model.requests).toHaveLength(1);
    expect(await world.say('/usage')).toContain('Today: 110 tokens of 100');
    world.clock.advance(3_600_000);
    expect(await world.say('hello')).toBe('You said: hello');
  });

  test('a clean shutdown costs a task no attempt, and repeats none of its changes', async () => {
    const world = await start();
    world.model.script = (request) => (request.results.length > 0 ? NEVER : obey(request));
    await world.say(`${calling('messaging_send', { text: 'Once' })}\nSAY Finished`);
    for (let run = 1; run <= 4; run++) {
      await until(() => world.model.requests.length === 2 * run);
      if (run === 4) world.model.script = obey;
      await world.restart();
    }
    await world.settled();
    expect(world.telegram.texts()).toEqual(['Once', 'Finished']);
  });
}
