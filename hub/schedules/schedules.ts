import { EventEmitter } from 'node:events';
import { z } from 'zod';
import type { Migration } from '../store/open.ts';
import { boolColumn, type Store } from '../store/store.ts';
import { moveChatsIn, type Readdress } from '../queue/moved-chat.ts';

export const scheduleTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE schedules (
        id INTEGER PRIMARY KEY AUTOINCREMENT, group_id TEXT NOT NULL, chat TEXT NOT NULL, principal TEXT NOT NULL,
        by_email INTEGER NOT NULL DEFAULT 0, tainted INTEGER NOT NULL DEFAULT 0, prompt TEXT NOT NULL,
        fixed_text INTEGER NOT NULL DEFAULT 0, type TEXT NOT NULL, value TEXT NOT NULL, time_zone TEXT NOT NULL,
        context TEXT NOT NULL DEFAULT 'group', state TEXT NOT NULL DEFAULT 'active', next_run_at INTEGER,
        failures INTEGER NOT NULL DEFAULT 0
      ) STRICT;
      CREATE INDEX due_schedules ON schedules (next_run_at) WHERE state = 'active';
      CREATE INDEX schedules_of_group ON schedules (group_id, state)`,
  },
  { version: 2, sql: 'ALTER TABLE schedules ADD COLUMN private INTEGER NOT NULL DEFAULT 1' },
  { version: 2, sql: 'ALTER TABLE schedules ADD COLUMN relay TEXT' },
  { version: 2, sql: 'ALTER TABLE schedules ADD COLUMN model TEXT' },
];

export const SCHEDULE_TYPES = ['cron', 'interval', 'once'] as const;

const scheduleRow = z.object({
  id: z.number(),
  groupId: z.string(),
  chat: z.string(),
  /** Its maker, whose rights it runs with. */
  principal: z.string(),
  byEmail: boolColumn,
  /** Its prompt was written in a turn that had read outside data. */
  tainted: boolColumn,
  /** That turn had read what is not public. */
  private: boolColumn,
  prompt: z.string(),
  /** Unset, its runs have the group's model. */
  model: z.string().optional(),
  /** The prompt is sent as it is, with no model. */
  fixedText: boolColumn,
  /** Set for a reminder from another group, which goes under its maker's name: by a room that they share, or by the owner's yes. */
  relay: z.enum(['shared', 'approved']).optional(),
  type: z.enum(SCHEDULE_TYPES),
  value: z.string(),
  timeZone: z.string(),
  context: z.enum(['group', 'isolated']),
  state: z.enum(['active', 'paused', 'finished', 'cancelled']),
  nextRunAt: z.number().optional(),
  /** Failed runs in a row. */
  failures: z.number(),
});
export type Schedule = z.infer<typeof scheduleRow>;
export type NewSchedule = Omit<Schedule, 'id' | 'state' | 'failures'>;

export class Schedules extends EventEmitter<{ changed: [] }> {
  readonly #store: Store;

  constructor(store: Store) {
    super();
    this.#store = store;
  }

  add(schedule: NewSchedule): Schedule {
    const id = this.#store.insert('schedules', schedule);
    this.#changed();
    return { ...schedule, id, state: 'active', failures: 0 };
  }

  get(id: number): Schedule | undefined {
    return this.#store.get(scheduleRow, 'SELECT * FROM schedules WHERE id = ?', id);
  }

  update(schedule: Schedule, changes: Partial<Omit<Schedule, 'id'>>): Schedule {
    this.#store.update('schedules', schedule.id, changes);
    this.#changed();
    return { ...schedule, ...changes };
  }

  /** Active and paused schedules, soonest first, of all groups, or of one with those that `relayedBy` has set for others. With `ended`, finished ones follow. */
  list(filter: { groupId?: string; relayedBy?: string; ended?: boolean; limit: number }): Schedule[] {
    const sql = `SELECT * FROM schedules WHERE (group_id = coalesce(?, group_id) OR (relay NOT NULL AND principal = ?))
      AND (state IN ('active', 'paused') OR (? AND state = 'finished'))
      ORDER BY state = 'finished', next_run_at NULLS LAST, id DESC LIMIT ?`;
    return this.#store.all(scheduleRow, sql, filter.groupId, filter.relayedBy, filter.ended ?? false, filter.limit);
  }

  /** In any state. */
  ofGroup(groupId: string): Schedule[] {
    return this.#store.all(scheduleRow, 'SELECT * FROM schedules WHERE group_id = ? ORDER BY id', groupId);
  }

  count(groupId: string): number {
    return (
      this.#store.number(
        `SELECT count(*) FROM schedules WHERE group_id = ? AND state IN ('active', 'paused')`,
        groupId,
      ) ?? 0
    );
  }

  due(nowMs: number, limit: number, exceptIds: number[] = []): Schedule[] {
    const sql = `SELECT * FROM schedules WHERE state = 'active' AND next_run_at <= ?
      AND id NOT IN (SELECT value FROM json_each(?)) ORDER BY next_run_at LIMIT ?`;
    return this.#store.all(scheduleRow, sql, nowMs, JSON.stringify(exceptIds), limit);
  }

  nextDueAt(exceptIds: number[] = []): number | undefined {
    const sql = `SELECT min(next_run_at) FROM schedules WHERE state = 'active' AND id NOT IN (SELECT value FROM json_each(?))`;
    return this.#store.number(sql, JSON.stringify(exceptIds));
  }

  cancelGroup(groupId: string): void {
    this.#store.run(`UPDATE schedules SET state = 'cancelled', next_run_at = NULL WHERE group_id = ?`, groupId);
    this.#changed();
  }

  /** A schedule that has ended goes after its last run. */
  *prune(): Generator<number> {
    yield this.#store.run(`DELETE FROM schedules WHERE state IN ('finished', 'cancelled')
      AND NOT EXISTS (SELECT 1 FROM tasks WHERE schedule_id = schedules.id)`);
  }

  moveChats(readdress: Readdress): void {
    moveChatsIn(this.#store, { table: 'schedules', where: `state != 'cancelled'` }, readdress);
  }

  #changed(): void {
    this.#store.afterCommit(() => this.emit('changed'));
  }
}
