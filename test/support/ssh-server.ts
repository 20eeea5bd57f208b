// A real OpenSSH server on loopback, for the user who runs the tests, with keys and a home of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { debianPackages, run } from './install.ts';
import { freePort } from './serve.ts';
import { until } from './until.ts';

export const PASSPHRASE = 'open sesame';

export async function startSshServer() {
  await debianPackages('openssh-server');
  mkdirSync('/run/sshd', { recursive: true });
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-ssh-'));
  const path = (name: string) => join(folder, name);
  const publicKey = (name: string) => readFileSync(path(`${name}.pub`), 'utf8').trim();
  const keygen = (name: string, type = 'ed25519', passphrase = '') =>
    run('ssh-keygen', ['-q', '-a', '1', '-t', type, '-N', passphrase, '-f', path(name)]);
  await Promise.all([
    keygen('host'),
    keygen('host-ecdsa', 'ecdsa'),
    keygen('user'),
    keygen('locked', 'ed25519', PASSPHRASE),
    keygen('other'),
  ]);
  writeFileSync(path('authorized'), `${publicKey('user')}\n${publicKey('locked')}\n`);
  const port = await freePort();
  const config = `ListenAddress 127.0.0.1:${port}
    HostKey ${path('host')}
    HostKey ${path('host-ecdsa')}
    AuthorizedKeysFile ${path('authorized')}
    PasswordAuthentication no
    KbdInteractiveAuthentication no
    SetEnv HOME=${folder}
    StrictModes no
    MaxStartups 100
    PidFile none`;
  writeFileSync(path('config'), config);
  const child = spawn('/usr/sbin/sshd', ['-D', '-e', '-f', path('config')], { stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (chunk) => (log += String(chunk)));
  await until(
    () => log.includes('Server listening'),
    () => `sshd: ${log}`,
  );
  const address = `${userInfo().username}@127.0.0.1:${port}`;
  return {
    address,
    path,
    publicKey,
    fingerprint: async (name: string) => (await run('ssh-keygen', ['-lf', path(`${name}.pub`)])).split(' ')[1]!,
    /** The settings of a host that works, with `more` by their suffixes. */
    env(name: string, more: Record<string, string> = {}) {
      const all = { '': address, _KEY_FILE: path('user'), _HOST_KEY: publicKey('host'), ...more };
      return Object.fromEntries(Object.entries(all).map(([suffix, value]) => [`SSH_HOST_${name}${suffix}`, value]));
    },
    async close() {
      child.kill();
      await once(child, 'exit');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
