// The journal as the owner may read and search it: without secrets, and without what others do in their own groups.
import { setImmediate as nextRound } from 'node:timers/promises';
import { PRIVATE, type Groups } from '../directory/groups.ts';
import type { Secrets } from '../runtime/log.ts';
import type { Fits } from '../store/erasing.ts';
import type { Store } from '../store/store.ts';
import { BLOCK_CALLS, CallIndex, kindParams, matcherOf, OF_KIND, type CallFilter } from './call-index.ts';
import { CALL_COLUMNS, callRow, type Call, type Journal } from './journal.ts';

/** One page reads no more blocks than this, however many the index names in vain. */
const READ_BLOCKS = 800;
/** The hub does other work after so many blocks are read or indexed. */
const BLOCKS_A_ROUND = 8;

interface AuditLogDeps {
  store: Store;
  journal: Journal;
  groups: Groups;
  secrets: Secrets;
}

interface Page {
  calls: Call[];
  /** The `before` of the following page, where there may be one. */
  next?: number;
}

export class AuditLog {
  readonly #deps: AuditLogDeps;
  readonly #index: CallIndex;

  constructor(deps: AuditLogDeps) {
    this.#deps = deps;
    this.#index = new CallIndex(deps.store, (groupId, text) => this.#hidden(groupId, text));
  }

  /** The calls before an id that fit the filter, newest first. */
  async page(filter: CallFilter, { limit, before = Infinity }: { limit: number; before?: number }): Promise<Page> {
    const found = Object.values(filter).some((value) => value !== undefined)
      ? await this.#search(filter, limit + 1, before)
      : { calls: this.#read({}, 0, before, limit + 1) };
    const calls = found.calls.slice(0, limit);
    return { calls, next: found.calls.length > limit ? calls.at(-1)?.id : found.next };
  }

  /** Deletes old calls, and then brings the index up to date, so that no search has more than a day's calls to add. */
  *prune(beforeMs: number): Generator<number> {
    for (const count of this.#deps.journal.prune(beforeMs)) {
      this.#index.dropReopened();
      yield count;
    }
    this.#index.dropEmptied();
    while (this.#index.addSome(BLOCKS_A_ROUND)) yield 0;
  }

  /** The calls that fit lose their words. Who called which tool, when, and how it ended stays. */
  erase(calls: Call[], fits: Fits): void {
    const { store, journal } = this.#deps;
    store.unflushed(() => this.#index.renew(calls.filter((call) => journal.erase(call, fits)).map(({ id }) => id)));
  }

  async #search(filter: CallFilter, wanted: number, before: number): Promise<Page> {
    while (this.#index.addSome(BLOCKS_A_ROUND)) await nextRound();
    const last = Math.floor((Math.min(before, Number.MAX_SAFE_INTEGER) - 1) / BLOCK_CALLS);
    const blocks = this.#index.candidates(filter, last, READ_BLOCKS);
    const matches = filter.text === undefined ? undefined : matcherOf(filter.text);
    const fitting = (from: number, to: number): Call[] =>
      this.#read(filter, from, Math.min(to, before), matches ? -1 : wanted).filter(
        ({ tool, args, detail = '' }) => matches?.(`${tool}\n${args}\n${detail}`) ?? true,
      );
    const calls = fitting(this.#index.end * BLOCK_CALLS, Infinity);
    for (const [at, block] of blocks.entries()) {
      if (calls.length >= wanted) break;
      if (at > 0 && at % BLOCKS_A_ROUND === 0) await nextRound();
      calls.push(...fitting(block * BLOCK_CALLS, (block + 1) * BLOCK_CALLS));
    }
    const reached = blocks[READ_BLOCKS - 1];
    return { calls, next: reached ? reached * BLOCK_CALLS : undefined };
  }

  #read(filter: CallFilter, fromId: number, beforeId: number, limit: number): Call[] {
    const { fromMs = -Infinity, toMs = Infinity } = filter;
    const sql = `SELECT ${CALL_COLUMNS} FROM calls WHERE ${OF_KIND} AND id >= ?5 AND id < ?6 AND at >= ?7 AND at < ?8
      ORDER BY id DESC LIMIT ?9`;
    return this.#deps.store
      .all(callRow, sql, ...kindParams(filter), fromId, beforeId, fromMs, toMs, limit)
      .map(({ args, detail, ...call }) => ({
        ...call,
        args: this.#hidden(call.groupId, args),
        detail: detail && this.#hidden(call.groupId, detail),
      }));
  }

  #hidden(groupId: string, text: string): string {
    return this.#deps.groups.isPrivate(groupId) ? PRIVATE : this.#deps.secrets.hide(text);
  }
}
