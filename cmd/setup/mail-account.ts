// The questions about a mail account, the owner's or the email channel's. Its address answers most of them.
import { Resolver } from 'node:dns/promises';
import {
  domainOf,
  MAIL_PROVIDERS,
  MICROSOFT_365,
  providerOf,
  type MailProvider,
} from '../../hub/config/mail-providers.ts';
import { addressIn, microsoftEndpoints, type MailAccountSettings } from '../../hub/config/mail.ts';
import { SECOND_MS, systemClock } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { beginDeviceLogin } from '../../hub/runtime/oauth/device-flow.ts';
import type { Interview, Values } from './interview.ts';

const MICROSOFT_ADVICE = `Microsoft takes no password, so the hub signs in through an app of your own.
1. At https://entra.microsoft.com, add an App registration. For Outlook.com, let it take personal accounts.
2. Under its Authentication, allow public client flows.`;

export function askForAddress(interview: Interview, message: string): Promise<string> {
  return interview.ask({ message }, (answer) => (addressIn(answer) ? undefined : 'Write it like ann@example.org.'));
}

/** A provider also serves other people's domains, which their MX records tell. */
export async function findProvider(address: string, dnsServer: string | undefined): Promise<MailProvider | undefined> {
  const known = providerOf(address);
  if (known) return known;
  const resolver = new Resolver({ timeout: 2 * SECOND_MS, tries: 2 });
  if (dnsServer) resolver.setServers([dnsServer]);
  const records = await resolver.resolveMx(domainOf(address)).catch(() => []);
  const [first] = records.toSorted((a, b) => a.priority - b.priority);
  return first && MAIL_PROVIDERS.find(({ mx }) => mx?.test(first.exchange.toLowerCase()));
}

interface Subject {
  variable: string;
  address: string;
  provider: MailProvider | undefined;
  /** The account that these variables hold now. */
  earlier: MailAccountSettings | undefined;
}

/** The account's variables, not yet tried. A string says why there are none. */
export async function askForAccount(interview: Interview, subject: Subject): Promise<Values | string> {
  const { variable, address, provider, earlier } = subject;
  const kinds = { password: 'With a password, or an app password', microsoft: 'With Microsoft 365' };
  const byMicrosoft = provider
    ? !provider.appPasswords
    : (await interview.choose('How does it sign in?', Object.entries(kinds))) === 'microsoft';
  const domain = domainOf(address);
  const usual = provider ?? (byMicrosoft ? MICROSOFT_365 : { imap: `imap.${domain}:993`, smtp: `smtp.${domain}:587` });
  const values: Values = { [`${variable}_USERNAME`]: address };
  for (const [kind, suggestion] of Object.entries({ IMAP: usual.imap, SMTP: usual.smtp })) {
    const name = `${variable}_${kind}_ADDR`;
    values[name] = provider
      ? suggestion
      : await interview.askSetting(name, { message: `The ${kind} server`, suggestion });
  }
  const unused = byMicrosoft ? 'PASSWORD' : 'REFRESH_TOKEN';
  if (earlier && 'oauth' in earlier.login !== byMicrosoft) values[`${variable}_${unused}`] = '';
  if (byMicrosoft) {
    const login = await signIn(interview, subject);
    return typeof login === 'string' ? login : { ...values, ...login };
  }
  if (provider) interview.say('info', `${provider.name} needs an app password. Make one at ${provider.appPasswords}.`);
  const typed = await interview.ask({ message: provider ? 'The app password' : 'Its password', secret: true });
  // Google shows one in groups of four, which are not part of it.
  return { ...values, [`${variable}_PASSWORD`]: provider ? typed.replace(/\s/g, '') : typed };
}

async function signIn(
  interview: Interview,
  { variable, address, provider, earlier }: Subject,
): Promise<Values | string> {
  interview.say('info', MICROSOFT_ADVICE);
  const id = await interview.ask({
    message: "The app's Application (client) ID",
    suggestion: earlier && 'oauth' in earlier.login ? earlier.login.oauth.client.id : undefined,
  });
  const tenant =
    provider && provider !== MICROSOFT_365
      ? 'consumers'
      : await interview.askSetting(`${variable}_TENANT`, {
          message: 'Its Directory (tenant) ID',
          suggestion: domainOf(address),
        });
  const { tokenUrl, ...device } = microsoftEndpoints(tenant);
  try {
    const login = await beginDeviceLogin({ tokenUrl, id }, device, systemClock);
    interview.say('info', `On any device, open ${login.page}, enter ${login.code} and sign in as ${address}.`);
    const { refreshToken } = await interview.during('Waiting for you', login.finish());
    if (!refreshToken) return 'Microsoft gave no lasting login. Give the app the permission offline_access.';
    return {
      [`${variable}_CLIENT_ID`]: id,
      [`${variable}_TENANT`]: tenant,
      [`${variable}_REFRESH_TOKEN`]: refreshToken,
    };
  } catch (error) {
    return `The sign-in failed: ${describeError(error)}`;
  }
}
