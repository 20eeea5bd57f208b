// A hook is a secret address with a standing instruction. Its runs have a principal of their own, which has only the
// tools that were granted when it was made, and which ends with it.
import { z } from 'zod';
import { ERASED } from '../queue/transcript.ts';
import { moveChatsIn, type Readdress } from '../queue/moved-chat.ts';
import type { Clock } from '../runtime/clock.ts';
import { parseJson } from '../runtime/text.ts';
import { valuesIn, type Fits } from '../store/erasing.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, jsonColumn, type Store } from '../store/store.ts';
import { hashOf, newToken } from './tokens.ts';

export const SIGNATURES = ['github', 'standard'] as const;
/** With this a run reads a body that is too long for its prompt. */
export const BODY_TOOL = 'hooks_body';

export const hookTables: Migration[] = [
  {
    version: 2,
    sql: `CREATE TABLE hooks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, group_id TEXT NOT NULL, name TEXT NOT NULL COLLATE NOCASE,
        hash TEXT NOT NULL UNIQUE, chat TEXT NOT NULL, principal TEXT NOT NULL, prompt TEXT NOT NULL, tools TEXT NOT NULL,
        private INTEGER NOT NULL, tainted INTEGER NOT NULL, signature TEXT, signing_key TEXT, created_at INTEGER NOT NULL,
        UNIQUE (group_id, name)
      ) STRICT;
      CREATE TABLE hook_deliveries (
        task_id INTEGER PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE,
        hook_id INTEGER NOT NULL REFERENCES hooks (id) ON DELETE CASCADE,
        delivery_id TEXT, at INTEGER NOT NULL, body TEXT NOT NULL, UNIQUE (hook_id, delivery_id)
      ) STRICT;
      CREATE INDEX deliveries_by_time ON hook_deliveries (hook_id, at)`,
  },
  { version: 2, sql: 'ALTER TABLE hooks ADD COLUMN model TEXT' },
];

const hookRow = z.object({
  id: z.number(),
  groupId: z.string(),
  name: z.string(),
  /** Where its answers go. */
  chat: z.string(),
  /** Its maker, whose rights it never exceeds. */
  principal: z.string(),
  prompt: z.string(),
  /** Unset, its runs have the group's model. */
  model: z.string().optional(),
  tools: jsonColumn(z.array(z.string())),
  /** The labels of the session that wrote its prompt. */
  private: boolColumn,
  tainted: boolColumn,
  signature: z.enum(SIGNATURES).optional(),
  signingKey: z.string().optional(),
  createdAt: z.number(),
});
export type Hook = z.infer<typeof hookRow>;

export const hookPrincipal = ({ id }: Hook): string => `hook:${id}`;

export function hookIdOf(principal: string): number | undefined {
  return principal.startsWith('hook:') ? Number(principal.slice('hook:'.length)) : undefined;
}

export class Hooks {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  /** Only the secret's hash is kept, so it cannot be shown again. */
  add(fields: Omit<Hook, 'id' | 'createdAt'>): { id: number; secret: string } {
    const secret = newToken();
    return {
      id: this.#store.insert('hooks', { ...fields, hash: hashOf(secret), createdAt: this.#clock.now() }),
      secret,
    };
  }

  get(id: number): Hook | undefined {
    return this.#store.get(hookRow, 'SELECT * FROM hooks WHERE id = ?', id);
  }

  withSecret(secret: string): Hook | undefined {
    return this.#store.get(hookRow, 'SELECT * FROM hooks WHERE hash = ?', hashOf(secret));
  }

  /** Of one group, or of all. */
  list(groupId?: string): Hook[] {
    return this.#store.all(hookRow, 'SELECT * FROM hooks WHERE group_id = coalesce(?, group_id) ORDER BY id', groupId);
  }

  delete({ id }: Hook): void {
    this.#store.run('DELETE FROM hooks WHERE id = ?', id);
  }

  moveChats(readdress: Readdress): void {
    moveChatsIn(this.#store, { table: 'hooks', where: 'true' }, readdress);
  }

  /** A delivery is kept for as long as its task. */
  addDelivery(hook: Hook, delivery: { taskId: number; deliveryId?: string; body: string }): void {
    this.#store.run(
      'INSERT INTO hook_deliveries VALUES (?, ?, ?, ?, ?)',
      delivery.taskId,
      hook.id,
      delivery.deliveryId,
      this.#clock.now(),
      delivery.body,
    );
  }

  taskOfDelivery({ id }: Hook, deliveryId: string | undefined): number | undefined {
    const sql = 'SELECT task_id FROM hook_deliveries WHERE hook_id = ? AND delivery_id = ?';
    return this.#store.number(sql, id, deliveryId);
  }

  bodyOf(taskId: number): string | undefined {
    const row = z.object({ body: z.string() });
    return this.#store.get(row, 'SELECT body FROM hook_deliveries WHERE task_id = ?', taskId)?.body;
  }

  eraseBody(taskId: number, fits: Fits): void {
    const body = this.bodyOf(taskId);
    if (body !== undefined && fits(parseJson(body) === undefined ? [body] : valuesIn(body)))
      this.#store.run('UPDATE hook_deliveries SET body = ? WHERE task_id = ?', ERASED, taskId);
  }

  lastDeliveryAt({ id }: Hook): number | undefined {
    return this.#store.number('SELECT at FROM hook_deliveries WHERE hook_id = ? ORDER BY at DESC LIMIT 1', id);
  }

  /** When the group's hooks took the delivery that is this many from the newest. */
  nthNewestAt(groupId: string, nth: number, sinceMs: number): number | undefined {
    const sql = `SELECT at FROM hook_deliveries WHERE hook_id IN (SELECT id FROM hooks WHERE group_id = ?) AND at > ?
      ORDER BY at DESC LIMIT 1 OFFSET ?`;
    return this.#store.number(sql, groupId, sinceMs, nth - 1);
  }
}
