// What each task's turns were told from memory, kept for its trace. The rows go when their task does.
import { z } from 'zod';
import { ERASED } from '../queue/transcript.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Fits } from '../store/erasing.ts';
import type { Migration } from '../store/open.ts';
import { jsonColumn, type Store } from '../store/store.ts';

export const recallTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE recalls (
        task_id INTEGER NOT NULL REFERENCES tasks (id) ON DELETE CASCADE, at INTEGER NOT NULL, memories TEXT NOT NULL
      ) STRICT;
      CREATE INDEX recalls_of_task ON recalls (task_id)`,
  },
];

/** A pinned note is told whole in every turn, so it has no `snippet` here. */
const recalled = z.object({ source: z.string(), snippet: z.string().optional() });
export type Recalled = z.infer<typeof recalled>;

const recallRow = z.object({ at: z.number(), memories: jsonColumn(z.array(recalled)) });
const numberedRow = recallRow.pick({ memories: true }).extend({ id: z.number() });

export class Recalls {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  record(taskId: number, memories: Recalled[]): void {
    if (memories.length === 0) return;
    // Only the trace reads it, so the turn does not wait for the disk.
    this.#store.unflushed(() => this.#store.insert('recalls', { taskId, at: this.#clock.now(), memories }));
  }

  /** Erases the snippets that fit from a task's trace. */
  erase(taskId: number, fits: Fits): void {
    const holds = ({ source, snippet }: Recalled): boolean => fits([source, snippet]);
    const rows = this.#store.all(numberedRow, 'SELECT rowid AS id, memories FROM recalls WHERE task_id = ?', taskId);
    for (const { id, memories } of rows.filter((row) => row.memories.some(holds))) {
      const left = memories.map((each) => (holds(each) ? { source: 'memory', snippet: ERASED } : each));
      this.#store.run('UPDATE recalls SET memories = ? WHERE rowid = ?', JSON.stringify(left), id);
    }
  }

  ofTask(taskId: number): z.infer<typeof recallRow>[] {
    return this.#store.all(recallRow, 'SELECT * FROM recalls WHERE task_id = ? ORDER BY rowid', taskId);
  }
}
