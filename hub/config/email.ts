import { MINUTE_MS } from '../runtime/clock.ts';
import { addressIn, readMailAccount, type MailAccountSettings, type MailSettings } from './mail.ts';
import type { PeopleSettings } from './people.ts';
import type { Reader } from './reader.ts';
import { durationMs, listOf, readAs, text } from './values.ts';

export interface EmailSettings extends MailAccountSettings {
  /** Unset, it is the addresses of the people whom the hub knows. */
  allowed?: string[];
  mailbox: string;
  pollMs: number;
  /** The receiving server whose Authentication-Results header is believed. */
  trustedServer?: string;
  dnsServer?: string;
}

const address = readAs(addressIn, (written) => `"${written}" is not an address. Write each in full: ann@example.org.`);

const SERVERS = ['EMAIL_IMAP_ADDR', 'EMAIL_SMTP_ADDR'];

export function readEmail(read: Reader, { dnsServer }: MailSettings): EmailSettings | undefined {
  const wanted = SERVERS.some((name) => read.isSet(name));
  const account = readMailAccount(read, 'EMAIL', { wanted, setup: 'hubbub setup channel' });
  const rest = {
    allowed: read.get('EMAIL_ALLOWED', listOf(address)),
    mailbox: read.get('EMAIL_MAILBOX', text) ?? 'INBOX',
    pollMs: read.get('EMAIL_POLL_INTERVAL', durationMs) ?? MINUTE_MS,
    trustedServer: read.get('EMAIL_TRUSTED_SERVER', text)?.toLowerCase(),
  };
  if (wanted && !account?.smtp) read.require(['EMAIL_SMTP_ADDR'], 'email');
  return account?.smtp && { ...account, ...rest, dnsServer };
}

/** An allowed address that is nobody's becomes a member. Its name is the whole address, which no namesake shares. */
export function withAllowedSenders(people: PeopleSettings, email: EmailSettings | undefined): PeopleSettings {
  const taken = new Set([...people.ownerAccounts, ...[...people.identities.values()].flat()]);
  const identities = new Map(people.identities);
  for (const allowed of email?.allowed ?? []) {
    if (!taken.has(`email:${allowed}`) && allowed !== email?.from.address)
      identities.set(allowed, [`email:${allowed}`]);
  }
  return { ...people, identities };
}
