// Files that must be whole after a crash, and paths that must stay inside a folder.
import { randomUUID } from 'node:crypto';
import { closeSync, fsyncSync, lstatSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Refusal } from './errors.ts';

/** Readers see the old content or the new, never a part. Missing folders are made, private to the user. */
export function writeAtomically(path: string, content: string | Uint8Array, mode = 0o600): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const temporary = join(dirname(path), `.${randomUUID()}.tmp`);
  try {
    writeFileSync(temporary, content, { mode, flush: true });
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
  const folder = openSync(dirname(path), 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}

/** The parts of a path from outside. No system takes one that is longer, and its parts would fill the memory. */
export function segmentsOf(path: string): string[] {
  if (path.length > 4096) throw new Refusal('A path holds at most 4,096 characters. Use a shorter one.');
  return path.split('/');
}

/** The path of `relative` under `root`. Refuses `..` and any link on the way; the file need not exist. */
export function pathInside(root: string, relative: string): string {
  let path = root;
  for (const segment of segmentsOf(relative)) {
    if (segment === '..' || /[\\\p{Cc}]/u.test(segment)) {
      throw new Refusal('A path cannot hold "..", a backslash or a control character. Use plain names and "/".');
    }
    path = join(path, segment);
    if (path !== root && lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) {
      throw new Refusal(`"${segment}" is a link, and links are not followed. Use the real file.`);
    }
  }
  return path;
}

/** The largest file in either direction. It is also the most that Telegram lets a bot download. */
export const MAX_FILE_BYTES = 20 * 2 ** 20;
export const FILE_LIMIT = '20 MB';
