// The real OpenCode, on each protocol of the model proxy.
import { expect, test } from 'vitest';
import { MODEL_KEY, type Script } from '../fakes/model.ts';
import { awayFromMidnight } from '../support/clock.ts';
import { greetingBytes } from '../support/greeting.ts';
import { createWorld } from '../support/start.ts';

const CAR = 'memory://user/notes/car.md';

const remembers: Script = ({ said, results }) => {
  if (said.startsWith('remember'))
    return results[0] ? { text: 'Noted.' } : { call: 'memory_write', args: { uri: CAR, content: said } };
  return results[0] ? { text: `Found ${results[0]}` } : { call: 'memory_search', args: { query: 'car' } };
};

test.for([
  ['/v1/chat/completions', () => ({})],
  [
    '/v1/messages',
    (url: string) => ({ MODEL: 'anthropic/claude-test', ANTHROPIC_API_KEY: MODEL_KEY, ANTHROPIC_BASE_URL: url }),
  ],
  [
    '/v1/responses',
    (url: string) => ({ MODEL: 'openai/gpt-test', OPENAI_API_KEY: MODEL_KEY, OPENAI_BASE_URL: `${url}/v1` }),
  ],
] as const)(
  'a fact is remembered, and found with the history after a restart, through %s',
  async ([path, settings]) => {
    const world = await createWorld({ harness: 'opencode', env: awayFromMidnight() });
    Object.assign(world.env, settings(world.model.url));
    world.model.script = remembers;
    await world.start();

    expect(await world.say('remember that my car is green')).toBe(`Noted.\n\n✓ memory_write ${CAR}`);
    await world.restart();
    expect(world.model.last.tools).not.toContain('hub_groups_list');
    expect(world.model.requests[0]!.bytes).toBeLessThan(10_500);
    expect(await world.say('what colour is it?')).toMatch(/^Found .*green/s);

    expect(new Set(world.model.requests.map((request) => request.path))).toEqual(new Set([path]));
    expect(world.model.last.entries).toContainEqual({ role: 'assistant', text: 'Noted.' });
    expect((await world.call('status_usage')).data.today_tokens).toBe(4 * 110);

    // The prompt only names a deferred tool, and a model that calls it by that name reaches it all the same.
    world.model.script = ({ results }) => (results[0] ? { text: results[0] } : { call: 'groups_list' });
    expect(await world.say('who is here?')).toMatch(/^Groups:/);
  },
);

test("with every built-in on, a greeting's request is under 14 kB", async () => {
  const world = await createWorld({ harness: 'opencode' });
  expect(await greetingBytes(world, true)).toBeLessThan(14_000);
  expect(world.model.last.tools).toEqual(expect.arrayContaining(['hub_ssh_run', 'hub_sql_query', 'hub_repos_push']));
});
