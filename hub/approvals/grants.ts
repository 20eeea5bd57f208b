// Answers that cover later calls. A grant is for a tool, a reason and a destination, and lasts for one task, for one
// schedule or hook, or until it is withdrawn.
import { z } from 'zod';
import type { Caller } from '../access/caller.ts';
import { ANY, covers, type Effect } from '../access/flow.ts';
import type { Groups } from '../directory/groups.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Migration } from '../store/open.ts';
import type { Store } from '../store/store.ts';

export const grantTables: Migration[] = [
  {
    version: 2,
    // A grant of format 1 named only a tool. It keeps the reason and the destination of the call that it was given for
    // or, where that question has been pruned, the least that the tool can ask about.
    sql: `ALTER TABLE grants RENAME TO old_grants;
      CREATE TABLE grants (
        id INTEGER PRIMARY KEY AUTOINCREMENT, group_id TEXT NOT NULL, tool TEXT NOT NULL, reason TEXT NOT NULL,
        destination TEXT NOT NULL, definition TEXT, task_id INTEGER REFERENCES tasks (id) ON DELETE CASCADE,
        schedule_id INTEGER REFERENCES schedules (id) ON DELETE CASCADE,
        hook_id INTEGER REFERENCES hooks (id) ON DELETE CASCADE, granted_by TEXT NOT NULL, at INTEGER NOT NULL
      ) STRICT;
      CREATE INDEX grants_of_tool ON grants (group_id, tool);
      CREATE INDEX grants_of_task ON grants (task_id) WHERE task_id IS NOT NULL;
      WITH asked AS (
        SELECT old_grants.*, text, call ->> '$.args.uri' AS uri, call ->> '$.args.path' AS path, call ->> '$.args.to' AS "to",
          (SELECT iif(person_id IS NULL, 'memory://group/', 'memory://user/') FROM groups WHERE id = old_grants.group_id) AS own
        FROM old_grants LEFT JOIN questions ON questions.id = (
          SELECT max(id) FROM questions WHERE group_id = old_grants.group_id AND answer = 'always' AND call ->> 'tool' = tool)
      )
      INSERT INTO grants (group_id, tool, reason, destination, granted_by, at)
      SELECT group_id, tool,
        CASE WHEN text LIKE 'It deletes%' OR tool IN ('memory_delete', 'groups_delete') OR tool GLOB 'workspace_*' THEN 'destroys'
          WHEN text LIKE 'It changes what every%' THEN 'shares'
          WHEN tool GLOB 'messaging_*' THEN 'sends'
          WHEN tool GLOB 'memory_*' OR tool GLOB 'tasks_*' THEN 'lasts'
          ELSE 'calls' END,
        CASE WHEN tool = 'memory_delete' THEN iif(uri GLOB 'memory://*/*', substr(uri, 1, 9 + instr(substr(uri, 10), '/')), own)
          WHEN tool GLOB 'memory_*' THEN coalesce(uri, own || 'profile.md')
          WHEN tool GLOB 'workspace_*' THEN coalesce(substr(path, 1, instr(path, '/')), '')
          WHEN tool GLOB 'messaging_*' THEN coalesce((SELECT id FROM groups WHERE "to" COLLATE NOCASE IN (id, name, chat)), '')
          ELSE '' END,
        granted_by, at FROM asked;
      DROP TABLE old_grants;
      UPDATE questions SET lasting = 0 WHERE state = 'open'`,
  },
];

const grantRow = z.object({
  id: z.number(),
  groupId: z.string(),
  tool: z.string(),
  /** A kind of effect, or `ANY`. */
  reason: z.string(),
  destination: z.string(),
  /** For `reading`: a hash of the tool's definition. The grant ends when that changes. */
  definition: z.string().optional(),
  /** The first of the tasks that it lasts for. */
  taskId: z.number().optional(),
  scheduleId: z.number().optional(),
  hookId: z.number().optional(),
  grantedBy: z.string(),
  at: z.number(),
});
export type Grant = z.infer<typeof grantRow>;

export class Grants {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  add(grant: Omit<Grant, 'id' | 'at'>): void {
    const { groupId, tool, reason, destination, definition, taskId, scheduleId, hookId } = grant;
    const same = `DELETE FROM grants WHERE group_id = ? AND tool = ? AND reason = ? AND destination = ?
      AND (definition IS NULL) = ? AND task_id IS ? AND schedule_id IS ? AND hook_id IS ?`;
    this.#store.transaction(() => {
      this.#store.run(same, groupId, tool, reason, destination, definition === undefined, taskId, scheduleId, hookId);
      this.#store.insert('grants', { ...grant, at: this.#clock.now() });
    });
  }

  /** The grants for a tool that hold in the caller's task. */
  of({ groupId, taskId }: Pick<Caller, 'groupId' | 'taskId'>, tool: string): Grant[] {
    const sql = `SELECT * FROM grants WHERE group_id = ?1 AND tool = ?2
      AND (task_id IS NULL OR task_id = (SELECT coalesce(origin_id, id) FROM tasks WHERE id = ?3))
      AND (schedule_id IS NULL OR schedule_id = (SELECT schedule_id FROM tasks WHERE id = ?3))
      AND (hook_id IS NULL OR 'hook:' || hook_id = (SELECT principal FROM tasks WHERE id = ?3))`;
    return this.#store.all(grantRow, sql, groupId, tool, taskId);
  }

  covers(caller: Pick<Caller, 'groupId' | 'taskId'>, tool: string, effect: Effect): boolean {
    return this.of(caller, tool).some((grant) => covers(grant, effect));
  }

  /** The grants that can still be used, of one group or of all. */
  list(groupId?: string): Grant[] {
    const sql = `SELECT * FROM grants WHERE group_id = coalesce(?, group_id)
      AND (schedule_id IS NULL OR (SELECT state FROM schedules WHERE id = grants.schedule_id) IN ('active', 'paused'))
      AND (task_id IS NULL OR task_id IN (SELECT coalesce(origin_id, id) FROM tasks WHERE ended_at IS NULL UNION
        SELECT coalesce(origin_id, id) FROM tasks WHERE id IN (SELECT task_id FROM questions WHERE state = 'open')))
      ORDER BY id`;
    return this.#store.all(grantRow, sql, groupId);
  }

  ofSchedule(scheduleId: number): Grant[] {
    return this.#store.all(grantRow, 'SELECT * FROM grants WHERE schedule_id = ?', scheduleId);
  }

  withdraw(grants: Grant[]): void {
    this.#store.transaction(() => grants.forEach(({ id }) => this.#store.run('DELETE FROM grants WHERE id = ?', id)));
  }
}

export type GroupNames = Pick<Groups, 'nameOf'>;

/** The servers whose calls can have a group as their destination, which they give by its id. */
const TO_GROUPS = /^(messaging|tasks|groups|hooks|memory)_/;

export function destinationName(tool: string, destination: string, groups: GroupNames): string {
  return TO_GROUPS.test(tool) ? groups.nameOf(destination) : destination;
}

/** What a grant lets an agent do, in words. */
export function describeGrant(
  {
    tool,
    reason,
    destination,
    definition,
    taskId,
    scheduleId,
    hookId,
  }: Omit<Grant, 'id' | 'at' | 'groupId' | 'grantedBy'>,
  groups: GroupNames,
): string {
  const what = definition ? 'reading' : reason === ANY ? '' : reason;
  const where = destination === ANY ? 'with any arguments' : destinationName(tool, destination, groups);
  const scope = Object.entries({ task: taskId, schedule: scheduleId, hook: hookId })
    .flatMap(([kind, id]) => (id ? `, for ${kind} ${id}` : []))
    .join('');
  const detail = [what, where].filter(Boolean).join(': ');
  return `${tool}${detail && ` (${detail})`}${scope}`;
}
