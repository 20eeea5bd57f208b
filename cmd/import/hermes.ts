// Reads a home of Hermes Agent.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import type { Environment } from '../../hub/config/reader.ts';
import { flag } from '../../hub/config/values.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted } from '../../hub/runtime/text.ts';
import { addJobs, homeChat } from './hermes-jobs.ts';
import { anyId, Home, machineZone } from './home.ts';
import { namesIn, readData, readNote, readText, readVariables, skillsIn } from './source.ts';
import { addMatrix, addModel, addServer, hostedName, type OldModel } from './variables.ts';

const text = z.string().nullish();
const names = z.union([z.array(z.string()), z.string().transform((name) => [name])]).nullish();
const endpoint = z.object({ name: text, base_url: text, api: text, api_key: text, key_env: text, api_mode: text });
const model = z
  .union([
    endpoint.extend({ provider: text, default: text, model: text }),
    z.string().transform((id) => ({ default: id })),
  ])
  .pipe(endpoint.extend({ provider: text, default: text, model: text }));
const configFile = z.object({
  model: model.nullish(),
  fallback_model: z.union([z.array(model), model.transform((one) => [one])]).nullish(),
  fallback_providers: z.array(model).nullish(),
  providers: z.record(z.string(), endpoint).nullish(),
  custom_providers: z.array(endpoint).nullish(),
  timezone: text,
  mcp_servers: z.record(z.string(), z.unknown()).nullish(),
  skills: z.object({ disabled: names, external_dirs: names }).nullish(),
});
type Config = z.infer<typeof configFile>;
const serverEntry = z.looseObject({ tools: z.object({ include: names, exclude: names }).nullish() });

const CHANNELS = ['telegram', 'discord', 'matrix', 'email'];
const NOTES = [
  ['SOUL.md', 'persona'],
  ['memories/USER.md', 'profile'],
  ['memories/MEMORY.md', 'memory'],
] as const;

export function readHermes(folder: string, environment: Environment): Home {
  const home = new Home();
  const config =
    readData(
      join(folder, 'config.yaml'),
      (yaml) => parse(yaml, { version: '1.1', uniqueKeys: false }) ?? {},
      configFile,
    ) ?? {};
  const own = readVariables(home, folder);

  for (const [from, role] of NOTES) {
    const written = readNote(home, folder, from);
    if (written) home.notes.push({ from, role, text: written.replace(/\n *§ *\n/g, '\n\n') });
  }
  addSkills(home, folder, config, environment);

  const zone = own.HERMES_TIMEZONE || config.timezone;
  if (zone) home.settings.push({ label: 'The time zone', values: { TZ: zone } });
  const [fallback] = [...(config.fallback_providers ?? []), ...(config.fallback_model ?? [])];
  const { model: primary } = config;
  if (primary) home.attempt('The model', () => addModel(home, modelOf(primary, config, own)));
  if (fallback) home.attempt('The fallback model', () => addModel(home, modelOf(fallback, config, own), true));
  for (const [name, written] of Object.entries(config.mcp_servers ?? {}))
    home.attempt(`The MCP server ${name}`, () => {
      const { tools, ...rest } = serverEntry.parse(written);
      const includeTools = tools?.include?.length ? tools.include : undefined;
      addServer(home, name, { ...rest, includeTools, excludeTools: tools?.exclude }, own);
    });

  addChannels(home, own);
  addPeople(home, folder, own);
  addJobs(home, folder, own, zone || machineZone());
  const unread = ['state.db', 'auth.json', 'scripts', 'hooks', 'plugins', 'profiles'].filter(
    (name) => namesIn(join(folder, name)).length > 0 || (name.includes('.') && namesIn(folder).includes(name)),
  );
  if (unread.length > 0)
    home.left.push(`${unread.join(', ')}: conversations, logins, code and other profiles are not carried.`);
  return home;
}

function modelOf(written: z.infer<typeof model>, config: Config, own: Environment): OldModel {
  const id = written.default ?? written.model;
  if (!id) throw new Refusal('config.yaml names none. "hubbub setup model" chooses one.');
  const direct = id.startsWith('anthropic/') && own.ANTHROPIC_API_KEY && !own.OPENROUTER_API_KEY;
  const usual = direct ? 'anthropic' : 'openrouter';
  const guessed = written.base_url && !written.base_url.includes('openrouter.ai') ? 'custom' : usual;
  const named = (written.provider ?? 'auto').replace(/^custom:/, '').replace(/^openai-api$/, 'openai');
  const provider = named === 'auto' ? guessed : named;
  const listed =
    config.providers?.[provider] ??
    config.custom_providers?.find(({ name }) => name?.toLowerCase().replaceAll(' ', '-') === provider.toLowerCase());
  const entry = listed ?? written;
  const prefix = hostedName(provider).toUpperCase();
  const key =
    entry.api_key?.replace(/^\$\{(\w+)\}$/, (_, name: string) => own[name] ?? '') ||
    own[entry.key_env ?? `${prefix}_API_KEY`] ||
    (prefix === 'GEMINI' ? own.GOOGLE_API_KEY : undefined);
  return {
    provider,
    id: provider === 'anthropic' ? id.replace(/^anthropic\//, '') : id,
    url: entry.base_url || entry.api || undefined,
    key,
    otherProtocol: entry.api_mode && entry.api_mode !== 'chat_completions' ? entry.api_mode : undefined,
  };
}

/** Hermes copies its own skills into the home, and lists each with a digest. One that was changed is the owner's. */
function addSkills(home: Home, folder: string, { skills }: Config, { HOME = '' }: Environment): void {
  const bundled = new Set(readText(join(folder, 'skills', '.bundled_manifest'))?.match(/\b[\da-f]{32}$/gm));
  const roots = ['skills', ...(skills?.external_dirs ?? [])].map((root) => resolve(folder, root.replace(/^~/, HOME)));
  let unchanged = 0;
  for (const skill of skillsIn(home, roots))
    home.attempt(`The skill ${basename(skill)}`, () => {
      if (bundled.size > 0 && bundled.has(digestOf(skill))) unchanged++;
      else if (skills?.disabled?.includes(basename(skill))) throw new Refusal('It is disabled.');
      else home.skills.push(skill);
    });
  if (unchanged > 0)
    home.left.push(`${counted(unchanged, 'skill')} that came with Hermes, and that you never changed.`);
}

function digestOf(skill: string): string {
  // Python sorts paths part by part.
  const paths = readdirSync(skill, { recursive: true, encoding: 'utf8' })
    .map((path) => path.replaceAll('/', '\0'))
    .toSorted()
    .map((path) => path.replaceAll('\0', '/'));
  const digest = createHash('md5');
  for (const path of paths.filter((each) => statSync(join(skill, each)).isFile()))
    digest.update(path).update(readFileSync(join(skill, path)));
  return digest.digest('hex');
}

function addChannels(home: Home, own: Environment): void {
  const { TELEGRAM_BOT_TOKEN, DISCORD_BOT_TOKEN, MATRIX_HOMESERVER, EMAIL_ADDRESS, EMAIL_PASSWORD } = own;
  if (TELEGRAM_BOT_TOKEN) home.settings.push({ label: 'Telegram', secrets: { TELEGRAM_BOT_TOKEN } });
  if (DISCORD_BOT_TOKEN) home.settings.push({ label: 'Discord', secrets: { DISCORD_TOKEN: DISCORD_BOT_TOKEN } });
  if (MATRIX_HOMESERVER) {
    const encrypted = flag.safeParse(own.MATRIX_ENCRYPTION).data ?? false;
    addMatrix(home, { url: MATRIX_HOMESERVER, token: own.MATRIX_ACCESS_TOKEN, encrypted });
  }
  if (EMAIL_ADDRESS && EMAIL_PASSWORD) {
    const secrets = {
      EMAIL_USERNAME: EMAIL_ADDRESS,
      EMAIL_PASSWORD,
      EMAIL_IMAP_ADDR: `${own.EMAIL_IMAP_HOST ?? ''}:${own.EMAIL_IMAP_PORT || 993}`,
      EMAIL_SMTP_ADDR: `${own.EMAIL_SMTP_HOST ?? ''}:${own.EMAIL_SMTP_PORT || 587}`,
    };
    home.settings.push({ label: 'Email', secrets });
  }
  const others = Object.keys(own).flatMap(
    (name) => (own[name] && /^([A-Z]+)_(?:BOT_TOKEN|ALLOWED_USERS)$/.exec(name)?.[1]?.toLowerCase()) || [],
  );
  for (const channel of new Set(others).difference(new Set(CHANNELS)))
    home.left.push(`The channel ${channel}: the import does not carry it.`);
}

/** Hermes has no owner. A private chat that is its home channel comes nearest. */
function addPeople(home: Home, folder: string, own: Environment): void {
  const approved = z.record(anyId, z.object({ user_name: text }));
  for (const channel of CHANNELS) {
    for (const place of ['platforms/pairing', 'pairing'])
      home.attempt(`The people on ${channel}`, () => {
        const paired = readData(join(folder, place, `${channel}-approved.json`), JSON.parse, approved) ?? {};
        for (const [id, { user_name: name }] of Object.entries(paired))
          home.addPerson(channel, id, { name: name || undefined, owner: id === homeChat(channel, own) });
      });
    for (const id of own[`${channel.toUpperCase()}_ALLOWED_USERS`]?.match(/[^\s,]+/g) ?? [])
      home.addPerson(channel, id, { owner: id === homeChat(channel, own) });
  }
}
