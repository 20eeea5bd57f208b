// People, their accounts and their private chats. The owner exists from the first start, with the terminal.
import { z } from 'zod';
import type { PeopleSettings } from '../config/people.ts';
import { LOCAL_CHAT, platformOf, splitThread } from '../runtime/address.ts';
import { Refusal } from '../runtime/errors.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, type Store } from '../store/store.ts';
import { MAIN_GROUP, type Groups } from './groups.ts';
import { freeId } from './ids.ts';

export const OWNER_ID = 'owner';

export const peopleTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE people (id TEXT PRIMARY KEY, name TEXT NOT NULL, tier TEXT NOT NULL, group_id TEXT NOT NULL) STRICT;
      CREATE TABLE accounts (account TEXT PRIMARY KEY, person_id TEXT NOT NULL, from_settings INTEGER NOT NULL) STRICT;
      CREATE INDEX accounts_of_person ON accounts (person_id);
      CREATE TABLE private_chats (chat TEXT PRIMARY KEY, account TEXT NOT NULL, used_at INTEGER NOT NULL DEFAULT 0) STRICT`,
  },
];

/** From fewest rights to most. */
export const TIERS = ['guest', 'member', 'owner'] as const;
export type Tier = (typeof TIERS)[number];

const personRow = z.object({ id: z.string(), name: z.string(), tier: z.enum(TIERS), groupId: z.string() });
export type Person = z.infer<typeof personRow>;
const accountRow = z.object({ account: z.string(), fromSettings: boolColumn });

export class People {
  readonly #store: Store;
  readonly #groups: Groups;
  readonly #withId: (id: string) => Person | undefined;

  constructor(store: Store, groups: Groups) {
    this.#store = store;
    this.#groups = groups;
    this.#withId = store.cached(personRow, 'SELECT * FROM people WHERE id = ?');
  }

  get(id: string): Person | undefined {
    return this.#withId(id);
  }

  /** Makes the accounts from the settings match them. Accounts that were paired stay. */
  applySettings({ ownerAccounts, identities }: PeopleSettings): void {
    this.#store.transaction(() => {
      if (!this.get(OWNER_ID)) {
        this.#groups.create({ name: MAIN_GROUP, personId: OWNER_ID, isAdmin: true, browser: true });
        this.#store.insert('people', { id: OWNER_ID, name: OWNER_ID, tier: 'owner', groupId: MAIN_GROUP });
      }
      this.#store.run('DELETE FROM accounts WHERE from_settings');
      for (const account of [LOCAL_CHAT, ...ownerAccounts]) this.addAccount(OWNER_ID, account, true);
      for (const [name, accounts] of identities) {
        const holders = accounts.flatMap((account) => this.withAccount(account) ?? []);
        const known = holders.find(({ id }) => id === OWNER_ID) ?? holders[0] ?? this.#withName(name);
        const person = known ?? this.create(name, 'member');
        for (const account of accounts) this.addAccount(person.id, account, true);
      }
    });
  }

  /** The person that someone means by an id, a name or an account. */
  find(name: string): Person | undefined {
    return this.withAccount(name) ?? this.#withName(name);
  }

  list(): Person[] {
    return this.#store.all(personRow, "SELECT * FROM people WHERE name != '' ORDER BY rowid");
  }

  withAccount(account: string): Person | undefined {
    const sql = 'SELECT people.* FROM people JOIN accounts ON person_id = id WHERE account = ?';
    return this.#store.get(personRow, sql, account);
  }

  accountsOf(personId: string): string[] {
    return this.#accounts(personId).map(({ account }) => account);
  }

  /** Whether anyone can reach the hub as its owner from a channel. */
  hasOwner(): boolean {
    return this.accountsOf(OWNER_ID).some((account) => account !== LOCAL_CHAT);
  }

  /** A new person, with their personal group. */
  create(wanted: string, tier: Exclude<Tier, 'owner'>): Person {
    // The name may have been taken since the invitation was made, and a name must mean one person.
    let name = wanted;
    for (let number = 2; this.find(name); number++) name = `${wanted} ${number}`;
    const id = freeId(name, (candidate) => this.get(candidate) !== undefined);
    const person = { id, name, tier, groupId: this.#groups.create({ name, personId: id }).id };
    this.#store.insert('people', person);
    return person;
  }

  setTier(person: Person, tier: Exclude<Tier, 'owner'>): void {
    if (person.id === OWNER_ID) throw new Refusal("The owner's tier cannot be changed.");
    this.#store.update('people', person.id, { tier });
    this.#groups.update(person.groupId, {});
  }

  /** Makes the person a stranger again. Their group is the caller's to delete. */
  remove(person: Person): void {
    if (this.#accounts(person.id).some(({ fromSettings }) => fromSettings)) {
      throw new Refusal(`${person.name} comes from OWNER or an IDENTITY_ setting. Remove that and restart first.`);
    }
    this.#store.run('DELETE FROM accounts WHERE person_id = ?', person.id);
    // The row keeps its id, so that a namesake does not inherit this person's schedules or questions.
    this.#store.update('people', person.id, { name: '', tier: 'guest' });
  }

  addAccount(personId: string, account: string, fromSettings = false): void {
    this.#store.run(
      `INSERT INTO accounts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET
         person_id = excluded.person_id, from_settings = excluded.from_settings WHERE person_id != excluded.person_id`,
      account,
      personId,
      fromSettings,
    );
    if (isOwnChat(account))
      this.#store.run('INSERT OR IGNORE INTO private_chats (chat, account) VALUES (?1, ?1)', account);
  }

  /** Makes the account a stranger's again. Its person keeps their group and their other accounts. */
  removeAccount(person: Person, account: string): void {
    if (this.#accounts(person.id).some((each) => each.account === account && each.fromSettings)) {
      throw new Refusal(`${account} comes from OWNER or an IDENTITY_ setting. Remove it there and restart.`);
    }
    this.#store.run('DELETE FROM accounts WHERE account = ?', account);
  }

  /** The private chats in which this account has written. */
  chatsOfAccount(account: string): string[] {
    const sql = 'SELECT chat FROM private_chats WHERE account = ?';
    return this.#store.all(z.object({ chat: z.string() }), sql, account).map(({ chat }) => chat);
  }

  /** Notes that the account has just written in this private chat. */
  usedChat(account: string, chat: string, atMs: number): void {
    this.#store.run('INSERT OR REPLACE INTO private_chats VALUES (?, ?, ?)', splitThread(chat).base, account, atMs);
  }

  /** Notes that others have joined what was a private chat. */
  forgetChat(chat: string): void {
    this.#store.run('DELETE FROM private_chats WHERE chat = ?', splitThread(chat).base);
  }

  knowsChat(chat: string): boolean {
    return this.#store.number('SELECT 1 FROM private_chats WHERE chat = ?', chat) === 1;
  }

  withPrivateChat(chat: string): Person | undefined {
    const sql = `SELECT people.* FROM private_chats JOIN accounts USING (account) JOIN people ON id = person_id WHERE chat = ?`;
    return this.#store.get(personRow, sql, splitThread(chat).base);
  }

  /** Likeliest to be read first: the last used, but a messenger before email, and the terminal last. */
  chatsOf(personId: string): string[] {
    const sql = `SELECT chat FROM private_chats JOIN accounts USING (account) WHERE person_id = ?
      ORDER BY chat LIKE 'local:%', chat LIKE 'email:%', used_at DESC`;
    return this.#store.all(z.object({ chat: z.string() }), sql, personId).map(({ chat }) => chat);
  }

  #withName(name: string): Person | undefined {
    const everyone = this.list();
    const key = nameKey(name);
    return (
      everyone.find(({ id }) => id === name) ??
      everyone.find((person) => nameKey(person.name) === key) ??
      everyone.find(({ id }) => id === key)
    );
  }

  #accounts(personId: string): z.infer<typeof accountRow>[] {
    return this.#store.all(accountRow, 'SELECT * FROM accounts WHERE person_id = ?', personId);
  }
}

/** Names that people would read as the same have the same key. */
function nameKey(name: string): string {
  return name
    .normalize('NFKC')
    .replace(/\p{Cf}/gu, '')
    .replace(/\s+/g, ' ')
    .trim()
    .toUpperCase()
    .toLowerCase();
}

/** On these platforms an account's private chat has the account's own address. */
export function isOwnChat(address: string): boolean {
  return /^tg:\d/.test(address) || platformOf(address) === 'email' || platformOf(address) === 'local';
}
