// Which groups' shells have met outside data. A workspace and a home outlast every session, so the mark does too.
// The histories that agents keep in the home have a mark of their own, since deleting them takes it off.
import { EventEmitter } from 'node:events';
import type { Migration } from '../store/open.ts';
import type { Store } from '../store/store.ts';
import type { Sandbox } from './sandbox.ts';

export const markTables: Migration[] = [
  {
    version: 2,
    // Nobody knows what a shell downloaded before there were marks.
    sql: `CREATE TABLE marked_shells (group_id TEXT PRIMARY KEY) STRICT;
      INSERT INTO marked_shells SELECT DISTINCT group_id FROM conversations;
      CREATE TABLE marked_histories (group_id TEXT PRIMARY KEY) STRICT;
      INSERT INTO marked_histories SELECT group_id FROM marked_shells`,
  },
];

export class ShellMarks extends EventEmitter<{ marked: [] }> {
  readonly #store: Store;
  readonly #sandbox?: Pick<Sandbox, 'hasOpenNetwork'>;

  constructor(store: Store, sandbox?: Pick<Sandbox, 'hasOpenNetwork'>) {
    super();
    // Each running turn listens.
    this.setMaxListeners(0);
    this.#store = store;
    this.#sandbox = sandbox;
  }

  /** This is asked before each shell starts, which is the last chance to mark one whose connections the hub will not see. */
  has(groupId: string): boolean {
    if (this.#sandbox?.hasOpenNetwork) this.set(groupId);
    return this.#stored(groupId);
  }

  /** To be called before the data can be there. */
  set(groupId: string): void {
    if (this.#stored(groupId)) return;
    this.#store.run('INSERT OR IGNORE INTO marked_shells VALUES (?)', groupId);
    this.emit('marked');
  }

  /** The owner vouches for what is there now. */
  clear(groupId: string): void {
    this.#store.run('DELETE FROM marked_shells WHERE group_id = ?', groupId);
  }

  /** Whether a history in the group's home may hold outside data. */
  hasHistory(groupId: string): boolean {
    return this.#store.number('SELECT 1 FROM marked_histories WHERE group_id = ?', groupId) === 1;
  }

  /** To be called before the data can be there. */
  setHistory(groupId: string): void {
    if (this.hasHistory(groupId)) return;
    this.#store.run('INSERT INTO marked_histories VALUES (?)', groupId);
    this.emit('marked');
  }

  /** To be called once the histories are deleted. */
  clearHistory(groupId: string): void {
    this.#store.run('DELETE FROM marked_histories WHERE group_id = ?', groupId);
  }

  #stored(groupId: string): boolean {
    return this.#store.number('SELECT 1 FROM marked_shells WHERE group_id = ?', groupId) === 1;
  }
}
