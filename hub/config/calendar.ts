import type { LoginSettings } from '../runtime/oauth/login.ts';
import { readFamily, type Named } from './families.ts';
import { providerOf } from './mail-providers.ts';
import type { Reader } from './reader.ts';
import { flag, readAs, text, urlWithoutLogin } from './values.ts';

export interface CalendarAccountSettings extends Named {
  /** A CalDAV server, principal or calendar, or an ICS file. A file's address is all that it takes to read it. */
  url: string;
  login?: { username: string } & ({ password: string } | { oauth: LoginSettings });
}

export interface CalendarSettings {
  accounts: CalendarAccountSettings[];
  google: { signInUrl: string; tokenUrl: string; caldavUrl: string };
}

export const CALENDAR_SUFFIXES =
  '_URL _USERNAME _PASSWORD _ALLOW_PLAINTEXT _CLIENT_ID _CLIENT_SECRET _REFRESH_TOKEN'.split(' ');

const calendarUrl = readAs(
  (written) => {
    const url = URL.parse(written.replace(/^webcals?:/i, 'https:'));
    return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url.href : undefined;
  },
  () => 'Write the whole address, starting with https:// or webcal://, without a name and password in it.',
);

export function readCalendar(read: Reader): CalendarSettings {
  const root = read.get('GOOGLE_API_ROOT', urlWithoutLogin);
  const google = {
    signInUrl: `${root ?? 'https://accounts.google.com'}/o/oauth2/v2/auth`,
    tokenUrl: `${root ?? 'https://oauth2.googleapis.com'}/token`,
    caldavUrl: `${root ?? 'https://apidata.googleusercontent.com'}/caldav/v2`,
  };
  const accounts = readFamily(read, 'CALENDAR_', CALENDAR_SUFFIXES, (variable) => {
    const login = readLogin(read, variable, google.tokenUrl);
    const allowPlaintext = read.get(`${variable}_ALLOW_PLAINTEXT`, flag);
    const usual =
      login && 'oauth' in login
        ? `${google.caldavUrl}/${encodeURIComponent(login.username)}/user`
        : providerOf(login?.username ?? '')?.caldav;
    const url = read.secret(`${variable}_URL`, calendarUrl) ?? usual;
    if (!url) read.require([`${variable}_URL`], 'a calendar whose server the hub does not know');
    if (url && login && !allowPlaintext && isPlaintext(url)) {
      const mend = `Use https://, or set ${variable}_ALLOW_PLAINTEXT=true on a network that you trust.`;
      read.problem(`${variable}_URL`, `With http:// the password would travel unencrypted. ${mend}`);
      return undefined;
    }
    return url ? { url, login } : undefined;
  });
  return { accounts, google };
}

function readLogin(read: Reader, variable: string, tokenUrl: string): CalendarAccountSettings['login'] {
  const username = read.get(`${variable}_USERNAME`, text);
  const password = read.secret(`${variable}_PASSWORD`);
  const id = read.get(`${variable}_CLIENT_ID`, text);
  const secret = read.secret(`${variable}_CLIENT_SECRET`);
  const refreshToken = read.secret(`${variable}_REFRESH_TOKEN`);
  if (refreshToken) {
    const needed = ['_USERNAME', '_CLIENT_ID', '_CLIENT_SECRET'].map((suffix) => variable + suffix);
    read.require(needed, `${variable}_REFRESH_TOKEN`);
    const mend = 'Sign in again with "hubbub setup calendar".';
    return username && id ? { username, oauth: { client: { tokenUrl, id, secret }, refreshToken, mend } } : undefined;
  }
  if (username) read.require([`${variable}_PASSWORD`], `${variable}_USERNAME`);
  if (password) read.require([`${variable}_USERNAME`], `${variable}_PASSWORD`);
  return username && password ? { username, password } : undefined;
}

export function isPlaintext(url: string): boolean {
  const { protocol, hostname } = new URL(url);
  return protocol === 'http:' && !/^(localhost|\[::1\]|127(\.\d+){3})$/.test(hostname);
}
