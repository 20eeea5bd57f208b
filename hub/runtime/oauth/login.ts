// A login to an account of the owner's, at any OAuth provider. The settings hold the refresh token that setup was given.
// The tokens that follow from it are kept in a private file of the data folder, which holds for that login alone.
import { hash } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { MINUTE_MS, type Clock } from '../clock.ts';
import { Refusal } from '../errors.ts';
import { writeAtomically } from '../files.ts';
import type { Secrets } from '../log.ts';
import { parseJson } from '../text.ts';
import { whileLocked } from './lock.ts';
import { OAuthRefusal, postForm, requestTokens, type OAuthClient, type Tokens } from './tokens.ts';

/** A token is renewed this long before its end, so that it does not run out on its way. */
const MARGIN_MS = 5 * MINUTE_MS;

export interface LoginSettings {
  client: OAuthClient;
  refreshToken: string;
  /** For a provider that wants it named again at each renewal. */
  scope?: string;
  resource?: string;
  /** What the owner does once the provider has ended the login: `Run "hubbub setup mail".` */
  mend: string;
}

export interface LoginDeps {
  dataDir: string;
  secrets: Secrets;
  clock: Clock;
}

const storedTokens = z.object({ accessToken: z.string(), refreshToken: z.string(), expiresAt: z.number() });
type StoredTokens = z.infer<typeof storedTokens>;

export class OAuthLogin {
  readonly #settings: LoginSettings;
  readonly #deps: LoginDeps;
  readonly #file: string;
  #rejected?: string;
  #renewing?: Promise<string>;

  constructor(settings: LoginSettings, deps: LoginDeps) {
    const { client, refreshToken } = settings;
    const name = hash('sha256', JSON.stringify([client.tokenUrl, client.id, refreshToken])).slice(0, 32);
    this.#settings = settings;
    this.#deps = deps;
    this.#file = join(deps.dataDir, 'logins', 'accounts', `${name}.json`);
  }

  /** Throws a `Refusal` once the login has ended, and another error while the provider cannot be reached. */
  async accessToken(): Promise<string> {
    const fresh = this.#fresh();
    if (fresh) return fresh;
    // A refresh token may work only once, so calls at the same time share one renewal, and processes take turns.
    this.#renewing ??= this.#locked(async () => this.#fresh() ?? this.#renew()).finally(
      () => (this.#renewing = undefined),
    );
    return this.#renewing;
  }

  /** Stores tokens that a sign-in or a renewal has given. */
  keep({ accessToken, refreshToken = this.#refreshToken(), lastsMs }: Tokens): void {
    const tokens = { accessToken, refreshToken, expiresAt: this.#deps.clock.now() + lastsMs };
    this.#hide(tokens);
    writeAtomically(this.#file, JSON.stringify(tokens));
  }

  /** Ends the login at the provider (RFC 7009). The tokens are forgotten here even if that fails. */
  revoke(url: string): Promise<unknown> {
    return this.#locked(() => {
      const form = {
        client_id: this.#settings.client.id,
        token: this.#refreshToken(),
        token_type_hint: 'refresh_token',
      };
      return postForm(url, form, z.unknown()).finally(() => rmSync(this.#file, { force: true }));
    });
  }

  /** Tells it that a server has turned this token down. The next one is new. */
  reject(accessToken: string): void {
    this.#rejected = accessToken;
  }

  #locked<T>(work: () => Promise<T>): Promise<T> {
    return whileLocked(this.#file.replace(/json$/, 'lock'), work);
  }

  /** Read each time: another process, such as the doctor, may have renewed it. */
  #fresh(): string | undefined {
    const { accessToken, expiresAt = 0 } = this.#read() ?? {};
    return accessToken !== this.#rejected && expiresAt - MARGIN_MS > this.#deps.clock.now() ? accessToken : undefined;
  }

  #refreshToken(): string {
    return this.#read()?.refreshToken ?? this.#settings.refreshToken;
  }

  #read(): StoredTokens | undefined {
    if (!existsSync(this.#file)) return undefined;
    const stored = storedTokens.safeParse(parseJson(readFileSync(this.#file, 'utf8'))).data;
    if (stored) this.#hide(stored);
    return stored;
  }

  async #renew(): Promise<string> {
    const { client, scope, resource, mend } = this.#settings;
    const grant = {
      grant_type: 'refresh_token',
      refresh_token: this.#refreshToken(),
      ...(scope && { scope }),
      ...(resource && { resource }),
    };
    const given = await requestTokens(client, grant).catch((error: unknown) => {
      if (!(error instanceof OAuthRefusal)) throw error;
      throw new Refusal(this.#deps.secrets.hide(`The login no longer works (${error.message}). ${mend}`));
    });
    this.keep(given);
    this.#rejected = undefined;
    return given.accessToken;
  }

  #hide({ accessToken, refreshToken }: StoredTokens): void {
    for (const secret of [accessToken, refreshToken]) this.#deps.secrets.add(secret);
  }
}
