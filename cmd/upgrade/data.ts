// Takes a data folder back to a backup in place, so that links, caches and agents' homes stay as they are.
import {
  cpSync,
  createReadStream,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import type { HubSettings } from '../../hub/config/hub.ts';
import { DATABASE_FILE, lockFolder } from '../../hub/store/open.ts';
import { Store } from '../../hub/store/store.ts';
import { unpackArchive } from '../backup/archive.ts';
import { dataFiles, SCRATCH } from '../backup/contents.ts';

export function formatOf({ dataDir }: HubSettings): number | undefined {
  using database = new DatabaseSync(join(dataDir, DATABASE_FILE), { readOnly: true, timeout: 5000 });
  return new Store(database).number('PRAGMA user_version');
}

/** A file that has changed since may be the owner's work, and is saved. Resolves with their folder, if there is any. */
export async function revertData(archive: string, hub: HubSettings): Promise<string | undefined> {
  const { dataDir } = hub;
  using opened = new DisposableStack();
  opened.defer(lockFolder(dataDir));
  const stage = mkdtempSync(join(dataDir, SCRATCH));
  opened.defer(() => rmSync(stage, { recursive: true, force: true }));
  await unpackArchive(createReadStream(archive), stage);

  for (const name of readdirSync(dataDir))
    if (name.startsWith(`${DATABASE_FILE}-`) || name.startsWith('memory-index.db')) rmSync(join(dataDir, name));
  const data = join(stage, 'data');
  renameSync(join(data, DATABASE_FILE), join(dataDir, DATABASE_FILE));

  const changed = archive.replace(/\.tar\.gz$/, '-changed');
  for (const { name, path } of dataFiles(hub).toArray()) {
    // A refresh token may work only once, and the new version's doctor may have used the one in the backup.
    if (name.startsWith('data/logins/') || isSame(path, join(stage, name))) continue;
    cpSync(path, join(changed, name), { dereference: true });
    rmSync(path);
  }
  for (const entry of readdirSync(data, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())) {
    const saved = join(entry.parentPath, entry.name);
    const name = relative(data, saved);
    const path = name.startsWith('prompts/') ? join(hub.promptsDir, relative('prompts', name)) : join(dataDir, name);
    if (existsSync(path)) continue;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    cpSync(saved, path, { preserveTimestamps: true });
  }
  return existsSync(changed) ? changed : undefined;
}

/** A large file is judged by its time, of which a tar keeps whole seconds. */
function isSame(path: string, saved: string): boolean {
  const [now, then] = [statSync(path), statSync(saved, { throwIfNoEntry: false })];
  if (now.size !== then?.size) return false;
  const untouched = now.size > 2 ** 26 && Math.abs(now.mtimeMs - then.mtimeMs) < 1000;
  return untouched || readFileSync(path).equals(readFileSync(saved));
}
