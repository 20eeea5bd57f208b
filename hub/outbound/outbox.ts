// Messages on their way out. Each chat is a lane whose messages leave in order, one part at a time.
import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import { outgoing, plainText, type Outgoing } from '../channels/channel.ts';
import { LOCAL_CHAT, platformOf, splitThread } from '../runtime/address.ts';
import type { Clock } from '../runtime/clock.ts';
import { inPages, type Fits } from '../store/erasing.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, jsonColumn, type Fields, type Store } from '../store/store.ts';
import { sweep } from '../store/sweep.ts';
import { moveChatsIn, type Readdress } from '../queue/moved-chat.ts';
import { TASK_IS_GONE } from '../queue/tasks.ts';
import { ERASED } from '../queue/transcript.ts';

export const outboxTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, lane TEXT NOT NULL, chat TEXT NOT NULL, message TEXT NOT NULL,
        task_id INTEGER, question_id INTEGER, state TEXT NOT NULL DEFAULT 'waiting', parts INTEGER,
        sent_parts INTEGER NOT NULL DEFAULT 0, in_doubt INTEGER NOT NULL DEFAULT 0, error TEXT,
        unread INTEGER NOT NULL DEFAULT 0, created_at INTEGER NOT NULL
      ) STRICT;
      CREATE INDEX unread ON outbox (id) WHERE unread;
      CREATE INDEX unsent ON outbox (state, lane, id) WHERE state != 'sent';
      CREATE INDEX outbox_of_task ON outbox (task_id) WHERE task_id IS NOT NULL;
      CREATE TABLE asked_parts (
        lane TEXT NOT NULL, platform_id TEXT NOT NULL, question_id INTEGER NOT NULL, PRIMARY KEY (lane, platform_id)
      ) STRICT, WITHOUT ROWID`,
  },
  {
    version: 2,
    sql: `ALTER TABLE asked_parts ADD COLUMN buttons_in TEXT;
      CREATE INDEX parts_of_question ON asked_parts (question_id)`,
  },
  {
    // A notice is a note to the terminal that is in no transcript. Of older ones, those that nobody has read are found.
    version: 2,
    sql: `ALTER TABLE outbox ADD COLUMN notice INTEGER NOT NULL DEFAULT 0;
      CREATE INDEX outbox_notices ON outbox (created_at) WHERE notice;
      UPDATE outbox SET notice = 1 WHERE unread AND message ->> 'text' IS NULL AND message ->> 'file' IS NULL
        AND message ->> 'note' NOT IN (SELECT text FROM messages WHERE role = 'hub')`,
  },
  { version: 2, sql: 'ALTER TABLE outbox ADD COLUMN dismissed INTEGER NOT NULL DEFAULT 0' },
  {
    // A message that holds what is forgotten loses its words as soon as it has left.
    version: 2,
    sql: `ALTER TABLE outbox ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0;
      CREATE TRIGGER erase_forgotten AFTER UPDATE OF forgotten, state, unread ON outbox
        WHEN new.forgotten AND new.state != 'waiting' AND NOT new.unread BEGIN
        UPDATE outbox SET message = json_object('note', '${ERASED}'), dismissed = state = 'failed' WHERE id = new.id;
      END`,
  },
];

const entryRow = z.object({
  id: z.number(),
  /** Unique beyond this database, so that a platform never mistakes a new message for a resend. */
  key: z.string(),
  lane: z.string(),
  chat: z.string(),
  message: jsonColumn(outgoing),
  taskId: z.number().optional(),
  questionId: z.number().optional(),
  state: z.enum(['waiting', 'sent', 'failed']),
  /** It has failed, and the owner has given it up. It is never sent. */
  dismissed: boolColumn,
  /** Into how many parts the channel split it. */
  parts: z.number().optional(),
  sentParts: z.number(),
  /** The next part was being sent, and may have arrived. */
  inDoubt: boolColumn,
  error: z.string().optional(),
  createdAt: z.number(),
});
/** A message in the outbox, with how far it has come. */
export type OutboxEntry = z.infer<typeof entryRow>;
export type EntryLinks = Pick<OutboxEntry, 'taskId' | 'questionId'>;

export class Outbox extends EventEmitter<{ waiting: [lane: string]; asked: [questionId: number] }> {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    super();
    this.setMaxListeners(0);
    this.#store = store;
    this.#clock = clock;
  }

  add(chat: string, message: Outgoing, { notice = false, ...links }: EntryLinks & { notice?: boolean } = {}): number {
    const lane = splitThread(chat).base;
    const id = this.#store.insert('outbox', {
      key: randomUUID(),
      lane,
      chat,
      message,
      ...links,
      unread: lane === LOCAL_CHAT,
      notice: notice && lane === LOCAL_CHAT,
      createdAt: this.#clock.now(),
    });
    this.#wake(lane);
    return id;
  }

  get(id: number): OutboxEntry | undefined {
    return this.#store.get(entryRow, 'SELECT * FROM outbox WHERE id = ?', id);
  }

  /** The chats in which something waits. */
  chats(): string[] {
    const sql = `SELECT DISTINCT lane FROM outbox WHERE state != 'sent' AND state = 'waiting'`;
    return this.#store.all(z.object({ lane: z.string() }), sql).map(({ lane }) => lane);
  }

  firstId(lane: string): number | undefined {
    return this.#store.number(
      `SELECT id FROM outbox WHERE state != 'sent' AND state = 'waiting' AND lane = ? ORDER BY id LIMIT 1`,
      lane,
    );
  }

  /** The newest messages that wait, or have failed and are not dismissed. */
  unsent(limit: number): OutboxEntry[] {
    return this.#store.all(
      entryRow,
      `SELECT * FROM outbox INDEXED BY unsent WHERE state != 'sent' AND NOT dismissed ORDER BY id DESC LIMIT ?`,
      limit,
    );
  }

  ofTask(taskId: number): OutboxEntry[] {
    return this.#store.all(entryRow, 'SELECT * FROM outbox WHERE task_id = ? ORDER BY id', taskId);
  }

  /** The terminal's messages that no terminal has shown yet. */
  unread(): OutboxEntry[] {
    return this.#store.all(entryRow, 'SELECT * FROM outbox WHERE unread ORDER BY id');
  }

  /** The newest notes to the terminal that are in no transcript, from one time up to another, oldest first. */
  notices(fromMs: number, toMs: number | undefined, limit: number): OutboxEntry[] {
    const sql =
      'SELECT * FROM outbox WHERE notice AND created_at >= ? AND created_at < ? ORDER BY created_at DESC, id DESC LIMIT ?';
    return this.#store.all(entryRow, sql, fromMs, toMs ?? Number.MAX_SAFE_INTEGER, limit).toReversed();
  }

  markRead(entries: OutboxEntry[]): void {
    this.#store.transaction(() => entries.forEach(({ id }) => this.#store.update('outbox', id, { unread: false })));
  }

  update(
    id: number,
    progress: Partial<Pick<OutboxEntry, 'state' | 'parts' | 'sentParts' | 'inDoubt' | 'error'>>,
  ): void {
    this.#store.update('outbox', id, progress);
  }

  /** Notes that the platform has taken the next part, under this id. */
  partSent(
    { id, lane, chat, message, questionId }: OutboxEntry,
    sentParts: number,
    parts: number,
    platformId: string,
  ): void {
    this.#store.transaction(() => {
      this.update(id, { sentParts, inDoubt: false, error: undefined, state: sentParts < parts ? 'waiting' : 'sent' });
      if (!questionId) return;
      // The buttons are on the last part.
      const buttonsIn = message.buttons && sentParts === parts ? chat : undefined;
      this.#store.run(
        'INSERT OR REPLACE INTO asked_parts VALUES (?, ?, ?, ?)',
        lane,
        platformId,
        questionId,
        buttonsIn,
      );
      if (buttonsIn) this.#store.afterCommit(() => this.emit('asked', questionId));
    });
  }

  /** The platform's messages that carry a question's buttons. */
  cardsOf(questionId: number): { chat: string; platformId: string }[] {
    const sql =
      'SELECT buttons_in AS chat, platform_id FROM asked_parts WHERE question_id = ? AND buttons_in IS NOT NULL';
    return this.#store.all(z.object({ chat: z.string(), platformId: z.string() }), sql, questionId);
  }

  /** The question that the hub asked in the platform's message with this id. */
  questionIn(chat: string, platformId: string): number | undefined {
    const sql = 'SELECT question_id FROM asked_parts WHERE lane = ? AND platform_id = ?';
    return this.#store.number(sql, splitThread(chat).base, platformId);
  }

  pages(): Iterable<OutboxEntry[]> {
    return inPages(this.#store, entryRow, 'SELECT * FROM outbox');
  }

  /** Erases the messages that fit. One that waits is sent first, and without `unshownToo` a terminal shows its own. */
  erase(entries: OutboxEntry[], fits: Fits, { unshownToo }: { unshownToo: boolean }): void {
    for (const { id } of entries.filter(({ message }) => fits([plainText(message)]) || fits([message.text])))
      this.#store.update('outbox', id, { forgotten: true, ...(unshownToo && { unread: false }) });
  }

  *prune(beforeMs: number): Iterable<number> {
    const where = `(state = 'sent' OR dismissed) AND NOT unread AND ${TASK_IS_GONE}`;
    yield* sweep(this.#store, { table: 'outbox', madeAt: 'created_at', beforeMs, where });
    // Questions are numbered in order, so those before the oldest one left have all gone.
    const oldest = this.#store.number('SELECT min(question_id) FROM outbox') ?? Infinity;
    yield this.#store.run('DELETE FROM asked_parts WHERE question_id < ?', oldest);
  }

  /** Whether the question's message waits or was refused, so that the whole of it cannot have been read. */
  holdsQuestion(questionId: number): boolean {
    const sql = `SELECT 1 FROM outbox WHERE state != 'sent' AND question_id = ?
      AND sent_parts + in_doubt < coalesce(parts, 1)`;
    return this.#store.number(sql, questionId) === 1;
  }

  retry(entry: OutboxEntry): void {
    this.update(entry.id, { state: 'waiting' });
    this.#wake(entry.lane);
  }

  dismiss(entry: OutboxEntry): void {
    this.#store.update('outbox', entry.id, { dismissed: true });
  }

  /** What the old address refused gets another try at the new one. Another platform splits it anew. */
  moveChats(readdress: Readdress): void {
    const more = (from: string, to: string): Fields => {
      const lane = splitThread(to).base;
      const anew = platformOf(from) === platformOf(to) ? {} : { parts: undefined, sentParts: 0 };
      this.#wake(lane);
      return { lane, state: 'waiting', unread: lane === LOCAL_CHAT, ...anew };
    };
    moveChatsIn(this.#store, { table: 'outbox', where: `state != 'sent' AND NOT dismissed`, more }, readdress);
  }

  #wake(lane: string): void {
    this.#store.afterCommit(() => this.emit('waiting', lane));
  }
}
