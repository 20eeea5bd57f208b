// A mail is handed to its server once, whatever happens. A record is written just before the mail's end goes out, so
// without one nothing was sent. A record never sends: it only sees to the copy in Sent, also after a crash.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { SmtpFailure, submit } from '../../hub/mail/smtp.ts';
import { backoffMs, HOUR_MS, MINUTE_MS, SECOND_MS, sleep, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { writeAtomically } from '../../hub/runtime/files.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { parseJson } from '../../hub/runtime/text.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Account, Accounts } from './accounts.ts';
import { dropSecondCopy, fileCopy, settleOrigin } from './filing.ts';
import { formatId, parseId } from './ids.ts';
import { compose, digestOf } from './outgoing.ts';
import type { Prepared } from './prepare.ts';
import { everyone } from './recipients.ts';

/** For so long after a send was cut off, the same mail is taken for a retry of it. */
const RETRY_MS = HOUR_MS;
/** A provider that files a copy itself mostly has it by the first of these, and surely by the second. */
const PROVIDER_MS = { usual: 2 * SECOND_MS, latest: MINUTE_MS };

const sendRecord = z.object({
  account: z.string(),
  messageId: z.string(),
  digest: z.string(),
  at: z.number(),
  origin: z.object({ kind: z.enum(['reply', 'forward', 'draft']), id: z.string() }).optional(),
  /** The mail in base64, until Sent has it. */
  copy: z.string().optional(),
});
type SendRecord = z.infer<typeof sendRecord>;

interface SenderDeps {
  accounts: Accounts;
  settings: Settings;
  clock: Clock;
  log: Log;
}

export class Sender {
  readonly #deps: SenderDeps;
  readonly #folder: string;
  readonly #stopped = new AbortController();
  readonly #following = new Set<Promise<void>>();
  /** When sends were found to be cut off, by their digest. */
  readonly #cutOff = new Map<string, number>();

  constructor(deps: SenderDeps) {
    this.#deps = deps;
    this.#folder = join(deps.settings.hub.dataDir, 'mail');
  }

  /** Takes up the records of the last run. */
  start(): void {
    const { accounts, clock } = this.#deps;
    for (const name of existsSync(this.#folder) ? readdirSync(this.#folder) : []) {
      const file = join(this.#folder, name);
      const record = name.endsWith('.json') && sendRecord.safeParse(parseJson(readFileSync(file, 'utf8'))).data;
      const account = record && accounts.all.find((each) => each.name === record.account);
      if (!record || !account) continue;
      if (record.copy) this.#cutOff.set(record.digest, clock.now());
      void this.#follow(account, record, file);
    }
  }

  async close(): Promise<void> {
    this.#stopped.abort();
    await Promise.all(this.#following);
  }

  async send(
    { account, mail, origin }: Prepared,
    signal: AbortSignal,
  ): Promise<{ messageId: string; rejected: string[]; filed: boolean }> {
    const { clock } = this.#deps;
    const digest = digestOf(mail);
    if (clock.now() - (this.#cutOff.get(digest) ?? -Infinity) < RETRY_MS)
      throw new Refusal('This very mail was handed to its server a short while ago, and is not sent a second time.');
    const { messageId, source, copy } = await compose(mail, new Date(clock.now()));
    const record: SendRecord = {
      account: account.name,
      messageId,
      digest,
      at: clock.now(),
      origin: origin && { kind: origin.kind, id: formatId(origin.id) },
      copy: copy.toString('base64'),
    };
    const file = join(this.#folder, `${randomUUID()}.json`);
    const onHandOver = (): void => writeAtomically(file, JSON.stringify(record));
    try {
      const rejected = await submit(account, { to: everyone(mail), source, onHandOver }, signal);
      return { messageId, rejected, filed: await this.#follow(account, record, file) };
    } catch (error) {
      if (error instanceof SmtpFailure || !existsSync(file)) {
        rmSync(file, { force: true });
        throw new Refusal(`Nothing was sent. ${describeError(error)}`);
      }
      this.#cutOff.set(digest, clock.now());
      await this.#follow(account, record, file);
      throw new Refusal(
        `The server was given the whole mail, but did not confirm it (${describeError(error)}). It has probably been sent. Do not send it again; tell the person.`,
      );
    }
  }

  /** Works a record off, however long that takes. Resolves after the first attempt, with whether Sent has the mail. */
  #follow(account: Account, record: SendRecord, file: string): Promise<boolean> {
    const { clock, log } = this.#deps;
    const { signal } = this.#stopped;
    const first = Promise.withResolvers<boolean>();
    const persist = async (): Promise<void> => {
      for (let failures = 1; !signal.aborted; failures++) {
        try {
          return await this.#settle(account, record, file, () => first.resolve(true));
        } catch (error) {
          first.resolve(false);
          if (failures === 1 && !signal.aborted)
            log.warn('system', `The copy of a sent mail waits to be filed: ${describeError(error)}`);
          await sleep(clock, 5 * backoffMs(failures, 3 * MINUTE_MS), signal);
        }
      }
      first.resolve(false);
    };
    const work = persist().finally(() => this.#following.delete(work));
    this.#following.add(work);
    return first.promise;
  }

  async #settle(account: Account, record: SendRecord, file: string, onFiled: () => void): Promise<void> {
    const { clock } = this.#deps;
    const { signal } = this.#stopped;
    const { messageId, at, origin, copy } = record;
    const { filesSent } = account.settings;
    if (copy) {
      await account.imap(signal, async (client) => {
        const patience = (): Promise<void> => sleep(clock, PROVIDER_MS.usual, signal);
        if (!filesSent) await fileCopy(client, { messageId, at, source: Buffer.from(copy, 'base64') }, patience);
        if (origin) await settleOrigin(client, origin.kind, parseId(origin.id));
      });
      record.copy = undefined;
      writeAtomically(file, JSON.stringify(record));
    }
    onFiled();
    if (!filesSent) {
      await sleep(clock, at + PROVIDER_MS.latest - clock.now(), signal);
      await account.imap(signal, (client) => dropSecondCopy(client, messageId));
    }
    rmSync(file, { force: true });
  }
}
