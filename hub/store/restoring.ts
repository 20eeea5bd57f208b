// A restore is unpacked into a stage inside the data folder, which may be a mount and so cannot be swapped whole.
// Once the stage lists its entries, the restore has happened: whoever next holds the folder's lock completes it.
import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { writeAtomically } from '../runtime/files.ts';
import { DATABASE_FILE } from './open.ts';

export const STAGE_PREFIX = '.restore-';
const LIST = 'entries.json';

/** Moves these entries of the stage's `data` into the data folder. */
export function commitRestore(dataDir: string, stage: string, names: string[]): void {
  // A command that takes no lock, such as `backup`, finds no database until all else is there.
  const ordered = [...names.filter((name) => name !== DATABASE_FILE), DATABASE_FILE];
  writeAtomically(join(stage, LIST), JSON.stringify(ordered));
  finishRestore(dataDir);
}

/** Completes a restore that was cut off while it moved in, and clears away one that had not got that far. */
export function finishRestore(dataDir: string): void {
  for (const stage of stagesIn(dataDir)) {
    for (const name of entriesOf(stage)) {
      const staged = join(stage, 'data', name);
      if (existsSync(staged)) renameSync(staged, join(dataDir, name));
    }
    discard(stage);
  }
}

/** Takes back whatever an unfinished restore has put into the data folder. It can itself be cut off at any point. */
export function undoRestore(dataDir: string): void {
  for (const stage of stagesIn(dataDir)) {
    for (const name of entriesOf(stage).toReversed()) {
      const staged = join(stage, 'data', name);
      if (!existsSync(staged)) renameSync(join(dataDir, name), staged);
    }
    discard(stage);
  }
}

function discard(stage: string): void {
  rmSync(join(stage, LIST), { force: true });
  rmSync(stage, { recursive: true });
}

function stagesIn(dataDir: string): string[] {
  return readdirSync(dataDir).flatMap((name) => (name.startsWith(STAGE_PREFIX) ? join(dataDir, name) : []));
}

function entriesOf(stage: string): string[] {
  const list = join(stage, LIST);
  return existsSync(list) ? z.array(z.string()).parse(JSON.parse(readFileSync(list, 'utf8'))) : [];
}
