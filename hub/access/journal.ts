// Every call that reaches the gateway. It is the audit log, the source of the change list, and what keeps a
// call from running twice after a crash.
import { hash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import { TASK_IS_GONE } from '../queue/tasks.ts';
import { ERASED } from '../queue/transcript.ts';
import { MINUTE_MS, type Clock } from '../runtime/clock.ts';
import { canonicalJson, oneLine, shorten } from '../runtime/text.ts';
import { inPages, valuesIn, type Fits } from '../store/erasing.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, type Store } from '../store/store.ts';
import { sweep } from '../store/sweep.ts';
import type { Caller } from './caller.ts';

const KEPT_ARGUMENT_CHARS = 16_000;
/** What is kept of a result, and of output for a person. */
export const KEPT_CHARS = { result: 100_000, verbatim: 200_000 };
/** Calls are counted by the quarter of an hour, on which every time zone's day begins. The counts outlive the calls. */
const SLOT_MS = 15 * MINUTE_MS;

export const CALL_STATES = ['started', 'ok', 'error', 'refused', 'parked', 'replayed'] as const;

export const journalTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE calls (
        id INTEGER PRIMARY KEY, at INTEGER NOT NULL, group_id TEXT NOT NULL, principal TEXT NOT NULL, via TEXT NOT NULL,
        task_id INTEGER, run INTEGER, tool TEXT NOT NULL, args TEXT NOT NULL, fingerprint TEXT, changes INTEGER NOT NULL,
        subject TEXT, state TEXT NOT NULL, detail TEXT, result TEXT, verbatim TEXT, duration_ms INTEGER
      ) STRICT;
      CREATE INDEX calls_of_task ON calls (task_id) WHERE task_id IS NOT NULL;
      CREATE TABLE call_counts (
        slot INTEGER NOT NULL, group_id TEXT NOT NULL, calls INTEGER NOT NULL, refused INTEGER NOT NULL, PRIMARY KEY (slot, group_id)
      ) STRICT, WITHOUT ROWID;
      CREATE TRIGGER count_call AFTER INSERT ON calls BEGIN
        INSERT INTO call_counts VALUES (new.at - new.at % ${SLOT_MS}, new.group_id, 1, new.state = 'refused')
        ON CONFLICT DO UPDATE SET calls = calls + 1, refused = refused + excluded.refused;
      END`,
  },
  {
    // Format 1 kept results of any size. `octet_length` measures one without loading it.
    version: 2,
    sql: `UPDATE calls SET result = json_object(
        'content', json_array(json_object('type', 'text', 'text', 'The call was made. Its result was too large to keep.')),
        'isError', json(iif(state = 'error', 'true', 'false'))
      ) WHERE octet_length(result) > 1000000;
      UPDATE calls SET verbatim = substr(verbatim, 1, 200000) || '…' WHERE octet_length(verbatim) > 1000000`,
  },
  {
    // The owner's messages and answers pass the gateway, but nobody would count them as tool calls.
    // For a list after IN, SQLite would build a table at every call.
    version: 2,
    sql: `DROP TRIGGER count_call;
      CREATE TRIGGER count_call AFTER INSERT ON calls
        WHEN new.tool != 'admin_say' AND new.tool != 'admin_listen' AND new.tool != 'admin_decide' BEGIN
        INSERT INTO call_counts VALUES (new.at - new.at % ${SLOT_MS}, new.group_id, 1, new.state = 'refused')
        ON CONFLICT DO UPDATE SET calls = calls + 1, refused = refused + excluded.refused;
      END`,
  },
];

export const callRow = z.object({
  id: z.number(),
  at: z.number(),
  groupId: z.string(),
  principal: z.string(),
  via: z.string(),
  taskId: z.number().optional(),
  /** Which of the task's turns made it. 0 is an approved call, made before them. */
  run: z.number().optional(),
  tool: z.string(),
  /** JSON, cut short if it is very long. */
  args: z.string(),
  fingerprint: z.string().optional(),
  changes: boolColumn,
  /** What it acted on, for the change list. Unset for a call that is not listed there. */
  subject: z.string().optional(),
  /** A call that stays `started` has an unknown outcome. `replayed` was answered from an earlier row. */
  state: z.enum(CALL_STATES),
  detail: z.string().optional(),
  durationMs: z.number().optional(),
});
export type Call = z.infer<typeof callRow>;
/** All but the outputs, which can be large and are read one call at a time. */
export const CALL_COLUMNS = `id, at, group_id, principal, via, task_id, run, tool, args, fingerprint, changes, subject, state,
  detail, duration_ms`;
const outputsRow = z.object({ result: z.string().optional(), verbatim: z.string().optional() });
const outputRow = z.object({ output: z.string().optional() });

export interface CallOutcome extends Pick<Call, 'state' | 'detail' | 'durationMs'> {
  /** JSON, kept for a task's calls only. */
  result?: string;
  /** Output that the task's person is to get unedited. */
  verbatim?: string;
}

export interface CallEntry extends Pick<Call, 'tool' | 'changes' | 'subject' | 'run'> {
  caller: Caller;
  args: Record<string, unknown>;
  /** The names of arguments whose values are not kept. */
  secrets?: string[];
}

const countRow = z.object({ groupId: z.string(), calls: z.number(), refused: z.number() });

export class Journal extends EventEmitter<{ added: [entry: CallEntry]; finished: [] }> {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    super();
    this.#store = store;
    this.#clock = clock;
  }

  add(entry: CallEntry, { state, detail, result, verbatim, durationMs }: CallOutcome): number {
    const { caller, tool, changes, subject, run } = entry;
    const { groupId, principal, via, taskId } = caller;
    const args = shorten(shownArguments(entry), KEPT_ARGUMENT_CHARS);
    const fingerprint = taskId && changes ? fingerprintOf(tool, entry.args) : undefined;
    // Spelled out, since building it from the fields would cost every call more than running it does.
    const sql = `INSERT INTO calls (at, group_id, principal, via, task_id, run, tool, args, fingerprint, changes, subject,
      state, detail, result, verbatim, duration_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
    const call = [this.#clock.now(), groupId, principal, via, taskId, run, tool, args, fingerprint, changes, subject];
    const id = this.#store.add(sql, ...call, state, detail, result, verbatim, durationMs);
    this.#store.afterCommit(() => this.emit('added', entry));
    return id;
  }

  finish(id: number, { state, detail, result, verbatim, durationMs }: CallOutcome): void {
    const sql = 'UPDATE calls SET state = ?, detail = ?, result = ?, verbatim = ?, duration_ms = ? WHERE id = ?';
    this.#store.run(sql, state, detail, result, verbatim, durationMs, id);
    this.#store.afterCommit(() => this.emit('finished'));
  }

  /** How many calls each group made from one quarter of an hour up to another. */
  counts(fromMs: number, toMs: number): z.infer<typeof countRow>[] {
    const sql = `SELECT group_id, sum(calls) AS calls, sum(refused) AS refused FROM call_counts
      WHERE slot >= ? AND slot < ? GROUP BY group_id`;
    return this.#store.all(countRow, sql, fromMs, toMs);
  }

  prune(beforeMs: number): Iterable<number> {
    return sweep(this.#store, { table: 'calls', madeAt: 'at', beforeMs, where: TASK_IS_GONE });
  }

  ofTask(taskId: number): Call[] {
    return this.#store.all(callRow, `SELECT ${CALL_COLUMNS} FROM calls WHERE task_id = ? ORDER BY id`, taskId);
  }

  resultOf({ id }: Call): string | undefined {
    return this.#store.get(outputRow, 'SELECT result AS output FROM calls WHERE id = ?', id)?.output;
  }

  pages(): Iterable<Call[]> {
    return inPages(this.#store, callRow, `SELECT ${CALL_COLUMNS} FROM calls`);
  }

  /** Erases what a call came to if that fits, and all its words if its arguments do. Says whether it did either. */
  erase({ id, taskId, args, subject, detail, state }: Call, fits: Fits): boolean {
    const sql = 'SELECT result, verbatim FROM calls WHERE id = ?';
    const { result, verbatim } = (taskId && this.#store.get(outputsRow, sql, id)) || {};
    const whole = fits([...valuesIn(args), subject]);
    if (!whole && !fits([...valuesIn(result?.replaceAll('"type":"text"', '')), verbatim, detail])) return false;
    this.#store.update('calls', id, {
      ...(whole && { args: ERASED, subject: subject && ERASED }),
      detail: detail && ERASED,
      result: result && { content: [{ type: 'text', text: ERASED }], isError: state === 'error' },
      verbatim: undefined,
    });
    return true;
  }

  /** The output that a task's person gets unedited. Of a reading that was made again, only the newest counts. */
  verbatimTexts(taskId: number): string[] {
    const sql = `SELECT verbatim AS output FROM calls JOIN (
        SELECT min(id) AS first, max(id) AS newest FROM calls WHERE task_id = ? AND octet_length(verbatim) > 0
        GROUP BY iif(changes, id, tool || args)
      ) ON id = newest ORDER BY first`;
    return this.#store.all(outputRow, sql, taskId).flatMap(({ output }) => output ?? []);
  }

  lastToolOf(taskId: number): string | undefined {
    const sql = 'SELECT tool FROM calls WHERE task_id = ? ORDER BY id DESC LIMIT 1';
    return this.#store.get(callRow.pick({ tool: true }), sql, taskId)?.tool;
  }

  /** The task's changing calls that were really made before this run. */
  madeBefore(taskId: number, run: number): Call[] {
    const made = (call: Call): boolean => call.changes && ['started', 'ok', 'error'].includes(call.state);
    return this.ofTask(taskId).filter((call) => made(call) && (call.run ?? 0) < run);
  }
}

export function shownArguments({ args, secrets = [] }: Pick<CallEntry, 'args' | 'secrets'>): string {
  if (secrets.length === 0) return JSON.stringify(args);
  return JSON.stringify(args, (name, value: unknown) => (secrets.includes(name) ? '[secret]' : value));
}

export function fingerprintOf(tool: string, args: Record<string, unknown>): string {
  return hash('sha256', canonicalJson([tool, args]));
}

/** A line for each change that a task made or failed to make. */
export function changeLines(calls: Call[]): string[] {
  const lines = calls.flatMap(({ tool, subject, state, detail }) => {
    if (subject === undefined || state === 'parked' || state === 'replayed') return [];
    const what = `${tool} ${subject}`.trim();
    if (state === 'ok') return [`✓ ${what}`];
    return [state === 'started' ? `? ${what}: outcome unknown` : `✗ ${what}: ${oneLine(detail ?? 'failed', 160)}`];
  });
  return [...Map.groupBy(lines, (line) => line)].map(([line, all]) =>
    all.length > 1 ? `${line} (×${all.length})` : line,
  );
}

/** A line for each reading tool that failed and never worked, since nobody watches a schedule's run meet that. */
export function missingLines(calls: Call[]): string[] {
  const readings = calls.filter(({ subject, state }) => subject === undefined && (state === 'ok' || state === 'error'));
  return [...Map.groupBy(readings, ({ tool }) => tool)].flatMap(([tool, all]) =>
    all.some(({ state }) => state === 'ok') ? [] : `✗ ${tool}: ${oneLine(all.at(-1)?.detail ?? 'failed', 160)}`,
  );
}

/** A model's text with anything that could pass for a change line marked as the model's own claim. */
export function withoutForgedChanges(text: string): string {
  return text.replace(/^([\s*_`\\>\p{Cf}]{0,20})[✓✔✗✘]\ufe0f?(?=[\s*_`\p{Cf}]*[\w\\-]+_\w)/gmu, '$1(unverified)');
}
