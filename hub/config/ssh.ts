import { hash } from 'node:crypto';
import { z } from 'zod';
import { MINUTE_MS } from '../runtime/clock.ts';
import { wordsOf } from '../runtime/simple-command.ts';
import { readFamily, type Named } from './families.ts';
import type { Reader } from './reader.ts';
import { durationMs, pathFrom, readAs, type Value } from './values.ts';

export interface SshHost extends Named {
  user: string;
  host: string;
  port: number;
  keyFile?: string;
  /** The account's password or, with `keyFile`, the key's passphrase. */
  password?: string;
  /** Without one, the hub does not log in. `type` is unknown where only the fingerprint was given. */
  hostKey?: { fingerprint: string; type?: string };
  /** Patterns of the commands that run unasked. */
  allow: string[];
  timeoutMs: number;
}

export const SSH_PREFIX = 'SSH_HOST_';
export const SSH_SUFFIXES = ['_KEY_FILE', '_PASSWORD', '_HOST_KEY', '_ALLOW', '_TIMEOUT'];

/** As `ssh-keygen -l` prints it. */
export function fingerprintOf(publicKey: Buffer): string {
  return `SHA256:${hash('sha256', publicKey, 'base64').replace(/=+$/, '')}`;
}

const address = readAs(
  (written) => {
    const [, user, name, bracketed, port = '22'] =
      /^(?:ssh:\/\/)?([^\s:]+)@(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d+))?\/?$/i.exec(written) ?? [];
    const host = name ?? bracketed;
    return user && host && Number(port) >= 1 && Number(port) < 2 ** 16 ? { user, host, port: Number(port) } : undefined;
  },
  () => 'Write it like ann@nas.local or ann@192.168.1.5:2222, without a password.',
);

/** A line of a `.pub` file, of `known_hosts` or of `ssh-keygen -l`. */
const hostKey = readAs(
  (written): SshHost['hostKey'] => {
    const [fingerprint] = /SHA256:[A-Za-z\d+/]{43}/.exec(written) ?? [];
    const [, type, key] = /((?:ssh|ecdsa)-[\w-]+)\s+(AAAA[A-Za-z\d+/]+)/.exec(written) ?? [];
    if (key) return { type, fingerprint: fingerprintOf(Buffer.from(key, 'base64')) };
    return fingerprint ? { fingerprint } : undefined;
  },
  () => 'Write the host\'s public key, like "ssh-ed25519 AAAA…", or its SHA256:… fingerprint.',
);

const pattern = readAs(
  (written) => (wordsOf(written) ? written : undefined),
  (written) =>
    `"${written}" can never match. Write single commands like "df *, uptime", without | & < > $ \` \\ ! or brackets.`,
);

/** Apart by commas, semicolons or line breaks, unless those are in quotes. */
const patterns: Value<string[]> = z
  .string()
  .transform((written) => written.match(/(?:'[^']*'|"[^"]*"|[^,;\n])+/g) ?? [])
  .transform((all) => all.map((each) => each.trim()).filter(Boolean))
  .pipe(z.array(pattern));

export function readSshHosts(read: Reader): SshHost[] {
  const hosts = readFamily(read, SSH_PREFIX, ['', ...SSH_SUFFIXES], (variable) => {
    const place = read.get(variable, address);
    const options = {
      keyFile: read.get(`${variable}_KEY_FILE`, pathFrom(read.cwd)),
      password: read.secret(`${variable}_PASSWORD`),
      hostKey: read.get(`${variable}_HOST_KEY`, hostKey),
      allow: read.get(`${variable}_ALLOW`, patterns) ?? [],
      timeoutMs: read.get(`${variable}_TIMEOUT`, durationMs) ?? 10 * MINUTE_MS,
    };
    if (!read.isSet(variable)) read.problem(variable, "Set it to user@host: the host's other settings need it.");
    return place && { ...place, ...options };
  });
  return hosts.toSorted((a, b) => read.placeOf(a.variable) - read.placeOf(b.variable));
}
