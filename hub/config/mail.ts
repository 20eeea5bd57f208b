// A mail account: the owner's (MAIL_<NAME>_…) and the email channel's (EMAIL_…) are written alike.
import { isIP } from 'node:net';
import { parseAccount, platformId } from '../runtime/address.ts';
import type { LoginSettings } from '../runtime/oauth/login.ts';
import { readFamily, type Named } from './families.ts';
import { MAIL_PROVIDERS, MICROSOFT_365, providerOf } from './mail-providers.ts';
import type { Reader } from './reader.ts';
import { flag, readAs, text, type Value } from './values.ts';

export interface MailServer {
  host: string;
  port: number;
  /** TLS from the first byte, rather than by STARTTLS. */
  implicitTls: boolean;
  /** It is on this machine, where bridges and relays have no certificate that could be checked. */
  loopback: boolean;
}

export interface MailAccountSettings {
  /** What its variables start with, for messages that name one. */
  variable: string;
  imap: MailServer;
  /** Without it, the account cannot send. */
  smtp?: MailServer;
  username: string;
  login: { password: string } | { oauth: LoginSettings };
  from: { name?: string; address: string };
  allowPlaintext: boolean;
  /** Its provider is known to put what it sends into Sent. */
  filesSent: boolean;
}

export interface MailSettings {
  /** The owner's. */
  accounts: (Named & MailAccountSettings)[];
  /** Where DKIM keys and a domain's mail servers are looked up, if not at the machine's own. */
  dnsServer?: string;
}

function server(example: string, tlsPort: number, usualPort: number): Value<MailServer> {
  return readAs(
    (written) => {
      const url = URL.parse(written.includes('://') ? written : `plain://${written}`);
      if (!url?.hostname || url.username || url.pathname.length > 1) return undefined;
      if (!/^(plain|imaps?|smtps?):$/.test(url.protocol)) return undefined;
      const host = url.hostname.replace(/^\[|\]$/g, '').toLowerCase();
      const byScheme = url.protocol.endsWith('s:');
      const port = Number(url.port) || (byScheme ? tlsPort : usualPort);
      const loopback = host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'));
      return { host, port, implicitTls: byScheme || port === tlsPort, loopback };
    },
    () => `Write it as host:port, like ${example}:${usualPort}.`,
  );
}

export function addressIn(written: string): string | undefined {
  const account = parseAccount(`email:${written.replace(/^email:/i, '')}`);
  return account && !written.includes('*') ? platformId(account) : undefined;
}

const sender = readAs(
  (written) => {
    const [, name, inBrackets] = /^"?(.*?)"?\s*<(.+)>$/.exec(written) ?? [];
    const own = addressIn(inBrackets ?? written);
    return own === undefined ? undefined : { name: name || undefined, address: own };
  },
  () => 'Write it like ann@example.org, or Ann Lee <ann@example.org>.',
);

const dnsAddress = readAs(
  (written) => (isIP(written) || isIP(written.replace(/^\[?(.*?)\]?:\d{1,5}$/, '$1')) ? written : undefined),
  () => 'Write an IP address, with a port if it is not 53.',
);

const imapServer = server('imap.example.org', 993, 993);
const smtpServer = server('smtp.example.org', 465, 587);

const tenant = readAs(
  (written) => (/^([\w.-]+|https:\/\/\S+|http:\/\/127\.0\.0\.1:\S+)$/.test(written) ? written : undefined),
  () => 'Write the Directory (tenant) ID of your app registration, or consumers for a personal account.',
);

/** Where and for what an account signs in at Microsoft. A national cloud's tenant is written as a whole address. */
export function microsoftEndpoints(tenantId: string): { tokenUrl: string; deviceUrl: string; scope: string } {
  const root = tenantId.includes('/') ? tenantId.replace(/\/+$/, '') : `https://login.microsoftonline.com/${tenantId}`;
  return {
    tokenUrl: `${root}/oauth2/v2.0/token`,
    deviceUrl: `${root}/oauth2/v2.0/devicecode`,
    scope: 'https://outlook.office.com/IMAP.AccessAsUser.All https://outlook.office.com/SMTP.Send offline_access',
  };
}

const SUFFIXES = '_IMAP_ADDR _SMTP_ADDR _USERNAME _PASSWORD _FROM _ALLOW_PLAINTEXT _CLIENT_ID _TENANT _REFRESH_TOKEN';

export function readMail(read: Reader): MailSettings {
  return {
    accounts: readFamily(read, 'MAIL_', SUFFIXES.split(' '), (variable) =>
      readMailAccount(read, variable, { wanted: true, setup: 'hubbub setup mail' }),
    ),
    dnsServer: read.get('EMAIL_DNS_SERVER', dnsAddress),
  };
}

/** An account that is not `wanted` has its variables read, and none is missed. `setup` is the command that signs in. */
export function readMailAccount(
  read: Reader,
  variable: string,
  { wanted, setup }: { wanted: boolean; setup: string },
): MailAccountSettings | undefined {
  const username = read.get(`${variable}_USERNAME`, text);
  const from = read.get(`${variable}_FROM`, sender) ?? sender.safeParse(username).data;
  const allowPlaintext = read.get(`${variable}_ALLOW_PLAINTEXT`, flag) ?? false;
  const named = {
    imap: read.get(`${variable}_IMAP_ADDR`, imapServer),
    smtp: read.get(`${variable}_SMTP_ADDR`, smtpServer),
  };
  const login = readLogin(read, variable, setup);
  if (!wanted) return undefined;

  const byOAuth = read.isSet(`${variable}_REFRESH_TOKEN`);
  // Whoever names a server of their own must not have the password sent to another, which the address suggests.
  const provider = read.isSet(`${variable}_IMAP_ADDR`)
    ? MAIL_PROVIDERS.find(({ imap }) => imap === addressOf(named.imap))
    : (providerOf(username ?? '') ?? (byOAuth ? MICROSOFT_365 : undefined));
  const imap = named.imap ?? imapServer.safeParse(provider?.imap).data;
  const smtp = named.smtp ?? smtpServer.safeParse(provider?.smtp).data;
  read.require([`${variable}_USERNAME`], 'a mail account');
  if (!provider) read.require([`${variable}_IMAP_ADDR`], 'an address whose servers the hub does not know');
  if (byOAuth) read.require([`${variable}_CLIENT_ID`], `${variable}_REFRESH_TOKEN`);
  else if (!provider || provider.appPasswords || named.imap) read.require([`${variable}_PASSWORD`], 'a mail account');
  else read.problem(`${variable}_USERNAME`, `${provider.name} takes no password. Sign in with "${setup}".`);
  if (username && !from) read.require([`${variable}_FROM`], `${variable}_USERNAME, which is not an address,`);
  if (!imap || !username || !login || !from) return undefined;
  const filesSent = MAIL_PROVIDERS.some(
    (each) => each.filesSent && each.imap.startsWith(`${imap.host}:`) && each.smtp.startsWith(`${smtp?.host}:`),
  );
  return { variable, imap, smtp, username, login, from, allowPlaintext, filesSent };
}

function readLogin(read: Reader, variable: string, setup: string): MailAccountSettings['login'] | undefined {
  const password = read.secret(`${variable}_PASSWORD`);
  const id = read.get(`${variable}_CLIENT_ID`, text);
  const { tokenUrl, scope } = microsoftEndpoints(read.get(`${variable}_TENANT`, tenant) ?? 'common');
  const refreshToken = read.secret(`${variable}_REFRESH_TOKEN`);
  if (id && refreshToken)
    return { oauth: { client: { tokenUrl, id }, refreshToken, scope, mend: `Sign in again with "${setup}".` } };
  return password ? { password } : undefined;
}

export function addressOf(named: MailServer | undefined): string {
  return `${named?.host}:${named?.port}`;
}
