// Searches the notes by words and by meaning. Its database holds nothing that the files do not, so it may be deleted.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextLoop } from 'node:timers/promises';
import type { EmbeddingSettings } from '../../hub/config/memory.ts';
import type { Usage } from '../../hub/models/usage.ts';
import { Alarm, SECOND_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, errorCode } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { shorten } from '../../hub/runtime/text.ts';
import { Changes } from './changes.ts';
import { Vectors } from './embedding/vectors.ts';
import { IndexTables, type IndexedFile } from './index-tables.ts';
import { Notes } from './notes.ts';
import { toIndex } from './passages.ts';
import { rank, type Asking } from './ranking.ts';
import { isPinned, noteAt, type Place } from './scopes.ts';
import { anyOf } from './words.ts';

/** What is indexed in one go, while the hub does nothing else. */
const BATCH = { files: 100, passages: 500 };
/** A prompt takes in the last few changes. Behind more than that, it makes do with the index as it is. */
const UNASKED_BATCHES = 3;
/** For the question's vector, which may take the model's start. */
const WAIT_MS = { unasked: 4 * SECOND_MS, asked: 20 * SECOND_MS };
const EMBEDDED_CHARS = 1000;
/** Changes that come together are indexed together. */
const SETTLE_MS = 200;

export interface Excerpt {
  snippet: string;
  /** From 0 to 1, against the best of its kind: notes, or conversations. */
  score: number;
  outside: boolean;
}

export interface Match {
  note: Place;
  /** It shares a word with the question. */
  byWords: boolean;
  /** The best first. Only a conversation has several. */
  excerpts: Excerpt[];
}

export interface Results {
  matches: Match[];
  total: number;
}

export interface SearchOptions extends Asking {
  limit: number;
  offset?: number;
  /** Leaves out the notes that it is false for. */
  only?: (note: Place) => boolean;
}

export interface IndexDeps {
  dataDir: string;
  clock: Clock;
  log: Log;
  embedding?: EmbeddingSettings;
  /** Where the calls of an embeddings endpoint are counted. */
  usage?: Usage;
}

export class SearchIndex {
  readonly #deps: IndexDeps;
  readonly #notes: Notes;
  readonly #file: string;
  readonly #changes: Changes;
  readonly #vectors?: Vectors;
  readonly #background: Alarm;
  /** The files that differ from the index, each with its new stamp. One that is gone has none. */
  readonly #stale = new Map<string, string | undefined>();
  #tables?: IndexTables;
  #due = false;
  #closed = false;

  constructor(deps: IndexDeps) {
    const { dataDir, clock, embedding } = deps;
    const root = join(dataDir, 'memory');
    this.#deps = deps;
    this.#notes = new Notes(root);
    this.#file = join(dataDir, 'memory-index.db');
    this.#vectors = embedding && new Vectors({ ...deps, store: () => this.#tables?.store }, embedding);
    this.#changes = new Changes(root, clock, () => this.#vectors && this.#soon());
    this.#background = new Alarm(clock, () => {
      this.#due = false;
      this.update().catch((error: unknown) =>
        deps.log.warn('system', `Notes are not indexed: ${describeError(error)}`),
      );
    });
  }

  /** Why search is by words alone although a model is set. */
  get problem(): string | undefined {
    return this.#vectors?.problem;
  }

  /** `file` is relative to the memory folder, which is itself ''. */
  changed(file: string): void {
    this.#changes.mark(file);
  }

  /** Resolves when all notes are indexed, with their vectors unless the model fails. */
  async update(): Promise<void> {
    await this.#whenCurrent(Infinity, () => {});
    await this.#vectors?.fill();
  }

  /**
   * The best notes of these scopes. A search that is `unasked` leaves out the pinned notes, and those that only a search
   * may find. Any other takes words as the starts of words, if no note holds one whole.
   */
  async search(question: string, scopes: Place[], options: SearchOptions): Promise<Results> {
    const { unasked = false, offset = 0, limit, only } = options;
    const nothing = { matches: [], total: 0 };
    const queries = (unasked ? [false] : [false, true]).map((loose) => anyOf(question, { loose })).filter(Boolean);
    if (queries.length === 0) return nothing;
    const folders = scopes.map(({ folder }) => folder);
    const batches = unasked ? UNASKED_BATCHES : Infinity;
    const similarity =
      this.#vectors && (await this.#whenCurrent(0, (tables) => tables.hasVectors(folders, unasked)))
        ? await this.#vectors.similarityTo(shorten(question, EMBEDDED_CHARS), WAIT_MS[unasked ? 'unasked' : 'asked'])
        : undefined;
    const results = await this.#whenCurrent(batches, (tables) => {
      const query = queries.find((each) => tables.holds(each, folders, unasked)) ?? '""';
      const ranked = rank(tables.find(query, similarity, folders, unasked), options).flatMap((passages) => {
        const note = noteAt(passages[0]?.file ?? '');
        const scope = scopes.find(({ folder }) => folder === note?.folder);
        return note && scope ? { note: { ...scope, path: note.path }, passages } : [];
      });
      const kept = only ? ranked.values().filter(({ note }) => only(note)) : ranked.values();
      const matches = kept
        .drop(offset)
        .take(limit)
        .map(({ note, passages }) => ({
          note,
          byWords: passages.some(({ words }) => words > 0),
          excerpts: passages.map((each) => ({
            snippet: tables.snippet(each, query),
            score: each.score,
            outside: each.outside,
          })),
        }));
      return { matches: matches.toArray(), total: ranked.length };
    });
    return results ?? nothing;
  }

  /** How many notes of these scopes are found only by their words as yet. */
  waiting(scopes: Place[]): number {
    return (this.#vectors && this.#tables?.waiting(scopes.map(({ folder }) => folder))) ?? 0;
  }

  /** Takes in all changes, and leaves no trace of what they removed. */
  async purge(): Promise<void> {
    await this.#whenCurrent(Infinity, (tables) => tables.purge());
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#background.set(undefined);
    this.#changes.unwatch('');
    this.#shut();
    await this.#vectors?.close();
  }

  #soon(): void {
    if (this.#due || this.#closed) return;
    this.#due = true;
    this.#background.set(this.#deps.clock.now() + SETTLE_MS);
  }

  #shut(): void {
    this.#tables?.store.database.close();
    this.#tables = undefined;
  }

  /** `undefined` once the index is closed. An index that is broken is built again. */
  async #whenCurrent<T>(batches: number, use: (tables: IndexTables) => T): Promise<T | undefined> {
    try {
      return await this.#catchUp(batches, use);
    } catch (error) {
      this.#changes.forget();
      if (errorCode(error) !== 'ERR_SQLITE_ERROR') throw error;
      this.#deps.log.warn('system', `The memory index is being built again: ${describeError(error)}`);
      this.#shut();
      for (const suffix of ['', '-wal', '-shm']) rmSync(this.#file + suffix, { force: true });
      return this.#catchUp(batches, use);
    }
  }

  /** Works a batch at a time, and lets the hub work in between. Callers share the work. */
  async #catchUp<T>(batches: number, use: (tables: IndexTables) => T): Promise<T | undefined> {
    for (let done = 0; ; done++) {
      // The first lets in the report of an edit that was made just before.
      await nextLoop();
      if (this.#closed) return undefined;
      const opening = !this.#tables;
      const tables = (this.#tables ??= new IndexTables(this.#file));
      if (done === 0 || opening) for (const path of this.#changes.take()) this.#findStale(tables, path);
      if (this.#stale.size > 0 && (this.#vectors || done >= batches)) this.#soon();
      if (this.#stale.size === 0 || done >= batches) return use(tables);
      tables.store.unflushed(() => this.#renewBatch(tables));
    }
  }

  #findStale(tables: IndexTables, path: string): void {
    const stamps: Map<string, string | undefined> = this.#changes.look(path);
    for (const { file, stamp } of tables.filesUnder(path)) {
      if (stamps.get(file) === stamp) stamps.delete(file);
      else if (!stamps.has(file)) stamps.set(file, undefined);
    }
    for (const [file, stamp] of stamps) this.#stale.set(file, stamp);
  }

  #renewBatch(tables: IndexTables): void {
    let passages = 0;
    for (const [file, stamp] of this.#stale.entries().take(BATCH.files)) {
      this.#stale.delete(file);
      const content = stamp === undefined ? undefined : this.#contentOf(file);
      tables.renew(file, stamp, content);
      passages += content?.passages.length ?? 0;
      if (passages > BATCH.passages) return;
    }
  }

  #contentOf(file: string): IndexedFile | undefined {
    const note = noteAt(file);
    if (!note) return undefined;
    try {
      const source = this.#notes.source(note);
      const recallable = !isPinned(note) && !source?.searchOnly;
      return { ...toIndex(note, this.#notes.read(note), source), folder: note.folder, recallable };
    } catch (error) {
      this.#deps.log.warn('system', `The note ${file} is left out of searches: ${describeError(error)}`);
      return undefined;
    }
  }
}
