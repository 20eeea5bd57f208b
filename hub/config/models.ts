import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { MINUTE_MS } from '../runtime/clock.ts';
import { parseJson } from '../runtime/text.ts';
import { PLAN_PROVIDER, readChatGpt, SIGN_IN_AGAIN, type ChatGptSettings, type Plan } from './chatgpt.ts';
import { decodeText } from './env-file.ts';
import type { Reader } from './reader.ts';
import { count, durationMs, money, readAs, text, url } from './values.ts';

export type Protocol = 'chat' | 'responses' | 'messages';

export interface Provider {
  name: string;
  protocol: Protocol;
  /** Up to and including the API's version, as in `https://api.openai.com/v1`. */
  baseUrl: string;
  key?: string;
  /** Where the key comes from, for messages about it. */
  keySource: string;
  /** For an Anthropic key that is not tied to one workspace. */
  workspaceId?: string;
  price?: StatedPrice;
  /** Set for a ChatGPT plan, which has a login in place of a key. */
  plan?: Plan;
}

/** Dollars for a million tokens, as the owner has stated them. */
export interface StatedPrice {
  input: number;
  output: number;
  cached?: number;
}

export interface ModelSettings {
  /** The providers that can be used, by name. */
  providers: Map<string, Provider>;
  /** `provider/model`, like `fallback`. */
  model?: string;
  fallback?: string;
  chatgpt: ChatGptSettings;
  /** `AI_MODEL` */
  localModel?: string;
  dailyTokenBudget?: number;
  /** In dollars, like `monthlyBudget`. */
  dailyBudget?: number;
  monthlyBudget?: number;
  contextTokens?: number;
  maxOutputTokens?: number;
  temperature?: number;
  /** The longest that one model call of the lite harness may take. */
  timeoutMs: number;
}

/** The provider behind `AI_PROVIDER_URL`. */
export const LOCAL_PROVIDER = 'local';

export const HOSTED_PROVIDERS: ReadonlyMap<string, Pick<Provider, 'protocol' | 'baseUrl'>> = new Map([
  ['anthropic', { protocol: 'messages', baseUrl: 'https://api.anthropic.com/v1' }],
  ['openai', { protocol: 'responses', baseUrl: 'https://api.openai.com/v1' }],
  ['openrouter', { protocol: 'chat', baseUrl: 'https://openrouter.ai/api/v1' }],
  ['gemini', { protocol: 'chat', baseUrl: 'https://generativelanguage.googleapis.com/v1beta/openai' }],
  ['groq', { protocol: 'chat', baseUrl: 'https://api.groq.com/openai/v1' }],
  ['mistral', { protocol: 'chat', baseUrl: 'https://api.mistral.ai/v1' }],
  ['deepseek', { protocol: 'chat', baseUrl: 'https://api.deepseek.com/v1' }],
  ['xai', { protocol: 'chat', baseUrl: 'https://api.x.ai/v1' }],
]);

const keyVariable = (provider: string): string => `${provider.toUpperCase()}_API_KEY`;
/** OpenCode calls Gemini's provider `google`. */
const providerName = (written: string): string => written.toLowerCase().replace(/^google$/, 'gemini');
const apiKey = z.string().regex(/^[ -~]+$/, 'It holds a character that no key has. Copy it again.');
const workspace = z.string().regex(/^[\w-]+$/, "Copy the workspace's ID from the Console. It starts with wrkspc_.");
const budget = money.refine((amount) => amount > 0, 'A budget of 0 allows nothing. For no budget, leave it out.');
const temperature = readAs(
  (written) => (/^\d*\.?\d+$/.test(written) && Number(written) <= 2 ? Number(written) : undefined),
  (written) => `"${written}" does not fit. Write a number from 0 to 2, such as 0.2.`,
);

export type ModelLookup = { provider: Provider; id: string; name: string } | { problem: string };

/** Finds the provider of `provider/model`. With a local server, any other name is one of its models. */
export function findModel(written: string, providers: ReadonlyMap<string, Provider>): ModelLookup {
  const [, prefix = '', id = ''] = /^([^/]+)\/(.+)$/.exec(written) ?? [];
  const provider = providers.get(providerName(prefix));
  if (provider) return { provider, id, name: `${provider.name}/${id}` };
  if (providerName(prefix) === PLAN_PROVIDER) return { problem: `${written} needs a login. ${SIGN_IN_AGAIN}` };
  if (HOSTED_PROVIDERS.has(providerName(prefix))) {
    return { problem: `${written} needs a key. Set ${keyVariable(providerName(prefix))}.` };
  }
  const local = providers.get(LOCAL_PROVIDER);
  if (local) return { provider: local, id: written, name: `${LOCAL_PROVIDER}/${written}` };
  const names = [...HOSTED_PROVIDERS.keys()].join(', ');
  return {
    problem: `"${written}" names no provider. Write provider/model with one of ${names}, or set AI_PROVIDER_URL.`,
  };
}

/** An API's address with its version, whether or not the person wrote one. */
export function apiBase(address: string): string {
  const base = address.replace(/\/(chat\/completions|responses|messages)$/, '');
  return /\/v\d/.test(new URL(base).pathname) ? base : `${base}/v1`;
}

export function readModels(read: Reader, dataDir: string): ModelSettings {
  const stored = readStoredKeys(read, join(dataDir, 'opencode', 'auth.json'));
  const providers = readProviders(read, stored);
  const chatgpt = readChatGpt(read, dataDir);
  if (chatgpt.plan) {
    const flatFee = { plan: chatgpt.plan, price: { input: 0, output: 0 }, keySource: 'CHATGPT_REFRESH_TOKEN' };
    providers.set(PLAN_PROVIDER, {
      name: PLAN_PROVIDER,
      protocol: 'responses',
      baseUrl: apiBase(chatgpt.apiUrl),
      ...flatFee,
    });
  }
  const localModel = read.get('AI_MODEL', text);
  if (localModel && !read.isSet('MODEL')) read.require(['AI_PROVIDER_URL'], 'AI_MODEL');

  const readModel = (variable: string): string | undefined => {
    const written = read.get(variable, text);
    if (written === undefined) return undefined;
    const found = findModel(written, providers);
    if ('name' in found) return found.name;
    const provider = providerName(written.split('/')[0] ?? '');
    const oauth = `opencode/auth.json has an oauth login for ${provider}, which the hub cannot pass through its proxy.`;
    read.problem(variable, stored.get(provider)?.type === 'oauth' ? `${oauth} ${found.problem}` : found.problem);
    return undefined;
  };
  return {
    providers,
    model: readModel('MODEL') ?? (localModel && `${LOCAL_PROVIDER}/${localModel}`),
    fallback: readModel('MODEL_FALLBACK'),
    dailyTokenBudget: read.get('DAILY_TOKEN_BUDGET', count(1)),
    dailyBudget: read.get('DAILY_BUDGET', budget),
    monthlyBudget: read.get('MONTHLY_BUDGET', budget),
    chatgpt,
    localModel,
    contextTokens: read.get('AI_CONTEXT_TOKENS', count(1000)),
    maxOutputTokens: read.get('AI_MAX_TOKENS', count(1)),
    temperature: read.get('AI_TEMPERATURE', temperature),
    timeoutMs: read.get('AI_TIMEOUT', durationMs) ?? 5 * MINUTE_MS,
  };
}

const storedEntry = z.looseObject({ type: z.string(), key: z.string().optional() });
type StoredKeys = Map<string, z.infer<typeof storedEntry>>;

function readStoredKeys(read: Reader, path: string): StoredKeys {
  if (!existsSync(path)) return new Map();
  const file = z.record(z.string(), storedEntry).safeParse(parseJson(decodeText(readFileSync(path))));
  if (!file.success)
    read.problem(path, 'Mend or remove it. It must read like {"openai": {"type": "api", "key": "…"}}.');
  return new Map(Object.entries(file.data ?? {}).map(([name, entry]) => [providerName(name), entry]));
}

function readPrice(read: Reader): StatedPrice | undefined {
  const names = ['AI_PRICE_INPUT', 'AI_PRICE_OUTPUT', 'AI_PRICE_CACHED'];
  const [input, output, cached] = names.map((name) => read.get(name, money));
  const cause = names.find((name) => read.isSet(name));
  if (cause) read.require(['AI_PROVIDER_URL', 'AI_PRICE_INPUT', 'AI_PRICE_OUTPUT'], cause);
  return input === undefined || output === undefined ? undefined : { input, output, cached };
}

function readProviders(read: Reader, stored: StoredKeys): Map<string, Provider> {
  const providers = new Map<string, Provider>();
  const workspaceId = read.get('ANTHROPIC_WORKSPACE_ID', workspace);
  for (const [name, hosted] of HOSTED_PROVIDERS) {
    const baseUrl = apiBase(read.get(`${name.toUpperCase()}_BASE_URL`, url) ?? hosted.baseUrl);
    const own = read.secret(keyVariable(name), apiKey);
    const key = own ?? (stored.get(name)?.type === 'api' ? stored.get(name)?.key : undefined);
    if (!key) continue;
    read.secrets.push(key);
    const keySource = own ? keyVariable(name) : 'opencode/auth.json';
    providers.set(name, { ...hosted, name, baseUrl, key, keySource, ...(name === 'anthropic' && { workspaceId }) });
  }
  const address = read.get('AI_PROVIDER_URL', url);
  const key = read.secret('AI_API_KEY', apiKey);
  const price = readPrice(read);
  if (address) {
    const name = LOCAL_PROVIDER;
    providers.set(name, { name, protocol: 'chat', baseUrl: apiBase(address), key, keySource: 'AI_API_KEY', price });
  }
  return providers;
}
