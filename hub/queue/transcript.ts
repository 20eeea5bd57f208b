// What was said, by conversation. This is the truth; a harness's session is only a cache of it.
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import type { Group } from '../directory/groups.ts';
import { TIERS } from '../directory/people.ts';
import { splitThread } from '../runtime/address.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, jsonColumn, type Store } from '../store/store.ts';
import { messageFile, safeName, type MessageFile } from './files.ts';

/** Tells a model where the rest of a message is, when a prompt has only its start. */
export const IN_HISTORY = 'messaging_history has the whole message.';

/** All that is left of a message that somebody has had forgotten. */
export const ERASED = '[erased on request]';

/** How many messages of a conversation that went quiet are carried into the next. */
const TAIL_MESSAGES = 4;
/** How far back a group's messages are searched for one that is quoted. */
const QUOTABLE = 1000;

export const transcriptTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE conversations (
        id INTEGER PRIMARY KEY AUTOINCREMENT, group_id TEXT NOT NULL, thread TEXT, started_at INTEGER NOT NULL, closed_at INTEGER,
        idle INTEGER NOT NULL DEFAULT 0, saved INTEGER NOT NULL DEFAULT 0, follows_id INTEGER
      ) STRICT;
      CREATE UNIQUE INDEX open_conversations ON conversations (group_id, thread) WHERE closed_at IS NULL;
      CREATE INDEX unsaved_conversations ON conversations (id) WHERE NOT saved AND thread IS NOT NULL;
      CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, conversation_id INTEGER NOT NULL, group_id TEXT NOT NULL, chat TEXT NOT NULL,
        role TEXT NOT NULL, name TEXT, account TEXT, tier TEXT, text TEXT NOT NULL, original TEXT, quote TEXT, files TEXT,
        outside INTEGER NOT NULL DEFAULT 0, platform_id TEXT, task_id INTEGER, at INTEGER NOT NULL
      ) STRICT;
      CREATE INDEX messages_of_conversation ON messages (conversation_id, id);
      CREATE INDEX messages_of_group ON messages (group_id, id);
      CREATE INDEX messages_with_files ON messages (chat, platform_id) WHERE files IS NOT NULL;
      CREATE INDEX messages_of_task ON messages (task_id) WHERE task_id IS NOT NULL`,
  },
  // What a task wrote carries its label.
  {
    version: 2,
    sql: "UPDATE messages SET outside = 1 WHERE role != 'person' AND task_id IN (SELECT id FROM tasks WHERE tainted)",
  },
  { version: 2, sql: 'ALTER TABLE messages ADD COLUMN hub_chars INTEGER' },
  { version: 2, sql: 'ALTER TABLE messages ADD COLUMN spoken INTEGER' },
  {
    version: 2,
    sql: `ALTER TABLE conversations ADD COLUMN unlearnt INTEGER NOT NULL DEFAULT 0;
      CREATE INDEX unlearnt_conversations ON conversations (id) WHERE unlearnt`,
  },
];

const messageRow = z.object({
  id: z.number(),
  conversationId: z.number(),
  groupId: z.string(),
  chat: z.string(),
  /** `hub` marks what code wrote. */
  role: z.enum(['person', 'agent', 'hub']),
  name: z.string().optional(),
  account: z.string().optional(),
  tier: z.enum(TIERS).optional(),
  text: z.string(),
  /** How much at the end of an agent's `text` the hub has added, such as the list of changes. */
  hubChars: z.number().optional(),
  /** The whole of it, where `text` was trimmed. */
  original: z.string().optional(),
  /** The message that it replies to. */
  quote: z.string().optional(),
  files: jsonColumn(z.array(messageFile)).optional(),
  /** It came as a voice note. */
  spoken: boolColumn.optional(),
  /** It holds outside data, such as a forward. */
  outside: boolColumn,
  platformId: z.string().optional(),
  /** The task that it started, joined or came from. */
  taskId: z.number().optional(),
  at: z.number(),
});
export type Message = z.infer<typeof messageRow>;
export type NewMessage = Omit<Message, 'id' | 'at' | 'outside'> & { outside?: boolean };

/** Names one file for good, where several have the same name. */
export const fileIdOf = (message: Message, index: number): string => `m${message.id}f${index + 1}`;

const quotedRow = messageRow.pick({ chat: true, platformId: true, role: true, tier: true, outside: true });

const conversationRow = z.object({
  id: z.number(),
  groupId: z.string(),
  /** When something was last said in it. */
  lastAt: z.number(),
  closedAt: z.number().optional(),
  /** Silence closed it, not a person. */
  idle: boolColumn,
});
export type Conversation = z.infer<typeof conversationRow>;

export class Transcript extends EventEmitter<{ opened: []; closed: [conversationId: number, groupId: string] }> {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    super();
    this.#store = store;
    this.#clock = clock;
  }

  /** The open conversation of a chat: one across all of a person's chats, and one for each thread of a room. */
  conversationOf(group: Group, chat: string): number {
    const thread = group.personId ? '' : (splitThread(chat).thread ?? '');
    const sql = 'SELECT id FROM conversations WHERE group_id = ? AND thread = ? AND closed_at IS NULL';
    const open = this.#store.number(sql, group.id, thread);
    if (open !== undefined) return open;
    const last =
      'SELECT iif(idle, id, NULL) FROM conversations WHERE group_id = ? AND thread = ? ORDER BY id DESC LIMIT 1';
    const followsId = this.#store.number(last, group.id, thread);
    const id = this.#store.insert('conversations', {
      groupId: group.id,
      thread,
      followsId,
      startedAt: this.#clock.now(),
    });
    this.#store.afterCommit(() => this.emit('opened'));
    return id;
  }

  /** A conversation that belongs to no chat, for a run that starts with no history. */
  isolatedConversation(groupId: string): number {
    return this.#store.insert('conversations', { groupId, startedAt: this.#clock.now(), closedAt: this.#clock.now() });
  }

  /** After an `idle` close, the chat's next conversation starts with this one's tail. */
  close(conversationId: number, groupId: string, { idle = false } = {}): void {
    this.#store.update('conversations', conversationId, { closedAt: this.#clock.now(), idle });
    this.#store.afterCommit(() => this.emit('closed', conversationId, groupId));
  }

  /** The chats' conversations, open or closed, that are not in memory yet. */
  unsaved(): Conversation[] {
    return this.#conversations('NOT saved AND thread IS NOT NULL');
  }

  /** The saved conversations whose facts have yet to become notes, oldest first. */
  unlearnt(): Conversation[] {
    return this.#conversations('unlearnt');
  }

  markSaved(conversationId: number, { unlearnt = false } = {}): void {
    this.#store.update('conversations', conversationId, { saved: true, unlearnt });
  }

  markLearnt(conversationId: number): void {
    this.#store.update('conversations', conversationId, { unlearnt: false });
  }

  whole(conversationId: number): Message[] {
    return this.#store.all(messageRow, 'SELECT * FROM messages WHERE conversation_id = ? ORDER BY id', conversationId);
  }

  add(message: NewMessage): number {
    return this.#store.insert('messages', { ...message, at: this.#clock.now() });
  }

  get(id: number): Message | undefined {
    return this.#store.get(messageRow, 'SELECT * FROM messages WHERE id = ?', id);
  }

  erase(messages: Message[]): void {
    const nothing = { text: ERASED, hubChars: undefined, original: undefined, quote: undefined, files: undefined };
    this.#store.transaction(() => messages.forEach(({ id }) => this.#store.update('messages', id, nothing)));
  }

  /** Gives messages to another task. */
  reassign(messages: Message[], taskId: number): void {
    for (const { id } of messages) this.#store.update('messages', id, { taskId });
  }

  /** The files that came with the platform's message. */
  filesOf(chat: string, platformId: string): MessageFile[] {
    const sql = 'SELECT * FROM messages WHERE chat = ? AND platform_id = ? AND files IS NOT NULL ORDER BY id DESC';
    return this.#store.get(messageRow, sql, chat, platformId)?.files ?? [];
  }

  /** A file that was sent in the group: by `fileIdOf`, or the newest of that name. */
  findFile(groupId: string, idOrName: string): MessageFile | undefined {
    const [, messageId, place] = /^m(\d+)f(\d+)$/.exec(idOrName) ?? [];
    const name = safeName(idOrName);
    const sql = `SELECT * FROM messages WHERE group_id = ?1 AND files IS NOT NULL
      AND coalesce(id = ?2, EXISTS (SELECT 1 FROM json_each(files) WHERE value ->> 'name' = ?3)) ORDER BY id DESC LIMIT 1`;
    const files = this.#store.get(messageRow, sql, groupId, messageId && Number(messageId), name)?.files;
    return place ? files?.[Number(place) - 1] : files?.findLast((file) => file.name === name);
  }

  /** The files that people have lately sent in a conversation, or in the one whose tail it began with. Newest first. */
  recentFiles(conversationId: number): MessageFile[] {
    const sql = `SELECT * FROM messages WHERE files IS NOT NULL AND role = 'person'
      AND conversation_id IN (?1, (SELECT follows_id FROM conversations WHERE id = ?1)) ORDER BY id DESC LIMIT 20`;
    return this.#store.all(messageRow, sql, conversationId).flatMap(({ files = [] }) => files);
  }

  /** The platform's message as it was last recorded. */
  lastVersion(groupId: string, chat: string, platformId: string): Message | undefined {
    const sql = 'SELECT * FROM messages WHERE group_id = ? AND chat = ? AND platform_id = ? ORDER BY id DESC LIMIT 1';
    return this.#store.get(messageRow, sql, groupId, chat, platformId);
  }

  /** Whether the platform's message may hold outside data. The hub's own have no id here, so any recent one counts. */
  mayBeOutside(groupId: string, chat: string, platformId: string): boolean {
    const sql =
      'SELECT chat, platform_id, role, tier, outside FROM messages WHERE group_id = ? ORDER BY id DESC LIMIT ?';
    const recent = this.#store.all(quotedRow, sql, groupId, QUOTABLE).filter((each) => each.chat === chat);
    const known = recent.find((each) => each.platformId === platformId);
    if (known) return known.outside || known.tier === 'guest';
    return recent.length === 0 || recent.some(({ role, outside }) => role !== 'person' && outside);
  }

  ofTask(taskId: number): Message[] {
    return this.#store.all(messageRow, 'SELECT * FROM messages WHERE task_id = ? ORDER BY id', taskId);
  }

  /** The newest `limit` messages of a conversation after `afterId`, oldest first, with the tail that it began with. */
  latest(conversationId: number, limit: number, afterId = 0): Message[] {
    const sql = 'SELECT * FROM messages WHERE conversation_id = ? AND id > ? ORDER BY id DESC LIMIT ?';
    const own = this.#store.all(messageRow, sql, conversationId, afterId, limit);
    const followsId = this.#store.number('SELECT follows_id FROM conversations WHERE id = ?', conversationId);
    const room = Math.min(TAIL_MESSAGES, limit - own.length);
    const tail = followsId === undefined ? [] : this.#store.all(messageRow, sql, followsId, afterId, room);
    // Outside data in the tail would label the new conversation, and so every one after it.
    return [...own, ...tail.filter(({ outside }) => !outside)].toReversed();
  }

  /** Whether a guest has written in the conversation, or in the one whose tail it began with. */
  holdsGuest(conversationId: number): boolean {
    const sql = `SELECT 1 FROM messages WHERE tier = 'guest'
      AND conversation_id IN (?1, (SELECT follows_id FROM conversations WHERE id = ?1))`;
    return this.#store.number(sql, conversationId) === 1;
  }

  /** A group's newest messages across its conversations, oldest first. */
  history(groupId: string, filter: { limit: number; beforeId?: number; containing?: string }): Message[] {
    const sql = `SELECT * FROM messages WHERE group_id = ?1 AND id < ?2 AND (?3 IS NULL OR text GLOB ?3)
      ORDER BY id DESC LIMIT ?4`;
    const beforeId = filter.beforeId ?? Number.MAX_SAFE_INTEGER;
    const glob = filter.containing ? inAnyCase(filter.containing) : undefined;
    return this.#store.all(messageRow, sql, groupId, beforeId, glob, filter.limit).toReversed();
  }

  #conversations(where: string): Conversation[] {
    const sql = `SELECT id, group_id, closed_at, idle, coalesce(
        (SELECT at FROM messages WHERE conversation_id = conversations.id ORDER BY id DESC LIMIT 1), started_at) AS last_at
      FROM conversations WHERE ${where} ORDER BY id`;
    return this.#store.all(conversationRow, sql);
  }
}

/** A glob that finds the text in either case. SQLite's own `lower` knows only ASCII. */
export function inAnyCase(text: string): string {
  const either = (char: string): string => {
    const cases = [char.toLowerCase(), char.toUpperCase()].filter((each) => each.length === char.length);
    return `[${[char, ...cases].join('')}]`;
  };
  return `*${text.replace(/[\p{L}*?[]/gu, either)}*`;
}
