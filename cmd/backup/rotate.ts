// Makes a backup in BACKUP_DIR, and removes the oldest. The newest one goes only once another is complete.
import { mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { loadCommandSettings, type Settings } from '../../hub/config/settings.ts';
import { HOUR_MS, systemClock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { writeAtomically } from '../../hub/runtime/files.ts';
import { DATABASE_FILE } from '../../hub/store/open.ts';
import { backup, demandData, type BackupOptions } from './backup.ts';
import { dataFiles, UNFINISHED } from './contents.ts';
import { keptBackups, keptPath, problemFile, type Occasion } from './kept.ts';
import { demandRoom, roomIn } from './room.ts';

/** `hubbub backup` without a file, which the hub runs once a day. */
export async function dailyBackup(options: BackupOptions, settings = loadCommandSettings()): Promise<string> {
  const { hub } = settings;
  demandData(hub);
  const attempt = async (workspaces: boolean): Promise<string> =>
    (await keepBackup('daily', hub.backupsKept || Infinity, { workspaces }, settings)).report;
  try {
    const report = await attempt(options.workspaces);
    rmSync(problemFile(hub), { force: true });
    return report;
  } catch (error) {
    // A stopped engine or a huge workspace must not cost the backup of all the rest.
    const report = options.workspaces ? await attempt(false).catch(() => undefined) : undefined;
    const cause = error instanceof Refusal && error.cause ? error.cause : error;
    const problem = report ? `The last backup has no workspaces. ${describeError(cause)}` : describeError(error);
    try {
      writeAtomically(problemFile(hub), problem);
    } catch {
      // On a full disk, doctor still sees the last backup's age.
    }
    if (!report) throw error;
    return `${problem}\n${report}`;
  }
}

export async function keepBackup(
  occasion: Occasion,
  keep: number,
  options: BackupOptions,
  settings: Settings,
): Promise<{ path: string; report: string }> {
  const { hub } = settings;
  try {
    makeRoom(occasion, settings);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`No backup was made (${describeError(error)}). Check BACKUP_DIR and the permissions.`);
  }
  const path = keptPath(hub, occasion, systemClock.now());
  const report = await backup(path, { ...options, leaveRoom: true }, settings);
  const earlier = keptBackups(hub, occasion).filter((each) => each.path !== path);
  for (const old of earlier.slice(keep - 1)) rmSync(old.path, { force: true });
  return { path, report };
}

function makeRoom(occasion: Occasion, { hub }: Settings): void {
  const { backupDir, dataDir } = hub;
  mkdirSync(backupDir, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(backupDir).filter((each) => UNFINISHED.test(each))) {
    const path = join(backupDir, name);
    if (statSync(path).mtimeMs < systemClock.now() - HOUR_MS) rmSync(path, { force: true });
  }

  const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  const database = sizeOf(join(dataDir, DATABASE_FILE)) + sizeOf(join(dataDir, `${DATABASE_FILE}-wal`));
  const files = dataFiles(hub).reduce((sum, { path }) => sum + sizeOf(path), 0);
  // In the data folder, the database is copied before it is packed, and an upgrade that goes back unpacks it all.
  const scratch = database + (occasion === 'before-upgrade' ? files : 0);
  const sameDisk = statSync(backupDir).dev === statSync(dataDir).dev;
  if (!sameDisk) demandRoom(dataDir, scratch);
  // Packing may not shrink anything.
  const needed = files + database + (sameDisk ? scratch : 0);

  const spare = keptBackups(hub, occasion).slice(1);
  demandRoom(backupDir, needed - spare.reduce((sum, { bytes }) => sum + bytes, 0));
  for (const { path } of spare.toReversed()) if (roomIn(backupDir) < needed) rmSync(path, { force: true });
}
