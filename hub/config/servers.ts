// Third-party MCP servers. A mistake in one server's variables stops that server alone, so it is no problem of the reader's.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { MINUTE_MS } from '../runtime/clock.ts';
import type { Reader } from './reader.ts';
import { chat, durationMs, flag, listOf, oneOf, pathFrom, readAs, text, type Value } from './values.ts';

export const SERVER_PREFIX = 'MCP_SERVER_';
const SUFFIXES =
  'COMMAND FOLDERS CONFINE URL IMAGE NETWORK TRUST TRUSTED BEARER_TOKEN CLIENT_ID CLIENT_SECRET SCOPES TIMEOUT IDLE TOOLS ALLOW_READING ALLOW GROUPS SUBSCRIBE REPLY_TO';
const RESERVED = 'admin browser catalog groups memory messaging skills status tasks web workspace'.split(' ');

export interface UrlReach {
  kind: 'url';
  url: string;
  headers: Record<string, string>;
  /** For a login where the server does not register clients by itself. */
  client?: { id: string; secret?: string };
  /** What a login asks for beside what the server names. */
  scopes: string[];
}

export interface CommandReach {
  kind: 'command';
  command: string[];
  env: Record<string, string>;
  /** What it may use beside the paths in its command. */
  folders: string[];
  /** Unset, it is confined, and only a trusted server runs where that cannot be done. */
  confine?: boolean;
}

export type Reach =
  | UrlReach
  | CommandReach
  | { kind: 'image'; image: string; command?: string[]; env: Record<string, string>; network: boolean }
  | { kind: 'unusable'; problem: string };

export interface ServerSettings {
  name: string;
  /** Its name cannot be used, so it stays out of the catalog. */
  misnamed: boolean;
  reach: Reach;
  trust: 'trusted' | 'limited' | 'untrusted';
  /** How long a call may be silent. */
  timeoutMs: number;
  /** How long a stdio server runs without being used. Unset, it is kept up. */
  idleMs?: number;
  /** Globs, like `allow` and `groups`. */
  tools: string[];
  allow: string[];
  /** Its read-only tools need no approval. */
  allowReading: boolean;
  groups: string[];
  /** URIs whose updates become tasks. */
  subscribe: string[];
  replyTo?: string;
  /** What is ignored, and why. */
  warning?: string;
  secrets: string[];
}

/** The name of one of a server's variables. */
export function serverVariable(server: string, suffix: string): string {
  return `${SERVER_PREFIX}${server.toUpperCase()}_${suffix}`;
}

export const headerSuffix = (name: string): string =>
  `HEADER_${name.toUpperCase().replaceAll('_', '__').replace(/\W/g, '_')}`;
export const envSuffix = (name: string): string => `ENV_${name.replace(/[^\w.-]/g, '_')}`;

/** Where the tokens of a server's login are kept. */
export function loginFile(dataDir: string, server: string): string {
  return join(dataDir, 'logins', `${server}.json`);
}

/** The built-in server whose name this one would take or start with. */
export function reservedWordOf(name: string): string | undefined {
  return RESERVED.find((each) => name === each || name.startsWith(`${each}_`));
}

function stemOf(variable: string): string | undefined {
  return (
    /^(.+?)_(?:ENV|HEADER)_./.exec(variable) ??
    new RegExp(`^(.+?)_(?:${SUFFIXES.replaceAll(' ', '|')})$`).exec(variable)
  )?.[1];
}

/** The server to which a variable belongs. */
export function serverNamedBy(variable: string): string | undefined {
  return variable.startsWith(SERVER_PREFIX) ? stemOf(variable.slice(SERVER_PREFIX.length))?.toLowerCase() : undefined;
}

export function readServers(read: Reader): ServerSettings[] {
  const stems = new Set<string>();
  for (const variable of read.namesWith(SERVER_PREFIX).map((name) => name.slice(SERVER_PREFIX.length))) {
    const stem = stemOf(variable);
    if (stem) stems.add(stem);
    // Gives a misspelt variable something to be near to.
    else
      for (const suffix of SUFFIXES.split(' '))
        read.known.add(`${SERVER_PREFIX}${variable.replace(/_[^_]*$/, '')}_${suffix}`);
  }
  return [...stems].map((stem) => readServer(new ServerReader(read, stem), stem.toLowerCase()));
}

/** Reads one server's variables, and keeps their problems to itself. */
class ServerReader {
  readonly problems: string[] = [];
  readonly secrets: string[] = [];
  readonly all: Reader;
  readonly prefix: string;

  constructor(all: Reader, stem: string) {
    this.all = all;
    this.prefix = `${SERVER_PREFIX}${stem}_`;
  }

  get<T>(suffix: string, kind: Value<T>): T | undefined {
    const written = this.all.get(this.prefix + suffix, text);
    const parsed = written === undefined ? undefined : kind.safeParse(written);
    for (const { message } of parsed?.error?.issues ?? []) this.problems.push(`${this.prefix}${suffix}: ${message}`);
    return parsed?.data;
  }

  secret(suffix: string, kind = text): string | undefined {
    const value = this.get(suffix, kind);
    // A server that quotes a credential leaves out the scheme before it.
    if (value) this.secrets.push(value, value.replace(/^(bearer|basic|token) +/i, ''));
    return value;
  }

  /** The values of all variables with this infix, by what follows it. */
  family(infix: string, kind = text): [string, string][] {
    return this.all.namesWith(this.prefix + infix).map((variable) => {
      const suffix = variable.slice(this.prefix.length);
      return [suffix.slice(infix.length), this.secret(suffix, kind) ?? ''];
    });
  }
}

function readServer(read: ServerReader, name: string): ServerSettings {
  const [level, trusted] = [read.get('TRUST', oneOf('trusted', 'limited', 'untrusted')), read.get('TRUSTED', flag)];
  if (level && trusted !== undefined && trusted !== (level === 'trusted'))
    read.problems.push(`${read.prefix}TRUST and ${read.prefix}TRUSTED disagree. Remove one.`);
  const trust = level ?? (trusted ? 'trusted' : 'limited');
  const subscribe =
    read
      .get('SUBSCRIBE', text)
      ?.split(/[\s,]+/)
      .filter(Boolean) ?? [];
  const silenced = subscribe.length > 0 && trust !== 'trusted';
  const rest = {
    timeoutMs: read.get('TIMEOUT', durationMs) ?? 5 * MINUTE_MS,
    tools: read.get('TOOLS', listOf(text)) ?? ['*'],
    allow: read.get('ALLOW', listOf(text)) ?? [],
    allowReading: read.get('ALLOW_READING', flag) ?? false,
    groups: read.get('GROUPS', listOf(text)) ?? [],
    subscribe: silenced ? [] : subscribe,
    replyTo: read.get('REPLY_TO', chat),
    warning: silenced ? `${read.prefix}SUBSCRIBE is ignored: only a trusted server may raise events.` : undefined,
  };
  const reach = readReach(read);
  const idleMs = read.get('IDLE', idleTime) ?? 15 * MINUTE_MS;
  const keptUp = reach?.kind === 'url' || rest.subscribe.length > 0 || idleMs === Infinity;
  if (trust === 'untrusted' && reach?.kind === 'command')
    read.problems.push(`An untrusted server runs only in a container. Set ${read.prefix}IMAGE.`);
  const malformed = !/^(?=.{1,32}$)[a-z0-9]+([_-][a-z0-9]+)*$/.test(name);
  if (malformed)
    read.problems.push('Rename it: a name is up to 32 letters and digits, with single underscores between them.');
  // A glob such as memory_* must not take in somebody else's tools.
  const builtin = reservedWordOf(name);
  if (builtin) read.problems.push(`Rename it: "${builtin}" is reserved for a built-in server, also as a first word.`);
  read.all.secrets.push(...read.secrets);
  const usable = read.problems.length === 0 ? reach : undefined;
  const unusable = { kind: 'unusable', problem: read.problems.join(' ') } as const;
  return {
    name,
    misnamed: malformed || builtin !== undefined,
    trust,
    ...rest,
    idleMs: keptUp ? undefined : idleMs,
    reach: usable ?? unusable,
    secrets: read.secrets,
  };
}

function readReach(read: ServerReader): Reach | undefined {
  const { prefix, all } = read;
  const [command, image, url] = [read.get('COMMAND', commandLine), read.get('IMAGE', text), read.get('URL', address)];
  const network = read.get('NETWORK', networkSwitch) ?? false;
  const env = Object.fromEntries(read.family('ENV_'));
  const headers = Object.fromEntries(
    read.family('HEADER_', headerValue).map(([name, value]) => [headerName(name), value]),
  );
  const token = read.secret('BEARER_TOKEN', headerValue);
  // A token has no space, so a word before one is its scheme.
  if (token) headers.authorization = token.includes(' ') ? token.replace(/^bearer +/i, 'Bearer ') : `Bearer ${token}`;
  const [id, secret] = [read.get('CLIENT_ID', text), read.secret('CLIENT_SECRET')];
  const scopes = read.get('SCOPES', listOf(text)) ?? [];
  const [folders = [], confine] = [read.get('FOLDERS', folderList(all.cwd)), read.get('CONFINE', flag)];
  if (folders.length > 0 && (url || image))
    read.problems.push(`${prefix}FOLDERS is for a server that runs as a child process. Remove it.`);

  if (url && (command || image))
    read.problems.push(`Set either ${prefix}URL or ${prefix}${image ? 'IMAGE' : 'COMMAND'}, not both.`);
  if (url) return { kind: 'url', url, headers, client: id ? { id, secret } : undefined, scopes };
  if (image) return { kind: 'image', image, command, env, network };
  const [program, ...args] = command ?? [];
  const [, variable] = /^(\w+)=/.exec(program ?? '') ?? [];
  if (variable)
    read.problems.push(
      `${prefix}COMMAND starts with a variable, and no shell runs it. Set ${prefix}ENV_${variable}; "hubbub server add" takes --env or --secret.`,
    );
  if (program?.startsWith('{'))
    read.problems.push(
      `${prefix}COMMAND is JSON, and not a command line. "hubbub server import" reads a client's file.`,
    );
  if (program)
    return {
      kind: 'command',
      command: [program.includes('/') ? resolve(all.cwd, program) : program, ...args],
      env,
      folders,
      confine,
    };
  if (read.problems.length === 0) read.problems.push(`Set one of ${prefix}COMMAND, ${prefix}URL or ${prefix}IMAGE.`);
  return undefined;
}

/** A variable has no hyphen, so an underscore stands for one, and two for an underscore. */
function headerName(written: string): string {
  return written.toLowerCase().replace(/__?/g, (found) => (found === '_' ? '-' : '_'));
}

/** Kept as written, since servers tell `/mcp` from `/mcp/`. */
const address = readAs(
  (written) => {
    const url = URL.parse(written);
    return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? written : undefined;
  },
  () => 'Write a web address that starts with http:// or https://. Credentials go in _BEARER_TOKEN or _HEADER_<NAME>.',
);

const headerValue = readAs(
  (written) => (/^[ -~]+$/.test(written) ? written : undefined),
  () => 'It holds a character that a header cannot carry. Copy it again.',
);

const idleTime = readAs(
  (written) => (/^(never|off)$/i.test(written) ? Infinity : durationMs.safeParse(written).data),
  () => 'Write a time such as 15m, or never.',
);

const networkSwitch = readAs(
  (written) => flag.safeParse(written.replace(/^internet$/i, 'true').replace(/^none$/i, 'false')).data,
  () => 'Write true or false.',
);

/** Apart by commas, semicolons or lines. A space or a colon parts them only before the start of a path, since names hold those. */
function folderList(cwd: string): Value<string[]> {
  return text.transform((written) =>
    [...written.matchAll(/"([^"]+)"|'([^']+)'|([^\s,;:].*?)(?=\s*(?:[,;\n]|$)|[\s:]+["']?(?:~|\.{0,2})\/)/g)].map(
      ([, double, single, bare = '']) => pathFrom(cwd).parse(double ?? single ?? bare.replaceAll('\\ ', ' ')),
    ),
  );
}

const commandLine = readAs(splitCommand, () => 'A quote is never closed, or the command is empty. Mend it.');

/** Splits as a POSIX shell does, with quotes, backslashes and a leading `~`. Nothing else is special. */
export function splitCommand(line: string): string[] | undefined {
  const words: string[] = [];
  let read = 0;
  for (const [whole, word = ''] of line.matchAll(/((?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+)\s*/gsy)) {
    read += whole.length;
    words.push(
      word.replace(
        /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|^~(?=\/|$)/gs,
        (_, single?: string, double?: string, escaped?: string) =>
          single ?? double?.replace(/\\(["\\$`])/g, '$1') ?? escaped ?? homedir(),
      ),
    );
  }
  return read === line.length && words[0] ? words : undefined;
}

/** The line that `splitCommand` splits into these words. */
export function joinCommand(words: string[]): string {
  return words.map((word) => (/^[\w@%+:,./=-]+$/.test(word) ? word : `"${word.replace(/["\\]/g, '\\$&')}"`)).join(' ');
}
