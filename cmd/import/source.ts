// Reads the old home's files. Nothing here opens one for writing.
import { constants, copyFileSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import type { z } from 'zod';
import { decodeText, parseEnvFile } from '../../hub/config/env-file.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { Store } from '../../hub/store/store.ts';
import { readSmallFile, stampOf } from '../../servers/text-file.ts';
import type { Values } from '../setup/interview.ts';
import { reasonOf, type Home } from './home.ts';

/** The most that memory reads of a note. */
const MAX_FILE_BYTES = 4 * 2 ** 20;
const SKILL_DEPTH = 4;
const COPY_ATTEMPTS = 5;

export function readText(path: string): string | undefined {
  return existsSync(path) ? decodeText(readSmallFile(path, path, MAX_FILE_BYTES)).replace(/\r\n?/g, '\n') : undefined;
}

/** A file's data, or `undefined` if there is no file. */
export function readData<T>(path: string, parse: (text: string) => unknown, shape: z.ZodType<T>): T | undefined {
  const text = readText(path);
  try {
    return text === undefined ? undefined : shape.parse(parse(text));
  } catch (error) {
    if (error instanceof Refusal) throw error;
    // A parser goes on to quote the line, which may hold a key.
    throw new Refusal(
      `${path} is damaged: ${reasonOf(error).replace(/(\.$|:?\n|, (\.\.\.)?").*/s, '')}. Mend it, and import again.`,
    );
  }
}

export function readVariables(home: Home, folder: string): Values {
  const { values, problems } = parseEnvFile(readText(join(folder, '.env')) ?? '');
  home.left.push(...problems.map((problem) => `Of the old .env: ${problem}`));
  return values;
}

/** Whether `path`, once its links are followed, is `folder` or lies in it. It need not exist yet. */
export function liesIn(folder: string, path: string): boolean {
  if (!existsSync(folder)) return false;
  return existsSync(path)
    ? `${realpathSync(path)}/`.startsWith(`${realpathSync(folder)}/`)
    : liesIn(folder, dirname(path));
}

/** A note's text. A link is followed only to a note inside `root`, so that no other file enters a prompt. */
export function readNote(home: Home, root: string, path: string): string | undefined {
  let text: string | undefined;
  home.attempt(path, () => {
    const file = join(root, path);
    if (existsSync(file) && !(liesIn(root, file) && /\.md$/i.test(realpathSync(file))))
      throw new Refusal('It is a link to another place. Put the file itself there.');
    text = readText(file)?.trim() || undefined;
  });
  return text;
}

/** The names in a folder that may be missing, without hidden ones. */
export function namesIn(folder: string): string[] {
  const names = statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder) : [];
  return names.filter((name) => !name.startsWith('.')).toSorted();
}

/** Skills may be sorted into folders. A link is followed only from one of `roots` to another. */
export function skillsIn(home: Home, roots: string[]): string[] {
  const seen = new Set<string>();
  const within = (folder: string, depth: number): string[] =>
    namesIn(folder).flatMap((name) => {
      const path = join(folder, name);
      const file = join(path, 'SKILL.md');
      if (!existsSync(path) || seen.has(realpathSync(path))) return [];
      if (![path, file].every((each) => roots.some((root) => liesIn(root, each)))) {
        home.left.push(`The skill ${name}: It is a link to another place. Put the skill itself there.`);
        return [];
      }
      if (!existsSync(file)) return depth > 1 ? within(path, depth - 1) : [];
      seen.add(realpathSync(path));
      return [path];
    });
  return roots.flatMap((root) => within(root, SKILL_DEPTH));
}

export type Tables = <T>(table: string, row: z.ZodType<T>) => T[];

/** Reads a copy, since SQLite writes beside a database in WAL mode even to read it. A missing table has no rows. */
export function withTables<T>(path: string, read: (rows: Tables) => T): T {
  if (!existsSync(path)) return read(() => []);
  using opened = new DisposableStack();
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-import-'));
  opened.defer(() => rmSync(folder, { recursive: true }));
  try {
    const store = new Store(opened.use(new DatabaseSync(steadyCopy(path, join(folder, 'copy')))));
    return read((table, row) =>
      store.number('SELECT 1 FROM sqlite_schema WHERE name = ?', table) ? store.all(row, `SELECT * FROM ${table}`) : [],
    );
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`${path} cannot be read (${reasonOf(error)}). Stop the old agent, and import again.`);
  }
}

/** A log that only grew meanwhile still fits the database. One that was moved into it does not. */
function steadyCopy(path: string, copy: string): string {
  for (let attempt = 0; attempt < COPY_ATTEMPTS; attempt++) {
    const before = stampOf(statSync(path));
    for (const suffix of ['', '-wal']) {
      rmSync(copy + suffix, { force: true });
      if (existsSync(path + suffix)) copyFileSync(path + suffix, copy + suffix, constants.COPYFILE_FICLONE);
    }
    if (stampOf(statSync(path)) === before) return copy;
  }
  throw new Error('it keeps changing');
}
