// Text that is larger than the place that it goes to: a prompt, a note or the journal.
import { execFileSync } from 'node:child_process';
import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { FakeMcpServer, saying } from './fakes/mcp-server.ts';
import { calling } from './fakes/model.ts';
import { byHand, found } from './support/memory.ts';
import { worldWith } from './support/servers.ts';
import { createWorld, startWorld } from './support/start.ts';
import { ROOT } from './support/world.ts';

const textOf = (chars: number, end: string) => `${'Likes tea. '.repeat(chars / 11)}${end}`;

test.for([
  ['a small', {}, 3000],
  ['a large', { AI_CONTEXT_TOKENS: '128000' }, 7900],
] as const)(
  'on %s model a pinned note of ordinary size arrives whole, and a cut is said once',
  async ([, env, chars]) => {
    const world = await startWorld({ harness: 'lite', env });
    byHand(world, 'users/owner/profile.md', textOf(chars, 'Allergic to nuts.'));
    byHand(world, 'groups/main/lessons.md', textOf(1000, 'Ask first.'));
    expect(await world.say('hello')).toBe('You said: hello');
    expect(world.model.last.everything).toMatch(/Allergic to nuts[^]*Ask first/);

    byHand(world, 'users/owner/profile.md', textOf(30_000, 'Allergic to nuts.'));
    expect(await world.say('hello')).toContain('memory://user/profile.md is too long');
    expect(await world.hear()).toBe('You said: hello');
    expect(world.model.last.everything).toMatch(/more characters not shown\. memory_read gives the whole[^]*Ask first/);
    expect(await world.say('again')).toBe('You said: again');
  },
);

test('a reply brings the whole of the Telegram message that it answers', async () => {
  const world = await startWorld();
  const quoted = { message_id: 1, date: 1, chat: { id: 42, type: 'private' }, text: textOf(4000, 'Gate B7.') };
  await world.say('Which gate?', { extra: { reply_to_message: quoted } });
  expect(world.model.last.everything).toContain('Gate B7.');
});

test("a server's overlong instructions are cut in so many words, and the owner is told", async () => {
  const fake = await FakeMcpServer.start('work');
  fake.instructions = textOf(20_000, '');
  const world = await worldWith(fake, { TRUST: 'trusted' });
  expect(await world.say('hello')).toContain('The server ext has more instructions');
  await world.hear();
  expect(world.model.last.everything).toContain('more characters not shown');
});

test('a very long conversation is saved in parts, which are all searched and read', async () => {
  const world = await startWorld();
  await world.say('hello');
  const { transcript, groups } = world.hub;
  const conversationId = transcript.conversationOf(groups.named('main'), 'tg:42');
  const text = `aardvark ${'茶 '.repeat(1_100_000)}zebra`;
  transcript.add({ conversationId, groupId: 'main', chat: 'tg:42', role: 'person', name: 'Owner', text });
  await world.say('/new');
  await expect.poll(() => found(world, 'zebra')).toEqual([expect.stringMatching(/-part-23\.md$/)]);
  const { notes } = (await world.call('memory_list')).data;
  let teas = 0;
  for (const { uri } of notes) teas += (await world.call('memory_read', { uri })).text.split('茶').length - 1;
  expect(teas).toBe(1_100_000);
});

test('the journal keeps only the start of a large result', async () => {
  const fake = await FakeMcpServer.start('dump');
  fake.onCall = () => ({ ...saying('x'.repeat(2e6)), structuredContent: { all: 'x'.repeat(1e6) } });
  const world = await worldWith(fake, { TRUST: 'trusted', ALLOW: '*' });
  expect(await world.say(`${calling('ext_dump')}\nSAY done`)).toContain('✓ ext_dump');
  const { journal } = world.hub;
  expect(journal.resultOf(journal.ofTask(1)[0]!)?.length).toBeLessThan(101_000);
});

test('a store that an older hub filled with huge results opens, and shrinks', async () => {
  const world = await createWorld({ startAt: '2027-03-01T09:30Z' });
  mkdirSync(world.dataDir);
  execFileSync('tar', ['xzf', join(ROOT, 'test/fixtures/format-1/data.tar.gz'), '-C', world.dataDir]);
  const file = join(world.dataDir, 'hubbub.db');
  const database = new DatabaseSync(file);
  database.exec(
    `UPDATE calls SET result = hex(zeroblob(22000000)) WHERE id = (SELECT min(id) FROM calls WHERE task_id = 1)`,
  );
  database.close();
  await world.start();
  expect((await world.call('admin_trace', { task: 1 })).text).toContain('memory_write');
  const { journal } = world.hub;
  expect(JSON.parse(journal.resultOf(journal.ofTask(1)[0]!)!)).toMatchObject({
    isError: false,
    content: [{ type: 'text' }],
  });
  expect(statSync(file).size).toBeLessThan(2e6);
});

test('the start of a text does not keep the whole of it in memory', () => {
  const script = `import { shorten } from './hub/runtime/text.ts';
    const kept = Array.from({ length: 20 }, (_, at) => shorten(Buffer.alloc(5e5, 97 + at).toString(), 100));
    gc(); const before = process.memoryUsage().heapUsed; kept.length = 0; gc();
    console.log(before - process.memoryUsage().heapUsed);`;
  const freed = execFileSync(process.execPath, ['--expose-gc', '--input-type=module', '-e', script], { cwd: ROOT });
  expect(Number(freed)).toBeLessThan(2e6);
});
