// The providers whose mail and calendar servers the hub knows, so that an address is enough.

export interface MailProvider {
  name: string;
  /** The domains of its own addresses. */
  domains: RegExp;
  /** The MX hosts of the domains that it serves for others. */
  mx?: RegExp;
  imap: string;
  smtp: string;
  /** Where an app password is made. Unset for Microsoft, which takes no password. */
  appPasswords?: string;
  /** Its CalDAV server, if that takes an app password. */
  caldav?: string;
  /** Its SMTP server puts a copy into Sent. */
  filesSent?: boolean;
}

export const CALDAV_URLS = { icloud: 'https://caldav.icloud.com/', fastmail: 'https://caldav.fastmail.com/dav/' };

export const MICROSOFT_365: MailProvider = {
  name: 'Microsoft 365',
  domains: /\.onmicrosoft\.com$/,
  mx: /\.(mail\.protection\.outlook\.com|mx\.microsoft)$/,
  imap: 'outlook.office365.com:993',
  smtp: 'smtp.office365.com:587',
  filesSent: true,
};

export const MAIL_PROVIDERS: readonly MailProvider[] = [
  {
    name: 'Gmail',
    domains: /^(gmail|googlemail)\.com$/,
    mx: /\.(google|googlemail)\.com$/,
    imap: 'imap.gmail.com:993',
    smtp: 'smtp.gmail.com:465',
    appPasswords: 'https://myaccount.google.com/apppasswords (it needs 2-Step Verification)',
    filesSent: true,
  },
  {
    name: 'iCloud',
    domains: /^(icloud|me|mac)\.com$/,
    mx: /\.icloud\.com$/,
    imap: 'imap.mail.me.com:993',
    smtp: 'smtp.mail.me.com:587',
    caldav: CALDAV_URLS.icloud,
    appPasswords: 'https://account.apple.com, under Sign-In and Security',
  },
  {
    name: 'Fastmail',
    domains: /^fastmail\.(com|net|org|co\.uk|com\.au|ca|cn|de|es|fm|fr|im|in|jp|mx|nl|se|to|tw|uk|us)$/,
    mx: /\.messagingengine\.com$/,
    imap: 'imap.fastmail.com:993',
    smtp: 'smtp.fastmail.com:465',
    caldav: CALDAV_URLS.fastmail,
    appPasswords: "Fastmail's settings, under Privacy & Security",
  },
  {
    name: 'Outlook.com',
    domains: /^(outlook|hotmail|live|msn)\.(com|co\.uk|com\.au|com\.br|de|es|fr|it|nl|jp)$/,
    imap: 'outlook.office365.com:993',
    smtp: 'smtp-mail.outlook.com:587',
    filesSent: true,
  },
  MICROSOFT_365,
];

export const domainOf = (address: string): string => address.slice(address.lastIndexOf('@') + 1).toLowerCase();

export function providerOf(address: string): MailProvider | undefined {
  return MAIL_PROVIDERS.find(({ domains }) => domains.test(domainOf(address)));
}
