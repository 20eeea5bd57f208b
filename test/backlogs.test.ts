// Much at once: many messages, a paste in pieces, a very long answer.
import { describe, expect, test } from 'vitest';
import { PIECE_WAIT_MS } from '../hub/inbound/pastes.ts';
import { calling, type Script } from './fakes/model.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const numbered = (count: number, fill = '') => Array.from({ length: count }, (_, index) => `item${index}.${fill}`);
const itemsIn = (text: string) => text.match(/item\d+\./g) ?? [];

/** A model of 8,192 tokens on `lite`. `read` holds each item in the order in which it first saw them. */
async function withSmallModel(gate?: Promise<void>) {
  const world = await startWorld({ harness: 'lite' });
  const read = new Set<string>();
  const script: Script = async ({ everything }) => {
    await gate;
    if (everything.length > 8192 * 3) return { status: 400, error: 'context length exceeded' };
    for (const item of itemsIn(everything)) read.add(item);
    return { text: 'Noted.' };
  };
  world.model.script = script;
  return { world, read };
}

const allNoted = (world: World) => expect(new Set(world.telegram.texts())).toEqual(new Set(['Noted.']));

describe('more than a model can read at once is read in several turns, in order', () => {
  test.each([
    ['300 short messages', numbered(300)],
    ['a paste of twelve pieces', [...numbered(12, '字 word'.repeat(400)), 'The end.']],
  ])('%s that waited for the hub', async (_, texts) => {
    const { world, read } = await withSmallModel();
    await world.stop();
    for (const text of texts) world.telegram.write(text);
    await world.start();
    await world.settled();
    expect([...read]).toEqual(itemsIn(texts.join()));
    allNoted(world);
  });

  test('300 messages sent during a turn', async () => {
    const gate = Promise.withResolvers<void>();
    const { world, read } = await withSmallModel(gate.promise);
    world.telegram.write('Take these down');
    await until(() => world.model.requests.length);
    for (const text of numbered(300)) world.telegram.write(text);
    await until(() => world.telegram.pending.length + world.hub.inbox.chats().length === 0);
    gate.resolve();
    await world.settled();
    expect([...read]).toEqual(numbered(300));
    allNoted(world);
  });
});

test("one person's backlog does not use up the room's waiting tasks", async () => {
  const world = await startWorld({ env: { ...FAMILY, AI_CONTEXT_TOKENS: '1000' } });
  world.model.script = () => new Promise(() => {});
  for (const text of numbered(120, 'a'.repeat(300))) world.telegram.write(`hubbub ${text}`, { chat: ROOM, from: 1 });
  world.telegram.write('hubbub me too', { chat: ROOM, from: 2 });
  await until(() => world.telegram.pending.length + world.hub.inbox.chats().length === 0);
  expect(world.hub.tasks.open()).toHaveLength(121);
});

describe('a paste', () => {
  test.each([
    ['at the limit, inside a word', ['a'.repeat(4096), 'b'.repeat(4096), 'c'], ''],
    ['between lines', ['a'.repeat(3000), '/etc/hosts b'], '\n'],
  ])('cut %s is one request, though its pieces come one by one', async (_, pieces, gap) => {
    const world = await startWorld();
    world.model.script = () => ({ text: 'Read.' });
    for (const piece of pieces) {
      world.telegram.write(piece);
      await until(() => world.telegram.pending.length === 0);
    }
    await world.settled();
    expect(world.model.requests.map(({ said }) => said)).toEqual([pieces.join(gap)]);
    expect(world.telegram.texts()).toEqual(['Read.']);
  });

  test("in a room needs the trigger once, and takes in nobody else's words", async () => {
    const world = await startWorld({ env: FAMILY });
    const start = `hubbub ${'a'.repeat(4000)}`;
    world.telegram.write(start, { chat: ROOM, from: 1 });
    world.telegram.write('Unrelated', { chat: ROOM, from: 2 });
    world.telegram.write('the rest', { chat: ROOM, from: 1 });
    await world.settled();
    expect(world.model.requests.map(({ said }) => said)).toEqual([`${start}\nthe rest`]);
  });

  test('with no sequel is answered after a short wait, and a command after it stays a command', async () => {
    const world = await startWorld();
    world.telegram.write(`${'a'.repeat(3000)}\nSAY alone`);
    await until(() => world.telegram.pending.length === 0);
    world.clock.advance(PIECE_WAIT_MS);
    expect(await world.hear()).toBe('alone');
    world.telegram.write(`${'a'.repeat(3000)}\nSAY again`);
    world.telegram.write('/chatid');
    await world.settled();
    expect(world.telegram.texts()).toEqual(expect.arrayContaining(['again', expect.stringContaining('tg:42')]));
  });
});

test('while a backlog is worked off, other work gets its turn', async () => {
  const world = await startWorld();
  const from = { chat: 'tg:42', account: 'tg:42', name: 'Owner', private: true };
  world.hub.intake.accept(
    'tg',
    numbered(300).map((text) => ({ kind: 'message', key: text, messageId: text, text, ...from })),
  );
  await new Promise(setImmediate);
  expect(world.hub.inbox.chats()).toEqual(['tg:42']);
  await world.settled();
  expect([...new Set(world.model.requests.flatMap(({ everything }) => itemsIn(everything)))]).toEqual(numbered(300));
});

test('an answer of 1 MB arrives as its start and a file, with its list of changes', async () => {
  const world = await startWorld();
  const answer = numbered(50_000, ' is **bold**').join('\n');
  const call = { call: 'memory_write', args: { uri: 'memory://user/a.md', content: 'a' } };
  world.model.script = ({ results }) => (results.length > 0 ? { text: answer } : call);
  world.telegram.write('Write a lot');
  await world.settled();
  expect(world.telegram.texts()).toEqual([
    expect.stringMatching(/^item0\. is bold.*whole of it is in answer\.md\.$/s),
    expect.stringContaining('✓ memory_write'),
  ]);
  expect(world.telegram.sent[0]?.file?.bytes.toString()).toBe(answer);
});

test('a draft holds no address that could be previewed', async () => {
  const world = await startWorld();
  const activity = world.hub.channels.get('tg')!.activity!('tg:42', 1);
  activity.draft!('[See](https://example.org/a) https://example.org/b example.org/c');
  const draft = await until(() => world.telegram.drafts[0]);
  await activity.end();
  expect(JSON.stringify(draft)).not.toMatch(/example\.org|:\/\//);
});

test.each(['2', '4', '6'])('a press on %s among 2, 4 and 6 is that choice', async (choice) => {
  const world = await startWorld();
  world.telegram.write(calling('messaging_ask', { question: 'How many?', choices: ['2', '4', '6'] }));
  const question = await world.telegram.next();
  world.model.script = ({ said }) => ({ text: said.split('\n').at(-1)! });
  world.telegram.press(question, choice);
  expect(await world.hear()).toBe(choice);
});
