import { mkdirSync, readdirSync, rmSync, statfsSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { keptBackups } from '../cmd/backup/kept.ts';
import { dailyBackup } from '../cmd/backup/rotate.ts';
import { checkBackups } from '../cmd/doctor/backups.ts';
import { readSettings } from '../hub/config/settings.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../hub/runtime/clock.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';

test('the hub backs up once a day, keeps a few, and tries again after a full disk', async () => {
  const world = await startWorld({ env: { BACKUP_KEEP: '2' } });
  const { settings } = world.hub;
  const kept = () => keptBackups(settings.hub, 'daily').map(({ path }) => path);
  const doctor = () => checkBackups(settings).map(({ level, text }) => `${level} ${text}`);
  const after = async (ms: number, said: string) => {
    world.output = '';
    world.clock.advance(ms);
    await until(
      () => world.output.includes(said),
      () => world.output,
    );
  };
  expect(doctor()).toEqual([expect.stringMatching(/^ok no backup yet/)]);
  const { backupDir } = settings.hub;
  mkdirSync(backupDir);
  for (const [name, days] of [
    ['daily-2020-01-01T000000.000Z', 4],
    ['daily-2020-01-02T000000.000Z', 3],
    ['daily-mine', 9],
  ] as const) {
    const [path, time] = [join(backupDir, `${name}.tar.gz`), new Date(Date.now() - days * DAY_MS)];
    writeFileSync(path, 'old');
    utimesSync(path, time, time);
  }
  expect(doctor()).toEqual([expect.stringMatching(/^warn The last backup is 3d old/)]);

  // A sparse file, as large as the disk's free space.
  const [huge, { bavail, bsize }] = [join(world.dataDir, 'huge'), statfsSync(world.dataDir)];
  writeFileSync(huge, '');
  truncateSync(huge, bavail * bsize);
  await after(5 * MINUTE_MS, 'would nearly fill the disk');
  expect(kept()).toHaveLength(2);
  expect(doctor()[1]).toMatch(/^warn .*Free some space/);

  rmSync(huge);
  await after(3 * HOUR_MS, 'Saved the database, 0 files');
  expect(doctor()).toEqual(['ok last backup 1m ago']);
  const [first] = kept();
  await after(DAY_MS, 'Saved the database, 0 files');
  expect(
    readdirSync(backupDir)
      .toSorted()
      .map((name) => join(backupDir, name)),
  ).toEqual([first, kept()[0], join(backupDir, 'daily-mine.tar.gz')]);
});

test('without the engine, all but the workspaces is backed up, and doctor says so', async () => {
  const world = await startWorld({ env: { BACKUP_KEEP: '1' } });
  const environment = { ...world.env, AGENT_SANDBOX: 'docker', DOCKER_HOST: `unix://${world.folder}/no.sock` };
  const settings = readSettings({ environment, cwd: world.folder });
  writeFileSync(join(world.dataDir, 'hub-id'), 'abcdef12');
  expect(await dailyBackup({ workspaces: true }, settings)).toContain('Saved the database');
  expect(checkBackups(settings).map(({ text }) => text)).toEqual([
    'last backup 1m ago',
    expect.stringMatching(/^The last backup has no workspaces\..*no\.sock/),
  ]);
});
