// The database as modules use it. Columns are snake_case and fields camelCase; NULL is `undefined`.
import type { DatabaseSync, SQLInputValue, StatementSync } from 'node:sqlite';
import { setImmediate as nextRound } from 'node:timers/promises';
import { z } from 'zod';
import { parseJson } from '../runtime/text.ts';

export type Param = SQLInputValue | boolean | undefined;
/** Values of a row. Objects and arrays are stored as JSON. */
export type Fields = Record<string, Param | object>;

/** Reads a column that holds 0 or 1. */
export const boolColumn = z.number().transform(Boolean);

/** Reads a column that holds JSON. */
export function jsonColumn<T>(value: z.ZodType<T>): z.ZodType<T> {
  return z.string().transform(parseJson).pipe(value);
}

/** SQLite's codes for busy, locked, out of memory, read-only, an I/O error, a full disk and a file that does not open. */
const OUTAGES = new Set([5, 6, 7, 8, 10, 13, 14]);

/** Whether the store has failed for a cause outside the statement, so that the same one can succeed later. */
export function isOutage(error: unknown): boolean {
  return OUTAGES.has(sqliteCode(error));
}

/** Whether another process holds the database's lock. */
export function isBusy(error: unknown): boolean {
  return sqliteCode(error) === 5;
}

function sqliteCode(error: unknown): number {
  return error instanceof Error && 'errcode' in error ? Number(error.errcode) & 0xff : 0;
}

interface Prepared {
  statement: StatementSync;
  fields: string[];
  /** What is not plainly a read, or a transaction's start or end, counts as a write. */
  kind: 'reads' | 'frames' | 'writes';
}

/** How long `cached` may miss what another process has changed. */
const CACHED_MS = 1000;

export class Store {
  readonly database: DatabaseSync;
  readonly #statements = new Map<string, Prepared>();

  /** Whether commits wait for the disk. */
  #flushing = true;
  /** What waits for the open transaction; `undefined` outside one. */
  #afterCommit?: (() => void)[];
  #batch?: { jobs: (() => void)[]; committed: Promise<void> };
  /** Grows whenever a row that was read earlier may have changed. */
  #writes = 0;

  constructor(database: DatabaseSync) {
    this.database = database;
  }

  all<T>(row: z.ZodType<T>, sql: string, ...params: Param[]): T[] {
    const { statement, fields } = this.#prepare(sql);
    return statement.all(...params.map(toSql)).map((found) => row.parse(toFields(found, fields)));
  }

  get<T>(row: z.ZodType<T>, sql: string, ...params: Param[]): T | undefined {
    const { statement, fields } = this.#prepare(sql);
    const found = statement.get(...params.map(toSql));
    return found && row.parse(toFields(found, fields));
  }

  /**
   * A `get` by one key, for rows that every request reads. It keeps what it finds until anything is written, so the
   * rows are shared and must not be changed. What a transaction sees is not kept.
   */
  cached<T>(row: z.ZodType<T>, sql: string): (key: string | number) => T | undefined {
    const rows = new Map<string | number, T>();
    let valid = { writes: 0, until: 0 };
    return (key) => {
      if (this.#afterCommit) return this.get(row, sql, key);
      const now = performance.now();
      if (valid.writes !== this.#writes || valid.until < now) {
        rows.clear();
        valid = { writes: this.#writes, until: now + CACHED_MS };
      }
      const found = rows.get(key) ?? this.get(row, sql, key);
      if (found !== undefined) rows.set(key, found);
      return found;
    };
  }

  /** The first column of the first row, for `count(*)`, `min(…)` and ids. */
  number(sql: string, ...params: Param[]): number | undefined {
    const [value] = Object.values(this.#prepare(sql).statement.get(...params.map(toSql)) ?? {});
    return typeof value === 'number' ? value : undefined;
  }

  /** Returns how many rows changed. */
  run(sql: string, ...params: Param[]): number {
    return Number(this.#prepare(sql).statement.run(...params.map(toSql)).changes);
  }

  /** Runs an INSERT, and returns the new row's id. */
  add(sql: string, ...params: Fields[string][]): number {
    return Number(this.#prepare(sql).statement.run(...params.map(toSql)).lastInsertRowid);
  }

  /** Returns the new row's id. An `undefined` field takes its column's default. */
  insert(table: string, fields: Fields): number {
    const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
    const columns = entries.map(([name]) => columnOf(name)).join(', ');
    const sql = `INSERT INTO ${table} (${columns}) VALUES (${entries.map(() => '?').join(', ')})`;
    return this.add(sql, ...entries.map(([, value]) => value));
  }

  /** Sets the given fields of one row. An `undefined` field becomes NULL. */
  update(table: string, id: number | string, fields: Fields): void {
    const settings = Object.keys(fields).map((name) => `${columnOf(name)} = ?`);
    if (settings.length === 0) return;
    this.run(`UPDATE ${table} SET ${settings.join(', ')} WHERE id = ?`, ...Object.values(fields).map(toSql), id);
  }

  /** All of `work` is stored, or none of it. It must not be async. Transactions nest. */
  transaction<T>(work: () => T): T {
    return this.#transaction(work, true);
  }

  /**
   * A transaction that does not wait for the disk. It survives a crash of the hub, and the next ordinary commit makes it
   * safe from a power cut too. It is for steps that are redone from stored rows, and that nobody outside has seen yet.
   */
  unflushed<T>(work: () => T): T {
    return this.#transaction(work, false);
  }

  /**
   * Runs `work` in one unflushed transaction with all else batched in this round of the event loop. If one fails, all do.
   * It is for the journal, and must change no row that `cached` reads.
   */
  async batched<T>(work: () => T): Promise<T> {
    const jobs: (() => void)[] = [];
    const batch = (this.#batch ??= { jobs, committed: nextRound().then(() => this.#commitBatch(jobs)) });
    const result = new Promise<T>((resolve) => batch.jobs.push(() => resolve(work())));
    await batch.committed;
    return result;
  }

  /** Runs `action` once what has been written is safe, and never if it is rolled back. Events go this way. */
  afterCommit(action: () => void): void {
    if (this.#afterCommit) this.#afterCommit.push(action);
    else action();
  }

  /** What is batched is stored first, also by a call that has only just been cut off. */
  async close(): Promise<void> {
    await nextRound();
    // A failure goes to whoever batched the work.
    await this.#batch?.committed.catch(() => {});
    this.database.close();
  }

  #transaction<T>(work: () => T, flushed: boolean): T {
    const outer = this.#afterCommit;
    const waiting: (() => void)[] = [];
    this.#prepare(outer ? 'SAVEPOINT nested' : 'BEGIN IMMEDIATE', flushed).statement.run();
    this.#afterCommit = waiting;
    let result: T;
    try {
      result = work();
      this.run(outer ? 'RELEASE nested' : 'COMMIT');
    } catch (error) {
      // SQLite rolls back by itself on some errors, such as a full disk.
      if (this.database.isTransaction) this.database.exec(outer ? 'ROLLBACK TO nested; RELEASE nested' : 'ROLLBACK');
      throw error;
    } finally {
      this.#afterCommit = outer;
    }
    for (const action of waiting) this.afterCommit(action);
    return result;
  }

  #commitBatch(jobs: (() => void)[]): void {
    this.#batch = undefined;
    this.unflushed(() => {
      const writes = this.#writes;
      for (const job of jobs) job();
      this.#writes = writes;
    });
  }

  /** Every statement passes here just before it runs. Outside a transaction, `flushed` holds for its commit. */
  #prepare(sql: string, flushed = true): Prepared {
    const prepared = this.#statements.get(sql) ?? this.#compile(sql);
    if (prepared.kind === 'writes') this.#writes++;
    if (prepared.kind !== 'reads' && !this.#afterCommit && flushed !== this.#flushing) {
      // SQLite applies this pragma when it is compiled, so it cannot be a prepared statement.
      this.database.exec(`PRAGMA synchronous = ${flushed ? 'FULL' : 'NORMAL'}`);
      this.#flushing = flushed;
    }
    return prepared;
  }

  #compile(sql: string): Prepared {
    const statement = this.database.prepare(compiledOnce(sql));
    const fields = statement
      .columns()
      .map(({ name }) => name.replace(/_(.)/g, (_, char: string) => char.toUpperCase()));
    const kind = sql.startsWith('SELECT') ? 'reads' : /^(BEGIN|COMMIT)/.test(sql) ? 'frames' : 'writes';
    const prepared: Prepared = { statement, fields, kind };
    this.#statements.set(sql, prepared);
    return prepared;
  }
}

/**
 * SQLite compiles a statement again at every run if a bound value could change its plan, which takes ten times as long
 * as most queries here. A value inside an expression is not looked at.
 */
function compiledOnce(sql: string): string {
  return sql.replace(/(?<=[=<>] )\?/g, '+?').replace(/\bLIMIT \?\d*/g, '$& + 0');
}

function columnOf(field: string): string {
  return `"${field.replace(/[A-Z]/g, (char) => `_${char.toLowerCase()}`)}"`;
}

function toSql(value: Fields[string]): SQLInputValue {
  if (value === undefined || value === null) return null;
  if (typeof value === 'boolean') return Number(value);
  return typeof value === 'object' && !(value instanceof Uint8Array) ? JSON.stringify(value) : value;
}

function toFields(row: Record<string, unknown>, fields: string[]): Record<string, unknown> {
  const values = Object.values(row);
  const named: Record<string, unknown> = {};
  for (const [index, field] of fields.entries()) named[field] = values[index] ?? undefined;
  return named;
}
