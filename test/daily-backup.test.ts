import { randomBytes } from 'node:crypto';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statfsSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { expect, test } from 'vitest';
import { writeArchive } from '../cmd/backup/archive.ts';
import { keptBackups } from '../cmd/backup/kept.ts';
import { whileRoomIn } from '../cmd/backup/room.ts';
import { dailyBackup, keepBackup } from '../cmd/backup/rotate.ts';
import { checkBackups } from '../cmd/doctor/backups.ts';
import { revertData } from '../cmd/upgrade/data.ts';
import { readSettings } from '../hub/config/settings.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../hub/runtime/clock.ts';
import { writeAtomically } from '../hub/runtime/files.ts';
import { createWorld, startWorld } from './support/start.ts';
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

test('an upgrade that goes back keeps a login that was renewed meanwhile', async () => {
  const world = await startWorld();
  const { settings } = world.hub;
  await world.stop();
  const files = ['logins/accounts/plan.json', 'memory/shared/note.md'].map((name) => join(world.dataDir, name));
  for (const file of files) writeAtomically(file, 'before');
  const { path } = await keepBackup('before-upgrade', 1, { workspaces: false }, settings);
  for (const file of files) writeAtomically(file, 'after');
  await revertData(path, settings.hub);
  expect(files.map((file) => readFileSync(file, 'utf8'))).toEqual(['after', 'before']);
});

test('an agent cannot read backups that lie in its workspace area', async () => {
  const world = await createWorld();
  const area = join(world.folder, 'area');
  mkdirSync(join(area, 'saved'), { recursive: true });
  for (const name of ['saved/note.txt', 'note.txt']) writeFileSync(join(area, name), 'plums');
  Object.assign(world.env, { WORKSPACE_AREA_DISK: area, BACKUP_DIR: join(area, 'saved') });
  await world.start();
  const read = async (path: string) => (await world.call('workspace_read', { path: `disk/${path}` })).text;
  expect(await read('note.txt')).toContain('plums');
  expect(await read('saved/note.txt')).toContain('belongs to the hub');
});

test('data of unknown size is broken off when the disk has no room', async () => {
  const path = join((await createWorld()).folder, 'large');
  writeFileSync(path, randomBytes(2 ** 22));
  const members = [{ name: 'data/large', path }];
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  // No byte is free there.
  await expect(writeArchive(members, output, whileRoomIn('/proc', { leaveRoom: true }))).rejects.toThrow(
    /nearly fill the disk/,
  );
});
