import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGunzip, gunzipSync, gzipSync } from 'node:zlib';
import { extract, pack, type Headers } from 'tar-stream';
import { expect, test } from 'vitest';
import { MANIFEST, writeArchive } from '../cmd/backup/archive.ts';
import { backup } from '../cmd/backup/backup.ts';
import { restore } from '../cmd/backup/restore.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { writeAtomically } from '../hub/runtime/files.ts';
import { createWorld, startWorld } from './support/start.ts';
import type { World } from './support/world.ts';

const ALL = { workspaces: true };
const settingsOf = (world: World, env = {}) =>
  loadSettings({ environment: { ...world.env, ...env }, cwd: world.folder });

async function archiveOf(...entries: [Headers, string | Buffer][]) {
  const archive = pack();
  archive.entry({ name: MANIFEST }, JSON.stringify({ format: 1, version: '0.1.0', made: 'today' }));
  for (const [header, content] of entries) archive.entry(header, content);
  archive.finalize();
  return gzipSync(await buffer(archive));
}

test('a backup taken while the hub works gives a hub that remembers, without its caches', async () => {
  const world = await startWorld();
  await world.say('My locker code is 4711');
  await world.call('memory_write', { uri: 'memory://user/notes/größe.md', content: 'The car is a Saab.' });
  await world.call('tasks_schedule', { prompt: 'Water', schedule_type: 'interval', schedule_value: '1h' });
  const kept = ['channels/mx/keys', 'prompts/cut.md', 'browser/main/cookies.json', `servers/a/${'long'.repeat(50)}`];
  const caches = ['agents/main/secrets.json', 'browser/main/profile/Cache', 'servers/a/.npm/x', 'cache/x', '.env'];
  for (const path of [...kept, ...caches]) writeAtomically(join(world.dataDir, path), path);
  writeAtomically(join(world.folder, 'elsewhere/own/empty'), '');
  symlinkSync(join(world.folder, 'elsewhere'), join(world.dataDir, 'skills'));
  const file = world.hub.files.save(randomBytes(3_000_000));

  let saved;
  const saving = world.cli(['backup', 'hub.tar.gz']).then((result) => (saved = result));
  do await world.say('Meanwhile');
  while (!saved);
  expect(await saving).toMatchObject({ code: 0, stderr: '' });
  expect(statSync(join(world.folder, 'hub.tar.gz')).mode & 0o777).toBe(0o600);
  await world.stop();

  const restored = (world.env.DATA_DIR = join(world.folder, 'clone/data'));
  writeAtomically(join(restored, 'README.md'), 'from the clone');
  expect(await world.cli(['restore', 'hub.tar.gz'])).toMatchObject({ code: 0, stderr: '' });
  for (const path of kept) expect(readFileSync(join(restored, path), 'utf8')).toBe(path);
  expect([...caches, 'url', 'memory-index.db'].filter((path) => existsSync(join(restored, path)))).toEqual([]);
  expect(existsSync(join(restored, 'skills/own/empty'))).toBe(true);
  expect(readFileSync(join(restored, file)).equals(readFileSync(join(world.dataDir, file)))).toBe(true);
  await world.start();
  expect((await world.call('memory_search', { query: 'Saab' })).text).toContain('größe.md');
  expect((await world.call('tasks_list')).text).toContain('Water');
  expect((await world.call('messaging_history', { containing: '4711' })).text).toContain('4711');
});

test('restore refuses a folder that is in use or not empty, and leaves it as it was', async () => {
  const world = await startWorld();
  await backup('hub.tar.gz', ALL, settingsOf(world));
  const inUse = await world.cli(['restore', 'hub.tar.gz']);
  expect(inUse).toMatchObject({ code: 1, stderr: expect.stringContaining('in use by a running hub') });
  expect(await world.say('Still there?')).toContain('Still there?');
  await world.stop();
  await expect(restore('hub.tar.gz', ALL, settingsOf(world))).rejects.toThrow('is not empty');

  const other = join(world.folder, 'documents');
  mkdirSync(other, { mode: 0o750 });
  writeFileSync(join(other, 'letter.txt'), 'mine');
  await expect(restore('hub.tar.gz', ALL, settingsOf(world, { DATA_DIR: other }))).rejects.toThrow('holds letter.txt');
  expect([readdirSync(other), statSync(other).mode & 0o777]).toEqual([['letter.txt'], 0o750]);
});

test('a damaged archive, or one whose paths lead out, restores nothing', async () => {
  const world = await startWorld();
  await backup('good', ALL, settingsOf(world));
  const good = readFileSync(join(world.folder, 'good'));
  const flipped = (at: number) => Buffer.from(good).fill(good.at(at)! ^ 1, at, at + 1);
  const bad: [Buffer, string][] = [
    [Buffer.from('a letter'), 'is not a backup'],
    [Buffer.alloc(0), 'is not a backup'],
    [gzipSync('a letter'.repeat(200)), 'is not a backup'],
    [good.subarray(0, good.length >> 1), 'is damaged'],
    [gunzipSync(good), 'Run gzip on it'],
    [good.subarray(0, -4), 'is damaged'],
    [flipped(good.length >> 1), 'is damaged'],
    [flipped(good.length - 6), 'is damaged'],
    [await archiveOf(), 'holds no database'],
    [await archiveOf([{ name: 'data/hubbub.db' }, 'nonsense'.repeat(100)]), 'is damaged'],
    [await archiveOf([{ name: 'data/../../../escaped' }, 'x']), 'leads out'],
    [await archiveOf([{ name: join(world.folder, 'escaped') }, 'x']), 'leads out'],
    [await archiveOf([{ name: 'data/link', type: 'symlink', linkname: world.folder }, '']), 'not a plain file'],
  ];
  const settings = settingsOf(world, { DATA_DIR: join(world.folder, 'new') });
  for (const [bytes, why] of bad) {
    writeFileSync(join(world.folder, 'bad'), bytes);
    await expect(restore('bad', ALL, settings)).rejects.toThrow(why);
    expect(readdirSync(settings.hub.dataDir)).toEqual([]);
  }
  expect(existsSync(join(world.folder, 'escaped'))).toBe(false);
  expect(await restore('good', ALL, settings)).toContain('Restored');
});

test('workspaces are never left out in silence', async () => {
  const world = await startWorld();
  await world.stop();
  const noEngine = { AGENT_SANDBOX: 'auto', DOCKER_HOST: `unix://${world.folder}/no.sock` };
  writeFileSync(join(world.dataDir, 'hub-id'), 'abcd1234\n');
  await expect(backup('hub.tar.gz', ALL, settingsOf(world, noEngine))).rejects.toThrow('--no-workspaces');
  expect(readdirSync(world.folder)).toEqual(['data']);
  expect(await backup('hub.tar.gz', { workspaces: false }, settingsOf(world, noEngine))).toContain('0 workspaces');

  const database = readFileSync(join(world.dataDir, 'hubbub.db'));
  const bytes = await archiveOf([{ name: 'data/hubbub.db' }, database], [{ name: 'workspaces/main.tar' }, 'tar']);
  writeFileSync(join(world.folder, 'hub.tar.gz'), bytes);
  const settings = settingsOf(world, { ...noEngine, DATA_DIR: join(world.folder, 'new') });
  await expect(restore('hub.tar.gz', ALL, settings)).rejects.toThrow('--no-workspaces');
  expect(readdirSync(settings.hub.dataDir)).toEqual([]);
  await restore('hub.tar.gz', { workspaces: false }, settings);
  expect(readdirSync(settings.hub.dataDir)).toEqual(['hubbub.db']);
});

test('a backup replaces an earlier backup, never another file, and never holds one', async () => {
  const world = await createWorld();
  await expect(backup('hub.tar.gz', ALL, settingsOf(world))).rejects.toThrow('No hub has run');
  await world.start();
  await expect(backup('data/hubbub.db', ALL, settingsOf(world))).rejects.toThrow('is not a backup');
  await expect(backup('missing/hub.tar.gz', ALL, settingsOf(world))).rejects.toThrow('no folder');
  for (const name of ['-', 'new/']) await expect(backup(name, ALL, settingsOf(world))).rejects.toThrow('Name a file');
  for (const _ of [1, 2]) expect(await backup('data/hub.tar.gz', ALL, settingsOf(world))).toContain(', 0 files and');
});

test('a disk that fills up is named as the cause', async () => {
  const path = join((await createWorld()).folder, 'large');
  writeFileSync(path, randomBytes(3_000_000));
  const full = Object.assign(new Error('ENOSPC: no space left on device'), { syscall: 'write' });
  const disk = new Writable({ write: (_, __, done) => done(full) });
  await expect(writeArchive([{ name: 'data/large', path }], disk)).rejects.toBe(full);
});

test('a workspace of more than 8 GiB is stored with its true size', async () => {
  const [path, size] = [join((await createWorld()).folder, 'sparse'), 9 * 2 ** 30];
  writeFileSync(path, '');
  truncateSync(path, size);
  const output = createGunzip();
  const writing = writeArchive([{ name: 'workspaces/main.tar', path }], output).catch(() => {});
  const [header] = await once(output.pipe(extract()), 'entry');
  output.destroy();
  await writing;
  expect(header).toMatchObject({ name: 'workspaces/main.tar', size });
});

test('what a killed backup left in the data folder is cleared by a later one', async () => {
  const world = await startWorld();
  const [killed, underWay] = [join(world.dataDir, '.backup-killed'), join(world.dataDir, '.backup-other')];
  for (const folder of [killed, underWay]) writeAtomically(join(folder, 'hubbub.db'), 'copy');
  utimesSync(killed, 0, 0);
  await backup('hub.tar.gz', ALL, settingsOf(world));
  expect([existsSync(killed), existsSync(underWay)]).toEqual([false, true]);
});
