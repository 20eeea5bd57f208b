// What has been imported. A second run adds none of it again, even what was changed or deleted here since.
import { z } from 'zod';
import type { Migration } from '../../hub/store/open.ts';
import type { Store } from '../../hub/store/store.ts';

export const importTables: Migration[] = [
  { version: 2, sql: 'CREATE TABLE imported (key TEXT PRIMARY KEY, schedule_to_resume INTEGER) STRICT' },
];

export class Ledger {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  has(key: string): boolean {
    return this.#store.number('SELECT 1 FROM imported WHERE key = ?', key) === 1;
  }

  add(key: string, scheduleToResume?: number): void {
    this.#store.run('INSERT OR IGNORE INTO imported VALUES (?, ?)', key, scheduleToResume);
  }

  /** The schedules that ran in their old home, and have not been resumed here. */
  toResume(): number[] {
    const sql = 'SELECT schedule_to_resume AS id FROM imported WHERE schedule_to_resume NOT NULL ORDER BY 1';
    return this.#store.all(z.object({ id: z.number() }), sql).map(({ id }) => id);
  }

  resumed(scheduleId: number): void {
    this.#store.run('UPDATE imported SET schedule_to_resume = NULL WHERE schedule_to_resume = ?', scheduleId);
  }
}
