// What the models were asked for: a row for each call, and totals by day that outlive those rows.
import { z } from 'zod';
import { TASK_IS_GONE } from '../queue/tasks.ts';
import { MINUTE_MS, type Clock } from '../runtime/clock.ts';
import { localDay } from '../runtime/time.ts';
import type { Migration } from '../store/open.ts';
import type { Store } from '../store/store.ts';
import { sweep } from '../store/sweep.ts';

export const usageTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE model_calls (
        id INTEGER PRIMARY KEY, at INTEGER NOT NULL, group_id TEXT NOT NULL, task_id INTEGER NOT NULL, model TEXT NOT NULL,
        status INTEGER NOT NULL, input_tokens INTEGER NOT NULL, cached_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL,
        duration_ms INTEGER NOT NULL
      ) STRICT;
      CREATE INDEX model_calls_of_task ON model_calls (task_id);
      CREATE TABLE usage_days (
        day TEXT NOT NULL, group_id TEXT NOT NULL, calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, PRIMARY KEY (day, group_id)
      ) STRICT, WITHOUT ROWID`,
  },
  {
    version: 2,
    sql: `ALTER TABLE model_calls ADD COLUMN cost REAL;
      CREATE TABLE usage_totals (
        day TEXT NOT NULL, group_id TEXT NOT NULL, model TEXT NOT NULL, source TEXT NOT NULL, calls INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL, cached_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL NOT NULL,
        unpriced_calls INTEGER NOT NULL, PRIMARY KEY (day, group_id, model, source)
      ) STRICT, WITHOUT ROWID;
      INSERT INTO usage_totals
        SELECT day, group_id, '', '', calls, input_tokens, cached_tokens, output_tokens, 0, calls FROM usage_days;
      DROP TABLE usage_days`,
  },
];

/** `cachedTokens` is the part of `inputTokens` that the provider had cached. */
const tokenCounts = z.object({ inputTokens: z.number(), cachedTokens: z.number(), outputTokens: z.number() });
export type TokenCounts = z.infer<typeof tokenCounts>;

const modelCallRow = tokenCounts.extend({
  at: z.number(),
  groupId: z.string(),
  taskId: z.number(),
  model: z.string(),
  /** The provider's HTTP status; 0 when it could not be reached. */
  status: z.number(),
  durationMs: z.number(),
  /** In dollars; unset if the price is unknown. */
  cost: z.number().optional(),
});
export type ModelCall = z.infer<typeof modelCallRow>;

const dayRow = tokenCounts.extend({
  day: z.string(),
  groupId: z.string(),
  calls: z.number(),
  /** In dollars, without the unpriced calls. */
  cost: z.number(),
  unpricedCalls: z.number(),
});
export type DayUsage = z.infer<typeof dayRow>;

/** `source` is a turn's. Either is empty where there is none, or none was recorded. */
const usageRow = dayRow.extend({ model: z.string(), source: z.string() });
export type UsageRow = z.infer<typeof usageRow>;

interface Payer {
  groupId: string;
  taskId?: number;
}

export class Usage {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #timeZone: string;
  #today = { minute: NaN, day: '' };

  constructor(store: Store, clock: Clock, timeZone: string) {
    this.#store = store;
    this.#clock = clock;
    this.#timeZone = timeZone;
  }

  today(): string {
    // Asking a time zone takes longer than the rest of a request through the proxy.
    const minute = Math.floor(this.#clock.now() / MINUTE_MS);
    if (minute !== this.#today.minute) this.#today = { minute, day: localDay(minute * MINUTE_MS, this.#timeZone) };
    return this.#today.day;
  }

  /** A call for no task is in the totals alone. */
  record(call: Omit<ModelCall, 'taskId'> & Payer, source = ''): void {
    const { groupId, model, inputTokens, cachedTokens, outputTokens, cost } = call;
    const sql = `INSERT INTO usage_totals VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?7, coalesce(?8, 0), ?8 IS NULL)
      ON CONFLICT DO UPDATE SET calls = calls + 1, input_tokens = input_tokens + ?5, cached_tokens = cached_tokens + ?6,
      output_tokens = output_tokens + ?7, cost = cost + coalesce(?8, 0), unpriced_calls = unpriced_calls + (?8 IS NULL)`;
    this.#store.unflushed(() => {
      if (call.taskId !== undefined) this.#store.insert('model_calls', { ...call });
      this.#store.run(sql, this.today(), groupId, model, source, inputTokens, cachedTokens, outputTokens, cost);
    });
  }

  /** A call of a service for speech, embeddings or images. The hub has no price for these. */
  recordUnpriced(model: string, { groupId, taskId }: Payer, source?: string): void {
    const counts = { inputTokens: 0, cachedTokens: 0, outputTokens: 0, durationMs: 0 };
    this.record({ at: this.#clock.now(), groupId, taskId, model, status: 200, ...counts }, source);
  }

  /** Totals from `day` on, oldest first, of one group or of all. */
  since(day: string, groupId?: string): DayUsage[] {
    const sql = `SELECT day, group_id, sum(calls) calls, sum(input_tokens) input_tokens, sum(cached_tokens) cached_tokens,
      sum(output_tokens) output_tokens, sum(cost) cost, sum(unpriced_calls) unpriced_calls
      FROM usage_totals WHERE day >= ? AND group_id = coalesce(?, group_id) GROUP BY day, group_id ORDER BY day, group_id`;
    return this.#store.all(dayRow, sql, day, groupId);
  }

  /** Like `since`, by model and source too. */
  itemized(day: string, groupId?: string): UsageRow[] {
    const sql = 'SELECT * FROM usage_totals WHERE day >= ? AND group_id = coalesce(?, group_id) ORDER BY day';
    return this.#store.all(usageRow, sql, day, groupId);
  }

  costSince(day: string, groupId?: string): number {
    const sql = 'SELECT sum(cost) FROM usage_totals WHERE day >= ? AND group_id = coalesce(?, group_id)';
    return rounded(this.#store.number(sql, day, groupId) ?? 0);
  }

  prune(beforeMs: number): Iterable<number> {
    return sweep(this.#store, { table: 'model_calls', madeAt: 'at', beforeMs, where: TASK_IS_GONE });
  }

  ofTask(taskId: number): ModelCall[] {
    return this.#store.all(modelCallRow, 'SELECT * FROM model_calls WHERE task_id = ? ORDER BY id', taskId);
  }
}

/** Ten times $0.10 must reach a budget of $1. */
export const rounded = (amount: number): number => Number(amount.toFixed(10));

export function totalTokens(rows: TokenCounts[]): number {
  return rows.reduce((sum, row) => sum + row.inputTokens + row.outputTokens, 0);
}
