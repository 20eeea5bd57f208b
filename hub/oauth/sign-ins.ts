// Sign-ins that wait for the owner. Anyone can start one, so they stay in memory, are few, and tell nobody.
import { randomInt } from 'node:crypto';
import type { AdapterPayload } from 'oidc-provider';
import { MINUTE_MS, type Clock } from '../runtime/clock.ts';

export const SIGN_IN_LIFE_MS = 15 * MINUTE_MS;
export const MAX_SIGN_INS = 500;
/** Consonants, which spell nothing and are not mistaken for digits. */
const LETTERS = 'BCDFGHJKLMNPQRSTVWXZ';

/** What the owner is told of a client. Only `name` is the client's own claim. */
export interface Applicant {
  id: string;
  name: string;
  /** The site that publishes its description. A client that registered itself has none. */
  publisher?: string;
  /** Where the browser takes the authorization code. */
  redirect: string;
}

export interface SignIn {
  /** The page shows it, and the owner's chat names the sign-in by it. */
  code: string;
  expiresAt: number;
  /** The provider's own record of the request. */
  interaction: AdapterPayload;
  client?: Applicant;
  /** The owner has said in their chat that the browser is theirs. */
  confirmed?: boolean;
  answered?: boolean;
}

const letters = (count: number): string => Array.from({ length: count }, () => LETTERS[randomInt(20)]).join('');

export class SignIns {
  readonly #clock: Clock;
  /** Oldest first. */
  readonly #waiting = new Map<string, SignIn>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  save(id: string, interaction: AdapterPayload): void {
    const known = this.#waiting.get(id);
    if (known) return void (known.interaction = interaction);
    const now = this.#clock.now();
    for (const [oldId, { expiresAt, confirmed }] of this.#waiting)
      if (expiresAt <= now || (this.#waiting.size >= MAX_SIGN_INS && !confirmed)) this.#waiting.delete(oldId);
    this.#waiting.set(id, { code: `${letters(4)}-${letters(4)}`, expiresAt: now + SIGN_IN_LIFE_MS, interaction });
  }

  get(id: string): SignIn | undefined {
    const found = this.#waiting.get(id);
    return found && found.expiresAt > this.#clock.now() ? found : undefined;
  }

  /** The code may be typed in either case, and with or without its dash. */
  withCode(typed: string): SignIn | undefined {
    const code = typed.toUpperCase().replace(/[^A-Z]/g, '');
    const [id = ''] = this.#waiting.entries().find(([, each]) => each.code.replace('-', '') === code) ?? [];
    return this.get(id);
  }

  end(id: string): void {
    this.#waiting.delete(id);
  }
}
