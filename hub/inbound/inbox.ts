// Events from channels, from the moment they are acknowledged until intake has dealt with them.
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import { inbound, type Inbound, type InboundMessage } from '../channels/channel.ts';
import type { Readdress } from '../queue/moved-chat.ts';
import { platformOf, splitThread, type Platform } from '../runtime/address.ts';
import { DAY_MS, type Clock } from '../runtime/clock.ts';
import type { Migration } from '../store/open.ts';
import { jsonColumn, type Store } from '../store/store.ts';

/** An event is known again for at least this long, however short the retention. */
const SEEN_FOR_MS = 90 * DAY_MS;
const PRUNED_AT_ONCE = 1000;

export const inboxTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, lane TEXT NOT NULL, event TEXT NOT NULL) STRICT;
      CREATE INDEX inbox_lanes ON inbox (lane, id);
      CREATE TABLE seen_events (key TEXT PRIMARY KEY, at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
      CREATE TABLE cursors (name TEXT PRIMARY KEY, cursor TEXT NOT NULL) STRICT`,
  },
  {
    version: 2,
    sql: `ALTER TABLE inbox ADD COLUMN stopped INTEGER NOT NULL DEFAULT 0;
      CREATE INDEX inbox_moves ON inbox (event ->> 'to') WHERE event ->> 'to' IS NOT NULL`,
  },
];

const keyRow = z.object({ key: z.string() });
const inboxRow = z.object({ id: z.number(), event: jsonColumn(inbound) });
export type Received = z.infer<typeof inboxRow>;

export class Inbox extends EventEmitter<{ moved: [lane: string] }> {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    super();
    this.#store = store;
    this.#clock = clock;
  }

  /** Stores an event that was not seen before, and returns its id. A chat and its threads share one lane. */
  add(event: Inbound): number | undefined {
    const key = `${platformOf(event.chat)}:${event.key}`;
    if (this.#store.run('INSERT OR IGNORE INTO seen_events VALUES (?, ?)', key, this.#clock.now()) === 0)
      return undefined;
    return this.#store.insert('inbox', { lane: splitThread(event.chat).base, event });
  }

  chats(): string[] {
    return this.#store.all(z.object({ lane: z.string() }), 'SELECT DISTINCT lane FROM inbox').map(({ lane }) => lane);
  }

  /** The lane's next event. It waits for a move to this address, without which its room would be unknown. */
  first(lane: string): Received | undefined {
    const next = this.#store.get(inboxRow, 'SELECT * FROM inbox WHERE lane = ? ORDER BY id LIMIT 1', lane);
    const moving = next && this.#store.number(`SELECT 1 FROM inbox WHERE lane != ?1 AND event ->> 'to' = ?1`, lane);
    return moving ? undefined : next;
  }

  /** The chat's next event after this id, whatever waits before it. */
  after(lane: string, id: number): Received | undefined {
    return this.#store.get(inboxRow, 'SELECT * FROM inbox WHERE lane = ? AND id > ? ORDER BY id LIMIT 1', lane, id);
  }

  /** Marks the sender's messages that a `/stop` has overtaken. */
  stopBefore(id: number, { chat, account }: InboundMessage): void {
    const sql = `UPDATE inbox SET stopped = 1 WHERE lane = ? AND id < ? AND event ->> 'chat' = ? AND event ->> 'account' = ?`;
    this.#store.run(sql, splitThread(chat).base, id, chat, account);
  }

  isStopped(id: number): boolean {
    return this.#store.number('SELECT stopped FROM inbox WHERE id = ?', id) === 1;
  }

  /** Whether the event is still there, and has not been readdressed. */
  holds({ id, event }: Received): boolean {
    return this.#store.number(`SELECT 1 FROM inbox WHERE id = ? AND event ->> 'chat' = ?`, id, event.chat) === 1;
  }

  /** Readdresses the messages that wait in a lane. */
  moveChats(from: string, readdress: Readdress): void {
    for (const { id, event } of this.#store.all(inboxRow, 'SELECT * FROM inbox WHERE lane = ?', from)) {
      const chat = readdress(event.chat);
      if (chat === undefined || event.kind !== 'message') continue;
      const lane = splitThread(chat).base;
      // In the new chat the same id would be another message's.
      const replyTo = event.replyTo && { ...event.replyTo, messageId: '' };
      this.#store.update('inbox', id, { lane, event: { ...event, chat, replyTo } });
      this.#store.afterCommit(() => this.emit('moved', lane));
    }
  }

  remove(id: number): void {
    this.#store.run('DELETE FROM inbox WHERE id = ?', id);
  }

  /** Forgets the keys of events that no platform will deliver again. Each step looks at one batch. */
  *prune(beforeMs: number): Generator<number> {
    const oldMs = Math.min(beforeMs, this.#clock.now() - SEEN_FOR_MS);
    const batch = `SELECT key FROM seen_events WHERE key > ? ORDER BY key LIMIT ${PRUNED_AT_ONCE}`;
    const remove = 'DELETE FROM seen_events WHERE key > ? AND key <= ? AND at < ?';
    for (let from = '', to; (to = this.#store.all(keyRow, batch, from).at(-1)?.key) !== undefined; from = to)
      yield this.#store.run(remove, from, to, oldMs);
  }

  cursor(platform: Platform): string | undefined {
    return this.#store.get(z.object({ cursor: z.string() }), 'SELECT cursor FROM cursors WHERE name = ?', platform)
      ?.cursor;
  }

  setCursor(platform: Platform, cursor: string): void {
    this.#store.run('INSERT OR REPLACE INTO cursors VALUES (?, ?)', platform, cursor);
  }
}
