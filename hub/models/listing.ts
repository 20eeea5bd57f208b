// What a provider says that it has: its models, and the context that Ollama has given one.
import { z } from 'zod';
import { LOCAL_PROVIDER, type Provider } from '../config/models.ts';
import { SECOND_MS } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import { readBody } from '../runtime/body.ts';
import { oneLine, parseJson } from '../runtime/text.ts';
import { isAboutKey, providerWords } from './failures.ts';
import { requestProvider } from './provider.ts';

const LIST_MS = 15 * SECOND_MS;
const MAX_LIST_BYTES = 16 * 2 ** 20;
const MOST_PAGES = 20;
const MOST_SHOWN = 30;

export type ModelList =
  | { kind: 'listed'; models: string[] }
  /** `why` is in the provider's words, or the network's. */
  | { kind: 'needs-key' | 'needs-workspace' | 'unreachable'; why: string };

const page = z.object({
  data: z.array(z.object({ id: z.string(), aliases: z.array(z.string()).catch([]) })),
  has_more: z.boolean().nullish(),
});
const planPage = z.object({ models: z.array(z.object({ slug: z.string(), visibility: z.string() })) });
const NOT_FOR_CHAT = /embed|rerank|moderation|whisper|transcribe|tts|dall-e|imagen|realtime/i;

/** A server that answers but has no listing gives an empty list. */
export async function listModels(provider: Provider): Promise<ModelList> {
  const signal = AbortSignal.timeout(LIST_MS);
  const ids: string[] = [];
  try {
    for (let query = '', pages = 0; pages < MOST_PAGES; pages++) {
      const failure = await get(provider, `/models${query}`, signal);
      const why = providerWords(failure.body);
      if (failure.status >= 400 && /anthropic-workspace-id/.test(why)) return { kind: 'needs-workspace', why };
      if (isAboutKey(failure)) return { kind: 'needs-key', why };
      const { data = [], has_more } = page.safeParse(parseJson(failure.body)).data ?? {};
      ids.push(...data.flatMap(({ id, aliases }) => [id, ...aliases]));
      const { models = [] } = planPage.safeParse(parseJson(failure.body)).data ?? {};
      ids.push(...models.filter(({ visibility }) => visibility === 'list').map(({ slug }) => slug));
      if (!has_more) break;
      query = `?after_id=${encodeURIComponent(data.at(-1)?.id ?? '')}`;
    }
  } catch (error) {
    return { kind: 'unreachable', why: signal.aborted ? 'no answer' : describeError(error) };
  }
  // Gemini lists its models with a prefix that requests do without.
  const names = provider.name === 'gemini' ? ids.map((id) => id.replace(/^models\//, '')) : ids;
  return { kind: 'listed', models: [...new Set(names)].filter((name) => !NOT_FOR_CHAT.test(name)) };
}

/** Providers also take names that they do not list: one without its date or Ollama's tag, or with OpenRouter's routing. */
export function isListed(id: string, models: string[]): boolean {
  const name = id.replace(/:(nitro|floor|exacto)$|-latest$/, '');
  return models.some((each) => each === id || [each, each.replace(/-\d{8}$|-\d{4}$|:latest$/, '')].includes(name));
}

/** The models by their full names. Of a long list, those most like `wanted`. */
export function showModels({ name }: Provider, models: string[], wanted: string): string {
  const words = new Set(wanted.toLowerCase().split(/\W+/));
  const likeness = (id: string): number =>
    id
      .toLowerCase()
      .split(/\W+/)
      .filter((word) => words.has(word)).length;
  const shown = models.toSorted((a, b) => likeness(b) - likeness(a)).slice(0, MOST_SHOWN);
  const more = models.length > shown.length ? ` and ${models.length - shown.length} more` : '';
  return `${shown.map((id) => `${name}/${oneLine(id, 100)}`).join(', ')}${more}`;
}

const loaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: z.int().optional() })) });

/** The context of a model that Ollama has loaded. Unlike other servers, it cuts a longer prompt without a word. */
export async function ollamaContextTokens(provider: Provider, id: string): Promise<number | undefined> {
  if (provider.name !== LOCAL_PROVIDER) return undefined;
  const root = { ...provider, baseUrl: provider.baseUrl.replace(/\/v1$/, '') };
  const answer = await get(root, '/api/ps', AbortSignal.timeout(LIST_MS)).catch(() => undefined);
  const { models = [] } = loaded.safeParse(parseJson(answer?.body ?? '')).data ?? {};
  return models.find(({ name }) => isListed(id.toLowerCase(), [name.toLowerCase()]))?.context_length || undefined;
}

async function get(provider: Provider, path: string, signal: AbortSignal): Promise<{ status: number; body: string }> {
  const response = await requestProvider(provider, { path, signals: [signal] });
  try {
    return { status: response.statusCode ?? 0, body: String(await readBody(response, MAX_LIST_BYTES)) };
  } finally {
    response.destroy();
  }
}
