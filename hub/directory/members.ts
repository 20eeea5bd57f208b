// Who is in which room. An account is in a room from the time that it writes there until it is known to have left.
// Rows belong to a chat, so a group that is given another room starts with nobody.
import { z } from 'zod';
import type { Migration } from '../store/open.ts';
import type { Store } from '../store/store.ts';
import { OWNER_ID } from './people.ts';

export const memberTables: Migration[] = [
  {
    version: 2,
    sql: `CREATE TABLE room_members (
        account TEXT NOT NULL, chat TEXT NOT NULL, checked_at INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (account, chat)
      ) STRICT, WITHOUT ROWID`,
  },
];

const idRow = z.object({ id: z.string() });
const memberRow = z.object({ account: z.string(), chat: z.string() });
export type RoomMember = z.infer<typeof memberRow>;

/** The chat `?1`, and its topics. */
const WITHIN = `instr(chat || '/', ?1 || '/') = 1`;

export class Members {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  add({ account, chat }: RoomMember): void {
    const sql = 'INSERT OR IGNORE INTO room_members (account, chat) VALUES (?, ?)';
    this.#store.unflushed(() => this.#store.run(sql, account, chat));
  }

  remove({ account, chat }: RoomMember): void {
    this.#store.run(`DELETE FROM room_members WHERE ${WITHIN} AND account = ?2`, chat, account);
  }

  /** The ids of a person's rooms. The owner, who sees every room whole, counts as being in all. */
  roomsOf(personId: string): string[] {
    const sql = `SELECT id FROM groups WHERE chat NOT NULL AND (?1 = '${OWNER_ID}' OR chat IN (
      SELECT chat FROM accounts JOIN room_members USING (account) WHERE accounts.person_id = ?1)) ORDER BY rowid`;
    return this.#store.all(idRow, sql, personId).map(({ id }) => id);
  }

  /** Those of a person's memberships that their platform has not been asked about since `sinceMs`. */
  unchecked(personId: string, sinceMs: number): RoomMember[] {
    const sql = `SELECT account, chat FROM accounts JOIN room_members USING (account) JOIN groups USING (chat)
      WHERE accounts.person_id = ? AND checked_at < ?`;
    return this.#store.all(memberRow, sql, personId, sinceMs);
  }

  markChecked({ account, chat }: RoomMember, atMs: number): void {
    const sql = 'UPDATE room_members SET checked_at = ? WHERE account = ? AND chat = ?';
    this.#store.unflushed(() => this.#store.run(sql, atMs, account, chat));
  }

  /** Follows a room, with its topics, to its new address. */
  moveChat(from: string, to: string): void {
    const sql = `UPDATE OR REPLACE room_members SET chat = ?2 || substr(chat, length(?1) + 1) WHERE ${WITHIN}`;
    this.#store.run(sql, from, to);
  }
}
