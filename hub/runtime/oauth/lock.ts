// One process at a time. The lock is SQLite's, which the system takes back from a process that dies.
import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { setTimeout as wait } from 'node:timers/promises';

const SQLITE_BUSY = 5;
const RETRY_MS = 50;

/** `work` must have a deadline of its own, since others wait for it without one. */
export async function whileLocked<T>(file: string, work: () => Promise<T>): Promise<T> {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  if (!existsSync(file)) closeSync(openSync(file, 'a', 0o600));
  using lock = new DatabaseSync(file);
  for (;;) {
    try {
      lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
      break;
    } catch (error) {
      if (!(error instanceof Error && 'errcode' in error && error.errcode === SQLITE_BUSY)) throw error;
      await wait(RETRY_MS);
    }
  }
  return await work();
}
