// `hubbub setup calendar`. The coming week is read before anything is saved.
import { CALENDAR_SUFFIXES, isPlaintext } from '../../hub/config/calendar.ts';
import { CALDAV_URLS } from '../../hub/config/mail-providers.ts';
import { check } from '../../servers/calendar/index.ts';
import { signInWithBrowser } from './browser-sign-in.ts';
import type { Interview, Values } from './interview.ts';
import { askForAddress } from './mail-account.ts';

interface Offer {
  /** The name that is suggested for the account. */
  name: string;
  label: string;
  advice: string;
  /** The values, by the suffixes of their variables. A string says why there are none. */
  ask(interview: Interview, variable: string): Promise<Values | string>;
}

const withAppPassword =
  (url: string): Offer['ask'] =>
  async (interview) => ({
    _URL: url,
    _USERNAME: await askForAddress(interview, 'The address that you sign in with'),
    _PASSWORD: await interview.ask({ message: 'The app password', secret: true }),
  });

const OFFERS: Offer[] = [
  {
    name: 'feed',
    label: 'An ICS address, to read only (Google, Outlook, Proton and most others)',
    advice: `Google: the calendar's settings, "Secret address in iCal format".\nOutlook: Settings, Calendar, Shared calendars, "Publish a calendar".`,
    ask: async (interview, variable) => ({
      _URL: await interview.askSetting(`${variable}_URL`, { message: 'Paste the address', secret: true }),
    }),
  },
  {
    name: 'icloud',
    label: 'iCloud',
    advice: 'Make an app-specific password at account.apple.com, under Sign-In and Security.',
    ask: withAppPassword(CALDAV_URLS.icloud),
  },
  {
    name: 'fastmail',
    label: 'Fastmail',
    advice: "Make an app password in Fastmail's settings, under Privacy & Security, with access to calendars.",
    ask: withAppPassword(CALDAV_URLS.fastmail),
  },
  {
    name: 'google',
    label: 'Google, to read and change (needs an OAuth client of your own)',
    advice: `At console.cloud.google.com, make a project and enable the CalDAV API.\nUnder Google Auth Platform, publish the app: while it is in testing, a login lasts seven days.\nThen create a client of the type "Desktop app".`,
    ask: askForGoogle,
  },
  {
    name: 'home',
    label: 'Another CalDAV server (Nextcloud, Radicale and others)',
    advice: "A server's address gives all your calendars there, and one calendar's address that one alone.",
    async ask(interview, variable) {
      const _URL = await interview.askSetting(`${variable}_URL`, { message: 'Its address' });
      const plain = isPlaintext(_URL);
      if (
        plain &&
        !(await interview.confirm('With http:// the password travels unencrypted. Do you trust the network?'))
      )
        return 'Use an address that starts with https://.';
      return {
        _URL,
        _USERNAME: await interview.ask({ message: 'Your user name' }),
        _PASSWORD: await interview.ask({ message: 'Your password, or an app password', secret: true }),
        ...(plain && { _ALLOW_PLAINTEXT: 'true' }),
      };
    },
  },
];

async function askForGoogle(interview: Interview): Promise<Values | string> {
  const _USERNAME = await askForAddress(interview, 'Your Google address');
  const id = await interview.ask({ message: 'The client ID' });
  const secret = await interview.ask({ message: 'The client secret', secret: true });
  const { signInUrl, tokenUrl } = interview.settings().calendar.google;
  const scope = 'https://www.googleapis.com/auth/calendar';
  // Without `prompt`, a second sign-in gets no refresh token.
  const parameters = { scope, login_hint: _USERNAME, access_type: 'offline', prompt: 'consent' };
  const signedIn = await signInWithBrowser(interview, { tokenUrl, id, secret }, signInUrl, parameters);
  if (typeof signedIn === 'string') return signedIn;
  return { _USERNAME, _CLIENT_ID: id, _CLIENT_SECRET: secret, _REFRESH_TOKEN: signedIn.refreshToken };
}

/** Resolves with values that have been seen to work, or with none. */
export async function askForCalendar(interview: Interview): Promise<Values> {
  for (;;) {
    const chosen = await interview.choose('Where is your calendar?', [
      ...OFFERS.map(({ name, label }) => [name, label] as const),
      ['none', 'Skip this'],
    ]);
    const offer = OFFERS.find(({ name }) => name === chosen);
    if (!offer) return {};
    const name = await interview.ask({ message: 'A short name for it', suggestion: offer.name }, (answer) =>
      /^[a-z][a-z\d]*$/i.test(answer) ? undefined : 'Write one word of letters and digits, such as work.',
    );
    const variable = `CALENDAR_${name.toUpperCase()}`;
    const exists = interview.settings().variables.has(`${variable}_URL`);
    if (exists && !(await interview.confirm(`There is a calendar called ${name}. Replace it?`))) continue;
    interview.say('info', offer.advice);
    // Under a name that is free, an old login cannot make a new address look wrong.
    const answers = await offer.ask(interview, exists ? `${variable}_NEW` : variable);
    if (typeof answers === 'string') {
      interview.say('error', answers);
      continue;
    }
    // Nothing of an old login may stay, or it would be sent to the new address.
    const suffixes = exists ? CALENDAR_SUFFIXES : Object.keys(answers);
    const values = Object.fromEntries(suffixes.map((suffix) => [variable + suffix, answers[suffix] ?? '']));
    const settings = interview.settings(values);
    const accounts = settings.calendar.accounts.filter((account) => account.variable === variable);
    const [health] = await interview.during(
      'Reading the coming week',
      check({ ...settings, calendar: { ...settings.calendar, accounts } }),
    );
    if (health?.state === 'ok') {
      interview.say('success', `Found ${health.detail}.`);
      return values;
    }
    interview.say('error', settings.secrets.hide(health?.detail ?? settings.problems.join('\n')));
  }
}
