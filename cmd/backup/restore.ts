// `hubbub restore`. All is unpacked and checked aside, under the folder's lock, before anything takes its place.
import { createReadStream, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import { loadCommandSettings, type Settings } from '../../hub/config/settings.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';

import { counted, parseJson } from '../../hub/runtime/text.ts';
import { DATABASE_FILE, LOCK_FILE, lockFolder, openStore } from '../../hub/store/open.ts';
import { commitRestore, STAGE_PREFIX, undoRestore } from '../../hub/store/restoring.ts';
import { openWorkspaces } from '../wiring/sandbox.ts';
import { MIGRATIONS } from '../wiring/schema.ts';
import { FORMAT, isUnzippedBackup, MANIFEST, unpackArchive } from './archive.ts';
import type { BackupOptions } from './backup.ts';
import { withCleanUp } from './clean-up.ts';

/** What a clone, a new disk and the lock put into a folder that holds no data. */
const NOT_DATA = new Set(['README.md', 'lost+found', '.DS_Store', 'backups', LOCK_FILE, `${LOCK_FILE}-journal`]);

const manifestShape = z.object({ format: z.number(), version: z.string(), made: z.string() });
type Manifest = z.infer<typeof manifestShape>;

export async function restore(
  file: string,
  options: BackupOptions,
  settings: Settings = loadCommandSettings(),
): Promise<string> {
  const { dataDir } = settings.hub;
  const source = resolve(settings.source.cwd, file);
  const found = statSync(source, { throwIfNoEntry: false });
  if (!found || found.isDirectory())
    throw new Refusal(`There is no file ${source}. Name one that "hubbub backup" made.`);
  if (found.isFile() && isUnzippedBackup(source))
    throw new Refusal(
      `${source} is a backup that was unzipped, as some browsers do. Run gzip on it, and restore that.`,
    );

  return withCleanUp(async (cleanUp) => {
    takeEmptyFolder(dataDir, source, cleanUp);
    const stage = mkdtempSync(join(dataDir, STAGE_PREFIX));
    cleanUp.defer(() => undoRestore(dataDir));
    const { made } = await unpackAndCheck(source, stage);
    const data = join(stage, 'data');
    const staged = { ...settings, hub: { ...settings.hub, dataDir: data } };
    const workspaces = options.workspaces ? await importWorkspaces(join(stage, 'workspaces'), staged) : 0;
    try {
      commitRestore(
        dataDir,
        stage,
        readdirSync(data).filter((name) => !NOT_DATA.has(name)),
      );
    } catch (error) {
      throw new Refusal(`Nothing was restored (${describeError(error)}). Check the disk's space and the permissions.`);
    }
    return `Restored the backup of ${made}, with ${counted(workspaces, 'workspace')}, into ${dataDir}.\nStart the hub with the same DATA_DIR.`;
  });
}

function takeEmptyFolder(dataDir: string, archive: string, cleanUp: DisposableStack): void {
  const lock = join(dataDir, LOCK_FILE);
  const names = (): string[] =>
    statSync(dataDir, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(dataDir) : [];
  const refuseUnlessEmpty = (): void => {
    const held = names().find(
      (name) => !NOT_DATA.has(name) && !name.startsWith(STAGE_PREFIX) && join(dataDir, name) !== archive,
    );
    if (held)
      throw new Refusal(`${dataDir} is not empty: it holds ${held}. Move it away, or set DATA_DIR to a new folder.`);
  };
  // Locking changes a folder, so one that is not a hub's is looked at first.
  if (!existsSync(lock)) refuseUnlessEmpty();
  const unlock = lockFolder(dataDir, `${dataDir} is in use by a running hub. Set DATA_DIR to a new folder.`);
  cleanUp.defer(unlock);
  // An earlier restore may have been killed.
  undoRestore(dataDir);
  refuseUnlessEmpty();
  cleanUp.defer(() => rmSync(lock, { force: true }));
}

async function unpackAndCheck(source: string, stage: string): Promise<Manifest> {
  try {
    await unpackArchive(createReadStream(source), stage);
    const manifest = manifestShape.safeParse(parseJson(readFileSync(join(stage, MANIFEST), 'utf8'))).data;
    if (!manifest) throw new Error('its manifest cannot be read');
    if (manifest.format > FORMAT) throw new Error(`it comes from Hubbub ${manifest.version}; upgrade this one`);
    const data = join(stage, 'data');
    if (!statSync(join(data, DATABASE_FILE), { throwIfNoEntry: false })?.size) throw new Error('it holds no database');
    using database = openStore(data, MIGRATIONS).database;
    if (database.prepare('PRAGMA quick_check(1)').get()?.quick_check !== 'ok')
      throw new Error('its database is damaged');
    return manifest;
  } catch (error) {
    const why = describeError(error).replaceAll(`${stage}/`, '');
    throw new Refusal(
      error instanceof Error && 'syscall' in error
        ? `Nothing was restored (${why}). Check the disk's space and the permissions.`
        : `Nothing was restored: ${source} is damaged or is not a backup for this hub (${why}). Use another copy.`,
    );
  }
}

/** The staged folder gets a new id, so these volumes are new too. */
async function importWorkspaces(folder: string, settings: Settings): Promise<number> {
  if (!existsSync(folder)) return 0;
  const groupIds = readdirSync(folder).map((name) => basename(name, '.tar'));
  const undo = new AsyncDisposableStack();
  try {
    const workspaces = await openWorkspaces(settings);
    for (const id of groupIds) {
      undo.defer(() => workspaces.remove(id).catch(() => {}));
      await workspaces.import(id, createReadStream(join(folder, `${id}.tar`)));
    }
    return groupIds.length;
  } catch (error) {
    await undo.disposeAsync();
    const mend = 'Add --no-workspaces to restore the rest.';
    throw new Refusal(
      `Nothing was restored: the backup's workspaces need Docker or a cluster. ${describeError(error)} ${mend}`,
    );
  }
}
