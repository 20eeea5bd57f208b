// The owner's accounts: who has which, and a connection to one for the length of a call.
import type { ImapFlow } from 'imapflow';
import pLimit from 'p-limit';
import type { Caller } from '../../hub/access/caller.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { isAmong, type Groups } from '../../hub/directory/groups.ts';
import { MailAccount } from '../../hub/mail/account.ts';
import { withImap } from '../../hub/mail/imap.ts';
import { MINUTE_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { withinTime } from '../time-limit.ts';

/** Providers allow an account about ten connections, and the owner's mail apps need theirs. */
const CONNECTIONS = 3;
const CALL_MS = 2 * MINUTE_MS;

export class Account extends MailAccount {
  readonly name: string;
  readonly groups: string[];
  /** Why the last connection could not be made, if it could not. */
  problem?: string;
  readonly #clock: Clock;
  readonly #limit = pLimit(CONNECTIONS);

  constructor(own: Settings['mail']['accounts'][number], { hub, secrets }: Settings, clock: Clock) {
    super(own, { dataDir: hub.dataDir, secrets, clock });
    this.name = own.name;
    this.groups = own.groups;
    this.#clock = clock;
  }

  get address(): string {
    return this.settings.from.address;
  }

  /** Any failure is a `Refusal`. */
  async imap<T>(given: AbortSignal | undefined, use: (client: ImapFlow) => Promise<T>): Promise<T> {
    const what = `The IMAP server of ${this.address}`;
    const limit = { what, timeoutMs: CALL_MS, clock: this.#clock, signal: given ?? new AbortController().signal };
    let connected = false;
    const connect = (signal: AbortSignal): Promise<T> =>
      withImap(this, { signal }, (client) => {
        [connected, this.problem] = [true, undefined];
        return use(client);
      });
    try {
      return await withinTime(limit, (signal) => this.#limit(connect, signal));
    } catch (error) {
      if (!connected && !given?.aborted) this.problem = describeError(error);
      throw new Refusal(describeError(error));
    }
  }
}

export class Accounts {
  readonly all: Account[];
  readonly #groups: Groups;

  constructor({ settings, groups, clock }: { settings: Settings; groups: Groups; clock: Clock }) {
    this.all = settings.mail.accounts.map((own) => new Account(own, settings, clock));
    this.#groups = groups;
  }

  of({ groupId }: Caller): Account[] {
    const group = this.#groups.get(groupId);
    return this.all.filter(({ groups }) => group && isAmong(group, groups));
  }

  /** By its name or its address. Without either, the caller's only one. */
  pick(caller: Caller, written: string | undefined): Account {
    const own = this.of(caller);
    const fitting = own.filter(({ name, address }) => !written || [name, address].includes(written.toLowerCase()));
    if (fitting[0] && (written || fitting.length === 1)) return fitting[0];
    const cause = written ? `There is no account "${oneLine(written, 100)}" here.` : 'Say which account to use.';
    throw new Refusal(`${cause} The accounts: ${own.map(({ name, address }) => `${name} (${address})`).join(', ')}.`);
  }
}
