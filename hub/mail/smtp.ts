// Hands one mail to the SMTP server. Until the mail's end is written, a failure has surely sent nothing.
import { Readable } from 'node:stream';
import SMTPConnection from 'nodemailer/lib/smtp-connection';
import XOAuth2 from 'nodemailer/lib/xoauth2';
import { z } from 'zod';
import { addressOf } from '../config/mail.ts';
import { unlessAborted } from '../runtime/abort.ts';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.ts';
import { describeError, errorCode, Refusal } from '../runtime/errors.ts';
import type { Credential, MailAccount } from './account.ts';
import { tlsMend, tlsOptions } from './tls.ts';

const CHUNK_BYTES = 2 ** 16;

/** Nothing was sent. `unavailable`: the server cannot be reached, or does not let the hub in. */
export class SmtpFailure extends Error {
  readonly kind: 'unavailable' | 'deferred' | 'refused';
  readonly retryAfterMs?: number;

  constructor(kind: SmtpFailure['kind'], message: string, retryAfterMs?: number) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
  }
}

export interface Submission {
  to: string[];
  source: Buffer;
  /** Called just before the mail's end is written, with which the server takes it. If this throws, it does not. */
  onHandOver?: () => void;
}

const smtpReply = z.object({
  responseCode: z.number(),
  response: z.string().catch(''),
  command: z.string().optional(),
});
/** Gmail's answer once an account has sent its day's share. The code says "never", but it passes. */
const DAILY_LIMIT = /^550[ -]5\.4\.5\b/;

/** Resolves with the recipients that the server turned down while it took the others. Without a mail, it only logs in. */
export async function submit(
  account: MailAccount,
  mail: Submission | undefined,
  signal: AbortSignal,
): Promise<string[]> {
  const isRejection = (error: unknown): boolean => errorCode(error) === 'EAUTH';
  const { connection, step } = await account
    .withCredential((credential) => logIn(account, credential, signal), isRejection)
    .catch((error: unknown) => {
      throw unavailable(error, account);
    });
  let rejected: string[] = [];
  try {
    if (mail) {
      const envelope = { from: account.settings.from.address, to: mail.to, size: mail.source.length };
      await step((done) =>
        connection.send(envelope, Readable.from(chunksOf(mail)), (error, info) => {
          if (!error) rejected = info.rejected;
          done(error);
        }),
      );
    }
    connection.quit();
    return rejected;
  } catch (error) {
    throw sendFailure(error, account);
  } finally {
    connection.close();
  }
}

/** The connection asks for these only once the server has agreed to the envelope. */
function* chunksOf({ source, onHandOver }: Submission): Generator<Buffer> {
  for (let at = 0; at < source.length; at += CHUNK_BYTES) yield source.subarray(at, at + CHUNK_BYTES);
  onHandOver?.();
}

type Step = (begin: (done: (error?: Error | null) => void) => void) => Promise<void>;

async function logIn(
  { settings }: MailAccount,
  credential: Credential,
  signal: AbortSignal,
): Promise<{ connection: SMTPConnection; step: Step }> {
  const { smtp, variable, username: user, allowPlaintext } = settings;
  if (!smtp) throw new Refusal(`This account cannot send until ${variable}_SMTP_ADDR is set.`);
  const timeouts = { connectionTimeout: 30 * SECOND_MS, socketTimeout: 2 * MINUTE_MS };
  const connection = new SMTPConnection({ ...tlsOptions(smtp, allowPlaintext), ...timeouts });
  const broken = new AbortController();
  connection.on('error', (error) => broken.abort(error));
  const step: Step = (begin) =>
    unlessAborted(
      new Promise((resolve, reject) => begin((error) => (error ? reject(error) : resolve()))),
      AbortSignal.any([signal, broken.signal]),
    );
  const auth = 'pass' in credential ? credential : { oauth2: new XOAuth2({ user, ...credential }) };
  try {
    await step((done) => connection.connect(done));
    if (connection.allowsAuth) await step((done) => connection.login({ user, ...auth }, done));
    return { connection, step };
  } catch (error) {
    connection.close();
    throw error;
  }
}

function unavailable(error: unknown, { settings, rejection }: MailAccount): SmtpFailure {
  if (error instanceof Refusal) return new SmtpFailure('unavailable', error.message);
  const { variable, smtp } = settings;
  const mends: Record<string, string> = {
    EAUTH: `It rejected ${rejection.what}. ${rejection.mend}`,
    ETLS: tlsMend(settings),
    EENVELOPE: `Check that ${variable}_USERNAME may send as ${variable}_FROM.`,
  };
  const mend = mends[errorCode(error) ?? ''] ?? `Check ${variable}_SMTP_ADDR.`;
  const message = `Mail cannot be sent through ${addressOf(smtp)} (${describeError(error)}). ${mend}`;
  return new SmtpFailure('unavailable', message);
}

function sendFailure(error: unknown, account: MailAccount): unknown {
  const reply = smtpReply.safeParse(error).data;
  if (!reply) {
    // The library itself turns down an address that it cannot write, and a mail above the server's announced size.
    const neverOffered = ['EENVELOPE', 'EMESSAGE'].includes(errorCode(error) ?? '');
    return neverOffered ? new SmtpFailure('refused', describeError(error)) : error;
  }
  if (reply.responseCode < 500) return new SmtpFailure('deferred', describeError(error));
  if (DAILY_LIMIT.test(reply.response)) return new SmtpFailure('deferred', describeError(error), HOUR_MS);
  // A refused sender is a wrong setting, and the mail waits for its mend. 552 is about the mail's size.
  if (reply.command === 'MAIL FROM' && reply.responseCode !== 552) return unavailable(error, account);
  return new SmtpFailure('refused', describeError(error));
}
