// The agent sessions. Each owns its labels, its place in the transcript and its running turn, and a token resolves to
// one. Nothing looks a turn up by its group.
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import type { Labels } from '../access/flow.ts';
import type { Bearer } from '../access/tokens.ts';
import type { Questions } from '../approvals/questions.ts';
import { OF_CONVERSATION, type Task, type Tasks } from '../queue/tasks.ts';
import type { Transcript } from '../queue/transcript.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { valuesIn, type Fits } from '../store/erasing.ts';
import type { Migration } from '../store/open.ts';
import { jsonColumn, type Store } from '../store/store.ts';
import { sessionRow, type AgentSession, type Cursor } from './session.ts';
import { toolStep, Turn, type ToolStep, type TurnStart } from './turn.ts';

export const sessionTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE opencode_sessions (
      conversation_id INTEGER PRIMARY KEY, session_id TEXT NOT NULL, message_id INTEGER NOT NULL, task_id INTEGER NOT NULL
    ) STRICT`,
  },
  {
    version: 2,
    sql: `CREATE TABLE agent_sessions (
        id TEXT PRIMARY KEY, group_id TEXT NOT NULL, conversation_id INTEGER NOT NULL,
        outside INTEGER NOT NULL DEFAULT 0, private INTEGER NOT NULL DEFAULT 1, cursor TEXT
      ) STRICT;
      CREATE INDEX sessions_of_group ON agent_sessions (group_id);
      CREATE TABLE parked_turns (
        task_id INTEGER PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE, steps TEXT NOT NULL, cache_id TEXT
      ) STRICT;
      INSERT INTO agent_sessions (id, group_id, conversation_id, outside, cursor)
        SELECT 'conversation-' || id, group_id, id, id IN (SELECT conversation_id FROM tasks WHERE tainted),
          (SELECT json_object('cacheId', session_id, 'messageId', message_id, 'taskId', task_id)
            FROM opencode_sessions WHERE conversation_id = conversations.id)
        FROM conversations WHERE closed_at IS NULL;
      DROP TABLE opencode_sessions`,
  },
];

/** `cacheId` names the harness's copy that holds these steps already. */
const parkedRow = z.object({ steps: jsonColumn(z.array(toolStep)), cacheId: z.string().optional() });
export type Learnt = z.infer<typeof parkedRow>;

interface SessionDeps {
  store: Store;
  tasks: Tasks;
  transcript: Transcript;
  questions: Questions;
  log: Log;
}

export class Sessions extends EventEmitter<{ pruned: [groupId: string] }> {
  readonly #deps: SessionDeps;
  readonly #running = new Map<string, Turn>();

  constructor(deps: SessionDeps) {
    super();
    this.#deps = deps;
  }

  start(): void {
    const { tasks, transcript, questions } = this.#deps;
    tasks.on('ended', ({ groupId }) => this.#prune(groupId));
    transcript.on('closed', (_, groupId) => this.#prune(groupId));
    questions.on('closed', ({ groupId }) => this.#prune(groupId));
  }

  /** The task's session, made if need be. What the task's own text is labelled with, the session now is. */
  open(task: Task): AgentSession {
    const { store } = this.#deps;
    const { sessionId: id, groupId, conversationId } = task;
    const found = this.get(id);
    const session = found ?? { id, groupId, conversationId, outside: task.tainted, private: task.private };
    if (!found) store.unflushed(() => store.insert('agent_sessions', session));
    else if (found.outside !== task.tainted || found.private !== task.private)
      this.label(session, task.id, { outside: task.tainted, private: task.private });
    return session;
  }

  get(id: string): AgentSession | undefined {
    return this.#deps.store.get(sessionRow, 'SELECT * FROM agent_sessions WHERE id = ?', id);
  }

  ofGroup(groupId: string): AgentSession[] {
    return this.#deps.store.all(sessionRow, 'SELECT * FROM agent_sessions WHERE group_id = ?', groupId);
  }

  /** Adds labels, which nothing takes off again. The task gets them too, and passes them to whatever it writes. */
  label(session: AgentSession, taskId: number, added: Partial<Labels>): void {
    const { store, tasks } = this.#deps;
    const labels = {
      outside: session.outside || added.outside === true,
      private: session.private || added.private === true,
    };
    store.transaction(() => {
      store.update('agent_sessions', session.id, labels);
      tasks.label(taskId, { tainted: labels.outside, private: labels.private });
    });
    Object.assign(session, labels);
  }

  /** `undefined` gives up the harness's copy, so that the next turn is seeded from the transcript. */
  setCursor(session: AgentSession, to: Cursor | undefined): void {
    const { store } = this.#deps;
    store.unflushed(() => store.update('agent_sessions', session.id, { cursor: to }));
    session.cursor = to;
  }

  /** Gives up the harness's copies of these sessions, and has it delete them. A running turn may keep its own. */
  dropCopies(groupId: string, ids: string[]): void {
    const { store } = this.#deps;
    store.transaction(() => ids.forEach((id) => store.update('agent_sessions', id, { cursor: undefined })));
    this.emit('pruned', groupId);
  }

  begin(start: Omit<TurnStart, 'onLabel'>): Turn {
    const { session, caller } = start;
    const turn = new Turn({ ...start, onLabel: (added) => this.label(session, caller.taskId, added) });
    this.#running.set(session.id, turn);
    turn.signal.addEventListener('abort', () => this.#running.delete(session.id));
    return turn;
  }

  /**
   * The turn that a token acts in. An agent that serves several sessions with one token has to say which it means, by
   * its own name for it.
   */
  turnOf(bearer: Bearer, cacheId?: string): Turn | undefined {
    if (bearer.kind !== 'agent') return undefined;
    const turns = [...bearer.sessions].flatMap(([id, ownName]) =>
      cacheId === undefined || cacheId === ownName ? (this.#running.get(id) ?? []) : [],
    );
    return turns.length === 1 ? turns[0] : undefined;
  }

  turns(): Turn[] {
    return [...this.#running.values()];
  }

  /** Keeps what a parking turn has learnt, for the turn that goes on from it. */
  keepLearnt({ id, sessionId }: Task, steps: ToolStep[]): void {
    const sql = 'INSERT OR REPLACE INTO parked_turns VALUES (?, ?, ?)';
    this.#deps.store.add(sql, id, steps, this.get(sessionId)?.cursor?.cacheId);
  }

  learntBy(parkedTaskId: number): Learnt | undefined {
    return this.#deps.store.get(parkedRow, 'SELECT * FROM parked_turns WHERE task_id = ?', parkedTaskId);
  }

  eraseLearnt(parkedTaskId: number, fits: Fits): void {
    if (fits(valuesIn(JSON.stringify(this.learntBy(parkedTaskId)?.steps))))
      this.#deps.store.run('DELETE FROM parked_turns WHERE task_id = ?', parkedTaskId);
  }

  /** A session is finished when no task or question of it is open, and no message can come for it. */
  #prune(groupId: string): void {
    const { store, log } = this.#deps;
    const finished = `DELETE FROM agent_sessions WHERE group_id = ?1
      AND (NOT id GLOB '${OF_CONVERSATION}*' OR (SELECT closed_at FROM conversations WHERE id = conversation_id))
      AND id NOT IN (SELECT session_id FROM tasks WHERE ended_at IS NULL AND group_id = ?1)
      AND id NOT IN (SELECT session_id FROM tasks WHERE id IN (SELECT task_id FROM questions WHERE state = 'open'))`;
    // A resumed task that has failed can be retried.
    const unneeded = `DELETE FROM parked_turns WHERE NOT EXISTS (
      SELECT 1 FROM questions LEFT JOIN tasks ON question_id = questions.id WHERE questions.task_id = parked_turns.task_id
      AND (questions.state = 'open' OR tasks.state IN ('waiting', 'running', 'failed')))`;
    try {
      store.unflushed(() => {
        store.run(unneeded);
        if (store.run(finished, groupId) > 0) store.afterCommit(() => this.emit('pruned', groupId));
      });
    } catch (error) {
      log.warn('system', `Finished agent sessions are kept for now: ${describeError(error)}`);
    }
  }
}
