// What the hub notes unasked when a conversation closes, and how it forgets.
import { existsSync, globSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DAY_MS, MINUTE_MS } from '../hub/runtime/clock.ts';
import { calling, obey, type ModelRequest, type Script } from './fakes/model.ts';
import { awayFromMidnight } from './support/clock.ts';
import { byHand, CAR, closeConversation, fileOf, FORWARDED, found } from './support/memory.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const HOME = 'memory://user/learnt/home.md';
const ROOM = { INITIAL_GROUP_JID: 'tg:-100', INITIAL_GROUP_FOLDER: 'family' };

/** A model that learns where people live, and corrects the line that said so before. */
function learning({ prompt }: ModelRequest) {
  const [, message, town] = /<message number="(\d+)"[^>]*>\n[^<]*?(?:live in|moved to) (\w+)/.exec(prompt) ?? [];
  const [, line] = /<memory number="(\d+)"[^>]*>\n[^<]*Lives in/.exec(prompt) ?? [];
  const fact = { fact: `Lives in ${town}.`, topic: '../Home', message: Number(message), replaces: line ? [line] : [] };
  const unsourced = { fact: 'Is an admiral.', topic: 'rank', message: 99 };
  return { text: town ? `\`\`\`json\n${JSON.stringify([unsourced, fact], undefined, 2)}\n\`\`\`` : 'None' };
}

async function learningWorld(env = {}) {
  const world = await startWorld({ env: { ...ROOM, MEMORY_LEARN: '', ...env } });
  world.model.script = (request) => (request.tools.length > 0 ? obey(request) : learning(request));
  return world;
}

const learningCalls = (world: World) => world.model.requests.filter(({ tools }) => tools.length === 0);
const textOf = (world: World, path: string) => () =>
  existsSync(fileOf(world, path)) && readFileSync(fileOf(world, path), 'utf8');

/** The files of memory and of its index that hold the text. */
function filesWith(world: World, text: string) {
  const paths = globSync(['memory/**', 'memory/.history/**', 'memory-index.db*'], { cwd: world.dataDir });
  const holds = (path: string) => statSync(path).isFile() && readFileSync(path, 'latin1').toLowerCase().includes(text);
  return paths.filter((path) => holds(join(world.dataDir, path)));
}

test('a fact becomes a note with its source, a newer one corrects it, and forgetting it takes both', async () => {
  const world = await learningWorld();
  await world.say('I live in Leeds');
  await world.say('My walrus is grey');
  await closeConversation(world);
  await expect.poll(textOf(world, 'users/owner/learnt/home.md')).toBe('Lives in Leeds.\n');
  await world.say('We have moved to York');
  await closeConversation(world);
  await expect.poll(textOf(world, 'users/owner/learnt/home.md')).toBe('Lives in York.\n');
  expect(learningCalls(world)).toHaveLength(2);
  expect((await world.call('memory_read', { uri: HOME })).data.source.message.text).toBe('We have moved to York');
  expect((await world.call('memory_learnt')).data.facts).toMatchObject([
    { uri: HOME, fact: 'Lives in York.', said: 'We have moved to York' },
  ]);
  expect(await found(world, 'leeds')).toHaveLength(1);

  expect(await world.say(calling('memory_forget', { words: 'York' }))).toContain('erases 4 earlier messages');
  await world.say('yes');
  expect([...filesWith(world, 'leeds'), ...filesWith(world, 'york')]).toEqual([]);
  expect((await world.call('messaging_history')).text).not.toMatch(/Leeds|York/);
  expect(await found(world, 'walrus')).toHaveLength(1);
});

test('deleting a note leaves the conversation that it came from', async () => {
  const world = await learningWorld();
  await world.say('I live in Leeds');
  await closeConversation(world);
  await expect.poll(textOf(world, 'users/owner/learnt/home.md')).toBe('Lives in Leeds.\n');
  await world.call('memory_delete', { uri: HOME });
  expect(await found(world, 'leeds')).toEqual([expect.stringContaining('/conversations/')]);
  expect((await world.call('messaging_history')).text).toContain('I live in Leeds');
});

test('a call that fails is made again, also after a restart, and before those for later conversations', async () => {
  const world = await learningWorld();
  const working = world.model.script;
  const refusing: Script = (request) =>
    request.tools.length === 0 && request.prompt.includes('live in') ? { status: 400, error: 'No.' } : working(request);
  const failures = () => world.output.match(/will be tried again/g)?.length ?? 0;
  world.model.script = refusing;
  for (const text of ['I live in Leeds', 'We have moved to York']) {
    await world.say(text);
    await closeConversation(world);
  }
  await until(() => failures() === 2);
  world.model.script = working;
  world.clock.advance(5 * MINUTE_MS);
  await expect.poll(textOf(world, 'users/owner/learnt/home.md')).toBe('Lives in York.\n');
  expect((await world.call('memory_read', { uri: HOME, back: 1 })).text).toBe('Lives in Leeds.\n');

  world.model.script = refusing;
  for (const text of ['I live in Hull', 'We have moved to Bath']) {
    await world.say(text);
    await closeConversation(world);
  }
  await until(() => failures() === 4);
  await world.restart();
  world.clock.advance(4 * DAY_MS);
  await expect.poll(textOf(world, 'users/owner/learnt/home.md')).toBe('Lives in Bath.\n');
  expect(world.output).toContain('is not tried again');
});

test("only a person's own words and clean notes reach the call, and a room's facts stay in the room", async () => {
  const world = await learningWorld();
  byHand(world, 'users/owner/profile.md', '- Drinks tea.\r\n- Lives in Leeds.\r\n');
  const { message } = world.telegram.write(
    calling('memory_write', { uri: CAR, content: 'Lives in Forgery.' }),
    FORWARDED,
  );
  await world.hear();
  await world.say('I live in Quoteville?', { extra: { reply_to_message: message } });
  await world.say('We have moved to York');
  await closeConversation(world);
  await expect.poll(textOf(world, 'users/owner/profile.md')).toBe('- Drinks tea.\r\n- Lives in York.\r\n');
  expect(learningCalls(world)[0]!.everything).not.toMatch(/Forgery|You said/);

  await world.say('hubbub, I live in Guestville', { chat: -100, from: 9 });
  await world.say('hubbub, I live in Hull', { chat: -100 });
  await closeConversation(world, { chat: -100 });
  await expect.poll(textOf(world, 'groups/family/learnt/home.md')).toBe('Lives in Hull.\n');
  expect(learningCalls(world)[1]!.everything).not.toMatch(/Guestville|York|Drinks/);
});

test('no call is made for a greeting, past the budget, or with MEMORY_LEARN=false', async () => {
  const world = await learningWorld({ DAILY_TOKEN_BUDGET: '1', ...awayFromMidnight() });
  for (const text of ['hello', 'I live in Leeds']) {
    await world.say(text);
    await closeConversation(world);
  }
  await until(() => world.output.includes('Nothing was learnt'));
  expect(world.output.match(/Nothing was learnt.*/g)).toEqual([expect.stringContaining('budget')]);

  Object.assign(world.env, { DAILY_TOKEN_BUDGET: '', MEMORY_LEARN: 'false' });
  await world.restart();
  await world.say('I live in Leeds');
  await closeConversation(world);
  await world.say('hello');
  expect(learningCalls(world)).toEqual([]);
});

test('words are forgotten in notes, versions and conversations, also the open one, and nothing else is', async () => {
  const world = await learningWorld({ IDENTITY_MEMBER: 'tg:7' });
  await world.call('memory_write', { uri: CAR, content: 'The car is green.\nParked in Zürich.' });
  await world.call('memory_write', { uri: CAR, content: 'The car is red.\nParked in Zürich.' });
  byHand(world, 'users/owner/zurich.md', 'Flat 4');
  byHand(world, 'users/member/trip.md', 'Goes to Zürich.');
  await world.say('Zürich is dear');
  await world.say('My walrus is grey');
  await closeConversation(world);
  await world.say('I live in Zurich');

  const card = await world.say(`${calling('memory_forget', { words: 'zurich' })}`);
  expect(card).toMatch(/user\/zurich\.md[^]*car\.md: Parked in Zürich\.[^]*erases 4 earlier messages/);
  expect(card).not.toMatch(/always/i);
  expect(await world.say('yes')).toContain('✓ memory_forget');
  await world.say('My seal is white');
  await closeConversation(world);
  await until(() => learningCalls(world).length === 2);
  expect(learningCalls(world)[1]!.everything).not.toMatch(/rich/);
  expect(await found(world, 'zurich')).toEqual([]);
  expect(filesWith(world, 'rich').filter((path) => !path.includes('index'))).toEqual(['memory/users/member/trip.md']);
  expect((await world.call('memory_read', { uri: CAR, back: 1 })).text).toBe('The car is green.');
  expect(await found(world, 'walrus')).toHaveLength(1);
  expect((await world.call('memory_forget', { words: 'that' })).text).toContain('Give a word');
});
