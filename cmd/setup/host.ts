// `hubbub setup host`: shows a host's key and pins it, then tries the login before anything is written.
import { SSH_PREFIX, SSH_SUFFIXES, type SshHost } from '../../hub/config/ssh.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { addressOf, connect, UnknownHostKey, type HostKey } from '../../servers/ssh/connect.ts';
import { tryHost } from '../../servers/ssh/run.ts';
import type { Interview, Values } from './interview.ts';

const HARMLESS = 'df *, uptime, free *, uname *';

export async function askForHost(interview: Interview): Promise<Values> {
  const name = await interview.ask({ message: 'What do you call the machine?', suggestion: 'server' }, nameFault);
  const variable = SSH_PREFIX + name.toUpperCase();
  const hostWith = (values: Values): SshHost | undefined =>
    interview.settings(values).sshHosts.find((each) => each.variable === variable);
  const before = hostWith({});
  const tried = async <T>(message: string, values: Values, work: (host: SshHost) => Promise<T>): Promise<T | void> => {
    const host = hostWith(values);
    if (!host) throw new Refusal(`${variable} cannot be set up. Choose another name.`);
    return interview
      .during(message, work(host))
      .catch((error: unknown) => interview.say('error', describeError(error)));
  };

  let values: Values = {};
  let key: HostKey | void = undefined;
  while (!key) {
    const question = {
      message: 'Where is it? Write user@host, or user@host:port',
      suggestion: before && addressOf(before),
    };
    values = { [variable]: await interview.askSetting(variable, question) };
    key = await tried('Asking for its key', values, shownKey);
  }
  if (!(await trusts(interview, key, before))) {
    interview.say('info', 'Nothing was saved.');
    return {};
  }
  values[`${variable}_HOST_KEY`] = key.line;

  for (let works: boolean | void = false; !works;) {
    Object.assign(values, await askForLogin(interview, variable, before));
    works = await tried('Logging in', values, (host) => tryHost(host).then(() => true));
  }
  interview.say('success', `${name} runs commands.`);
  if (!before && (await interview.confirm(`May these run without asking you: ${HARMLESS}?`)))
    values[`${variable}_ALLOW`] = HARMLESS;
  // An empty value only serves to take an earlier one away.
  const earlier = { [`${variable}_KEY_FILE`]: before?.keyFile, [`${variable}_PASSWORD`]: before?.password };
  return Object.fromEntries(Object.entries(values).filter(([each, value]) => value || earlier[each]));
}

function nameFault(name: string): string | undefined {
  if (!/^[a-z\d]+(_[a-z\d]+)*$/i.test(name)) return 'Use letters, digits and _, like nas or web_1.';
  const clash = [...SSH_SUFFIXES, '_GROUPS'].find((suffix) => name.toUpperCase().endsWith(suffix));
  return clash && `A name cannot end in ${clash.toLowerCase()}.`;
}

/** With no key pinned, a connection ends as soon as the host has shown one. */
async function shownKey(host: SshHost): Promise<HostKey | void> {
  try {
    await connect({ ...host, hostKey: undefined }, new AbortController().signal);
  } catch (error) {
    if (error instanceof UnknownHostKey) return error.key;
    throw error;
  }
}

async function trusts(interview: Interview, { fingerprint }: HostKey, before?: SshHost): Promise<boolean> {
  const pinned = before?.hostKey?.fingerprint;
  if (pinned === fingerprint) return true;
  if (pinned)
    interview.say('warn', `This is not the key that was pinned, ${pinned}. Another machine may be answering.`);
  const compare = 'for key in /etc/ssh/ssh_host_*.pub; do ssh-keygen -lf $key; done';
  interview.say('info', `It shows the key ${fingerprint}\nTo compare, run this on the machine: ${compare}`);
  const choices = Object.entries({ yes: 'Yes, pin it', no: 'No' });
  return (await interview.choose('Is that its key?', pinned ? choices.toReversed() : choices)) === 'yes';
}

async function askForLogin(interview: Interview, variable: string, before?: SshHost): Promise<Values> {
  const [file, secret] = [`${variable}_KEY_FILE`, `${variable}_PASSWORD`];
  const ways = { key: 'With a key file', locked: 'With a key file that has a passphrase', password: 'With a password' };
  const way = await interview.choose('How does the hub log in?', Object.entries(ways));
  const key = { message: 'The private key', suggestion: before?.keyFile ?? '~/.ssh/id_ed25519' };
  const password = { message: way === 'locked' ? 'Its passphrase' : 'The password', secret: true };
  return {
    [file]: way === 'password' ? '' : await interview.askSetting(file, key),
    [secret]: way === 'key' ? '' : await interview.askSetting(secret, password),
  };
}
