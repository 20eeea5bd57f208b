// What a provider can answer in a turn of the lite harness.
import { expect, test } from 'vitest';
import { json } from '../../support/serve.ts';
import { cappedHub } from './capped-hub.ts';
import { expectCutOff, MIB, times } from './flood.ts';

const { world, source } = await cappedHub();
Object.assign(world.env, { GROQ_BASE_URL: source.url, GROQ_API_KEY: 'key-of-the-source' });

async function use(model: string) {
  const { handle } = source;
  source.handle = (_, response) => json(response, 200, { data: [{ id: 'any' }] });
  await world.call('groups_update', { group: 'main', model });
  source.handle = handle;
}
const STREAM = { 'content-type': 'text/event-stream' };
const JSON_TYPE = { 'content-type': 'application/json' };
const delta = (content: string) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`;

test.for([
  ['one JSON text', JSON_TYPE, { head: '{"choices": "' }],
  ['one line', STREAM, { head: 'data: ' }],
  ['small pieces', STREAM, { head: delta('{"reply": "'), piece: `${delta('word ')}: ${'-'.repeat(150)}\n` }],
  ['large pieces', STREAM, { head: delta('{"reply": "'), piece: delta('word '.repeat(2000)) }],
] as const)('an answer of over 32 MiB in %s ends a lite turn', async ([, headers, content]) => {
  source.handle = source.flooding(headers, content);
  await use('groq/any');
  expect(await world.say('hello')).toContain('32 MiB');
  await expectCutOff(source, 32);
});

test("a provider's error of over 1 MiB is not read on", async () => {
  source.handle = source.flooding({ 'retry-after': '0.01' }, { status: 503 });
  await use('groq/any');
  expect(await world.say('hello')).toMatch(/is down \(503: .*over 1 MiB/);
  await expectCutOff(source, 1);
});

test("a provider's error page is quoted in 200 characters", async () => {
  source.handle = (_, response) => response.writeHead(403).end('<'.repeat(MIB));
  await use('groq/any');
  expect(await world.say('hello')).toContain(`refused (403: ${'<'.repeat(199)}…)`);
});

test('a turn makes at most 200 tool calls', async () => {
  const tool_calls = times(10_000, (id) => ({ id: `c${id}`, function: { name: 'tasks_list', arguments: '{}' } }));
  source.handle = (_, response) => json(response, 200, { choices: [{ message: { tool_calls } }] });
  await use('groq/any');
  expect(await world.say('hello')).toContain('after 200 tool calls');
});

test('a turn makes at most 50 model calls', async () => {
  const before = world.model.requests.length;
  world.model.script = () => ({ call: 'memory_search', args: { query: `word${world.model.requests.length}` } });
  await use('default');
  expect(await world.say('hello')).toContain('after 50 model calls');
  expect(world.model.requests.length - before).toBe(50);
});

test.for<[string, string, object, number]>([
  ['messaging_ask', 'question', { question: 'x'.repeat(MIB) }, 3000],
  ['messaging_ask', 'choices', { question: 'a', choices: times(10_000, String) }, 10],
  ['messaging_ask', 'choices.0', { question: 'a', choices: ['x'.repeat(MIB)] }, 60],
  ['messaging_plan', 'steps', { steps: times(10_000, String) }, 20],
])("an agent's %s refuses too much in %s", async ([tool, name, args, limit]) => {
  const steps = [{ call: tool, args }, { text: 'Done.' }];
  world.model.script = () => steps.shift()!;
  await use('default');
  expect(await world.say('hello')).toContain('Done.');
  expect(world.model.last.everything).toMatch(
    new RegExp(`${name}: (Too big.*(<|&lt;)=${limit}|takes at most ${limit.toLocaleString('en')})\\b`),
  );
});
