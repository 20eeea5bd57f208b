// The index's tables, and the SQL that fills and searches them.
import { appendFileSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { z } from 'zod';
import { oneLine } from '../../hub/runtime/text.ts';
import { boolColumn, Store } from '../../hub/store/store.ts';
import type { Similarity } from './embedding/vectors.ts';
import { piecesOf, type Indexed } from './passages.ts';
import { LEAST_SIMILARITY, type Candidate } from './ranking.ts';
import { indexable, readable, TOKENIZER, unmarkedWords } from './words.ts';

const SNIPPET_CHARS = 500;
/** Every turn compares its request with the vectors, so it takes only the newest messages'. Words find the others. */
const UNASKED_MESSAGES = 5000;
/** A prompt takes a few matches and no count, so it weighs only so many of the best by words. */
const UNASKED_BY_WORDS = 500;
/** An index of another layout is built again. */
const LAYOUT = 2;
// A piece whose text the model cannot read has an empty vector.
const TABLES = `CREATE TABLE files (file TEXT PRIMARY KEY, stamp TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE passages (
    id INTEGER PRIMARY KEY, file TEXT NOT NULL, folder TEXT NOT NULL, recallable INTEGER NOT NULL,
    said INTEGER NOT NULL, outside INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX passages_of_file ON passages (file);
  CREATE INDEX passages_of_folder ON passages (folder);
  CREATE VIRTUAL TABLE words USING fts5(name, body, unmarked, tokenize = "${TOKENIZER}");
  CREATE TABLE pieces (
    id INTEGER PRIMARY KEY, passage INTEGER NOT NULL, said INTEGER NOT NULL, vector BLOB, text TEXT NOT NULL
  ) STRICT;
  CREATE INDEX pieces_of_passage ON pieces (passage);
  CREATE INDEX waiting_pieces ON pieces (said, id DESC) WHERE vector IS NULL;
  CREATE TABLE model (name TEXT NOT NULL, unrelated REAL NOT NULL) STRICT;
  PRAGMA user_version = ${LAYOUT}`;

const OF_FILE = 'IN (SELECT id FROM passages WHERE file = ?)';
const WITHIN = 'folder IN (SELECT value FROM json_each(?)) AND (recallable OR NOT ?)';
const BY_WORDS = `SELECT id, file, said, outside, -rank AS words,
    ? AND EXISTS (SELECT 1 FROM pieces WHERE passage = passages.id AND length(vector)) AS embedded
  FROM words CROSS JOIN passages ON id = words.rowid WHERE words MATCH ? AND ${WITHIN} ORDER BY said, words DESC LIMIT ?`;
const BY_MEANING = `SELECT passages.id, file, passages.said, outside, pieces.id AS piece, similarity(vector) AS similarity
  FROM passages CROSS JOIN pieces ON passage = passages.id WHERE ${WITHIN}
    AND (NOT passages.said OR passages.id > ?) AND similarity >= ${LEAST_SIMILARITY}`;
const TOO_OLD = `SELECT id FROM passages WHERE said AND ${WITHIN} ORDER BY id DESC LIMIT 1 OFFSET ${UNASKED_MESSAGES}`;

const passageRow = z.object({ id: z.number(), file: z.string(), said: boolColumn, outside: boolColumn });
const wordsRow = passageRow.extend({ words: z.number(), embedded: boolColumn });
const meaningRow = passageRow.extend({ piece: z.number(), similarity: z.number() });
const textRow = z.object({ text: z.string() });
const fileRow = z.object({ file: z.string(), stamp: z.string() });
const vectorRow = textRow.extend({ vector: z.instanceof(Uint8Array) });

/** `piece` is the one that is nearest in meaning. */
export type Found = Candidate & { piece?: number };

export interface IndexedFile extends Indexed {
  folder: string;
  recallable: boolean;
}

export class IndexTables {
  readonly store: Store;
  #similarity?: Similarity;

  /** Throws an error of SQLite's for a file that is no index of this layout. */
  constructor(file: string) {
    // Made here, since SQLite would let everyone read it.
    appendFileSync(file, '', { mode: 0o600 });
    const database = new DatabaseSync(file);
    this.store = new Store(database);
    try {
      database.exec('PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON');
      if (this.store.number('PRAGMA user_version') !== LAYOUT) this.store.unflushed(() => database.exec(TABLES));
    } catch (error) {
      database.close();
      throw error;
    }
    database.function('similarity', (vector) => (vector instanceof Uint8Array && this.#similarity?.(vector)) || 0);
  }

  /** The files at or under a path, with their stamps. */
  filesUnder(path: string): z.infer<typeof fileRow>[] {
    // "0" is the character after "/".
    const under = `SELECT * FROM files WHERE file = ?1 OR (file > ?1 || '/' AND file < ?1 || '0')`;
    return path ? this.store.all(fileRow, under, path) : this.store.all(fileRow, 'SELECT * FROM files');
  }

  /** Without a stamp the file is gone. What an edit has left as it was keeps its vector. */
  renew(file: string, stamp: string | undefined, content: IndexedFile | undefined): void {
    const { store } = this;
    const vectors = this.#remove(file);
    if (stamp !== undefined) store.insert('files', { file, stamp });
    if (!content) return;
    const { folder, recallable, said, name } = content;
    for (const passage of content.passages) {
      const rowid = store.insert('passages', { file, folder, recallable, said, outside: passage.outside });
      const unmarked = unmarkedWords(`${name} ${passage.text}`);
      store.insert('words', { rowid, name: indexable(name), body: indexable(passage.text), unmarked });
      for (const text of piecesOf(content, passage))
        store.insert('pieces', { passage: rowid, said, text, vector: vectors.get(text) });
    }
  }

  hasVectors(folders: string[], unasked: boolean): boolean {
    const sql = `SELECT 1 FROM passages CROSS JOIN pieces ON passage = passages.id WHERE ${WITHIN} AND length(vector)`;
    return this.store.number(sql, JSON.stringify(folders), unasked) === 1;
  }

  holds(query: string, folders: string[], unasked: boolean): boolean {
    const sql = `SELECT 1 FROM words CROSS JOIN passages ON id = words.rowid WHERE words MATCH ? AND ${WITHIN}`;
    return this.store.number(sql, query, JSON.stringify(folders), unasked) === 1;
  }

  /** The passages of these folders that hold a word of the FTS5 `query`, or are similar. */
  find(query: string, similarity: Similarity | undefined, folders: string[], unasked: boolean): Found[] {
    const within = [JSON.stringify(folders), unasked];
    const found = new Map<number, Found>();
    const limit = unasked ? UNASKED_BY_WORDS : -1;
    for (const { embedded, ...row } of this.store.all(
      wordsRow,
      BY_WORDS,
      similarity !== undefined,
      query,
      ...within,
      limit,
    ))
      found.set(row.id, { ...row, similarity: embedded ? 0 : undefined });
    if (!similarity) return [...found.values()];
    this.#similarity = similarity;
    const afterId = (unasked && this.store.number(TOO_OLD, ...within)) || 0;
    for (const row of this.store.all(meaningRow, BY_MEANING, ...within, afterId)) {
      const known = found.get(row.id);
      if (row.similarity > (known?.similarity ?? 0)) found.set(row.id, { ...row, words: known?.words ?? 0 });
    }
    return [...found.values()];
  }

  /** How many of these folders' notes have pieces that wait for a vector. */
  waiting(folders: string[]): number {
    const sql = `SELECT count(DISTINCT file) FROM pieces INDEXED BY waiting_pieces CROSS JOIN passages ON passages.id = passage
      WHERE vector IS NULL AND ${WITHIN}`;
    return this.store.number(sql, JSON.stringify(folders), false) ?? 0;
  }

  /** A short passage whole. Of a long one, the part that is nearest in meaning and the part with the words. */
  snippet({ id, words, piece }: Found, query: string): string {
    const text = (sql: string, ...params: (string | number)[]): string =>
      oneLine(readable(this.store.get(textRow, sql, ...params)?.text ?? ''), Infinity);
    const whole = text('SELECT body AS text FROM words WHERE rowid = CAST(? AS INTEGER)', id);
    if (whole.length <= SNIPPET_CHARS) return whole;
    const around = `SELECT snippet(words, 1, '', '', '…', ?) AS text FROM words WHERE words MATCH ? AND rowid = CAST(? AS INTEGER)`;
    const nearest = piece === undefined ? '' : text('SELECT text FROM pieces WHERE id = ?', piece);
    const withWords = words > 0 ? text(around, nearest ? 12 : 64, query, id) : '';
    const repeats = nearest.includes(withWords.replaceAll('…', ''));
    return oneLine(repeats ? nearest : `${withWords} ${nearest}`, SNIPPET_CHARS);
  }

  /** Leaves no trace in the file of what has been removed. */
  purge(): void {
    this.store.database.exec("INSERT INTO words (words) VALUES ('optimize'); PRAGMA wal_checkpoint(TRUNCATE)");
  }

  /** Returns the vectors that the file had, by their text. */
  #remove(file: string): Map<string, Uint8Array> {
    const { store } = this;
    if (store.run('DELETE FROM files WHERE file = ?', file) === 0) return new Map();
    const had = store.all(
      vectorRow,
      `SELECT text, vector FROM pieces WHERE vector NOT NULL AND passage ${OF_FILE}`,
      file,
    );
    store.run(`DELETE FROM pieces WHERE passage ${OF_FILE}`, file);
    store.run(`DELETE FROM words WHERE rowid ${OF_FILE}`, file);
    store.run('DELETE FROM passages WHERE file = ?', file);
    return new Map(had.map(({ text, vector }) => [text, vector]));
  }
}
