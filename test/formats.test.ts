// What a released Hubbub stored opens whole. fixtures/format-1 holds a stopped hub's data folder and a backup, both
// written by commit 57e1a87 on made-up people at 09:00 on 1 March 2027.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DAY_MS, HOUR_MS } from '../hub/runtime/clock.ts';
import { calling } from './fakes/model.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { createWorld } from './support/start.ts';
import type { World } from './support/world.ts';

const fixture = (name: string) => join(import.meta.dirname, 'fixtures/format-1', name);
const LAPTOP_TOKEN = 'hub_pqQVuwZhtaelOvU6NzjaPitFiSwJIS6RZ3kAUO4o3fE';

const WAYS = {
  'data folder': async (world: World) => {
    mkdirSync(world.dataDir);
    execFileSync('tar', ['xzf', fixture('data.tar.gz'), '-C', world.dataDir]);
  },
  backup: async (world: World) => expect((await world.cli(['restore', fixture('backup.tar.gz')])).code).toBe(0),
};

test.for(['data folder', 'backup'] as const)('a %s of format 1 opens whole, and its work goes on', async (way) => {
  const world = await createWorld({ harness: 'lite', env: FAMILY, startAt: '2027-03-01T09:30Z' });
  await WAYS[way](world);
  // Telegram numbers its updates on from where the old hub left off.
  Object.assign(world.telegram, { nextUpdateId: 2000, nextMessageId: 1000 });
  await world.start();

  expect(await world.hear(1)).toMatch(/^Not yet sent/);
  expect(await world.hear(2)).toBe('You said: cut off');
  expect(await world.say('yes')).toMatch(/Deleted memory:\/\/user\/notes\/a\.md[^]*✓ memory_delete/);
  expect(world.model.last.everything).toMatch(/Prefers short answers[^]*my bike is red/);

  expect(await world.say('/grants', { from: 1 })).toMatch(/^1\. memory_delete \(destroys: memory:\/\/user\/\)/);
  const tea = { uri: 'memory://user/notes/tea.md' };
  const readAndDelete = `${calling('memory_read', tea)}\n${calling('memory_delete', tea)}`;
  expect(await world.say(readAndDelete, { from: 1 })).toMatch(/green tea[^]*✓ memory_delete/);
  await world.say('hubbub again', { chat: ROOM, from: 2 });
  expect(world.model.last.everything).toContain('hello room');
  const files = join(world.dataDir, 'files');
  expect(readdirSync(files).map((name) => readFileSync(join(files, name), 'utf8'))).toEqual(['plums']);

  const laptop = await world.connect(LAPTOP_TOKEN);
  expect(JSON.stringify(await laptop.callTool({ name: 'memory_search', arguments: { query: 'car' } }))).toContain(
    'green',
  );
  expect((await world.call('admin_trace', { task: 1 })).text).toMatch(/memory_write[^]*Noted/);
  const { data: used } = await world.call('status_usage');
  expect(used.today_tokens).toBeGreaterThan(1000);
  expect(used.cost).toBeNull();

  world.clock.advance(2 * HOUR_MS);
  expect(await world.hear()).toMatch(/^Call the garage/);
  world.clock.advance(DAY_MS);
  expect(await world.hear()).toMatch(/^Good morning/);
});
