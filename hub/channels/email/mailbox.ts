// Reads a mailbox over IMAP. The cursor moves past a mail in the transaction that stores it; flags play no part.
import type { FetchMessageObject, ImapFlow } from 'imapflow';
import { z } from 'zod';
import type { EmailSettings } from '../../config/email.ts';
import { addressOf } from '../../config/mail.ts';
import type { MailAccount } from '../../mail/account.ts';
import { isMissingFolder, withImap } from '../../mail/imap.ts';
import { DAY_MS, HOUR_MS, sleep } from '../../runtime/clock.ts';
import { Refusal } from '../../runtime/errors.ts';
import { parseJson } from '../../runtime/text.ts';
import type { ChannelHost, Inbound } from '../channel.ts';

export interface Arrival {
  /** The same whenever this mail is read from this mailbox. */
  id: string;
  arrivedMs: number;
  sizeBytes: number;
  headers: Buffer;
  /** `undefined` if it has been deleted meanwhile. */
  source(): Promise<Buffer | undefined>;
}

/** The events that a mail gives, or `later` to be shown it again at the next look. */
export type Handler = (arrival: Arrival) => Promise<Inbound[] | 'later'>;

const storedCursor = z.object({
  mailbox: z.string(),
  /** Mail from before this is old. It decides where UIDs cannot: at the first start, and when they are renumbered. */
  oldMs: z.number(),
  validity: z.string().optional(),
  lastUid: z.number(),
  postponed: z.array(z.number()),
});
type Cursor = z.infer<typeof storedCursor>;

export class Mailbox {
  readonly #settings: EmailSettings;
  readonly #account: MailAccount;

  constructor(settings: EmailSettings, account: MailAccount) {
    this.#settings = settings;
    this.#account = account;
  }

  async check(signal: AbortSignal): Promise<void> {
    await this.#connected(signal, true, async () => {});
  }

  /** Hands over each new mail until `signal` aborts, and throws when the connection fails. */
  async watch(host: ChannelHost, handle: Handler, caughtUp: () => void, signal: AbortSignal): Promise<void> {
    const { imap, username, mailbox, pollMs } = this.#settings;
    const name = `${username} ${imap.host} ${mailbox}`;
    let cursor = storedCursor.safeParse(parseJson(host.cursor() ?? '')).data;
    if (cursor?.mailbox !== name) {
      cursor = { mailbox: name, oldMs: host.clock.now(), lastUid: 0, postponed: [] };
      host.accept([], JSON.stringify(cursor));
    }
    const start = cursor;
    await this.#connected(signal, false, async (client, opened) => {
      const reader = new Reader(client, host, handle, start);
      let news = new AbortController();
      for (const event of ['exists', 'close'] as const) client.on(event, () => news.abort());
      await reader.renumber(opened);
      while (!signal.aborted) {
        news = new AbortController();
        await reader.readNew();
        caughtUp();
        await sleep(host.clock, pollMs, AbortSignal.any([signal, news.signal]));
      }
    });
  }

  async #connected(
    signal: AbortSignal,
    readOnly: boolean,
    use: (client: ImapFlow, opened: Numbering) => Promise<void>,
  ): Promise<void> {
    const { imap, mailbox } = this.#settings;
    await withImap(this.#account, { signal, idle: true }, async (client) => {
      const { uidValidity, uidNext } = await client.mailboxOpen(mailbox, { readOnly }).catch((error: unknown) => {
        if (!isMissingFolder(error)) throw error;
        throw new Refusal(`The IMAP server ${addressOf(imap)} has no mailbox "${mailbox}". Mend EMAIL_MAILBOX.`);
      });
      // Not every server names the next UID.
      const lastUid = uidNext ? uidNext - 1 : ((await client.fetchOne('*', { uid: true })) || { uid: 0 }).uid;
      await use(client, { validity: String(uidValidity), lastUid });
    });
  }
}

type Numbering = Pick<Cursor, 'validity' | 'lastUid'>;

/** One connection's pass through the mailbox. */
class Reader {
  readonly #client: ImapFlow;
  readonly #host: ChannelHost;
  readonly #handle: Handler;
  #cursor: Cursor;

  constructor(client: ImapFlow, host: ChannelHost, handle: Handler, cursor: Cursor) {
    this.#client = client;
    this.#host = host;
    this.#handle = handle;
    this.#cursor = cursor;
  }

  /** Where the stored UID means nothing, finds the new mail by its dates, and queues it. */
  async renumber(numbering: Numbering): Promise<void> {
    if (numbering.validity === this.#cursor.validity) return;
    const { oldMs } = this.#cursor;
    const lately = await this.#client.search({ since: new Date(oldMs - DAY_MS) }, { uid: true });
    if (!lately) throw new Error('the mailbox could not be searched');
    const query = { uid: true, internalDate: true, envelope: true };
    const mails = lately.length > 0 ? await this.#client.fetchAll(`${lately[0]}:*`, query, { uid: true }) : [];
    // A move to another server can give old mail a new time of arrival, so its own date counts too.
    const postponed = mails
      .filter(({ uid }) => uid <= numbering.lastUid)
      .filter(({ internalDate, envelope }) => Math.min(timeOf(internalDate), timeOf(envelope?.date)) > oldMs)
      .map(({ uid }) => uid);
    this.#store([], { ...numbering, postponed });
  }

  async readNew(): Promise<void> {
    if (!this.#client.usable) throw new Error('the connection was closed');
    // Some servers show new mail only after a command that lets them report it.
    await this.#client.noop();
    const { lastUid, postponed } = this.#cursor;
    const query = { uid: true, internalDate: true, size: true, headers: true };
    const mails = await this.#client.fetchAll([...postponed, `${lastUid + 1}:*`].join(), query, { uid: true });
    // The range N:* includes the last mail even when that is below N. A row without headers only reports flags.
    const due = mails.filter(({ uid, headers }) => headers && (uid > lastUid || postponed.includes(uid)));
    for (const mail of due.toSorted((a, b) => a.uid - b.uid)) await this.#read(mail);
  }

  async #read({ uid, internalDate, size = 0, headers = Buffer.alloc(0) }: FetchMessageObject): Promise<void> {
    const { validity, lastUid, oldMs } = this.#cursor;
    const arrivedMs = timeOf(internalDate) || this.#host.clock.now();
    const source = async (): Promise<Buffer | undefined> => {
      const whole = await this.#client.fetchOne(String(uid), { source: true }, { uid: true });
      // Without a connection the library answers as if the mail were gone.
      if (!whole && !this.#client.usable) throw new Error('the connection was closed');
      return whole ? whole.source : undefined;
    };
    // Old mail that is moved into the mailbox gets a new UID.
    const isOld = arrivedMs < oldMs - 7 * DAY_MS;
    const outcome = isOld
      ? []
      : await this.#handle({ id: `${validity}:${uid}`, arrivedMs, sizeBytes: size, headers, source });
    const others = this.#cursor.postponed.filter((each) => each !== uid);
    const events = outcome === 'later' ? [] : outcome;
    this.#store(events, {
      lastUid: Math.max(lastUid, uid),
      postponed: outcome === 'later' ? [...others, uid] : others,
      oldMs: Math.max(oldMs, Math.min(arrivedMs, this.#host.clock.now()) - HOUR_MS),
    });
    if (events.length > 0) await this.#client.messageFlagsAdd(String(uid), ['\\Seen'], { uid: true });
  }

  #store(events: Inbound[], changes: Partial<Cursor>): void {
    const cursor = { ...this.#cursor, ...changes };
    this.#host.accept(events, JSON.stringify(cursor));
    this.#cursor = cursor;
  }
}

const timeOf = (date: Date | string | undefined): number => new Date(date ?? 0).getTime();
