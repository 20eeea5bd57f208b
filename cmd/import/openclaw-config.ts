// openclaw.json, with its includes put in, and the secrets that it points to.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import JSON5 from 'json5';
import { z } from 'zod';
import type { Environment } from '../../hub/config/reader.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { anyId, reasonOf, type Home } from './home.ts';
import { readData, readText, readVariables } from './source.ts';

const MAX_INCLUDE_DEPTH = 10;

const text = z.string().optional();
const object = z.record(z.string(), z.unknown());
const mapOf = <T>(value: z.ZodType<T>) => z.record(z.string(), value).default({});
export const secret = z
  .union([z.string(), z.object({ source: z.string(), provider: text, id: z.string() })])
  .optional();
const model = z
  .union([
    z.object({ primary: text, fallbacks: z.array(z.string()).optional() }),
    z.string().transform((primary) => ({ primary, fallbacks: [] })),
  ])
  .optional();
const heartbeat = z
  .object({ every: text, target: text, to: anyId.optional(), prompt: text, activeHours: object.optional() })
  .optional();
const agent = z.object({
  id: text,
  default: z.boolean().optional(),
  workspace: text,
  model,
  heartbeat,
  identity: z.object({ name: text }).optional(),
});

const configFile = z.object({
  env: object.default({}),
  agents: z
    .object({
      defaults: z
        .object({ workspace: text, userTimezone: text, model, heartbeat, models: mapOf(z.object({ alias: text })) })
        .prefault({}),
      entries: mapOf(agent),
      list: z.array(agent).default([]),
    })
    .prefault({}),
  models: z.object({ providers: mapOf(z.object({ baseUrl: text, api: text, apiKey: secret })) }).prefault({}),
  secrets: z.object({ providers: mapOf(z.object({ path: text, mode: text })) }).prefault({}),
  mcp: z.object({ servers: object.default({}) }).prefault({}),
  channels: object.default({}),
  commands: z.object({ ownerAllowFrom: z.array(anyId).default([]) }).prefault({}),
  cron: z.object({ enabled: z.boolean().default(true) }).prefault({}),
  skills: z
    .object({
      load: z.object({ extraDirs: z.array(z.string()).default([]) }).prefault({}),
      entries: mapOf(z.object({ enabled: z.boolean().optional(), apiKey: secret, env: object.optional() })),
    })
    .prefault({}),
});

export class Config {
  readonly folder: string;
  readonly data: z.infer<typeof configFile>;
  /** What `${NAME}` stands for. */
  readonly variables: Environment;
  /** The agent that is imported, with the defaults put in. */
  readonly agent: z.infer<typeof agent> & { id: string };
  readonly otherAgents: string[];

  constructor(home: Home, folder: string, environment: Environment) {
    this.folder = folder;
    const file = join(folder, 'openclaw.json');
    const parsed = configFile.safeParse(included(file, 0) ?? {});
    if (!parsed.success) throw new Refusal(`In ${file}, ${reasonOf(parsed.error)} "openclaw doctor" may mend it.`);
    this.data = parsed.data;
    const { env, agents } = this.data;
    const inline = Object.entries({ ...env, ...object.safeParse(env.vars).data }).flatMap(([name, value]) =>
      typeof value === 'string' ? [[name, value]] : [],
    );
    this.variables = { ...environment, ...Object.fromEntries(inline), ...readVariables(home, folder) };

    const all = [...agents.list, ...Object.entries(agents.entries).map(([id, entry]) => ({ ...entry, id }))];
    const chosen = all.find((each) => each.default) ?? all.find(({ id }) => id === 'main') ?? all[0];
    this.agent = { ...agents.defaults, ...chosen, id: chosen?.id ?? 'main' };
    this.otherAgents = all.flatMap((each) => (each === chosen ? [] : (each.id ?? [])));
  }

  /** A path in the configuration. One inside the home stays inside it when the home has been moved or copied. */
  path(written: string): string {
    const path = this.fill(written);
    const inside = /\/\.openclaw(?:-[^/]+)?\/(.+)/.exec(path)?.[1];
    const moved = inside && join(this.folder, inside);
    return moved && existsSync(moved) ? moved : resolve(this.folder, path.replace(/^~/, this.variables.HOME ?? '~'));
  }

  fill(written: string): string {
    return written.replace(/\$(\$?)\{([A-Z_][A-Z\d_]*)\}/g, (whole, escaped: string, name: string) => {
      const value = escaped ? whole.slice(1) : this.variables[name];
      if (!value)
        throw new Refusal(`${name} is in neither the old .env nor the environment. Set it, and import again.`);
      return value;
    });
  }

  /** One that comes from a command is refused: the import runs nothing. */
  reveal(written: z.infer<typeof secret>): string | undefined {
    if (typeof written !== 'object') return written && this.fill(written);
    const { source, provider = 'default', id } = written;
    if (source === 'env') return this.fill(`\${${id}}`);
    const { path, mode } = this.data.secrets.providers[provider] ?? {};
    if (source !== 'file' || !path)
      throw new Refusal(
        `Its secret comes from ${source === 'exec' ? 'a command, which the import does not run' : "OpenClaw's store"}. "hubbub setup" asks for it.`,
      );
    const steps = id
      .split('/')
      .slice(1)
      .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
    const value =
      mode === 'singleValue'
        ? readText(this.path(path))?.trim()
        : steps.reduce(
            (data, step) => object.safeParse(data).data?.[step],
            readData(this.path(path), JSON.parse, z.unknown()),
          );
    if (typeof value !== 'string') throw new Refusal(`Its secret is not in ${path}.`);
    return value;
  }
}

function included(file: string, depth: number): unknown {
  if (depth > MAX_INCLUDE_DEPTH)
    throw new Refusal(`${file} includes itself, or is included too deeply. Mend its $include.`);
  const data = readData(file, JSON5.parse, z.unknown());
  if (data === undefined && depth > 0)
    throw new Refusal(`${file} is included in openclaw.json, and missing. Put it back.`);
  const expand = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(expand);
    const { $include: paths, ...rest } = object.safeParse(value).data ?? {};
    if (!object.safeParse(value).success) return value;
    const own = Object.entries(rest).map(([key, inner]) => ({ [key]: expand(inner) }));
    const parts = [paths ?? []]
      .flat()
      .map((path) => included(resolve(dirname(file), z.coerce.string().parse(path)), depth + 1));
    return [...parts, ...own].reduce(merged, {});
  };
  return expand(data);
}

function merged(earlier: unknown, later: unknown): unknown {
  if (Array.isArray(earlier) && Array.isArray(later)) return earlier.concat(later);
  const [first, second] = [object.safeParse(earlier).data, object.safeParse(later).data];
  if (!first || !second) return later;
  return {
    ...first,
    ...Object.fromEntries(Object.entries(second).map(([key, value]) => [key, merged(first[key], value)])),
  };
}
