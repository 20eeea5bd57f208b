// Reads the list of MCP servers that Claude Desktop, Claude Code, Cursor and VS Code keep, as this hub's variables.
import { parse, printParseErrorCode, type ParseError } from 'jsonc-parser';
import { z } from 'zod';
import { Refusal } from '../runtime/errors.ts';
import type { Environment } from './reader.ts';
import { envSuffix, headerSuffix, joinCommand } from './servers.ts';
import { flag } from './values.ts';

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const names = z.array(z.string()).nullish();
/** Each client has its own word for a server's switch. These are in small letters, without `_`, `-` or a leading `is`. */
const SWITCHES = new Map([
  ['enabled', true],
  ['enable', true],
  ['active', true],
  ['disabled', false],
  ['disable', false],
  ['inactive', false],
]);
const entry = z.looseObject({
  type: z.unknown().optional(),
  command: z.string().trim().nullish(),
  args: z.array(scalar).nullish(),
  env: z.record(z.string(), scalar.nullable()).nullish(),
  url: z.string().nullish(),
  serverUrl: z.string().nullish(),
  httpUrl: z.string().nullish(),
  headers: z.record(z.string(), scalar.nullable()).nullish(),
  includeTools: names,
  enabledTools: names,
  excludeTools: names,
  disabledTools: names,
});
const entries = z.record(z.string(), z.unknown()).optional();
const serverList = z.object({
  mcpServers: entries,
  servers: entries,
  mcp: z.object({ servers: entries, allowed: names, excluded: names }).optional(),
  disabledMcpServers: names,
  disabledMcpjsonServers: names,
  disabledServers: names,
  excludeMCPServers: names,
  allowMCPServers: names,
});

/** Claude Code keeps a server with its project, unless it is told otherwise. */
const clientFile = serverList.extend({ projects: z.record(z.string(), serverList).catch({}) });

export interface ImportedServer {
  /** As the file calls it. */
  original: string;
  /** In capitals, as it stands in its variables. */
  stem: string;
  /** By what follows the stem, such as `COMMAND`. Empty when it cannot be imported. */
  values: Record<string, string>;
  /** What the person still has to do, or why it was left out. */
  notes: string[];
}

export function readClientFile(text: string, environment: Environment): ImportedServer[] {
  const errors: ParseError[] = [];
  const { data } = clientFile.safeParse(parse(text, errors, { allowTrailingComma: true }));
  const [error] = errors;
  if (error) {
    if (/^\[mcp_servers\b/m.test(text))
      throw new Refusal('The file is TOML, and only JSON is read. Add each of its servers with "hubbub server add".');
    const line = text.slice(0, error.offset).split('\n').length;
    throw new Refusal(`The file is not JSON: ${printParseErrorCode(error.error)} on line ${line}. Mend it there.`);
  }
  const ofProjects = Object.entries(data?.projects ?? {}).flatMap(([folder, list]) =>
    serversIn(list, environment, [`it was only for the project ${folder}`]),
  );
  const found = [...serversIn(data ?? {}, environment, []), ...ofProjects];
  if (found.length === 0)
    throw new Refusal(
      'The file lists no servers under "mcpServers" or "servers". Name the client\'s MCP configuration.',
    );
  return found;
}

function serversIn(list: z.infer<typeof serverList>, environment: Environment, remarks: string[]): ImportedServer[] {
  const off = [
    list.mcp?.excluded,
    list.disabledMcpServers,
    list.disabledMcpjsonServers,
    list.disabledServers,
    list.excludeMCPServers,
  ].flat();
  const only = list.mcp?.allowed ?? list.allowMCPServers;
  return Object.entries({ ...list.mcp?.servers, ...list.servers, ...list.mcpServers }).map(([original, written]) => {
    const disabled = off.includes(original) || only?.includes(original) === false || isSwitchedOff(written);
    const { values, notes } = disabled ? leftOut('it is disabled') : convert(written, environment);
    return { original, stem: stemOf(original), values, notes: disabled ? notes : [...notes, ...remarks] };
  });
}

const leftOut = (why: string): Pick<ImportedServer, 'values' | 'notes'> => ({
  values: {},
  notes: [`left out: ${why}`],
});
const runsWhen = (key: string): boolean | undefined =>
  SWITCHES.get(key.toLowerCase().replace(/[_-]/g, '').replace(/^is/, ''));

/** A switch that cannot be read counts as off: running a server by mistake is the greater harm. */
function isSwitchedOff(written: unknown): boolean {
  return Object.entries(entries.safeParse(written).data ?? {}).some(([key, value]) => {
    if (/^(status|state)$/i.test(key)) return /^(disabled|inactive|off|paused|stopped)$/i.test(String(value));
    const on = runsWhen(key);
    return on !== undefined && value !== null && flag.safeParse(scalar.safeParse(value).data).data !== on;
  });
}

/** `_ENV_` and `_HEADER_` would split a variable in the wrong place. */
function stemOf(name: string): string {
  const words = name
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toUpperCase()
    .match(/[A-Z0-9]+/g) ?? ['SERVER'];
  return words
    .join('_')
    .replace(/_(?=(ENV|HEADER)(_|$))/g, '')
    .slice(0, 28)
    .replace(/_$/, '');
}

function convert(written: unknown, environment: Environment): Pick<ImportedServer, 'values' | 'notes'> {
  const { data: server, error } = entry.safeParse(written);
  if (!server) return leftOut(`"${error.issues[0]?.path.join('.')}" is not as a client writes it`);
  const url = server.url ?? server.serverUrl ?? server.httpUrl;
  if (!(server.command || url)) return leftOut('it has no command or url');
  const included = server.includeTools ?? server.enabledTools;
  if (included?.length === 0) return leftOut('none of its tools is enabled');
  const excluded = [...(server.excludeTools ?? []), ...(server.disabledTools ?? [])].map((tool) => `!${tool}`);
  const tools = [...(included ?? ['*']), ...excluded].join(',');

  const dropped = Object.keys(server).filter(
    (key) => !(key in entry.shape) && runsWhen(key) === undefined && server[key],
  );
  const notes = new Set(dropped.map((key) => `its "${key}" is not carried over`));
  const fill = (value: string): string =>
    value.replace(/\$\{(?:env:)?([^}]+?)(?::-([^}]*))?\}/g, (placeholder, name: string, fallback?: string) => {
      const known = environment[name === 'userHome' ? 'HOME' : name] ?? fallback;
      if (known === undefined) notes.add(`replace ${placeholder} with its value`);
      return known ?? placeholder;
    });
  const family = (given: typeof server.env, suffixOf: (name: string) => string): Record<string, string> =>
    Object.fromEntries(
      Object.entries(given ?? {}).flatMap(([name, value]) => (value ? [[suffixOf(name), fill(value)]] : [])),
    );

  const values = url
    ? { URL: fill(url), ...family(server.headers, headerSuffix) }
    : { COMMAND: lineOf([server.command ?? '', ...(server.args ?? [])].map(fill)), ...family(server.env, envSuffix) };
  return { values: tools === '*' ? values : { ...values, TOOLS: tools }, notes: [...notes] };
}

/** Cursor lets people write the whole command line as the command. */
function lineOf(words: string[]): string {
  return words.length === 1 && /^[\w.-]+ /.test(words[0] ?? '') ? words.join('') : joinCommand(words);
}
