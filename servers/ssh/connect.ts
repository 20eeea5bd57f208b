// Logs in to a host. No credential leaves the hub before the host has shown the key that is pinned for it.
import { readFileSync } from 'node:fs';
import ssh2, { type Client, type ConnectConfig, type ServerHostKeyAlgorithm } from 'ssh2';
import { fingerprintOf, type SshHost } from '../../hub/config/ssh.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { SECOND_MS } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';

const CONNECT_MS = 15 * SECOND_MS;
const ALGORITHMS: Record<string, ServerHostKeyAlgorithm[]> = {
  'ssh-ed25519': ['ssh-ed25519'],
  'ssh-rsa': ['rsa-sha2-512', 'rsa-sha2-256', 'ssh-rsa'],
  'ecdsa-sha2-nistp256': ['ecdsa-sha2-nistp256'],
  'ecdsa-sha2-nistp384': ['ecdsa-sha2-nistp384'],
  'ecdsa-sha2-nistp521': ['ecdsa-sha2-nistp521'],
};

export interface HostKey {
  /** As in a `.pub` file. */
  line: string;
  fingerprint: string;
}

/** The host showed a key that is not pinned. */
export class UnknownHostKey extends Refusal {
  readonly key: HostKey;

  constructor({ name, variable, hostKey }: SshHost, key: HostKey) {
    const pin = `run "hubbub setup host", or set ${variable}_HOST_KEY=${key.fingerprint}`;
    super(
      hostKey
        ? `The host key of ${name} has changed, so the hub did not log in: another machine may be answering in its place. If it was set up anew, the owner can ${pin}`
        : `No host key is pinned for ${name}, so the hub did not log in. To pin the one that it shows, the owner can ${pin}`,
    );
    this.key = key;
  }
}

export function addressOf({ user, host, port }: SshHost): string {
  return `${user}@${host.includes(':') ? `[${host}]` : host}${port === 22 ? '' : `:${port}`}`;
}

export async function connect(host: SshHost, signal: AbortSignal): Promise<Client> {
  const { hostKey, password = '' } = host;
  const client = new ssh2.Client();
  const ready = Promise.withResolvers<void>();
  client.on('ready', ready.resolve);
  client.on('error', (error) => ready.reject(failureOf(host, error)));
  client.on('close', () => ready.reject(failureOf(host, new Error('it closed the connection'))));
  // Many NAS systems ask for the password in this way only.
  client.on('keyboard-interactive', (_name, _text, _language, prompts, answer) => answer(prompts.map(() => password)));
  client.connect({
    host: host.host,
    port: host.port,
    username: host.user,
    ...(hostKey && credentialsOf(host)),
    algorithms: { serverHostKey: ALGORITHMS[hostKey?.type ?? ''] },
    hostVerifier(key: Buffer) {
      const fingerprint = fingerprintOf(key);
      if (fingerprint === hostKey?.fingerprint) return true;
      const parsed = ssh2.utils.parseKey(key);
      const line = parsed instanceof Error ? fingerprint : `${parsed.type} ${key.toString('base64')}`;
      ready.reject(new UnknownHostKey(host, { line, fingerprint }));
      return false;
    },
    readyTimeout: CONNECT_MS,
    keepaliveInterval: CONNECT_MS,
  });
  try {
    await unlessAborted(ready.promise, signal);
    return client.setNoDelay(true);
  } catch (error) {
    client.destroy();
    throw error;
  }
}

function credentialsOf({ variable, keyFile, password }: SshHost): ConnectConfig {
  if (!keyFile) {
    if (password) return { password, tryKeyboard: true };
    throw new Refusal(`Set ${variable}_KEY_FILE or ${variable}_PASSWORD, or run "hubbub setup host".`);
  }
  const privateKey = readKey(keyFile, variable);
  const key = ssh2.utils.parseKey(privateKey, password);
  if (key instanceof Error && /passphrase/i.test(key.message))
    throw new Refusal(`${keyFile} needs ${password ? 'another' : 'its'} passphrase. Put it in ${variable}_PASSWORD.`);
  if (key instanceof Error || !key.isPrivateKey())
    throw new Refusal(
      `${keyFile} is no private key that ssh-keygen made. Set ${variable}_KEY_FILE to one, such as ~/.ssh/id_ed25519.`,
    );
  return { privateKey, passphrase: password };
}

function readKey(keyFile: string, variable: string): Buffer {
  try {
    return readFileSync(keyFile);
  } catch (error) {
    throw new Refusal(`The key cannot be read (${describeError(error)}). Check ${variable}_KEY_FILE.`);
  }
}

function failureOf(host: SshHost, error: Error & { level?: string }): Refusal {
  const { name, variable, user, keyFile } = host;
  if (error.level === 'client-authentication') {
    return new Refusal(
      keyFile
        ? `${name} refused the key for ${user}. Check the user in ${variable}, and add the key there: ssh-copy-id -i ${keyFile} -p ${host.port} ${user}@${host.host}`
        : `${name} refused the password for ${user}. Check ${variable}_PASSWORD, and that the host allows passwords.`,
    );
  }
  if (error.message.includes('no matching host key'))
    return new Refusal(
      `The host key of ${name} has changed: it has none of the pinned kind. If it was set up anew, the owner can run "hubbub setup host".`,
    );
  return new Refusal(
    `${name} cannot be reached at ${addressOf(host)} (${describeError(error)}). Check that it is on and runs SSH, and the address in ${variable}.`,
  );
}
