// Images and clips that are being generated for a chat. One stays here until the transaction that queues its message.
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import type { Clock } from '../runtime/clock.ts';
import type { Migration } from '../store/open.ts';
import { jsonColumn, type Store } from '../store/store.ts';

export const generationTables: Migration[] = [
  {
    version: 2,
    sql: `CREATE TABLE generations (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, request TEXT NOT NULL, job TEXT NOT NULL,
        group_id TEXT NOT NULL, chat TEXT NOT NULL, task_id INTEGER, created_at INTEGER NOT NULL
      ) STRICT`,
  },
];

const generationRow = z.object({
  id: z.number(),
  kind: z.enum(['image', 'video']),
  /** As the generating server takes it. It is kept in case that server loses the job. */
  request: jsonColumn(z.record(z.string(), z.unknown())),
  /** That server's id for it. */
  job: z.string(),
  groupId: z.string(),
  chat: z.string(),
  taskId: z.number().optional(),
  createdAt: z.number(),
});
export type Generation = z.infer<typeof generationRow>;

export class Generations extends EventEmitter<{ cancelled: [id: number] }> {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    super();
    this.#store = store;
    this.#clock = clock;
  }

  add(generation: Omit<Generation, 'id' | 'createdAt'>): Generation {
    const row = { ...generation, createdAt: this.#clock.now() };
    return { ...row, id: this.#store.insert('generations', row) };
  }

  open(groupId?: string): Generation[] {
    const sql = 'SELECT * FROM generations WHERE ?1 IS NULL OR group_id = ?1 ORDER BY id';
    return this.#store.all(generationRow, sql, groupId);
  }

  setJob(id: number, job: string): void {
    this.#store.update('generations', id, { job });
  }

  /** Returns whether it was still open. */
  remove(id: number): boolean {
    return this.#store.run('DELETE FROM generations WHERE id = ?', id) > 0;
  }

  cancel(id: number): void {
    if (this.remove(id)) this.#store.afterCommit(() => this.emit('cancelled', id));
  }
}
