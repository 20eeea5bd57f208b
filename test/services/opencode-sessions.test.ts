import { globSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { calling, obey } from '../fakes/model.ts';
import { sessionRules } from '../support/session-rules.ts';
import { startWorld } from '../support/start.ts';
import type { World } from '../support/world.ts';

sessionRules((env, ownProcess) => startWorld({ harness: 'opencode', env, ownProcess }));

function heldByOpenCode({ dataDir }: World) {
  const [file] = globSync(join(dataDir, 'agents/main/home/.local/share/opencode/*.db'));
  using database = new DatabaseSync(file!, { readOnly: true, timeout: 5000 });
  return database
    .prepare('SELECT title FROM session')
    .all()
    .map(({ title }) => title);
}

test('finished sessions are pruned in OpenCode too, also those that finished while no agent was up', async () => {
  const world = await startWorld({ harness: 'opencode' });
  await world.say('hello');
  await world.call('tasks_run', { prompt: 'a job' });
  await expect.poll(() => heldByOpenCode(world)).toEqual(['conversation-1']);

  await world.restart();
  await world.say('/new');
  await world.say('hello again');
  await expect.poll(() => heldByOpenCode(world)).toEqual(['conversation-3']);
});

test('a parked turn whose agent has lost its files is told what it had learnt', async () => {
  const world = await startWorld({ harness: 'opencode' });
  const uri = 'memory://user/notes/code.md';
  await world.call('memory_write', { uri, content: 'QZ-7731' });
  await world.say(`${calling('memory_read', { uri })}\n${calling('memory_delete', { uri })}`);
  await world.stop();
  rmSync(join(world.dataDir, 'agents'), { recursive: true, maxRetries: 5 });
  await world.start();
  world.model.script = obey;
  await world.say('yes');
  expect(world.model.last.prompt).toMatch(/CALL memory_read[^]*QZ-7731[^]*Deleted/);
});

test("what is forgotten leaves OpenCode's copy of the open conversation", async () => {
  const world = await startWorld({ harness: 'opencode' });
  await world.say('The key is under the walnut');
  await world.say('My bike is red');
  await world.say(calling('memory_forget', { words: 'walnut' }));
  await world.say('yes');
  await world.settled();
  await world.say('hello');
  expect(world.model.last.everything).toContain('My bike is red');
  expect(world.model.last.everything).not.toContain('walnut');
  await expect.poll(() => heldByOpenCode(world)).toEqual(['conversation-1']);
});
