// Which OpenCode session caches which conversation, and how far it has followed it.
import { z } from 'zod';
import type { Migration } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';

export const sessionTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE opencode_sessions (
      conversation_id INTEGER PRIMARY KEY, session_id TEXT NOT NULL, message_id INTEGER NOT NULL, task_id INTEGER NOT NULL
    ) STRICT`,
  },
];

const sessionRow = z.object({ sessionId: z.string(), messageId: z.number(), taskId: z.number() });
type Session = z.infer<typeof sessionRow>;

export class Sessions {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  of(conversationId: number): Session | undefined {
    return this.#store.get(sessionRow, 'SELECT * FROM opencode_sessions WHERE conversation_id = ?', conversationId);
  }

  save(conversationId: number, { sessionId, messageId, taskId }: Session): void {
    const sql = 'INSERT OR REPLACE INTO opencode_sessions VALUES (?, ?, ?, ?)';
    this.#store.unflushed(() => this.#store.run(sql, conversationId, sessionId, messageId, taskId));
  }

  forget(conversationId: number): void {
    this.#store.run('DELETE FROM opencode_sessions WHERE conversation_id = ?', conversationId);
  }
}
