// `hubbub setup mail`: one of the owner's accounts, which is logged in to before it is saved.
import { domainOf } from '../../hub/config/mail-providers.ts';
import { check } from '../../servers/mail/index.ts';
import type { Interview, Values } from './interview.ts';
import { askForAccount, askForAddress, findProvider } from './mail-account.ts';

export async function askForMail(interview: Interview): Promise<Values> {
  interview.say('info', 'Your agent can then search and read this account. It asks before it sends anything.');
  do {
    const { accounts, dnsServer } = interview.settings().mail;
    const address = await askForAddress(interview, 'Your mail address');
    const earlier = accounts.find(({ username }) => username.toLowerCase() === address.toLowerCase());
    const variable =
      earlier?.variable ??
      (await askForVariable(
        interview,
        address,
        accounts.map(({ name }) => name),
      ));
    const provider = await findProvider(address, dnsServer);
    const values = await askForAccount(interview, { variable, address, provider, earlier });
    if (typeof values === 'string') interview.say('error', values);
    else if (await works(interview, variable, values))
      return { ...values, ...(!earlier && (await askForName(interview, variable, address))) };
  } while (await interview.confirm('Try again?'));
  return {};
}

async function askForVariable(interview: Interview, address: string, taken: string[]): Promise<string> {
  const usual = domainOf(address).replace(/\..*|[^a-z\d]/g, '');
  const question = {
    message: 'A short name for it, such as work',
    suggestion: taken.includes(usual) ? undefined : usual,
  };
  const name = await interview.ask(question, (answer) => {
    if (taken.includes(answer.toLowerCase())) return 'Another account has that name.';
    return /^[a-z\d]+$/i.test(answer) ? undefined : 'Use the letters a to z, and digits.';
  });
  return `MAIL_${name.toUpperCase()}`;
}

async function askForName(interview: Interview, variable: string, address: string): Promise<Values> {
  const name = await interview.ask({ message: 'Your name, as recipients see it', suggestion: address });
  return name === address ? {} : { [`${variable}_FROM`]: `${name.replace(/[<>]/g, '')} <${address}>` };
}

async function works(interview: Interview, variable: string, values: Values): Promise<boolean> {
  const settings = interview.settings(values);
  const accounts = settings.mail.accounts.filter((account) => account.variable === variable);
  const [health] = await interview.during('Logging in', check({ ...settings, mail: { accounts } }));
  if (health?.state === 'ok') interview.say('success', `Mail works: ${health.name}`);
  else interview.say('error', settings.secrets.hide(health?.detail ?? settings.problems.join('\n')));
  return health?.state === 'ok';
}
