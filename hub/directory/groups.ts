// A group is the unit of isolation. Its id names its folders and volumes, so an id is never given out twice.
import { EventEmitter } from 'node:events';
import { z } from 'zod';
import { HARNESSES } from '../config/agents.ts';
import { splitThread } from '../runtime/address.ts';
import { Refusal } from '../runtime/errors.ts';
import { matchesGlobs } from '../runtime/text.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, jsonColumn, type Store } from '../store/store.ts';
import { freeId } from './ids.ts';

export const MAIN_GROUP = 'main';
/** Stands in a listing for what was said or done in somebody else's personal group. */
export const PRIVATE = '(private)';

export const groupTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE groups (
      id TEXT PRIMARY KEY, name TEXT NOT NULL, person_id TEXT, chat TEXT UNIQUE,
      is_admin INTEGER NOT NULL DEFAULT 0, "trigger" TEXT, always_respond INTEGER NOT NULL DEFAULT 0,
      model TEXT, harness TEXT, tools TEXT, daily_tokens INTEGER, browser INTEGER NOT NULL DEFAULT 0,
      newcomer_tier TEXT NOT NULL DEFAULT 'guest', deleted INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE TABLE initial_rooms (chat TEXT PRIMARY KEY) STRICT`,
  },
  {
    version: 2,
    sql: 'ALTER TABLE groups ADD COLUMN daily_budget REAL; ALTER TABLE groups ADD COLUMN monthly_budget REAL',
  },
];

const groupRow = z.object({
  id: z.string(),
  name: z.string(),
  /** Set for a personal group. */
  personId: z.string().optional(),
  /** Set for a room. */
  chat: z.string().optional(),
  isAdmin: boolColumn,
  trigger: z.string().optional(),
  alwaysRespond: boolColumn,
  model: z.string().optional(),
  harness: z.enum(HARNESSES).optional(),
  /** Globs of the tools that its agent may use; unset means all that it is offered. */
  tools: jsonColumn(z.array(z.string())).optional(),
  dailyTokens: z.number().optional(),
  /** In dollars, like `monthlyBudget`. */
  dailyBudget: z.number().optional(),
  monthlyBudget: z.number().optional(),
  browser: boolColumn,
  /** The tier, in this room, of someone whom the hub does not know. */
  newcomerTier: z.enum(['member', 'guest']),
});
export type Group = z.infer<typeof groupRow>;
export type GroupChanges = Partial<Omit<Group, 'id' | 'personId'>>;

export class Groups extends EventEmitter<{ changed: [groupId: string]; deleted: [groupId: string] }> {
  readonly #store: Store;
  readonly #withId: (id: string) => Group | undefined;

  constructor(store: Store) {
    super();
    this.#store = store;
    this.#withId = store.cached(groupRow, 'SELECT * FROM groups WHERE id = ? AND NOT deleted');
  }

  get(id: string): Group | undefined {
    return this.#withId(id);
  }

  /** The group that someone means by an id or a name. */
  find(name: string): Group | undefined {
    return this.get(name) ?? this.#withName(name);
  }

  /** Like `find`, but refuses a name that means no group. */
  named(name: string): Group {
    const group = this.find(name);
    if (!group) throw new Refusal(`There is no group "${name}". groups_list shows them.`);
    return group;
  }

  /** What people call the group, for text that they read. */
  nameOf(id: string): string {
    return this.get(id)?.name ?? id;
  }

  list(): Group[] {
    return this.#store.all(groupRow, 'SELECT * FROM groups WHERE NOT deleted ORDER BY rowid');
  }

  /** Whether this is, or was, the personal group of someone other than the owner. */
  isPrivate(id: string): boolean {
    return (
      id !== MAIN_GROUP && this.#store.number('SELECT 1 FROM groups WHERE id = ? AND person_id NOT NULL', id) === 1
    );
  }

  /** The room that a chat belongs to. A topic that was registered by itself goes before its room. */
  roomOf(chat: string): Group | undefined {
    const sql = 'SELECT * FROM groups WHERE chat IN (?, ?) ORDER BY length(chat) DESC';
    return this.#store.get(groupRow, sql, chat, splitThread(chat).base);
  }

  create(fields: GroupChanges & { name: string; personId?: string }): Group {
    this.#checkChat(fields.chat);
    const taken = (id: string): boolean => this.#store.number('SELECT 1 FROM groups WHERE id = ?', id) === 1;
    const id = freeId(fields.name, (candidate) => taken(candidate) || this.#withName(candidate) !== undefined);
    this.#store.insert('groups', { ...fields, id, name: this.find(fields.name) ? id : fields.name });
    return this.#changed(id);
  }

  /** A field that is present and `undefined` goes back to its default. */
  update(id: string, changes: GroupChanges): Group {
    this.#checkChat(changes.chat, id);
    const namesake = changes.name === undefined ? undefined : this.find(changes.name);
    if (namesake && namesake.id !== id)
      throw new Refusal(`A group is already called ${changes.name}. Pick another name.`);
    this.#store.update('groups', id, changes);
    return this.#changed(id);
  }

  /** The row stays, so that a later group cannot inherit this one's memory or files. */
  delete(id: string): void {
    this.#store.update('groups', id, { deleted: true, chat: undefined });
    this.#store.afterCommit(() => this.emit('deleted', id));
  }

  /** Whether the settings name this room for the first time. One that was deleted or has moved must not come back. */
  noteInitial(chat: string): boolean {
    return this.#store.run('INSERT OR IGNORE INTO initial_rooms VALUES (?)', chat) > 0;
  }

  /** Follows a room, with its topics, to its new address. */
  moveChat(from: string, to: string): void {
    const sql = `UPDATE OR IGNORE groups SET chat = ?2 || substr(chat, length(?1) + 1) WHERE instr(chat || '/', ?1 || '/') = 1`;
    this.#store.run(sql, from, to);
  }

  #withName(name: string): Group | undefined {
    return this.#store.get(groupRow, 'SELECT * FROM groups WHERE name = ? COLLATE NOCASE AND NOT deleted', name);
  }

  #checkChat(chat: string | undefined, ownId?: string): void {
    const holder = chat === undefined ? undefined : this.roomOf(chat);
    if (holder && holder.chat === chat && holder.id !== ownId) {
      throw new Refusal(`${chat} is already the group ${holder.name}. Change that group instead.`);
    }
  }

  #changed(id: string): Group {
    this.#store.afterCommit(() => this.emit('changed', id));
    return this.named(id);
  }
}

/** Whether a group has what a setting's `_GROUPS` gives out: `main` always does, and so do those that it names. */
export function isAmong({ id, name }: Pick<Group, 'id' | 'name'>, groups: string[]): boolean {
  return id === MAIN_GROUP || matchesGlobs(id, groups) || groups.includes(name);
}
