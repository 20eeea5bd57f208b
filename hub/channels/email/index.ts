import { Resolver } from 'node:dns/promises';
import type { DNSResolver } from 'mailauth';
import type { EmailSettings } from '../../config/email.ts';
import { MailAccount } from '../../mail/account.ts';
import { SmtpFailure, submit, type Submission } from '../../mail/smtp.ts';
import { platformId, splitThread } from '../../runtime/address.ts';
import { backoffMs, DAY_MS, MINUTE_MS, SECOND_MS, sleep } from '../../runtime/clock.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import type { LoginDeps } from '../../runtime/oauth/login.ts';
import { counted, oneLine } from '../../runtime/text.ts';
import { SendDeferred, SendRefused } from '../channel.ts';
import type { Channel, ChannelHost, Inbound, Outgoing, Part } from '../channel.ts';
import { compose } from './compose.ts';
import { canonicalAddress, parseMail } from '../../mail/headers.ts';
import { Mailbox, type Arrival } from './mailbox.ts';
import { receive, screen, type Refused, type Rules, type Verdict } from './reception.ts';
import { MAILS_A_DAY, ownMessageId, Threads } from './threads.ts';

/** Room for 25 MB of files, which grow by a third in a mail. */
const MAX_MAIL_MB = 36;
const SHOWN_REFUSALS = 3;
const OVER_CAP = `I take ${MAILS_A_DAY.inThread} mails a day in one thread and ${MAILS_A_DAY.fromSender} from one person, in case a machine is answering me. Your last mail was over that, and I have not read it. Send it as a new mail, or tomorrow.`;

export class EmailChannel implements Channel {
  readonly platform = 'email';
  readonly #settings: EmailSettings;
  readonly #account: MailAccount;
  readonly #mailbox: Mailbox;
  readonly #rules: Rules;
  #host?: ChannelHost;
  #receiving: Omit<Health, 'name'> = { state: 'starting' };
  #sendingProblem?: string;
  #refusals = { count: 0, latest: Array<string>() };

  constructor(settings: EmailSettings, loginDeps: LoginDeps) {
    const { from, username, trustedServer, dnsServer } = settings;
    this.#settings = settings;
    this.#account = new MailAccount(settings, loginDeps);
    this.#mailbox = new Mailbox(settings, this.#account);
    this.#rules = {
      ownAddresses: [from.address, username].filter((each) => each.includes('@')).map(canonicalAddress),
      objection: (address) => this.#objection(address),
      trustedServer,
      resolver: dnsServer ? resolverAt(dnsServer) : undefined,
    };
  }

  health(): Health {
    const { state, detail } = this.#receiving;
    const { count, latest } = this.#refusals;
    const refusals = count > 0 && `${counted(count, 'mail')} refused since the start. ${latest.join(' ')}`;
    return {
      name: 'email',
      state: state === 'ok' && this.#sendingProblem ? 'degraded' : state,
      detail: [detail, this.#sendingProblem, refusals].filter(Boolean).join('; ') || undefined,
    };
  }

  async run(host: ChannelHost, signal: AbortSignal): Promise<void> {
    this.#host = host;
    const { address } = this.#settings.from;
    const handle = (arrival: Arrival): Promise<Inbound[] | 'later'> => this.#take(arrival, host);
    const sending = this.#awaitSmtp(host, signal);
    let failures = 0;
    const caughtUp = (): void => {
      if (this.#receiving.state !== 'ok') host.log.info('system', `Email is connected as ${address}`);
      this.#receiving = { state: 'ok', detail: address };
      failures = 0;
    };
    while (!signal.aborted) {
      try {
        await this.#mailbox.watch(host, handle, caughtUp, signal);
      } catch (error) {
        if (signal.aborted) break;
        const detail = describeError(error);
        if (detail !== this.#receiving.detail) host.log.warn('system', detail);
        this.#receiving = { state: error instanceof Refusal ? 'down' : 'degraded', detail };
        // Providers lock an account that keeps trying a wrong password.
        await sleep(
          host.clock,
          backoffMs(++failures, error instanceof Refusal ? 5 * MINUTE_MS : 15 * SECOND_MS),
          signal,
        );
      }
    }
    await sending;
  }

  async check(signal: AbortSignal): Promise<Health> {
    const tries = await Promise.allSettled([this.#mailbox.check(signal), submit(this.#account, undefined, signal)]);
    const problems = tries.flatMap((each) => (each.status === 'rejected' ? describeError(each.reason) : []));
    return problems.length > 0
      ? { name: 'email', state: 'down', detail: problems.join(' ') }
      : { name: 'email', state: 'ok', detail: this.#settings.from.address };
  }

  render(chat: string, message: Outgoing): Part[] {
    if (!message.text?.trim() && !message.note?.trim() && !message.file) return [];
    const { from } = this.#settings;
    const to = platformId(chat);
    const { thread: threadId } = splitThread(chat);
    const part: Part = async ({ key, resent, signal }) => {
      const host = this.#host;
      if (!host) throw new SendDeferred('Email has not started yet.');
      const objection = this.#objection(to);
      if (objection) throw new SendRefused(`No mail is sent there: ${objection}.`);
      const messageId = ownMessageId(key, threadId, from.address);
      const thread = new Threads(host.folder).get(to, threadId);
      const source = await compose(message, { from, to, messageId, date: new Date(host.clock.now()), thread, resent });
      await this.#submit({ to: [to], source }, signal);
      return messageId;
    };
    return [part];
  }

  #objection(address: string): string | undefined {
    const { allowed } = this.#settings;
    if (allowed) return allowed.includes(address) ? undefined : `${address} is not in EMAIL_ALLOWED`;
    return this.#host?.knows(`email:${address}`)
      ? undefined
      : `${address} is not in OWNER, an IDENTITY_ or EMAIL_ALLOWED`;
  }

  async #submit(mail: Submission | undefined, signal: AbortSignal): Promise<void> {
    try {
      await submit(this.#account, mail, signal);
      this.#sendingProblem = undefined;
    } catch (error) {
      const failure = error instanceof SmtpFailure ? error : undefined;
      this.#sendingProblem = failure?.kind === 'unavailable' ? failure.message : undefined;
      if (!failure) throw error;
      throw failure.kind === 'refused'
        ? new SendRefused(failure.message)
        : new SendDeferred(failure.message, failure.retryAfterMs);
    }
  }

  /** Logs in until that works, so that a wrong setting shows before the first reply is due. */
  async #awaitSmtp(host: ChannelHost, signal: AbortSignal): Promise<void> {
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await this.#submit(undefined, signal);
      } catch (error) {
        if (failures === 1 && !signal.aborted) host.log.warn('system', describeError(error));
        await sleep(host.clock, backoffMs(failures, 5 * MINUTE_MS), signal);
      }
    }
  }

  /** Throws only when the mailbox or the disk fails. A mail that cannot be parsed must not block those behind it. */
  async #take(arrival: Arrival, host: ChannelHost): Promise<Inbound[] | 'later'> {
    const { id, arrivedMs, sizeBytes, headers } = arrival;
    const screened = await parseMail(headers).then(
      (mail) => screen(mail, this.#rules),
      (error: unknown) => unparsed('nobody', error),
    );
    if (screened.kind !== 'plausible') return this.#refuse(screened, host);
    const { sender } = screened;
    if (sizeBytes > MAX_MAIL_MB * 2 ** 20) {
      this.#refuse({ sender, reason: `it is larger than ${MAX_MAIL_MB} MB` }, host);
      const note = `A mail from your address was larger than ${MAX_MAIL_MB} MB, so I have not read it. Send smaller files.`;
      return [{ kind: 'unreadable', key: `large:${id}`, chat: `email:${sender}`, note }];
    }
    const source = await arrival.source();
    if (!source) return [];
    const verdict = await receive(source, arrivedMs, this.#rules).catch((error: unknown) => unparsed(sender, error));
    if (verdict.kind === 'message') return this.#admit(verdict, arrivedMs, host);
    if (verdict.kind === 'refused' || host.clock.now() - arrivedMs > DAY_MS) return this.#refuse(verdict, host);
    host.log.warn('input', `A mail from ${sender} waits: ${verdict.reason}.`);
    return 'later';
  }

  #admit(
    { sender, message, thread }: Extract<Verdict, { kind: 'message' }>,
    atMs: number,
    host: ChannelHost,
  ): Inbound[] {
    const admission = new Threads(host.folder).admit(sender, message.key, thread, atMs);
    if (admission === 'taken') return [message];
    this.#refuse({ sender, reason: 'it is over the daily cap that stops mail loops' }, host);
    return admission === 'over-cap'
      ? []
      : [{ kind: 'unreadable', key: message.key, chat: message.chat, note: OVER_CAP }];
  }

  #refuse({ sender, reason }: Omit<Refused, 'kind'>, { log }: ChannelHost): [] {
    const line = oneLine(`A mail from ${oneLine(sender, 100)} was refused: ${reason}.`, 400);
    log.warn('input', line);
    const { count, latest } = this.#refusals;
    this.#refusals = { count: count + 1, latest: [...new Set([line, ...latest])].slice(0, SHOWN_REFUSALS) };
    return [];
  }
}

function unparsed(sender: string, error: unknown): Refused {
  return { kind: 'refused', sender, reason: `it cannot be parsed (${describeError(error)})` };
}

/** DKIM asks only for TXT records. */
function resolverAt(server: string): DNSResolver {
  const resolver = new Resolver({ timeout: 3 * SECOND_MS, tries: 2 });
  resolver.setServers([server]);
  return (name) => resolver.resolveTxt(name);
}
