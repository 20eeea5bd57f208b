// Bearer tokens: the owner's, those of agent sessions, and the named ones of outside clients.
import { hash, randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import type { HubSettings } from '../config/hub.ts';
import type { Clock } from '../runtime/clock.ts';
import { Refusal } from '../runtime/errors.ts';
import { writeAtomically } from '../runtime/files.ts';
import type { Migration } from '../store/open.ts';
import { boolColumn, jsonColumn, type Store } from '../store/store.ts';

export const tokenTables: Migration[] = [
  {
    version: 1,
    sql: `CREATE TABLE tokens (
      id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, hash TEXT NOT NULL UNIQUE, tools TEXT NOT NULL,
      group_id TEXT NOT NULL, ask INTEGER NOT NULL, created_at INTEGER NOT NULL, expires_at INTEGER
    ) STRICT`,
  },
  {
    version: 2,
    sql: `ALTER TABLE tokens ADD COLUMN client TEXT;
    CREATE TABLE oauth_clients (id TEXT PRIMARY KEY, payload TEXT NOT NULL, allowed INTEGER NOT NULL DEFAULT 0) STRICT;
    CREATE TABLE oauth_records (
      kind TEXT NOT NULL, hash TEXT NOT NULL, token_id INTEGER NOT NULL REFERENCES tokens ON DELETE CASCADE,
      payload TEXT NOT NULL, expires_at INTEGER NOT NULL, PRIMARY KEY (kind, hash)
    ) STRICT;
    CREATE INDEX oauth_records_by_token ON oauth_records (token_id, kind)`,
  },
];

const tokenRow = z.object({
  id: z.number(),
  name: z.string(),
  tools: jsonColumn(z.array(z.string())),
  groupId: z.string(),
  ask: boolColumn,
  createdAt: z.number(),
  expiresAt: z.number().optional(),
  /** The id of the OAuth client that signed in for it. */
  client: z.string().optional(),
});
export type NamedToken = z.infer<typeof tokenRow>;
const credentialRow = tokenRow.pick({ id: true, expiresAt: true });

/** The agent sessions that a token acts for, each with the name that its harness knows it by. */
export type SessionNames = ReadonlyMap<string, string | undefined>;

/** Whose token a request carried. `id` is the same for all requests with that token. */
export type Bearer =
  | { kind: 'owner'; id: string }
  | { kind: 'agent'; id: string; groupId: string; sessions: SessionNames }
  | { kind: 'named'; id: string; tokenId: number };

export const OWNER_BEARER: Bearer = { kind: 'owner', id: 'owner' };

/** The log hides anything of this shape. */
export const newToken = (): string => `hub_${randomBytes(32).toString('base64url')}`;
/** Tokens are compared by their hashes, so the time that a comparison takes says nothing about them. */
export const hashOf = (token: string): string => hash('sha256', token);

/** The owner's token: `HUB_TOKEN`, or the one in the data folder, if there is one yet. */
export function findOwnerToken({ token, dataDir }: HubSettings): string | undefined {
  const path = join(dataDir, 'token');
  return token ?? ((existsSync(path) && readFileSync(path, 'utf8').trim()) || undefined);
}

export function ensureOwnerToken(settings: HubSettings): string {
  const found = findOwnerToken(settings);
  if (found) return found;
  const token = newToken();
  writeAtomically(join(settings.dataDir, 'token'), `${token}\n`);
  return token;
}

export class Tokens extends EventEmitter<{ revoked: [bearerId: string] }> {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #ownerHash: string;
  /** By hash. An agent's token is never stored: it ends with the agent or the hub. */
  readonly #agents = new Map<string, Bearer>();
  readonly #withHash: (hash: string) => z.infer<typeof credentialRow> | undefined;
  readonly #withId: (id: number) => NamedToken | undefined;

  constructor(store: Store, clock: Clock, ownerToken: string) {
    super();
    this.#store = store;
    this.#clock = clock;
    this.#ownerHash = hashOf(ownerToken);
    this.#withHash = store.cached(
      credentialRow,
      `SELECT id, expires_at FROM tokens WHERE hash = ?1
        UNION ALL SELECT token_id, expires_at FROM oauth_records WHERE kind = 'AccessToken' AND hash = ?1`,
    );
    this.#withId = store.cached(tokenRow, 'SELECT * FROM tokens WHERE id = ?');
  }

  identify(token: string | undefined): Bearer | undefined {
    if (!token) return undefined;
    const hashed = hashOf(token);
    if (hashed === this.#ownerHash) return OWNER_BEARER;
    const agent = this.#agents.get(hashed);
    if (agent) return agent;
    const tokenId = this.#unexpired(this.#withHash(hashed))?.id;
    return tokenId ? { kind: 'named', id: `token:${tokenId}`, tokenId } : undefined;
  }

  /** `sessions` is read at each request. A token for none can list the group's tools, and do nothing else. */
  issueForAgent(groupId: string, sessions: SessionNames = new Map()): { token: string; revoke: () => void } {
    const token = newToken();
    this.#agents.set(hashOf(token), { kind: 'agent', id: `agent:${hashOf(token)}`, groupId, sessions });
    const revoke = (): void => {
      if (this.#agents.delete(hashOf(token))) this.emit('revoked', `agent:${hashOf(token)}`);
    };
    return { token, revoke };
  }

  /** A named token that has been neither revoked nor has expired. */
  get(id: number): NamedToken | undefined {
    return this.#unexpired(this.#withId(id));
  }

  list(): NamedToken[] {
    return this.#store.all(tokenRow, 'SELECT * FROM tokens ORDER BY id');
  }

  /** Returns the token, which cannot be shown again. */
  create(fields: Omit<NamedToken, 'id' | 'createdAt'>): string {
    if (this.#store.number('SELECT 1 FROM tokens WHERE name = ?', fields.name)) {
      throw new Refusal(`A token is already called ${fields.name}. Revoke it, or pick another name.`);
    }
    const token = newToken();
    this.#store.insert('tokens', { ...fields, hash: hashOf(token), createdAt: this.#clock.now() });
    return token;
  }

  revoke(name: string): void {
    const id = this.#store.number('DELETE FROM tokens WHERE name = ? RETURNING id', name);
    if (!id) throw new Refusal(`There is no token called ${name}. "hubbub token list" shows them.`);
    this.#store.afterCommit(() => this.emit('revoked', `token:${id}`));
  }

  #unexpired<Row extends { expiresAt?: number }>(row: Row | undefined): Row | undefined {
    return (row?.expiresAt ?? Infinity) > this.#clock.now() ? row : undefined;
  }
}
