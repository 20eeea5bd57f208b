// Approvals and agents' questions that wait for a person.
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import { effectSchema } from '../access/flow.ts';
import { moveChatsIn, type Readdress } from '../queue/moved-chat.ts';
import { TASK_IS_GONE } from '../queue/tasks.ts';
import { ERASED } from '../queue/transcript.ts';
import { DAY_MS, type Clock } from '../runtime/clock.ts';
import { inPages, valuesIn, type Fits } from '../store/erasing.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, jsonColumn, type Store } from '../store/store.ts';
import { sweep } from '../store/sweep.ts';

export const questionTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE questions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, group_id TEXT NOT NULL, task_id INTEGER, chat TEXT NOT NULL, decider TEXT NOT NULL,
        text TEXT NOT NULL, choices TEXT, call TEXT, lasting INTEGER NOT NULL DEFAULT 0, manages INTEGER NOT NULL DEFAULT 0,
        state TEXT NOT NULL DEFAULT 'open', answer TEXT, decided_by TEXT, created_at INTEGER NOT NULL, expires_at INTEGER NOT NULL
      ) STRICT;
      CREATE INDEX open_questions ON questions (expires_at) WHERE state = 'open';
      CREATE TABLE grants (
        group_id TEXT NOT NULL, tool TEXT NOT NULL, granted_by TEXT NOT NULL, at INTEGER NOT NULL, PRIMARY KEY (group_id, tool)
      ) STRICT`,
  },
  { version: 2, sql: 'CREATE INDEX questions_of_task ON questions (task_id)' },
];

const storedCall = z.object({
  tool: z.string(),
  args: z.record(z.string(), z.unknown()),
  /** A hash of the tool's definition when the question was asked. */
  definition: z.string(),
  // What its card says, and what an answer may grant. `Assessment` tells more.
  summary: z.string().optional(),
  details: z.string().optional(),
  plan: z.unknown().optional(),
  target: z.string().optional(),
  grantsFor: z.string().optional(),
  effects: z.array(effectSchema).optional(),
  /** The server's read-only tools, each with a hash of its definition, if `reading` is offered. */
  reading: z.array(z.object({ tool: z.string(), definition: z.string() })).optional(),
});
export type StoredCall = z.infer<typeof storedCall>;

const questionRow = z.object({
  id: z.number(),
  groupId: z.string(),
  /** The task that parked. Unset when an outside client waits for the answer. */
  taskId: z.number().optional(),
  /** Where it was asked. */
  chat: z.string(),
  /** The principal whose answer counts. */
  decider: z.string(),
  /** The agent's question, or the reason for an approval. */
  text: z.string(),
  choices: jsonColumn(z.array(z.string())).optional(),
  /** Set for an approval. */
  call: jsonColumn(storedCall).optional(),
  /** An answer may cover later calls too. */
  lasting: boolColumn,
  /** It cannot be answered by email. */
  manages: boolColumn,
  state: z.enum(['open', 'answered', 'expired', 'withdrawn', 'replaced']),
  /** For an approval, a `Verdict`. */
  answer: z.string().optional(),
  decidedBy: z.string().optional(),
  createdAt: z.number(),
  expiresAt: z.number(),
});
export type Question = z.infer<typeof questionRow>;
/** What is to be asked, before it is known where. */
export type Asking = Pick<Question, 'decider' | 'text' | 'choices' | 'call'> &
  Partial<Pick<Question, 'lasting' | 'manages'>>;

export class Questions extends EventEmitter<{ opened: []; closed: [question: Question] }> {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    super();
    this.setMaxListeners(0);
    this.#store = store;
    this.#clock = clock;
  }

  add(asking: Asking, place: Pick<Question, 'groupId' | 'taskId' | 'chat'>): Question {
    const createdAt = this.#clock.now();
    const fields = { lasting: false, manages: false, ...asking, ...place, createdAt, expiresAt: createdAt + DAY_MS };
    const id = this.#store.insert('questions', fields);
    this.#store.afterCommit(() => this.emit('opened'));
    return { ...fields, id, state: 'open' };
  }

  get(id: number): Question | undefined {
    return this.#store.get(questionRow, 'SELECT * FROM questions WHERE id = ?', id);
  }

  /** Oldest first. */
  open(): Question[] {
    return this.#store.all(questionRow, `SELECT * FROM questions WHERE state = 'open' ORDER BY expires_at, id`);
  }

  /** Newest first. */
  closed(limit: number): Question[] {
    return this.#store.all(
      questionRow,
      `SELECT * FROM questions WHERE state != 'open' ORDER BY id DESC LIMIT ?`,
      limit,
    );
  }

  ofTask(taskId: number): Question[] {
    return this.#store.all(questionRow, 'SELECT * FROM questions WHERE task_id = ? ORDER BY id', taskId);
  }

  close(question: Question, end: Pick<Question, 'state' | 'answer' | 'decidedBy'>): void {
    this.#store.update('questions', question.id, end);
    this.#store.afterCommit(() => this.emit('closed', { ...question, ...end }));
  }

  pages(): Iterable<Question[]> {
    return inPages(this.#store, questionRow, 'SELECT * FROM questions');
  }

  /** Closed questions that fit lose their words. Without its definition, a call cannot be made by a retry. */
  erase(questions: Question[], fits: Fits): void {
    for (const { id, state, text, choices = [], answer, call } of questions) {
      const { args, summary, details, plan, target, effects = [] } = call ?? {};
      const ofCall = valuesIn(
        JSON.stringify([args, summary, details, plan, target, effects.map((each) => each.destination)]),
      );
      if (state === 'open' || !fits(call ? [text, ...ofCall] : [text, ...choices, answer])) continue;
      const left = call
        ? { call: { tool: call.tool, args: {}, definition: '', summary: ERASED } }
        : { choices: undefined, answer: answer && ERASED };
      this.#store.update('questions', id, { text: ERASED, ...left });
    }
  }

  prune(beforeMs: number): Iterable<number> {
    const where = `state != 'open' AND ${TASK_IS_GONE} AND NOT EXISTS (SELECT 1 FROM tasks WHERE question_id = questions.id)`;
    return sweep(this.#store, { table: 'questions', madeAt: 'created_at', beforeMs, where });
  }

  moveChats(readdress: Readdress): void {
    moveChatsIn(this.#store, { table: 'questions', where: `state = 'open'` }, readdress);
  }
}
