// Git, as the hub runs it: with no hook, no prompt, and no configuration but what is given here and what the repository
// itself holds. That last part can name commands, so never run it on a repository whose own folder an agent can write.
import { delimiter, dirname, isAbsolute } from 'node:path';
import type { Readable } from 'node:stream';
import { findProgram, startChild, type Child } from './child.ts';
import { Refusal } from './errors.ts';
import { collectUpTo } from './streams.ts';
import { counted, oneLine } from './text.ts';

const DEADLINE_MS = 120_000;
export const MAX_OUTPUT_BYTES = 64 * 2 ** 20;
const MAX_COMPLAINT_CHARS = 8000;
/** All that git gets of the hub's environment, beside `PATH`: which certificates to trust. */
const INHERITED = ['GIT_SSL_CAINFO', 'GIT_SSL_CAPATH', 'SSL_CERT_FILE', 'SSL_CERT_DIR'];

const CONFIG = {
  'core.hooksPath': '/dev/null',
  'core.fsmonitor': 'false',
  'core.quotePath': 'false',
  'init.templateDir': '',
  'http.followRedirects': 'false',
  'gc.autoDetach': 'false',
  'maintenance.autoDetach': 'false',
};

export interface GitOptions {
  /** The hub's own, as in `settings.source.environment`. */
  environment: Record<string, string | undefined>;
  /** Git looks for a repository in this folder, and never above it. */
  cwd?: string;
  /** The transports that it may use. Without any, it reaches nothing. */
  protocols?: ('https' | 'http' | 'file')[];
  /** Passed in the environment, so no list of processes shows it. */
  config?: Record<string, string>;
  /** Further variables. */
  env?: Record<string, string>;
  input?: string | Uint8Array;
  deadlineMs?: number;
  signal?: AbortSignal;
}

/** Git ran, and failed. The message is its complaint on one line, which may quote a server. */
export class GitFailure extends Refusal {}

/** Resolves with git's output. */
export async function git(args: string[], options: GitOptions): Promise<Buffer> {
  const { output, done, stop } = startGit(args, options);
  const bytes = await collectUpTo(output, MAX_OUTPUT_BYTES);
  if (!bytes) {
    await stop();
    throw new Refusal(`git ${args[0]} gave more than ${MAX_OUTPUT_BYTES / 2 ** 20} MB. Ask for less at once.`);
  }
  await done;
  return bytes;
}

/** For output of any size. `done` rejects if git fails, runs out of time or is aborted. */
export function startGit(
  args: string[],
  options: GitOptions,
): { output: Readable; done: Promise<void>; stop: () => Promise<void> } {
  options.signal?.throwIfAborted();
  const env = environmentOf(options);
  if (!findProgram('git', env.PATH ?? ''))
    throw new Refusal('git is not installed on the hub\'s machine. Install it, as with "apt install git".');
  const child = startChild('git', args, { env, cwd: options.cwd ?? '/' });
  child.stdin.end(options.input);
  const done = watch(child, `git ${args[0]}`, options);
  // It may fail while its output is still being read.
  done.catch(() => {});
  return { output: child.stdout, done, stop: () => child.stop() };
}

async function watch(child: Child, command: string, { signal, deadlineMs = DEADLINE_MS }: GitOptions): Promise<void> {
  const deadline = AbortSignal.timeout(deadlineMs);
  const either = AbortSignal.any(signal ? [signal, deadline] : [deadline]);
  const stop = (): void => void child.stop();
  either.addEventListener('abort', stop);
  let complaint = '';
  for await (const text of child.stderr.setEncoding('utf8')) complaint = (complaint + text).slice(-MAX_COMPLAINT_CHARS);
  const how = await child.exited;
  either.removeEventListener('abort', stop);
  if (how === 'exit code 0') return;
  signal?.throwIfAborted();
  if (deadline.aborted) throw new GitFailure(`${command} timed out after ${counted(deadlineMs / 1000, 'second')}.`);
  throw new GitFailure(oneLine(complaint.replace(/^hint:.*/gm, ''), 1000) || `${command} ended with ${how}.`);
}

function environmentOf({ environment, cwd = '/', protocols = [], config, env }: GitOptions): Record<string, string> {
  const settings = Object.entries({ ...CONFIG, ...config });
  return {
    ...Object.fromEntries(INHERITED.flatMap((name) => (environment[name] ? [[name, environment[name]]] : []))),
    // A relative folder would find programs among a checkout's files.
    PATH: (environment.PATH ?? '').split(delimiter).filter(isAbsolute).join(delimiter),
    // A home could hold a .netrc.
    HOME: '/dev/null',
    LC_ALL: 'C',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_ATTR_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_EDITOR: ':',
    GIT_NO_REPLACE_OBJECTS: '1',
    GIT_ALLOW_PROTOCOL: protocols.join(':') || 'none',
    GIT_CEILING_DIRECTORIES: dirname(cwd),
    GIT_CONFIG_COUNT: String(settings.length),
    ...Object.fromEntries(
      settings.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
    ...env,
  };
}
