// Says which stretches of the journal may hold a match, so that a filter need not read it all. A call's write never
// touches it: whole blocks of calls are added when somebody filters, and once a day. It may name a block in vain, and
// never leaves one out.
import { z } from 'zod';
import type { Migration } from '../store/open.ts';
import type { Store } from '../store/store.ts';

/** Block `n` holds the calls whose ids, divided by this, give `n`. */
export const BLOCK_CALLS = 128;
/** A filter that fits more kinds than this fits nearly every block. */
const MAX_KINDS = 400;
const WORD_CHARS = 24;
/** Marks a block with a call that was under way, whose outcome may have come since. No word has an underscore. */
const UNFINISHED = '_unfinished';
/** Scripts without spaces, in which each character counts as a word. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;

export const callIndexTables: Migration[] = [
  {
    version: 2,
    sql: `CREATE TABLE call_blocks (id INTEGER PRIMARY KEY, first_at INTEGER NOT NULL, last_at INTEGER NOT NULL) STRICT;
      CREATE TABLE call_kinds (
        id INTEGER PRIMARY KEY, group_id TEXT NOT NULL, principal TEXT NOT NULL, tool TEXT NOT NULL, state TEXT NOT NULL,
        UNIQUE (group_id, principal, tool, state)
      ) STRICT;
      CREATE VIRTUAL TABLE call_words USING fts5 (
        words, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'"
      );
      CREATE VIRTUAL TABLE call_terms USING fts5vocab (call_words, instance)`,
  },
];

export interface CallFilter {
  group?: string;
  principals?: string[];
  /** A part of the tool's name. */
  tool?: string;
  state?: string;
  fromMs?: number;
  /** The first moment that is left out. */
  toMs?: number;
  text?: string;
}

/** What `call_kinds` and `calls` alike must hold, for the first four parameters, which `kindParams` gives. */
export const OF_KIND = `(?1 IS NULL OR group_id = ?1) AND (?2 IS NULL OR principal IN (SELECT value FROM json_each(?2)))
  AND (?3 IS NULL OR instr(lower(tool), lower(?3))) AND (?4 IS NULL OR state = ?4)`;

export function kindParams({ group, principals, tool, state }: CallFilter): (string | undefined)[] {
  return [group, principals && JSON.stringify(principals), tool, state];
}

/** Without case, accents and JSON's escapes. */
function folded(text: string): string {
  return text
    .replace(/\\(.)/g, (_, char: string) => ('nrt'.includes(char) ? ' ' : char))
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .replaceAll('ς', 'σ');
}

function wordsIn(foldedText: string): string[] {
  const words = foldedText.replace(UNSPACED, ' $& ').match(/[\p{L}\p{N}]+/gu) ?? [];
  return [...new Set(words)].map((word) => word.slice(0, WORD_CHARS).replace(/[\ud800-\udbff]$/, ''));
}

/** What was typed, as it would stand in a call's JSON. */
const typed = (query: string): string => folded(query.replaceAll('\\', '\\\\'));

/** Whether a text has each piece of the query, from the start of a word. */
export function matcherOf(query: string): (text: string) => boolean {
  const pieces = typed(query).split(/\s+/);
  const wanted = wordsIn(typed(query));
  return (text) => {
    const plain = folded(text);
    if (!pieces.every((piece) => plain.includes(piece))) return false;
    const words = wordsIn(plain);
    return wanted.every((start) => words.some((word) => word.startsWith(start)));
  };
}

const idRow = z.object({ id: z.number() });
const kindRow = z.object({
  groupId: z.string(),
  principal: z.string(),
  tool: z.string(),
  state: z.string(),
  firstAt: z.number(),
  lastAt: z.number(),
  text: z.string(),
});

export class CallIndex {
  readonly #store: Store;
  readonly #shown: (groupId: string, text: string) => string;

  /** `shown` gives what the owner may read of a group's text. Nothing else is indexed. */
  constructor(store: Store, shown: (groupId: string, text: string) => string) {
    this.#store = store;
    this.#shown = shown;
  }

  /** The first block that is not indexed. */
  get end(): number {
    return (this.#store.number('SELECT max(id) FROM call_blocks') ?? -1) + 1;
  }

  /** Adds some of the blocks that are complete, and says whether there were any. */
  addSome(maxBlocks: number): boolean {
    if (this.#nextBlock() === undefined) return false;
    this.#store.unflushed(() => {
      for (let left = maxBlocks, block; left > 0 && (block = this.#nextBlock()) !== undefined; left--) this.#add(block);
    });
    return true;
  }

  /** The indexed blocks up to `last` that may hold a match, newest first. */
  candidates(filter: CallFilter, last: number, limit: number): number[] {
    const { fromMs = -Infinity, toMs = Infinity } = filter;
    const query = this.#query(filter);
    const inTime = 'last_at >= ?2 AND first_at < ?3';
    const sql = query
      ? `SELECT id FROM call_words CROSS JOIN call_blocks ON id = call_words.rowid
          WHERE call_words MATCH ?5 AND call_words.rowid <= ?1 AND ${inTime} ORDER BY call_words.rowid DESC LIMIT ?4`
      : `SELECT id FROM call_blocks WHERE id <= ?1 AND ${inTime} ORDER BY id DESC LIMIT ?4`;
    return this.#store.all(idRow, sql, last, fromMs, toMs, limit, ...(query ? [query] : [])).map(({ id }) => id);
  }

  /** Once the newest calls are deleted, their ids are given out again. To be called at once after a deletion. */
  dropReopened(): void {
    this.#drop(`id >= (SELECT coalesce(max(id), 0) FROM calls) / ${BLOCK_CALLS}`);
  }

  /** To be called when the texts of these calls have changed. */
  renew(callIds: number[]): void {
    for (const block of new Set(callIds.map((id) => Math.floor(id / BLOCK_CALLS)))) {
      if (this.#store.run('DELETE FROM call_blocks WHERE id = ?', block) === 0) continue;
      this.#store.run('DELETE FROM call_words WHERE rowid = ?', block);
      this.#add(block);
    }
  }

  dropEmptied(): void {
    const start = `call_blocks.id * ${BLOCK_CALLS}`;
    this.#drop(`NOT EXISTS (SELECT 1 FROM calls WHERE calls.id >= ${start} AND calls.id < ${start} + ${BLOCK_CALLS})`);
  }

  #drop(where: string): void {
    this.#store.unflushed(() => {
      for (const { id } of this.#store.all(idRow, `DELETE FROM call_blocks WHERE ${where} RETURNING id`))
        this.#store.run('DELETE FROM call_words WHERE rowid = ?', id);
    });
  }

  #nextBlock(): number | undefined {
    const sql = `SELECT id / ${BLOCK_CALLS} FROM calls
      WHERE id >= ? AND id < (SELECT max(id) FROM calls) / ${BLOCK_CALLS} * ${BLOCK_CALLS} ORDER BY id LIMIT 1`;
    return this.#store.number(sql, this.end * BLOCK_CALLS);
  }

  #add(block: number): void {
    const store = this.#store;
    const sql = `SELECT group_id, principal, tool, state, min(at) AS first_at, max(at) AS last_at,
      group_concat(args || char(10) || coalesce(detail, ''), char(10)) AS text
      FROM calls WHERE id >= ?1 AND id < ?1 + ${BLOCK_CALLS} GROUP BY 1, 2, 3, 4`;
    const kinds = store.all(kindRow, sql, block * BLOCK_CALLS);
    const words = kinds.flatMap(({ groupId, principal, tool, state, text }) => {
      const known = 'SELECT id FROM call_kinds WHERE (group_id, principal, tool, state) = (?, ?, ?, ?)';
      const id =
        store.number(known, groupId, principal, tool, state) ??
        store.insert('call_kinds', { groupId, principal, tool, state });
      const marks = state === 'started' ? [`_${id}`, UNFINISHED] : [`_${id}`];
      return [...marks, ...wordsIn(folded(`${tool}\n${this.#shown(groupId, text)}`))];
    });
    const firstAt = Math.min(...kinds.map((kind) => kind.firstAt));
    store.insert('call_blocks', { id: block, firstAt, lastAt: Math.max(...kinds.map((kind) => kind.lastAt)) });
    store.run('INSERT INTO call_words (rowid, words) VALUES (?, ?)', block, words.join(' '));
  }

  /** The filter in FTS5's syntax, or nothing where any block may fit. */
  #query(filter: CallFilter): string | undefined {
    const words = wordsIn(typed(filter.text ?? ''));
    // A query would read every block's entry for each common word, before it found that another word has none.
    const begins = 'SELECT 1 FROM call_terms WHERE term >= ?1 AND term <= ?1 || char(0x10ffff) LIMIT 1';
    if (!words.every((word) => this.#store.number(begins, word))) return UNFINISHED;
    // Nearly every block has a word that starts with any two letters.
    const telling = words.filter((word) => word.length > 2 || word.search(UNSPACED) === 0);
    const conditions = telling.map((word) => `"${word}"*`);
    const params = kindParams(filter);
    if (params.some((param) => param !== undefined)) {
      const kinds = this.#store.all(idRow, `SELECT id FROM call_kinds WHERE ${OF_KIND} LIMIT ${MAX_KINDS}`, ...params);
      // No kind has the id 0.
      if (kinds.length < MAX_KINDS) conditions.push(`(${['_0', ...kinds.map(({ id }) => `_${id}`)].join(' OR ')})`);
    }
    return conditions.length > 0 ? `(${conditions.join(' AND ')}) OR ${UNFINISHED}` : undefined;
  }
}
