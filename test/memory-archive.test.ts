// What a closed conversation leaves in memory: its transcript, and lessons.
import { existsSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { HOUR_MS } from '../hub/runtime/clock.ts';
import { withLessons } from '../servers/memory/lessons.ts';
import { calling, obey } from './fakes/model.ts';
import { byHand, CAR, fileOf, FORWARDED, found } from './support/memory.ts';
import { json, serve } from './support/serve.ts';
import { createWorld, startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const transcripts = async (world: World) =>
  (await world.call('memory_list', { uri: 'memory://group/conversations' })).data.notes;

async function goQuiet(world: World) {
  await world.settled();
  const before = (await transcripts(world)).length;
  world.clock.advance(5 * HOUR_MS);
  await until(async () => (await transcripts(world)).length > before);
}

test('a quiet conversation is saved with no model call, and the next starts with its tail', async () => {
  const world = await startWorld();
  for (const text of ['walrus', calling('memory_read', { uri: CAR }), 'filler', 'SAY Oslo or Lima'])
    await world.say(text);
  const before = world.model.requests.length;
  await goQuiet(world);
  expect(await found(world, 'walrus')).toEqual([expect.stringContaining('memory://group/conversations/')]);
  await world.say('and the second one?');
  expect(world.model.requests.length).toBe(before + 1);
  expect(world.model.last.prompt).toContain('Oslo or Lima');
  expect(world.model.last.prompt).not.toContain('walrus');
  await world.say('any walruses?');
  expect(world.model.last.prompt).toContain('memory://group/conversations/');
});

test('a conversation that went quiet while the hub was down is saved at the start', async () => {
  const world = await startWorld();
  await world.say('walrus');
  await world.stop();
  world.clock.advance(5 * HOUR_MS);
  await world.start();
  expect(await found(world, 'walrus')).toHaveLength(1);
});

test('after /new the old conversation is found by a search, but is in no prompt', async () => {
  const world = await startWorld();
  await world.say('the word is walrus');
  await world.say('/new');
  await until(async () => (await found(world, 'walrus')).length === 1);
  await world.say('what was the word?');
  expect(world.model.last.everything).not.toContain('walrus');
});

test('conversations that were ended with /new do not crowd a note out of the prompt', async () => {
  const world = await startWorld();
  byHand(world, 'users/owner/notes/car.md', `The car is parked on level B7. ${'It is green and old. '.repeat(20)}`);
  for (let n = 0; n < 13; n++) {
    await world.say('parking?');
    await world.say('/new');
  }
  await until(async () => (await transcripts(world)).length === 13);
  await world.say('parking?');
  expect(world.model.last.prompt).toContain('level B7');
});

test('with AGENT_REFLECT only a conversation with failures and no outside data leaves lessons, three at most', async () => {
  const world = await createWorld({ env: { AGENT_REFLECT: 'true' } });
  world.model.script = (request) => (request.tools.length > 0 ? obey(request) : { text: '- L1\n- L2\n- L3\n- L4' });
  await world.start();
  const failing = calling('memory_read', { uri: CAR });
  await world.say(failing, FORWARDED);
  await world.say('/new');
  await world.say('all is well');
  await world.say('/new');
  await world.say(failing);
  await goQuiet(world);
  await until(() => existsSync(fileOf(world, 'groups/main/lessons.md')));
  const reflections = world.model.requests.filter(({ tools }) => tools.length === 0);
  expect(reflections.map(({ prompt }) => prompt)).toEqual([expect.stringContaining('There is no note')]);
  await world.say('hello');
  expect(world.model.last.entries[0]?.text).toContain('- L1\n- L2\n- L3\n</memory>');
});

test('the oldest lessons make room for new ones', () => {
  const full = Array.from({ length: 80 }, (_, n) => `- old${n} ${'x'.repeat(99)}`).join('\n');
  const next = withLessons(full, `1. ${'new '.repeat(40)}`)!;
  expect(next.length).toBeLessThanOrEqual(8000);
  expect(next).toMatch(/old79.*\n- new/);
  expect(next).not.toContain('old0');
  expect(withLessons(full, 'None')).toBeUndefined();
});

test.for([
  ['/v1/messages', (url: string) => ({ MODEL: 'anthropic/m', ANTHROPIC_API_KEY: 'key', ANTHROPIC_BASE_URL: url })],
  ['/v1/responses', (url: string) => ({ MODEL: 'openai/m', OPENAI_API_KEY: 'key', OPENAI_BASE_URL: `${url}/v1` })],
] as const)('a failed turn leaves a lesson through %s', async ([path, settings]) => {
  const content = [{ type: 'text', text: '- Check first' }];
  const answer =
    path === '/v1/messages' ? { content } : { output: [{ type: 'reasoning' }, { type: 'message', content }] };
  // The scripted harness speaks another protocol, so its turn fails.
  const provider = await serve(({ url }, response) => json(response, url === path ? 200 : 404, answer));
  onTestFinished(() => provider.close().then(() => {}));
  const world = await startWorld({ env: { AGENT_REFLECT: 'true', ...settings(provider.url) } });
  await world.say('hello');
  await goQuiet(world);
  await until(() => existsSync(fileOf(world, 'groups/main/lessons.md')));
  expect(readFileSync(fileOf(world, 'groups/main/lessons.md'), 'utf8')).toBe('- Check first\n');
});
