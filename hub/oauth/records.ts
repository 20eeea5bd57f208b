// Where oidc-provider keeps things. A grant's id is its named token's, and its codes and tokens go when that does.
import type { Adapter, AdapterPayload } from 'oidc-provider';
import { z } from 'zod';
import { hashOf, type Tokens } from '../access/tokens.ts';
import { SECOND_MS, type Clock } from '../runtime/clock.ts';
import type { Log } from '../runtime/log.ts';
import { jsonColumn, type Store } from '../store/store.ts';
import type { SignIns } from './sign-ins.ts';

/** Clients that have registered, and that the owner has never allowed. The oldest make way. */
export const MAX_UNKNOWN_CLIENTS = 200;
/** Of each kind for one grant. Used refresh tokens are kept so that a replay is noticed. */
const MAX_RECORDS = 200;

const payloadRow = z.object({ payload: jsonColumn(z.looseObject({})) });

export interface RecordDeps {
  store: Store;
  tokens: Tokens;
  signIns: SignIns;
  clock: Clock;
  log: Log;
}

export class Records {
  readonly #deps: RecordDeps;

  constructor(deps: RecordDeps) {
    this.#deps = deps;
  }

  adapter(kind: string): Adapter {
    const own = this.#adapterFor(kind);
    const nothing = async (): Promise<undefined> => undefined;
    return {
      upsert: nothing,
      find: nothing,
      findByUid: nothing,
      findByUserCode: nothing,
      consume: nothing,
      destroy: nothing,
      revokeByGrantId: nothing,
      ...own,
    };
  }

  /** A client that was once allowed may come back under the same id, even after a revocation. */
  keepClient(id: string): void {
    this.#deps.store.run('UPDATE oauth_clients SET allowed = 1 WHERE id = ?', id);
  }

  #adapterFor(kind: string): Partial<Adapter> {
    const { signIns } = this.#deps;
    switch (kind) {
      case 'Client':
        return this.#clients();
      case 'Interaction':
        return {
          upsert: async (id, payload) => signIns.save(id, payload),
          find: async (id) => signIns.get(id)?.interaction,
          destroy: async (id) => signIns.end(id),
        };
      case 'Grant':
        return { ...this.#ofGrants(kind), destroy: async (id) => this.#revoke(Number(id)) };
      case 'AuthorizationCode':
      case 'AccessToken':
      case 'RefreshToken':
        return this.#ofGrants(kind);
      case 'ReplayDetection':
        return this.#assertions();
      default:
        // No session is kept, so the owner is asked at every sign-in.
        return {};
    }
  }

  #clients(): Partial<Adapter> {
    const { store } = this.#deps;
    return {
      upsert: async (id, payload) =>
        store.unflushed(() => {
          store.insert('oauth_clients', { id, payload });
          store.run(`DELETE FROM oauth_clients WHERE rowid IN (
            SELECT rowid FROM oauth_clients WHERE NOT allowed ORDER BY rowid DESC LIMIT -1 OFFSET ${MAX_UNKNOWN_CLIENTS})`);
        }),
      find: async (id) => store.get(payloadRow, 'SELECT payload FROM oauth_clients WHERE id = ?', id)?.payload,
    };
  }

  /** A record's id is the secret itself, so only its hash is stored. */
  #ofGrants(kind: string): Partial<Adapter> {
    const { store, clock } = this.#deps;
    const which = 'kind = ? AND hash = ?';
    return {
      upsert: async (id, payload, lifeSeconds = 0) =>
        this.#save(kind, id, Number(kind === 'Grant' ? id : payload.grantId), payload, lifeSeconds),
      async find(id) {
        const sql = `SELECT payload FROM oauth_records WHERE ${which} AND expires_at > ?`;
        const found = store.get(payloadRow, sql, kind, hashOf(id), clock.now());
        return found && { ...found.payload, jti: id };
      },
      async consume(id) {
        const sql = `UPDATE oauth_records SET payload = json_set(payload, '$.consumed', unixepoch()) WHERE ${which}`;
        store.run(sql, kind, hashOf(id));
      },
      destroy: async (id) => void store.run(`DELETE FROM oauth_records WHERE ${which}`, kind, hashOf(id)),
      revokeByGrantId: async (grantId) =>
        void store.run('DELETE FROM oauth_records WHERE token_id = ? AND kind = ?', Number(grantId), kind),
    };
  }

  /** The signed assertions that allowed clients have used. A stranger's open nothing, and are not stored. */
  #assertions(): Partial<Adapter> {
    const kind = 'ReplayDetection';
    return {
      ...this.#ofGrants(kind),
      upsert: async (id, payload, lifeSeconds = 0) => {
        const token = this.#deps.tokens.list().findLast(({ client }) => client && client === payload.iss);
        if (token) this.#save(kind, id, token.id, payload, lifeSeconds);
      },
    };
  }

  #save(kind: string, id: string, tokenId: number, payload: AdapterPayload, lifeSeconds: number): void {
    const { store, tokens, clock } = this.#deps;
    // It was revoked while the request was under way.
    if (!tokens.get(tokenId)) return;
    store.transaction(() => {
      const expiresAt = clock.now() + Math.ceil(lifeSeconds) * SECOND_MS;
      store.insert('oauth_records', {
        kind,
        hash: hashOf(id),
        tokenId,
        expiresAt,
        payload: { ...payload, jti: undefined },
      });
      store.run(
        `DELETE FROM oauth_records WHERE token_id = ?1 AND (expires_at <= ?3 OR rowid IN (
          SELECT rowid FROM oauth_records WHERE token_id = ?1 AND kind = ?2 ORDER BY rowid DESC LIMIT -1 OFFSET ${MAX_RECORDS}))`,
        tokenId,
        kind,
        clock.now(),
      );
    });
  }

  #revoke(tokenId: number): void {
    const { tokens, log } = this.#deps;
    const token = tokens.get(tokenId);
    if (!token) return;
    tokens.revoke(token.name);
    log.info(
      'system',
      `The token ${token.name} is revoked: its client signed out, or used a code or a refresh token twice`,
    );
  }
}
