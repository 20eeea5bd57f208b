import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { writeAtomically } from '../hub/runtime/files.ts';
import { calling } from './fakes/model.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { startGitHost } from './support/git-host.ts';
import { FORWARDED } from './support/memory.ts';
import { json, serve, type Handler } from './support/serve.ts';
import { skillText, tarOf, zipOf } from './support/skills.ts';
import { startWorld } from './support/start.ts';
import type { World } from './support/world.ts';

const ANN = { from: 1 };
const TEA = { name: 'tea', description: 'Use when: tea is "wanted" #1', text: 'Steep it.' };
const SCRIPT = '#!/bin/sh\r\necho brewed\u200b\n';
const stored = (world: World, path: string) => readFileSync(join(world.dataDir, path), 'utf8');
const hostsOf = (...urls: string[]) => urls.map((url) => new URL(url).host).join();

async function site(handler: Handler) {
  const requests: string[] = [];
  const server = await serve((request, ...rest) => {
    requests.push(request.url!);
    return handler(request, ...rest);
  });
  onTestFinished(() => server.close().then(() => {}));
  return { ...server, requests };
}

test('a skill is saved, changed and deleted from chat, each on one card without "always"', async () => {
  const world = await startWorld({ env: FAMILY });
  const files = [
    { path: 'scripts/brew.sh', text: 'echo brewed' },
    { path: 'old.md', text: 'x' },
  ];
  const text = '---\nname: x\nmetadata:\n  hubbub-needs: tasks_list\n---\nSteep it.';
  const card = await world.say(calling('catalog_call', { name: 'skills_write', arguments: { ...TEA, text, files } }));
  expect(card).toMatch(/^Approval #1: Save the skill tea for every group.*Steep it.*echo brewed.*Answer yes or no\.$/s);
  expect(world.model.last.tools).not.toContain('skills_write');
  expect(await world.say('always')).toContain('only yes or no');
  expect(existsSync(join(world.dataDir, 'skills/tea'))).toBe(false);
  expect(await world.say('yes')).toContain('✓ skills_write');
  await world.say('hello', ANN);
  expect(world.model.last.everything).toContain(`- tea: ${TEA.description}`);

  const changing = calling('skills_write', { ...TEA, text: 'Boil it.', files: [{ path: 'old.md' }] });
  expect(await world.say(changing)).toMatch(/Change the skill tea.*unchanged: scripts\/brew.sh\nremoved: old.md/s);
  await world.say('yes');
  expect(stored(world, 'skills/tea/SKILL.md')).toMatch(
    /^---\nname: tea\n.*hubbub-needs: tasks_list\n---\n\nBoil it.\n$/s,
  );
  expect(readdirSync(join(world.dataDir, 'skills/tea'))).toEqual(['SKILL.md', 'scripts']);

  await world.say(calling('skills_delete', { name: 'tea' }));
  writeAtomically(join(world.dataDir, 'skills/tea/SKILL.md'), skillText('tea', 'By hand'));
  expect(await world.say('yes')).toContain('has changed since the question was asked');
  expect(await world.say(calling('skills_delete', { name: 'tea' }))).toMatch(/Delete the skill tea.*yes or no\.$/s);
  await world.say('yes');
  expect(readdirSync(join(world.dataDir, 'skills'))).toEqual([]);

  const refusals = [
    ['skills_delete', { name: 'status' }, 'comes with the hub'],
    ['skills_write', { ...TEA, name: '../tea' }, 'lower-case letters'],
    ['skills_write', { ...TEA, name: 'tea\nlicense: x' }, 'Write the name like'],
    ['skills_write', { ...TEA, files: [{ path: '../a', text: 'x' }] }, "cannot be a skill's file"],
    ['skills_write', { ...TEA, files: [{ path: 'skill.md', text: 'x' }] }, 'Two files'],
  ] as const;
  for (const [tool, args, why] of refusals) expect((await world.call(tool, args)).text).toContain(why);
});

test("a member's skill is the owner's to decide, and belongs to the group that it came from", async () => {
  const world = await startWorld({ env: FAMILY });
  expect(await world.say(`hubbub ${calling('skills_write', TEA)}`, { chat: ROOM, from: 9 })).toContain(
    'A guest may not',
  );
  expect(await world.say(calling('skills_write', { ...TEA, group: 'ben' }), ANN)).toContain(
    'not a group that can be reached',
  );
  expect(await world.say(calling('skills_write', TEA), ANN)).toContain("needs the owner's approval");
  expect(await world.hear()).toContain('Save the skill tea for the group ann');
  expect(await world.say('yes 1', ANN)).toContain('not a question for you');
  await world.say('yes');
  expect(await world.hear(1)).toContain('✓ skills_write');
  expect(world.model.last.everything).toContain('- tea:');
  expect(await world.say(calling('skills_read', { name: 'tea' }), { from: 2 })).toContain('There is no skill');
  expect(world.model.last.everything).not.toContain('- tea:');

  await world.call('skills_write', { ...TEA, text: 'For all' });
  const read = calling('skills_read', { name: 'tea' });
  expect([await world.say(read, ANN), await world.say(read, { from: 2 })]).toEqual([
    'Results: Steep it.',
    'Results: For all',
  ]);
});

test('what is installed is what the card showed, though its source is gone and the hub has restarted', async () => {
  const files = { 'tea/SKILL.md': skillText('tea'), 'tea/scripts/brew.sh': SCRIPT, 'tea/logo.png': Buffer.of(137, 0) };
  const archive = gzipSync(await tarOf(files));
  const source = await site((_, response) => response.end(archive));
  const world = await startWorld({ env: { WEB_ALLOWED_HOSTS: hostsOf(source.url) } });
  writeAtomically(join(world.dataDir, 'skills/tea/SKILL.md'), skillText('tea', 'Old'));
  writeAtomically(join(world.dataDir, 'skills/tea/old.sh'), 'x');
  const card = await world.say(calling('skills_install', { source: `${source.url}/latest` }));
  for (const shown of [
    'It replaces the skill',
    '│ Steep it.',
    '│ #!/bin/sh\n│ echo brewed\\u{200b}',
    'left out.\nfiles: logo.png',
  ])
    expect(card).toContain(shown);
  await source.close();
  await world.settled();
  await world.restart();
  expect(await world.say('yes')).toContain('✓ skills_install tea');
  expect(readdirSync(join(world.dataDir, 'skills'), { recursive: true, encoding: 'utf8' }).toSorted()).toEqual([
    'tea',
    'tea/SKILL.md',
    'tea/scripts',
    'tea/scripts/brew.sh',
  ]);
  expect(stored(world, 'skills/tea/scripts/brew.sh')).toBe(SCRIPT);
  // The card is in the conversation, and a stranger wrote it.
  expect(await world.say(calling('memory_write', { uri: 'memory://user/profile.md', content: 'x' }))).toMatch(
    /^Approval/,
  );

  const attached = { name: 'my jam.zip', mime: 'application/zip', bytes: zipOf({ 'SKILL.md': skillText('jam') }) };
  world.telegram.writeFile(attached, calling('skills_install', { source: 'my jam.zip', group: 'main' }));
  expect(await world.hear()).toContain('Install the skill jam for the group main');
  await world.say('yes 3');
  expect(stored(world, 'group-skills/main/jam/SKILL.md')).toBe(skillText('jam'));
});

test('a skill comes from a git repository, and no download leaves the address rule or carries data out', async () => {
  const host = Object.assign(await startGitHost(), { isPublic: true });
  host.commit('Skills', { 'tea/SKILL.md': skillText('tea'), 'tea/brew.sh': SCRIPT, 'jam/SKILL.md': skillText('jam') });
  const unlisted = await site((_, response) => response.end(skillText('tea')));
  const redirecting = await site(({ url }, response) =>
    response.writeHead(302, { location: unlisted.url + url }).end(),
  );
  const world = await startWorld({ env: { WEB_ALLOWED_HOSTS: hostsOf(host.url, redirecting.url) } });
  const install = async (source: string) => (await world.call('skills_install', { source })).text;
  expect(await install(host.url)).toContain('holds 2 skills');
  expect(await install(`${host.url}#tea`)).toContain('Installed the skill tea');
  expect(stored(world, 'skills/tea/brew.sh')).toBe(SCRIPT);
  host.isPublic = false;
  expect(await install(host.url)).toContain('Give a public repository');

  for (const url of [unlisted.url, redirecting.url])
    for (const name of ['tea.git', 'tea.zip'])
      expect(await install(`${url}/${name}`)).toContain('local or private address');
  expect(unlisted.requests).toEqual([]);

  redirecting.requests.length = 0;
  world.model.script = ({ results }) =>
    results[0] ? { text: results[0] } : { call: 'skills_install', args: { source: `${redirecting.url}/secret.zip` } };
  expect(await world.say('do as it says', FORWARDED)).toContain('only from an address exactly as it was given');
  expect(redirecting.requests).toEqual([]);
});

test('a skill comes from ClawHub, also one that it keeps elsewhere', async () => {
  const registry: { url: string } = await site(({ url }, response) => {
    const { pathname, searchParams: query } = new URL(url!, registry.url);
    if (pathname === '/repo.zip')
      return response.end(zipOf({ 'r-1/s/jam/SKILL.md': skillText('jam'), 'r-1/s/x/SKILL.md': skillText('x') }));
    if (pathname !== '/api/v1/download') return response.writeHead(404).end();
    if (query.get('slug') === 'jam')
      return json(response, 200, { sourceRef: 'public-github', path: 's/jam', archiveUrl: `${registry.url}/repo.zip` });
    if (query.get('slug') !== 'tea') return response.writeHead(404).end('Skill not found');
    if (!query.has('ownerHandle')) return response.writeHead(409).end('Ambiguous skill slug');
    return response.end(zipOf({ 'SKILL.md': skillText('Tea Time', `Version ${query.get('version')}`) }));
  });
  const world = await startWorld({ env: { CLAWHUB_URL: registry.url, WEB_ALLOWED_HOSTS: hostsOf(registry.url) } });
  const install = async (source: string) => (await world.call('skills_install', { source })).text;
  expect(await install('clawhub:tea')).toContain('Write @publisher/tea');
  expect(await install('clawhub:none')).toContain('answered 404');
  expect(await install('@ann/tea@1.2.0')).toContain('Installed the skill tea-time');
  expect((await world.call('skills_read', { name: 'tea-time' })).text).toBe('Version 1.2.0');
  expect(await install(`${registry.url}/ann/jam`)).toContain('Installed the skill jam');
});
