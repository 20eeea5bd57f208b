// One-time codes that tie an account to a person. Only their hashes are stored.
import { hash, randomInt } from 'node:crypto';
import { z } from 'zod';
import { HOUR_MS, type Clock } from '../runtime/clock.ts';
import type { Migration } from '../store/open.ts';
import type { Store } from '../store/store.ts';
import type { People, Person } from './people.ts';

export const CODE_LIFE_MS = HOUR_MS;
/** No 0, O, 1, I or L: a code is read from one screen and typed on another. */
const ALPHABET = 'ABCDEFGHJKMNPQRSTUVWXYZ23456789';
const GUESSES_AN_HOUR = { byAccount: 5, byEveryone: 200 };

export const pairingTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE pairing_codes (hash TEXT PRIMARY KEY, person_id TEXT, name TEXT, tier TEXT, expires_at INTEGER NOT NULL) STRICT;
      CREATE TABLE pairing_guesses (account TEXT NOT NULL, at INTEGER NOT NULL) STRICT`,
  },
];

const inviteeRow = z.union([
  z.object({ personId: z.string() }),
  z.object({ name: z.string(), tier: z.enum(['member', 'guest']) }),
]);
/** Another account of a known person, or a new person. */
export type Invitee = z.infer<typeof inviteeRow>;

const openRow = z.object({ id: z.string(), expiresAt: z.number() }).and(inviteeRow);
/** Enough of a hash to tell the open codes apart, and too little to find a code by. */
const CODE_ID = `substr(hash, 1, 4) || '-' || expires_at`;

export type Redeemed = { kind: 'paired'; person: Person } | { kind: 'wrong' | 'too-many-guesses' };

export class Pairing {
  readonly #store: Store;
  readonly #people: People;
  readonly #clock: Clock;

  constructor(store: Store, people: People, clock: Clock) {
    this.#store = store;
    this.#people = people;
    this.#clock = clock;
  }

  /** A new code. It replaces an earlier one for the same known person. */
  invite(invitee: Invitee): string {
    const code = Array.from({ length: 8 }, () => ALPHABET.charAt(randomInt(ALPHABET.length))).join('');
    const now = this.#clock.now();
    const personId = 'personId' in invitee ? invitee.personId : undefined;
    this.#store.run('DELETE FROM pairing_codes WHERE expires_at <= ? OR person_id = ?', now, personId);
    this.#store.insert('pairing_codes', { ...invitee, hash: hashOf(code), expiresAt: now + CODE_LIFE_MS });
    return code;
  }

  withdraw(personId: string): void {
    this.#store.run('DELETE FROM pairing_codes WHERE person_id = ?', personId);
  }

  /** The codes that can still be used, oldest first. */
  open(): z.infer<typeof openRow>[] {
    const sql = `SELECT *, ${CODE_ID} AS id FROM pairing_codes WHERE expires_at > ? ORDER BY expires_at`;
    return this.#store.all(openRow, sql, this.#clock.now());
  }

  /** Says whether there was such a code. */
  withdrawOne(id: string): boolean {
    return this.#store.run(`DELETE FROM pairing_codes WHERE ${CODE_ID} = ?`, id) > 0;
  }

  /** Whether a code for this person can still be used. */
  isInvited(personId: string): boolean {
    return (
      this.#store.number(
        'SELECT 1 FROM pairing_codes WHERE person_id = ? AND expires_at > ?',
        personId,
        this.#clock.now(),
      ) === 1
    );
  }

  hasOpenCode(): boolean {
    return this.#store.number('SELECT 1 FROM pairing_codes WHERE expires_at > ?', this.#clock.now()) === 1;
  }

  redeem(code: string, account: string): Redeemed {
    const now = this.#clock.now();
    this.#store.run('DELETE FROM pairing_guesses WHERE at <= ?', now - HOUR_MS);
    const own = this.#store.number('SELECT count(*) FROM pairing_guesses WHERE account = ?', account) ?? 0;
    const all = this.#store.number('SELECT count(*) FROM pairing_guesses') ?? 0;
    if (own >= GUESSES_AN_HOUR.byAccount || all >= GUESSES_AN_HOUR.byEveryone) return { kind: 'too-many-guesses' };

    const sql = 'DELETE FROM pairing_codes WHERE hash = ? AND expires_at > ? RETURNING *';
    const invitee = this.#store.get(inviteeRow, sql, hashOf(code), now);
    const person = invitee && this.#personOf(invitee);
    if (!person) {
      this.#store.insert('pairing_guesses', { account, at: now });
      return { kind: 'wrong' };
    }
    this.#people.addAccount(person.id, account);
    return { kind: 'paired', person };
  }

  /** The code of a person who has been removed since is nobody's, not even a namesake's. */
  #personOf(invitee: Invitee): Person | undefined {
    return 'personId' in invitee
      ? this.#people.list().find(({ id }) => id === invitee.personId)
      : this.#people.create(invitee.name, invitee.tier);
  }
}

function hashOf(code: string): string {
  return hash('sha256', code.toUpperCase().replace(/[\s-]/g, ''));
}
