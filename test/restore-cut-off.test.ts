// A restore that ends at any step leaves all of the backup or none of it.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { restore } from '../cmd/backup/restore.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { createWorld } from './support/start.ts';
import { ROOT } from './support/world.ts';

const BACKUP = join(ROOT, 'test/fixtures/format-1/backup.tar.gz');

test('a restore that fails is taken back, and one that is killed is completed by the hub or made again', async () => {
  const world = await createWorld({ startAt: '2027-03-01T09:30Z' });
  const restoreInto = (folder: string) =>
    restore(
      BACKUP,
      { workspaces: false },
      loadSettings({ environment: { ...world.env, DATA_DIR: folder }, cwd: world.folder }),
    );
  const [failing, again] = [join(world.folder, 'failing'), join(world.folder, 'again')];
  const rename = fs.renameSync;
  const spy = vi.spyOn(fs, 'renameSync').mockImplementation((from, to) => {
    if (to !== join(failing, 'hubbub.db')) return rename(from, to);
    // What a kill at this moment would leave.
    for (const copy of [world.dataDir, again]) fs.cpSync(failing, copy, { recursive: true });
    throw new Error('EIO');
  });
  syncBuiltinESMExports();
  onTestFinished(() => (spy.mockRestore(), syncBuiltinESMExports()));

  await expect(restoreInto(failing)).rejects.toThrow('Nothing was restored');
  expect(fs.readdirSync(failing)).toEqual([]);

  expect(fs.readdirSync(again)).toContain('memory');
  expect(await restoreInto(again)).toMatch(/^Restored/);
  await world.start();
  expect((await world.call('admin_trace', { task: 1 })).text).toContain('memory_write');
  expect((await world.call('memory_list')).text).toContain('notes/a.md');
  expect(fs.readdirSync(world.dataDir).join()).not.toContain('.restore-');
});
