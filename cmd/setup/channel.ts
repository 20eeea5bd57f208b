// Setup's second question. A channel's credentials are tried before they are written, and no message is taken.
import { z } from 'zod';
import type { Platform } from '../../hub/runtime/address.ts';
import { SECOND_MS } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { oneLine, parseJson } from '../../hub/runtime/text.ts';
import { configuredChannels } from '../wiring/channels.ts';
import type { Interview, Values } from './interview.ts';
import { askForAccount, askForAddress, findProvider } from './mail-account.ts';

const CHECK_MS = 20 * SECOND_MS;

interface Offer {
  platform: Platform;
  label: string;
  advice: string;
  /** A string says why the answers cannot be used. */
  ask(interview: Interview): Promise<Values | string>;
}

const OFFERS: Offer[] = [
  {
    platform: 'tg',
    label: 'Telegram',
    advice: 'In Telegram, send /newbot to @BotFather. It answers with a token.',
    ask: async (interview) => ({
      TELEGRAM_BOT_TOKEN: await interview.askSetting('TELEGRAM_BOT_TOKEN', {
        message: 'Paste the token',
        secret: true,
      }),
    }),
  },
  {
    platform: 'mx',
    label: 'Matrix',
    advice: 'Make an account for the hub on any homeserver. Its password is used once, to log in, and is not kept.',
    async ask(interview) {
      const question = { message: "The homeserver's address", suggestion: 'https://matrix.org' };
      const url = (await interview.askSetting('MATRIX_HOMESERVER_URL', question)).replace(/\/+$/, '');
      const user = await interview.ask({ message: "The hub's user name" });
      const password = await interview.ask({ message: 'Its password', secret: true });
      return interview.during('Logging in', logInToMatrix(url, user, password));
    },
  },
  {
    platform: 'dc',
    label: 'Discord',
    advice:
      "In Discord's Developer Portal, make an application. On its Bot page, switch on Message Content and copy the token.\nThen invite the bot to a server of yours.",
    ask: async (interview) => ({
      DISCORD_TOKEN: await interview.askSetting('DISCORD_TOKEN', { message: 'Paste the token', secret: true }),
    }),
  },
  { platform: 'email', label: 'Email', advice: 'Give the hub a mailbox of its own.', ask: askForMailbox },
];

/** Nobody can pair by mail, so the owner's address is asked for here. */
async function askForMailbox(interview: Interview): Promise<Values | string> {
  const { email: earlier, mail, people } = interview.settings();
  const address = await askForAddress(interview, "The hub's address");
  const provider = await findProvider(address, mail.dnsServer);
  const values = await askForAccount(interview, { variable: 'EMAIL', address, provider, earlier });
  if (typeof values === 'string') return values;
  const own = await askForAddress(interview, 'Your own address');
  return { ...values, OWNER: [...new Set([...people.ownerAccounts, `email:${own}`])].join(',') };
}

/** Resolves with values that have been seen to work, or with none. */
export async function askForChannel(interview: Interview): Promise<Values> {
  for (;;) {
    const chosen = await interview.choose('How do you want to reach it from your phone?', [
      ...OFFERS.map(({ platform, label }) => [platform, label] as const),
      ['none', 'Skip this'],
    ]);
    const offer = OFFERS.find(({ platform }) => platform === chosen);
    if (!offer) return {};
    interview.say('info', offer.advice);
    const values = await offer.ask(interview);
    if (typeof values === 'string') {
      interview.say('error', values);
      continue;
    }
    const { state, detail = '' } = await interview.during(`Trying ${offer.label}`, check(interview, offer, values));
    if (state === 'ok') {
      interview.say('success', `${offer.label} works: ${detail}`);
      return values;
    }
    interview.say('error', detail);
  }
}

async function check(interview: Interview, { platform, label }: Offer, values: Values): Promise<Health> {
  const settings = interview.settings(values);
  const channel = (await configuredChannels(settings)).find((each) => each.platform === platform);
  if (!channel?.check) throw new Refusal([`${label} cannot be set up:`, ...settings.problems].join('\n  - '));
  const health = await channel.check(AbortSignal.timeout(CHECK_MS));
  return { ...health, detail: settings.secrets.hide(health.detail ?? '') };
}

const loginAnswer = z.object({ access_token: z.string().optional(), error: z.string().optional() });

/** The hub needs a session of its own: the keys of one that a chat app made stay in that app. */
async function logInToMatrix(url: string, user: string, password: string): Promise<Values | string> {
  const login = { type: 'm.login.password', identifier: { type: 'm.id.user', user }, password };
  try {
    const response = await fetch(`${url}/_matrix/client/v3/login`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ ...login, initial_device_display_name: 'Hubbub' }),
      redirect: 'error',
      signal: AbortSignal.timeout(CHECK_MS),
    });
    const { access_token: token, error } = loginAnswer.safeParse(parseJson(await response.text())).data ?? {};
    if (token) return { MATRIX_HOMESERVER_URL: url, MATRIX_ACCESS_TOKEN: token };
    return error
      ? `The homeserver refused the login (${oneLine(error, 200)}). Check the name and the password.`
      : `${url} is not a homeserver (status ${response.status}). Use the address that your Matrix app shows in its settings.`;
  } catch (error) {
    return `${url} cannot be reached (${describeError(error)}). Check the address.`;
  }
}
