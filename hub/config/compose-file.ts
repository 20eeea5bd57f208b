// Compose turns .env into the container's environment once, when it makes the container. The servers' variables are
// read from the file itself, so that a reload applies a change to them and a restart does not undo it.
import { readFileSync } from 'node:fs';
import { describeError } from '../runtime/errors.ts';
import { decodeText, parseEnvFile } from './env-file.ts';
import type { Environment } from './reader.ts';
import { SERVER_PREFIX } from './servers.ts';

const MEND = 'Run "docker compose up -d", which applies any change.';

export interface ComposeReading {
  environment: Environment;
  warnings: string[];
  /** Why the servers are still as Compose read them. */
  problem?: string;
}

export function withServersFrom(path: string, given: Environment): ComposeReading {
  const unchanged = (why: string): ComposeReading => ({ environment: given, warnings: [], problem: `${why} ${MEND}` });
  let text: string;
  try {
    text = decodeText(readFileSync(path));
  } catch (error) {
    return unchanged(`The hub cannot read Compose's .env (${describeError(error)}).`);
  }
  const { values, problems } = parseEnvFile(text);
  if (problems.length > 0) return unchanged(problems.join(' '));
  const servers = Object.entries(values).filter(([name]) => name.startsWith(SERVER_PREFIX));
  // Compose fills these in, also from a shell that the hub cannot see.
  const filled = servers.flatMap(([name, value]) => {
    const literal = new RegExp(String.raw`^\s*(export\s+)?${RegExp.escape(name)}\s*=\s*'`, 'm').test(text);
    return !literal && /\$[{$A-Za-z_]/.test(value) ? [name] : [];
  });
  const unknown = filled.find((name) => given[name] === undefined);
  if (unknown) return unchanged(`${unknown} holds a $, which only Compose can fill in.`);
  const others = Object.entries(given).filter(([name]) => !name.startsWith(SERVER_PREFIX) || filled.includes(name));
  return {
    environment: Object.fromEntries([...servers, ...others]),
    warnings: filled.map((name) => `${name} holds a $, so it stays as Compose filled it in. ${MEND}`),
  };
}
