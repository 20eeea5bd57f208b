import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeAtomically } from '../hub/runtime/files.ts';
import { readLibrary } from '../servers/skills/library.ts';
import { FakeMcpServer } from './fakes/mcp-server.ts';
import { calling } from './fakes/model.ts';
import { worldWith } from './support/servers.ts';
import { createWorld, startWorld } from './support/start.ts';

test('only names and descriptions are in the prompt, and a new skill is read on demand without a restart', async () => {
  const world = await startWorld();
  const folder = join(world.dataDir, 'skills/tea');
  writeAtomically(
    join(folder, 'SKILL.md'),
    '---\r\nname: tea\r\ndescription: >\r\n  Brew\r\n  tea.\r\n---\r\nSteep it.',
  );
  writeAtomically(join(folder, 'references/times.md'), 'Three minutes');
  await world.say('hello');
  expect(world.model.last.everything).toContain('- tea: Brew tea.');
  expect(world.model.last.everything).not.toContain('Steep it');
  expect(await world.say(calling('skills_read', { name: 'tea' }))).toMatch(
    /gives: references\/times.md.*cannot be run.*\n\nSteep it\.$/,
  );
  expect((await world.call('skills_read', { name: 'tea', file: 'references/times.md' })).text).toBe('Three minutes');
  expect((await world.call('skills_read', { name: 'tea', file: '../../url' })).isError).toBe(true);
});

test('a skill that is edited or removed is so in the next turn', async () => {
  const world = await startWorld();
  const file = join(world.dataDir, 'skills/tea/SKILL.md');
  for (const description of ['Brew tea.', 'Pour tea.']) {
    writeAtomically(file, `---\nname: tea\ndescription: ${description}\n---\n`);
    await world.say('hello');
    expect(world.model.last.everything).toContain(`- tea: ${description}`);
  }
  rmSync(file);
  await world.say('hello');
  expect(world.model.last.everything).not.toContain('- tea:');
});

test('a skill that has not changed is not parsed again', async () => {
  const { dataDir } = await createWorld();
  const cache = new Map();
  const [first] = (await readLibrary(dataDir, cache)).skills;
  expect(first?.name).toBe('browsing');
  expect((await readLibrary(dataDir, cache)).skills[0]).toBe(first);
});

test("a broken skill is named once and skipped, and the owner's skill replaces a shipped one", async () => {
  const world = await startWorld();
  writeAtomically(join(world.dataDir, 'skills/broken/SKILL.md'), '---\nname: broken\n---\nText');
  writeAtomically(join(world.dataDir, 'skills/status/SKILL.md'), '---\nname: status\ndescription: Mine\n---\nOwn');
  const { data } = await world.call('skills_list');
  expect(data.skills.map(({ name }: any) => name)).toEqual([
    'browsing',
    'inbox-triage',
    'morning-briefing',
    'status',
    'watch-page',
  ]);
  expect(data.problems).toEqual([expect.stringMatching(/broken is skipped: It needs a description/)]);
  expect((await world.call('skills_read', { name: 'status' })).text).toBe('Own');
  expect(world.output.match(/broken is skipped/g)).toHaveLength(1);
});

test('a skill is not listed to a turn that lacks its tools', async () => {
  const world = await startWorld({ env: { AGENT_NETWORK: 'none' } });
  await world.say('hello');
  expect(world.model.last.everything).toContain('- morning-briefing:');
  expect(world.model.last.everything).not.toMatch(/- (browsing|watch-page):/);
});

test('a skill is listed when the tool that it needs is one of too many to be shown', async () => {
  const world = await worldWith(await FakeMcpServer.start(...Array.from({ length: 60 }, (_, n) => `tool_${n}`)));
  const skill = '---\nname: tea\ndescription: Brew tea.\nmetadata:\n  hubbub-needs: ext_tool_7\n---\n';
  writeAtomically(join(world.dataDir, 'skills/tea/SKILL.md'), skill);
  await world.say('hello');
  expect(world.model.last.tools).not.toContain('ext_tool_7');
  expect(world.model.last.everything).toContain('- tea:');
});
