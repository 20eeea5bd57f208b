// Opens a data folder: private to the user, held by one hub, and migrated to this release.
import { chmodSync, closeSync, mkdirSync, openSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describeError, errorCode, Refusal } from '../runtime/errors.ts';
import { isBusy, isOutage, Store } from './store.ts';

/** A module's change to its tables. Versions count up across the whole hub, and a released one never changes. */
export interface Migration {
  version: number;
  sql: string;
}

export const DATABASE_FILE = 'hubbub.db';
export const LOCK_FILE = 'hub.lock';
const NEARLY_FULL_BYTES = 2 ** 20;
const WORTH_RECLAIMING_PAGES = 10_000;

/** SQLite tells of a full disk in several ways, such as "disk I/O error", so for its errors the disk is asked. */
export function fullDiskRefusal(error: unknown, dataDir: string): Refusal | undefined {
  const noRoom = (): boolean => {
    const { bavail, bsize, files, ffree } = statfsSync(dataDir);
    return bavail * bsize < NEARLY_FULL_BYTES || (files > 0 && ffree === 0);
  };
  const full =
    ['ENOSPC', 'EDQUOT'].includes(errorCode(error) ?? '') ||
    (isOutage(error) && (describeError(error).includes('disk is full') || noRoom()));
  return full
    ? new Refusal(`The disk that holds ${dataDir} is full. Free some space there, and try again.`)
    : undefined;
}

/** Takes the folder for this process. The kernel frees the lock however the process ends. */
export function lockFolder(
  dataDir: string,
  whenHeld = `Another hub is already running on ${dataDir}. Stop it, or give this one its own DATA_DIR.`,
  file = LOCK_FILE,
): () => void {
  const unusable = (error: unknown): Refusal =>
    fullDiskRefusal(error, dataDir) ??
    new Refusal(`The data folder ${dataDir} cannot be used (${describeError(error)}). Set DATA_DIR to one of yours.`);
  let lock: DatabaseSync;
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    chmodSync(dataDir, 0o700);
    // The wait covers a hub that was killed a moment ago and is not quite gone.
    lock = new DatabaseSync(join(dataDir, file), { timeout: 1000 });
    chmodSync(join(dataDir, file), 0o600);
  } catch (error) {
    throw unusable(error);
  }
  try {
    lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    throw isBusy(error) ? new Refusal(whenHeld) : unusable(error);
  }
  return () => lock.close();
}

/** Whether a process holds this lock file now. */
export function isLocked(path: string): boolean {
  try {
    using lock = new DatabaseSync(path, { readOnly: true });
    lock.exec('PRAGMA user_version');
    return false;
  } catch (error) {
    return isBusy(error);
  }
}

export function openStore(dataDir: string, migrations: readonly Migration[]): Store {
  const path = join(dataDir, DATABASE_FILE);
  // SQLite gives its side files the mode of the database.
  closeSync(openSync(path, 'a', 0o600));
  const database = new DatabaseSync(path, { timeout: 2000 });
  try {
    const store = new Store(database);
    const found = store.number('PRAGMA user_version') ?? 0;
    const latest = Math.max(...migrations.map(({ version }) => version));
    if (found > latest) {
      throw new Refusal(
        `${path} comes from a newer release of Hubbub (format ${found}; this one reads up to ${latest}). Upgrade Hubbub, or restore a backup from before the upgrade into an empty folder.`,
      );
    }
    // FULL, because an acknowledged message has to survive a power cut too.
    database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
    for (let version = found + 1; version <= latest; version++) {
      store.transaction(() => {
        for (const migration of migrations) if (migration.version === version) database.exec(migration.sql);
        database.exec(`PRAGMA user_version = ${version}`);
      });
    }
    if (found < latest) reclaimSpace(store);
    return store;
  } catch (error) {
    database.close();
    if (error instanceof Refusal) throw error;
    throw (
      fullDiskRefusal(error, dataDir) ??
      new Refusal(`${path} cannot be opened (${describeError(error)}). Check the disk, or restore a backup.`)
    );
  }
}

/** Gives the disk back what a migration has freed, if that is most of the file. */
function reclaimSpace(store: Store): void {
  const free = store.number('PRAGMA freelist_count') ?? 0;
  if (free < Math.max(WORTH_RECLAIMING_PAGES, (store.number('PRAGMA page_count') ?? 0) / 2)) return;
  try {
    store.database.exec('VACUUM; PRAGMA wal_checkpoint(TRUNCATE)');
  } catch (error) {
    // Without room for the copy the file stays large, and its free pages are used again.
    if (!isOutage(error)) throw error;
  }
}
