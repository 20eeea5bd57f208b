// What can lie in the folders of memory, workspaces and skills.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cappedHub } from './capped-hub.ts';
import { MIB, put, putHuge, times } from './flood.ts';

const { world, refusal } = await cappedHub();
const area = (path: string) => join(world.folder, 'docs', path);
const note = (path: string) => join(world.dataDir, 'memory/groups/main', path);
const skill = (path: string) => join(world.dataDir, 'skills', path);
world.env.WORKSPACE_AREA_DOCS = area('');
mkdirSync(area(''));

test('an edit cannot take a note past 500,000 characters', async () => {
  const uri = 'memory://group/small.md';
  await world.call('memory_write', { uri, content: 'a' });
  expect(await refusal('memory_edit', { uri, old_text: '', new_text: 'x'.repeat(8 * MIB) })).toContain(
    'at most 500000',
  );
  expect((await world.call('memory_read', { uri })).text).toBe('a');
});

test("a note's path has at most 800 bytes, and a part of it 255", async () => {
  expect(await refusal('memory_read', { uri: `memory://group/${'x'.repeat(4000)}` })).toContain('255 bytes');
  expect(await refusal('memory_read', { uri: `memory://group/${'a/'.repeat(2000)}a` })).toContain('800');
});

const deep = 'a/'.repeat(4 * MIB);

test.for([
  ['memory_read', { uri: `memory://group/${deep}` }],
  ['workspace_read', { path: `docs/${deep}` }],
  ['skills_read', { name: 'status', file: deep }],
] as const)('%s takes a path of at most 4,096 characters', async ([tool, args]) => {
  expect(await refusal(tool, args)).toContain('4,096 characters');
});

test('a file of over 4 MiB among the notes is neither read nor searched, and can be deleted', async () => {
  const uri = 'memory://group/huge.md';
  putHuge(note('huge.md'));
  expect(await refusal('memory_read', { uri })).toContain('over 4 MiB');
  expect((await world.call('memory_search', { query: 'huge file' })).data.results).toEqual([]);
  expect((await world.call('memory_delete', { uri })).isError).toBe(false);
});

test('a note keeps ten earlier versions', async () => {
  const uri = 'memory://group/often.md';
  for (const content of times(30, String)) await world.call('memory_write', { uri, content });
  expect(await refusal('memory_read', { uri, back: 11 })).toContain('versions kept: 10');
});

test('a prompt gets 8,000 characters of a pinned note and four snippets of 500, a search ten notes, a list 200', async () => {
  put(note('profile.md'), '§'.repeat(MIB));
  for (const name of times(500, String)) put(note(`many/${name}.md`), `walrus ${`${'y'.repeat(200)} `.repeat(4)}`);

  expect((await world.call('memory_search', { query: 'walrus' })).data.results).toHaveLength(10);
  expect((await world.call('memory_list', { uri: 'memory://group/many' })).text).toContain('500 results, page 1 of 3');
  expect(await world.say('walrus')).toContain('profile.md');
  await world.hear();
  const { everything } = world.model.last;
  expect(everything).toMatch(/[^§]§{7999}…/);
  const snippets = [...everything.matchAll(/<memory uri="memory:\/\/group\/many[^>]*>\s*([^<]*?)\s*<\/memory>/g)];
  expect(snippets.map(([, snippet]) => snippet!.length)).toEqual([500, 500, 500, 500]);
});

test('a workspace file of over 1 MB is not read, searched, edited or written', async () => {
  const over = 'over the size limit of 1,048,576 bytes';
  const long = 'x'.repeat(8 * MIB);
  putHuge(area('sizes/huge.txt'));
  put(area('sizes/small.txt'), 'a');

  expect(await refusal('workspace_read', { path: 'docs/sizes/huge.txt' })).toContain(over);
  expect((await world.call('workspace_search', { query: 'start', path: 'docs/sizes' })).data.matches).toEqual([]);
  expect(await refusal('workspace_edit', { path: 'docs/sizes/huge.txt', old_text: 'a', new_text: '' })).toContain(over);
  expect(await refusal('workspace_edit', { path: 'docs/sizes/small.txt', old_text: 'a', new_text: long })).toContain(
    over,
  );
  expect(await refusal('workspace_write', { path: 'docs/sizes/new.txt', content: long })).toContain(over);
});

test('a workspace file is read 12,000 characters at a time, and a search gives 50 matches', async () => {
  put(area('lines.txt'), 'a\n'.repeat(MIB / 2));
  expect((await world.call('workspace_read', { path: 'docs/lines.txt' })).data.content).toHaveLength(12_000);
  const { data, text } = await world.call('workspace_search', { query: 'a', path: 'docs/lines.txt' });
  expect(data.matches).toHaveLength(50);
  expect(text).toContain('stopped early');
});

test('a listing gives 300 entries, and a search looks at 20,000 files', async () => {
  for (const name of times(21_000, String)) put(area(`many/${name}`), '');
  const { data, text } = await world.call('workspace_list', { path: 'docs/many' });
  expect(data.entries).toHaveLength(300);
  expect(text).toContain('and 20700 more');
  expect((await world.call('workspace_search', { query: 'z', path: 'docs/many' })).text).toContain('stopped early');
});

const headed = (name: string, description: string) => `---\nname: ${name}\ndescription: ${description}\n---\nText.`;

test.for([
  ['size', undefined, '1,048,576 bytes'],
  ['name', headed('x'.repeat(10_000), 'a'), 'up to 64'],
  ['description', headed('a', 'x'.repeat(10_000)), 'up to 1,024'],
  ['front matter', headed('a', `[${'a,'.repeat(500_000)}]`), '16,000 characters'],
] as const)('a skill past the limit of its %s is skipped', async ([, text, limit]) => {
  onTestFinished(() => rmSync(skill('large'), { recursive: true }));
  if (text) put(skill('large/SKILL.md'), text);
  else putHuge(skill('large/SKILL.md'));
  expect((await world.call('skills_list')).data.problems).toEqual([expect.stringContaining(limit)]);
});

test("a skill's file of over 1 MiB is not read", async () => {
  put(skill('tea/SKILL.md'), headed('tea', 'Brew tea.'));
  putHuge(skill('tea/huge.md'));
  expect(await refusal('skills_read', { name: 'tea', file: 'huge.md' })).toContain('1,048,576 bytes');
});
