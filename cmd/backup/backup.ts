// `hubbub backup`. The database is copied first, at one instant; every file that it names was written before that.
import { randomUUID } from 'node:crypto';
import {
  createWriteStream,
  existsSync,
  mkdtempSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import type { HubSettings } from '../../hub/config/hub.ts';
import { ID_FILE } from '../../hub/sandboxes/containers/hub-id.ts';
import { loadCommandSettings, type Settings } from '../../hub/config/settings.ts';

import { DAY_MS, systemClock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';

import { VERSION } from '../../hub/runtime/package.ts';
import { counted } from '../../hub/runtime/text.ts';
import { DATABASE_FILE } from '../../hub/store/open.ts';
import { Store } from '../../hub/store/store.ts';
import { openWorkspaces } from '../wiring/sandbox.ts';
import { FORMAT, isBackup, MANIFEST, writeArchive, type Member } from './archive.ts';
import { withCleanUp } from './clean-up.ts';
import { dataFiles, SCRATCH } from './contents.ts';
import { whileRoomIn } from './room.ts';

export interface BackupOptions {
  workspaces: boolean;
  /** Breaks off before a disk is nearly full. */
  leaveRoom?: boolean;
  /** Given by a caller that handles signals itself. Otherwise one ends the process. */
  signal?: AbortSignal;
}

export function demandData({ dataDir }: HubSettings): void {
  if (!existsSync(join(dataDir, DATABASE_FILE)))
    throw new Refusal(`No hub has run on ${dataDir}, so there is nothing to back up. Set DATA_DIR to its folder.`);
}

export async function backup(
  file: string,
  options: BackupOptions,
  settings: Settings = loadCommandSettings(),
): Promise<string> {
  const { dataDir } = settings.hub;
  const target = resolve(settings.source.cwd, file);
  demandData(settings.hub);
  if (file === '-' || file.endsWith('/'))
    throw new Refusal(`A backup goes neither to a folder nor to standard output. Name a file, such as hubbub.tar.gz.`);
  const found = statSync(target, { throwIfNoEntry: false });
  if (found && !(found.isFile() && (found.size === 0 || isBackup(target))))
    throw new Refusal(`${target} exists and is not a backup, so it is left alone. Name a new file.`);
  if (!existsSync(dirname(target))) throw new Refusal(`There is no folder ${dirname(target)}. Make it first.`);

  return withCleanUp(
    async (cleanUp) => {
      const unfinished = join(dirname(target), `.${randomUUID()}.tmp`);
      const output = createWriteStream('', {
        fd: openSync(unfinished, 'wx', 0o600),
        flush: true,
        signal: options.signal,
      });
      // It may be ended before the archive is piped into it.
      output.on('error', () => {});
      cleanUp.defer(() => rmSync(unfinished, { force: true }));
      clearLeftovers(dataDir);
      const scratch = mkdtempSync(join(dataDir, SCRATCH));
      cleanUp.defer(() => rmSync(scratch, { recursive: true, force: true }));

      const manifest = { name: MANIFEST, path: join(scratch, MANIFEST) };
      const made = new Date(systemClock.now()).toISOString();
      writeFileSync(manifest.path, JSON.stringify({ format: FORMAT, version: VERSION, made }));
      const database = { name: `data/${DATABASE_FILE}`, path: join(scratch, DATABASE_FILE) };
      const groupIds = snapshot(join(dataDir, DATABASE_FILE), database.path);
      const files = [...dataFiles(settings.hub)];
      const workspaces = options.workspaces ? await exportWorkspaces(groupIds, scratch, options, settings) : [];
      await writeArchive([manifest, database, ...files, ...workspaces], output, whileRoomIn(dirname(target), options));
      renameSync(unfinished, target);
      const size = `${Math.ceil(statSync(target).size / 1000).toLocaleString('en')} kB`;
      return `Saved the database, ${counted(files.length, 'file')} and ${counted(workspaces.length, 'workspace')} in ${target} (${size}).\nIt holds private data and keys. .env is not in it.`;
    },
    options.signal ? [] : undefined,
  ).catch((error: unknown) => {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`No backup was made (${describeError(error)}). Check the disk's space and the permissions.`);
  });
}

/** A backup that was killed leaves a copy of the database. A recent one may belong to a backup that is under way. */
function clearLeftovers(dataDir: string): void {
  for (const name of readdirSync(dataDir).filter((each) => each.startsWith(SCRATCH))) {
    const path = join(dataDir, name);
    if (statSync(path).mtimeMs < systemClock.now() - DAY_MS) rmSync(path, { recursive: true, force: true });
  }
}

/** Returns the groups that the copy holds. */
function snapshot(path: string, copy: string): string[] {
  using database = new DatabaseSync(path, { readOnly: true, timeout: 5000 });
  database.prepare('VACUUM INTO ?').run(copy);
  using copied = new DatabaseSync(copy, { readOnly: true });
  // The database may be of any format.
  return new Store(copied).all(z.object({ id: z.string() }), 'SELECT id FROM groups').map(({ id }) => id);
}

async function exportWorkspaces(
  groupIds: string[],
  scratch: string,
  options: BackupOptions,
  settings: Settings,
): Promise<Member[]> {
  // A hub that has never met an engine has no id there.
  if (settings.agents.sandbox === 'process' || !existsSync(join(settings.hub.dataDir, ID_FILE))) return [];
  const members: Member[] = [];
  try {
    const workspaces = await openWorkspaces(settings);
    for (const id of groupIds) {
      const tar = await workspaces.export(id);
      if (!tar) continue;
      // A tar entry needs its size before its content.
      const path = join(scratch, `${id}.tar`);
      await pipeline(tar, whileRoomIn(scratch, options), createWriteStream(path));
      members.push({ name: `workspaces/${id}.tar`, path });
    }
    return members;
  } catch (error) {
    const mend = 'Add --no-workspaces to back up the rest.';
    throw new Refusal(`No backup was made: the groups' workspaces cannot be read. ${describeError(error)} ${mend}`, {
      cause: error,
    });
  }
}
