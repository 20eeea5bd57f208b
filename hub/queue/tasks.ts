// The task queue. A task stays here until the transaction that stores its reply.
import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import type { Clock } from '../runtime/clock.ts';
import { inPages, type Fits } from '../store/erasing.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, type Store } from '../store/store.ts';
import { sweep } from '../store/sweep.ts';
import { moveChatsIn, type Readdress } from './moved-chat.ts';
import { ERASED } from './transcript.ts';

/** How the id of a conversation's own agent session starts. Any other session belongs to one task and its sequels. */
export const OF_CONVERSATION = 'conversation-';

/** The kinds of work that the worker keeps apart. */
export const WORKLOADS = ['chat', 'unattended', 'background'] as const;
export type Workload = (typeof WORKLOADS)[number];

export const taskTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE tasks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, group_id TEXT NOT NULL, conversation_id INTEGER NOT NULL,
        chat TEXT NOT NULL, principal TEXT NOT NULL, by_email INTEGER NOT NULL DEFAULT 0, tainted INTEGER NOT NULL DEFAULT 0,
        unattended INTEGER NOT NULL DEFAULT 0, prompt TEXT, schedule_id INTEGER, question_id INTEGER,
        state TEXT NOT NULL DEFAULT 'waiting', runs INTEGER NOT NULL DEFAULT 0, failures INTEGER NOT NULL DEFAULT 0, result TEXT,
        due_at INTEGER NOT NULL, created_at INTEGER NOT NULL, started_at INTEGER, ended_at INTEGER
      ) STRICT;
      CREATE INDEX open_tasks ON tasks (group_id, id) WHERE ended_at IS NULL;
      CREATE INDEX failed_tasks ON tasks (id) WHERE state = 'failed';
      CREATE INDEX unattended_tasks ON tasks (group_id, created_at) WHERE unattended;
      CREATE INDEX tasks_of_question ON tasks (question_id) WHERE question_id IS NOT NULL;
      CREATE INDEX tasks_of_schedule ON tasks (schedule_id, id) WHERE schedule_id IS NOT NULL`,
  },
  {
    version: 2,
    sql: `ALTER TABLE tasks ADD COLUMN session_id TEXT NOT NULL DEFAULT '';
      ALTER TABLE tasks ADD COLUMN private INTEGER NOT NULL DEFAULT 1;
      ALTER TABLE tasks ADD COLUMN background_id INTEGER;
      ALTER TABLE tasks ADD COLUMN joined_id INTEGER;
      ALTER TABLE tasks ADD COLUMN origin_id INTEGER;
      CREATE INDEX tasks_of_background ON tasks (background_id, id) WHERE background_id IS NOT NULL;
      UPDATE tasks SET session_id = iif(
        schedule_id IS NULL AND (SELECT thread FROM conversations WHERE id = conversation_id) IS NOT NULL,
        'conversation-' || conversation_id, 'run-' || id
      ) WHERE state NOT IN ('done', 'stopped')`,
  },
  {
    version: 2,
    sql: `ALTER TABLE tasks ADD COLUMN model TEXT;
      ALTER TABLE tasks ADD COLUMN source TEXT;
      CREATE INDEX tasks_with_model ON tasks (group_id, model) WHERE model IS NOT NULL`,
  },
  {
    version: 2,
    sql: `ALTER TABLE tasks ADD COLUMN dismissed INTEGER NOT NULL DEFAULT 0;
      CREATE INDEX tasks_of_origin ON tasks (origin_id, id) WHERE origin_id IS NOT NULL`,
  },
];

/** For pruning a table with a `task_id`: the row has no task, or its task has been pruned. */
export const TASK_IS_GONE = 'NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = task_id)';

const ENDS = ['done', 'parked', 'stopped', 'failed', 'joined'] as const;
export type TaskEnd = (typeof ENDS)[number];

const taskRow = z.object({
  id: z.number(),
  /** `resume` follows an answered question, `run` is an outside client's job, and `event` comes from a server. */
  kind: z.enum(['message', 'resume', 'schedule', 'run', 'event', 'background']),
  groupId: z.string(),
  conversationId: z.number(),
  /** The agent session that it runs in. */
  sessionId: z.string(),
  /** Where the reply goes. */
  chat: z.string(),
  /** Whose rights it runs with. They are looked up when it runs. */
  principal: z.string(),
  byEmail: boolColumn,
  /** Outside data has entered it. */
  tainted: boolColumn,
  /** It holds what is not public. */
  private: boolColumn,
  /** No person is waiting for it. */
  unattended: boolColumn,
  /** What to do, for a task that people's messages do not explain. */
  prompt: z.string().optional(),
  scheduleId: z.number().optional(),
  /** The schedule or the hook that led to it, as `schedule:3` or `hook:1`, and the model that this names. */
  source: z.string().optional(),
  model: z.string().optional(),
  questionId: z.number().optional(),
  /** For a `resume`, the first of the tasks that led to it. */
  originId: z.number().optional(),
  /** The background task that it is, or goes on from. */
  backgroundId: z.number().optional(),
  /** For a `joined` task, the one whose turn its messages steered. */
  joinedId: z.number().optional(),
  /** A `failed` task is set aside: it runs again only if the owner retries it. */
  state: z.enum(['waiting', 'running', ...ENDS]),
  /** It has failed, and the owner has taken it off the list of those set aside. */
  dismissed: boolColumn,
  /** How often a turn was started for it. */
  runs: z.number(),
  failures: z.number(),
  /** The agent's answer, or why there was none. */
  result: z.string().optional(),
  dueAt: z.number(),
  createdAt: z.number(),
  startedAt: z.number().optional(),
  endedAt: z.number().optional(),
});
export type Task = z.infer<typeof taskRow>;
export type NewTask = Pick<Task, 'kind' | 'groupId' | 'conversationId' | 'chat' | 'principal'> &
  Partial<Pick<Task, 'byEmail' | 'tainted' | 'private' | 'unattended' | 'prompt' | 'dueAt' | 'source' | 'model'>> &
  Partial<Pick<Task, 'sessionId' | 'scheduleId' | 'questionId' | 'originId' | 'backgroundId'>>;

/** Whether it runs in its conversation's own session. */
export const inChat = ({ sessionId }: Task): boolean => sessionId.startsWith(OF_CONVERSATION);

const refRow = taskRow.pick({ id: true, groupId: true, sessionId: true, chat: true });
/** Enough of a task to run it or set it aside. */
export type TaskRef = z.infer<typeof refRow>;

export class Tasks extends EventEmitter<{ waiting: [groupId: string, taskId: number]; ended: [task: Task] }> {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    super();
    this.setMaxListeners(0);
    this.#store = store;
    this.#clock = clock;
  }

  add(task: NewTask): number {
    const now = this.#clock.now();
    const own = task.kind === 'message' ? OF_CONVERSATION + task.conversationId : `run-${randomUUID()}`;
    const fields = { ...task, sessionId: task.sessionId ?? own, dueAt: task.dueAt ?? now, createdAt: now };
    const id = this.#store.insert('tasks', fields);
    if (task.kind === 'background') this.#store.update('tasks', id, { backgroundId: id });
    this.announce({ id, groupId: task.groupId });
    return id;
  }

  /** Says that the task waits, or has been given another message while it does. */
  announce({ id, groupId }: Pick<Task, 'id' | 'groupId'>): void {
    this.#store.afterCommit(() => this.emit('waiting', groupId, id));
  }

  get(id: number): Task | undefined {
    return this.#store.get(taskRow, 'SELECT * FROM tasks WHERE id = ?', id);
  }

  /** Waiting and running tasks, oldest first, of one group or of all. */
  open(groupId?: string): Task[] {
    return groupId === undefined
      ? this.#store.all(taskRow, 'SELECT * FROM tasks INDEXED BY open_tasks WHERE ended_at IS NULL ORDER BY id')
      : this.#store.all(taskRow, 'SELECT * FROM tasks WHERE ended_at IS NULL AND group_id = ? ORDER BY id', groupId);
  }

  /** The newest tasks that were set aside, of one group or of all. */
  failed(limit: number, groupId?: string): Task[] {
    const sql = `SELECT * FROM tasks WHERE state = 'failed' AND NOT dismissed AND group_id = coalesce(?, group_id)
      ORDER BY id DESC LIMIT ?`;
    return this.#store.all(taskRow, sql, groupId, limit);
  }

  /** The newest tasks before an id, in any state. */
  newest(limit: number, beforeId = Number.MAX_SAFE_INTEGER): Task[] {
    return this.#store.all(taskRow, 'SELECT * FROM tasks WHERE id < ? ORDER BY id DESC LIMIT ?', beforeId, limit);
  }

  /** The id of the task that went on from a question's answer. */
  resuming(questionId: number): number | undefined {
    return this.#store.number('SELECT id FROM tasks WHERE question_id = ?', questionId);
  }

  /** The tasks that went on from this one's question, and from theirs, in order. */
  sequelsOf(originId: number): Task[] {
    return this.#store.all(taskRow, 'SELECT * FROM tasks WHERE origin_id = ? ORDER BY id', originId);
  }

  /** A schedule's newest runs, newest first. */
  ofSchedule(scheduleId: number, limit: number): Task[] {
    return this.#store.all(
      taskRow,
      'SELECT * FROM tasks WHERE schedule_id = ? ORDER BY id DESC LIMIT ?',
      scheduleId,
      limit,
    );
  }

  /** The models that a group's tasks have named. */
  modelsOf(groupId: string): string[] {
    const sql = 'SELECT DISTINCT model FROM tasks WHERE group_id = ? AND model IS NOT NULL ORDER BY model';
    return this.#store.all(z.object({ model: z.string() }), sql, groupId).map(({ model }) => model);
  }

  countUnattended(groupId: string, sinceMs: number): number {
    const sql = 'SELECT count(*) FROM tasks WHERE unattended AND group_id = ? AND created_at > ?';
    return this.#store.number(sql, groupId, sinceMs) ?? 0;
  }

  openRefs(): TaskRef[] {
    const sql =
      'SELECT id, group_id, session_id, chat FROM tasks INDEXED BY open_tasks WHERE ended_at IS NULL ORDER BY id';
    return this.#store.all(refRow, sql);
  }

  /** The group's waiting tasks of one workload, oldest first. */
  waitingRefs(groupId: string, workload: Workload): TaskRef[] {
    const sql = `SELECT id, group_id, session_id, chat FROM tasks WHERE ended_at IS NULL AND group_id = ? AND state = 'waiting'
      AND ? = CASE WHEN background_id THEN 'background' WHEN session_id GLOB '${OF_CONVERSATION}*' THEN 'chat' ELSE 'unattended' END
      ORDER BY id`;
    return this.#store.all(refRow, sql, groupId, workload);
  }

  /** The tasks that wait for this one's session, oldest first. */
  waitingIn({ groupId, sessionId }: Task): Task[] {
    const sql = `SELECT * FROM tasks WHERE ended_at IS NULL AND group_id = ? AND session_id = ? AND state = 'waiting' ORDER BY id`;
    return this.#store.all(taskRow, sql, groupId, sessionId);
  }

  /** The newest task of this person's messages in this chat that has not started. */
  unstarted({ groupId, conversationId, chat, principal }: NewTask): number | undefined {
    const sql = `SELECT id FROM tasks INDEXED BY open_tasks WHERE ended_at IS NULL AND group_id = ? AND kind = 'message'
      AND runs = 0 AND conversation_id = ? AND chat = ? AND principal = ? ORDER BY id DESC LIMIT 1`;
    return this.#store.number(sql, groupId, conversationId, chat, principal);
  }

  /** How many tasks are open. A person's unstarted messages in one chat are one, however many turns they will take. */
  countOpen(groupId: string): number {
    const sql = `SELECT count(DISTINCT iif(kind = 'message' AND runs = 0, chat || ' ' || principal, id)) FROM tasks
      WHERE ended_at IS NULL AND group_id = ?`;
    return this.#store.number(sql, groupId) ?? 0;
  }

  /** Whether a request of this person's in this chat is running, or about to. */
  isAnswering(groupId: string, principal: string, chat: string): boolean {
    const sql = `SELECT 1 FROM tasks WHERE ended_at IS NULL AND group_id = ? AND principal = ? AND chat = ?
      AND session_id GLOB '${OF_CONVERSATION}*'`;
    return this.#store.number(sql, groupId, principal, chat) === 1;
  }

  /** The task that stands for a background task now: itself, or its newest sequel. */
  latestOf(backgroundId: number): Task | undefined {
    return this.#store.get(
      taskRow,
      'SELECT * FROM tasks WHERE background_id = ? ORDER BY id DESC LIMIT 1',
      backgroundId,
    );
  }

  /** Marks the start of a turn. */
  begin(task: Task): Task {
    const started = { state: 'running', runs: task.runs + 1, startedAt: this.#clock.now() } as const;
    this.#store.unflushed(() => this.#store.update('tasks', task.id, started));
    return { ...task, ...started };
  }

  label(id: number, labels: Partial<Pick<Task, 'tainted' | 'private'>>): void {
    this.#store.update('tasks', id, labels);
  }

  dismiss(task: Task): void {
    this.#store.update('tasks', task.id, { dismissed: true });
  }

  setResult(task: Task, result: string): void {
    this.#store.update('tasks', task.id, { result });
  }

  /** Puts a task back in the queue, with this many failures against it and the cause of the last. */
  requeue(task: Task, failures: number, cause?: string): void {
    this.#store.update('tasks', task.id, {
      state: 'waiting',
      failures,
      endedAt: undefined,
      result: cause,
      dismissed: false,
    });
    this.announce(task);
  }

  end(task: Task, state: TaskEnd, result?: string): void {
    const ended = { state, result, endedAt: this.#clock.now() };
    this.#store.update('tasks', task.id, ended);
    this.#store.afterCommit(() => this.emit('ended', { ...task, ...ended }));
  }

  /** Ends a task whose messages have all gone into the running one. */
  join(task: Task, running: Task): void {
    this.#store.update('tasks', task.id, { joinedId: running.id });
    this.end({ ...task, joinedId: running.id }, 'joined', `It steered task ${running.id}.`);
  }

  /** Fails a task, even one whose row cannot be read. */
  setAside(id: number, reason: string): void {
    this.#store.update('tasks', id, { state: 'failed', result: reason, endedAt: this.#clock.now() });
    const task = this.#store.get(taskRow.nullable().catch(null), 'SELECT * FROM tasks WHERE id = ?', id);
    if (task) this.#store.afterCommit(() => this.emit('ended', task));
  }

  /** Resolves with the task once it has ended. */
  ended(id: number, signal: AbortSignal): Promise<Task> {
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        this.off('ended', check);
        signal.removeEventListener('abort', abort);
      };
      const abort = (): void => {
        finish();
        reject(signal.reason);
      };
      const check = (task: Task | undefined): void => {
        if (task?.id !== id || task.endedAt === undefined) return;
        finish();
        resolve(task);
      };
      this.on('ended', check);
      signal.addEventListener('abort', abort);
      check(this.get(id));
      if (signal.aborted) abort();
    });
  }

  pages(): Iterable<Task[]> {
    return inPages(this.#store, taskRow, 'SELECT * FROM tasks');
  }

  erase({ id, prompt, result }: Task, fits: Fits): void {
    this.#store.update('tasks', id, {
      ...(fits([prompt]) && { prompt: ERASED }),
      ...(fits([result]) && { result: ERASED }),
    });
  }

  prune(beforeMs: number, keptIds: () => number[]): Iterable<number> {
    const where = 'ended_at < ? AND id NOT IN (SELECT value FROM json_each(?))';
    const params = (): [number, string] => [beforeMs, JSON.stringify(keptIds())];
    return sweep(this.#store, { table: 'tasks', madeAt: 'created_at', beforeMs, where, params });
  }

  /** A parked or failed task can still go on, so it moves too. */
  moveChats(readdress: Readdress): void {
    moveChatsIn(this.#store, { table: 'tasks', where: `state NOT IN ('done', 'stopped', 'joined')` }, readdress);
  }
}
