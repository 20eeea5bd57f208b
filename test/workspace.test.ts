import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { calling } from './fakes/model.ts';
import { createWorld } from './support/start.ts';

async function withAreas(env: Record<string, string> = {}) {
  const areas = { WORKSPACE_AREA_DOCS: 'docs', WORKSPACE_AREA_TAX: 'docs/tax', WORKSPACE_AREA_TAX_READONLY: 'true' };
  const world = await createWorld({ env: { ...areas, WORKSPACE_MAX_FILE_SIZE: '1kB', ...env } });
  const at = (path: string) => join(world.folder, path);
  mkdirSync(at('docs/tax'), { recursive: true });
  writeFileSync(at('docs/list.md'), 'milk\nEggs (6)\n');
  chmodSync(at('docs/list.md'), 0o660);
  writeFileSync(at('private.txt'), 'eggs are private');
  await world.start();
  const call = async (name: string, args = {}) => (await world.call(`workspace_${name}`, args)).text;
  return { world, at, call };
}

test('files are listed, read, searched and edited, and keep their mode', async () => {
  const { at, call } = await withAreas({ WORKSPACE_AREA_DOCS_DESC: 'Papers' });
  expect(await call('list')).toBe('docs/ Papers\ntax/ (read-only)');
  expect(await call('list', { path: 'docs' })).toBe('docs/list.md\ndocs/tax/');
  expect(await call('search', { query: 'eggs (' })).toBe('docs/list.md:2:Eggs (6)');
  expect(await call('search', { query: 'milk', path: '/' })).toBe('docs/list.md:1:milk');
  expect(await call('edit', { path: 'docs/list.md', old_text: 'g', new_text: '' })).toContain('2 times');
  await call('edit', { path: 'docs/list.md', old_text: 'milk', new_text: '$& tea' });
  expect(await call('read', { path: 'docs/list.md' })).toBe('$& tea\nEggs (6)\n');
  expect(statSync(at('docs/list.md')).mode & 0o777).toBe(0o660);
});

test('text as Excel and Windows save it is read and searched, and never written back in another encoding', async () => {
  const { at, call } = await withAreas();
  writeFileSync(at('docs/a.csv'), Buffer.from('Käse;2', 'latin1'));
  writeFileSync(at('docs/b.csv'), Buffer.from('\ufeffKäse;2', 'utf16le'));
  for (const path of ['docs/a.csv', 'docs/b.csv']) expect(await call('read', { path })).toBe('Käse;2');
  expect(await call('search', { query: 'käse' })).toBe('docs/a.csv:1:Käse;2\ndocs/b.csv:1:Käse;2');
  expect(await call('edit', { path: 'docs/a.csv', old_text: '2', new_text: '3' })).toContain('not UTF-8');
});

test('no path or link leads out, and read-only areas and the size cap hold', async () => {
  const { at, call } = await withAreas();
  symlinkSync(at('.'), at('docs/out'));
  writeFileSync(at('docs/big.txt'), 'a'.repeat(1025));
  expect(await call('read', { path: 'docs/../private.txt' })).toContain('cannot hold ".."');
  expect(await call('read', { path: at('private.txt') })).toContain('is not an area');
  expect(await call('write', { path: 'docs/out/new.txt', content: 'a' })).toContain('is a link');
  expect(await call('search', { query: 'private' })).toBe('Nothing was found.');
  for (const path of ['tax/a', 'docs/tax/a'])
    expect(await call('write', { path, content: 'a' })).toContain('read-only');
  expect(await call('read', { path: 'docs/big.txt' })).toContain('size limit');
  expect(await call('write', { path: 'docs/a', content: 'é'.repeat(513) })).toContain('size limit');
});

test("an area that holds the hub's own files does not show them", async () => {
  const { call } = await withAreas({ WORKSPACE_AREA_HOME: '.' });
  for (const path of ['home/.env', 'home/data/skills/a/SKILL.md', 'home/data/token'])
    expect(await call('write', { path, content: 'a' })).toContain('belongs to the hub');
  expect(await call('list', { path: 'home' })).not.toContain('data');
});

test('a prompts folder that is named through a link cannot be made from an area', async () => {
  const { at, call } = await withAreas({ PROMPTS_DIR: 'link/prompts' });
  symlinkSync(at('docs'), at('link'));
  expect(await call('write', { path: 'docs/prompts/system.md', content: 'a' })).toContain('belongs to the hub');
});

test('an agent creates a file freely, and asks before it overwrites or deletes', async () => {
  const { world, at } = await withAreas();
  const write = (content: string) => world.say(calling('workspace_write', { path: 'docs/new/a.md', content }));
  expect(await write('one')).toContain('✓ workspace_write docs/new/a.md');
  expect(await write('two')).toMatch(/^Approval #1/);
  expect(readFileSync(at('docs/new/a.md'), 'utf8')).toBe('one');
  await world.say('yes');
  expect(readFileSync(at('docs/new/a.md'), 'utf8')).toBe('two');
  expect(await world.say(calling('workspace_delete', { path: 'docs/new/a.md' }))).toMatch(/^Approval #2/);
  await world.say('yes');
  expect(existsSync(at('docs/new/a.md'))).toBe(false);
});

test('another group has only the areas that it is granted', async () => {
  const { world } = await withAreas({ WORKSPACE_AREA_TAX_GROUPS: 'member' });
  await world.call('groups_set_tier', { person: 'tg:7', tier: 'member', name: 'Member' });
  const reply = await world.say(calling('workspace_read', { path: 'docs/list.md' }), { from: 7 });
  expect(reply).toContain('A path starts with one of: tax.');
});
