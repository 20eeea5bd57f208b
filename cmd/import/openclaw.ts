// Reads a home of OpenClaw. Of several agents, it takes the default one.
import { join } from 'node:path';
import { z } from 'zod';
import type { Environment } from '../../hub/config/reader.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { parseJson } from '../../hub/runtime/text.ts';
import { Home } from './home.ts';
import { addChannels } from './openclaw-channels.ts';
import { Config, secret } from './openclaw-config.ts';
import { addJobs } from './openclaw-jobs.ts';
import { addWorkspace } from './openclaw-workspace.ts';
import { readText, withTables, type Tables } from './source.ts';
import { addModel, addServer, hostedName } from './variables.ts';

const names = z.array(z.string()).optional();
const values = z.record(z.string(), z.union([secret, z.number(), z.boolean()])).optional();
const serverEntry = z.looseObject({
  transport: z.unknown().optional(),
  env: values,
  headers: values,
  toolFilter: z.object({ include: names, exclude: names }).optional(),
});
const profileStore = z.object({
  profiles: z.record(z.string(), z.object({ type: z.string(), provider: z.string(), key: secret, keyRef: secret })),
});
type Profile = z.infer<typeof profileStore>['profiles'][string];

export function readOpenClaw(folder: string, environment: Environment): Home {
  const home = new Home();
  const config = new Config(home, folder, environment);
  home.attempt('The workspace', () => addWorkspace(home, config));
  const { userTimezone } = config.data.agents.defaults;
  if (userTimezone) home.settings.push({ label: 'The time zone', values: { TZ: userTimezone } });
  withTables(join(folder, 'state', 'openclaw.sqlite'), (rows) => {
    addModels(home, config, rows);
    addChannels(home, config, rows);
    addJobs(home, config, rows);
  });
  addServers(home, config);
  for (const id of config.otherAgents)
    home.left.push(`The agent ${id}: only the default agent, ${config.agent.id}, is carried.`);
  home.left.push('Conversations, plugins, hooks, devices and tool policies: Hubbub has its own.');
  return home;
}

function addModels(home: Home, config: Config, rows: Tables): void {
  const { primary, fallbacks: [fallback, ...further] = [] } = config.agent.model ?? {};
  let profiles: Profile[] | undefined;
  const add = (written: string, isFallback: boolean): void => {
    const aliased = Object.entries(config.data.agents.defaults.models).find(([, { alias }]) => alias === written)?.[0];
    const [, provider, id] = /^([^/]+)\/(.+)$/.exec(aliased ?? config.fill(written)) ?? [];
    if (!provider || !id) throw new Refusal(`"${written}" names no provider. "hubbub setup model" chooses one.`);
    const { baseUrl, api = 'openai-completions', apiKey } = config.data.models.providers[provider] ?? {};
    profiles ??= profilesOf(config, rows);
    const own = profiles.filter((profile) => profile.provider === provider);
    const stored = own.find(({ type }) => type === 'api_key');
    let key: string | undefined;
    home.attempt(`The ${provider} key`, () => {
      const given = config.reveal(stored?.keyRef ?? stored?.key ?? apiKey);
      // OpenClaw also takes a variable's bare name.
      key = given
        ? (config.variables[given] ?? given)
        : config.variables[`${hostedName(provider).toUpperCase()}_API_KEY`];
      if (!key && own.length > 0)
        throw new Refusal('OpenClaw had a login and no key. "hubbub setup model" sets one up.');
    });
    const otherProtocol = ['openai-completions', 'openai-responses', 'ollama'].includes(api) ? undefined : api;
    addModel(home, { provider, id, url: baseUrl && config.fill(baseUrl), key, otherProtocol }, isFallback);
  };
  if (primary) home.attempt('The model', () => add(primary, false));
  else home.left.push('The model: openclaw.json names none. "hubbub setup model" chooses one.');
  if (fallback) home.attempt('The fallback model', () => add(fallback, true));
  if (further.length > 0) home.left.push(`The fallbacks ${further.join(', ')}: Hubbub has one fallback.`);
}

/** The agent's own credentials, then those that all agents share, then those of older versions. */
function profilesOf({ folder, agent }: Config, shared: Tables): Profile[] {
  const own = join(folder, 'agents', agent.id, 'agent');
  const stores = [
    ...withTables(join(own, 'openclaw-agent.sqlite'), (rows) =>
      rows('auth_profile_store', z.object({ storeJson: z.string() })),
    ).map(({ storeJson }) => storeJson),
    ...shared('config_machine_state', z.object({ stateKey: z.string(), valueJson: z.string() })).flatMap(
      ({ stateKey, valueJson }) => (stateKey === 'authProfiles.store' ? valueJson : []),
    ),
    readText(join(own, 'auth-profiles.json')) ?? '',
  ];
  return stores.flatMap((json) => Object.values(profileStore.safeParse(parseJson(json)).data?.profiles ?? {}));
}

function addServers(home: Home, config: Config): void {
  const revealed = (given: z.infer<typeof values>): object =>
    Object.fromEntries(
      Object.entries(given ?? {}).map(([name, value]) => [
        name,
        typeof value === 'object' ? config.reveal(value) : value,
      ]),
    );
  for (const [name, written] of Object.entries(config.data.mcp.servers))
    home.attempt(`The MCP server ${name}`, () => {
      const { transport: type, env, headers, toolFilter, ...rest } = serverEntry.parse(written);
      const tools = { includeTools: toolFilter?.include, excludeTools: toolFilter?.exclude };
      addServer(
        home,
        name,
        { ...rest, ...tools, type, env: revealed(env), headers: revealed(headers) },
        config.variables,
      );
    });
}
