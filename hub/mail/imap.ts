// One connection to an account's IMAP server. It ends by being dropped: IMAP's own CLOSE would expunge.
import { ImapFlow } from 'imapflow';
import { z } from 'zod';
import { addressOf } from '../config/mail.ts';
import { SECOND_MS } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import { oneLine } from '../runtime/text.ts';
import type { Credential, MailAccount } from './account.ts';
import { tlsMend, tlsOptions } from './tls.ts';

const imapFailure = z
  .object({
    authenticationFailed: z.boolean().optional(),
    serverResponseCode: z.string().optional(),
    responseText: z.string().optional(),
    mailboxMissing: z.boolean().optional(),
    tlsFailed: z.boolean().optional(),
  })
  .catch({});

/** Throws a `Refusal` where trying again cannot help until something is mended. */
export async function withImap<T>(
  account: MailAccount,
  { signal, idle = false }: { signal: AbortSignal; idle?: boolean },
  use: (client: ImapFlow) => Promise<T>,
): Promise<T> {
  const { imap, username, allowPlaintext } = account.settings;
  const { requireTLS, ...connection } = tlsOptions(imap, allowPlaintext);
  let client: ImapFlow | undefined;
  const close = (): void => client?.close();
  const connect = async (credential: Credential): Promise<ImapFlow> => {
    close();
    signal.throwIfAborted();
    client = new ImapFlow({
      ...connection,
      doSTARTTLS: requireTLS || undefined,
      auth: { user: username, ...credential },
      logger: false,
      disableAutoIdle: !idle,
      autoIdleDelay: 100,
      connectionTimeout: 30 * SECOND_MS,
    });
    // A broken connection also fails the command that is under way, or the next one.
    client.on('error', () => {});
    await client.connect();
    return client;
  };
  signal.addEventListener('abort', close);
  try {
    return await use(await account.withCredential(connect, isRejection));
  } catch (error) {
    throw error instanceof Refusal ? error : explain(error, account);
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}

export function isMissingFolder(error: unknown): boolean {
  return imapFailure.parse(error).mailboxMissing === true;
}

function isRejection(error: unknown): boolean {
  const { authenticationFailed = false, serverResponseCode } = imapFailure.parse(error);
  return authenticationFailed && serverResponseCode !== 'UNAVAILABLE';
}

function explain(error: unknown, { settings, rejection }: MailAccount): Error {
  const { responseText, tlsFailed } = imapFailure.parse(error);
  const server = `The IMAP server ${addressOf(settings.imap)}`;
  // The library's own message for whatever a server refuses is "Command failed".
  const cause = responseText ? oneLine(responseText, 200) : describeError(error);
  if (isRejection(error)) return new Refusal(`${server} rejected ${rejection.what} (${cause}). ${rejection.mend}`);
  if (tlsFailed) return new Refusal(`${server} gave no secure connection (${cause}). ${tlsMend(settings)}`);
  // The library marks only a failed STARTTLS.
  const mend = /certificate/i.test(cause) ? ` ${tlsMend(settings)}` : '';
  return new Error(`Mail cannot be fetched from ${addressOf(settings.imap)} or stored (${cause}).${mend}`);
}
