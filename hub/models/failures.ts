// What a provider's failure means for the turn, as a sentence for the chat.
import { z } from 'zod';
import { LOCAL_PROVIDER, type Provider } from '../config/models.ts';
import { backoffMs, MINUTE_MS, SECOND_MS } from '../runtime/clock.ts';
import { oneLine, parseJson } from '../runtime/text.ts';

const TRIES = 3;
/** A limit by the minute is waited out, unless a fallback could answer meanwhile. */
const LONGEST_WAIT_MS = { alone: 65 * SECOND_MS, withFallback: 20 * SECOND_MS };

export const TOO_LONG =
  /context.?(length|size|window|overflow)|(prompt|input) is too long|too many tokens|maximum.* tokens/i;
/** As Ollama, llama.cpp, vLLM and OpenRouter say that a model or its server takes no tools. */
export const NO_TOOLS = /does not support tools|tools param requires|tool choice requires|that support tool use/;

export interface Failure {
  /** 0 when the provider could not be reached. */
  status: number;
  /** The response's body, or the network's error. */
  body: string;
  retryAfter?: string;
}

export type NextStep =
  | { kind: 'retry'; afterMs: number }
  /** The harness may cure it, as by compacting a history that is too long. */
  | { kind: 'pass-on' }
  | { kind: 'failed' | 'provider-down'; reason: string };

const said = z.object({ message: z.string() }).transform(({ message }) => message);
const wrapped = z.object({ error: z.union([said, z.string()]) }).transform(({ error }) => error);
const errorBody = z.union([wrapped, said, z.tuple([wrapped]).transform(([first]) => first)]);
/** OpenRouter says only "Provider returned error", and gives the answer of the provider behind it here. */
const relayed = z.object({ error: z.object({ metadata: z.object({ raw: z.string().min(1) }) }) });

/** OpenRouter's 403 and 404 for what a request holds, which say nothing of the key or the model's name. */
const ABOUT_CONTENT = /^No endpoints found (that|matching)|moderation|flagged/i;

/** The provider's own words for a failure. */
export function providerWords(body: string, maxChars = 200): string {
  const own = relayed.safeParse(parseJson(body)).data?.error.metadata.raw ?? body;
  return oneLine(errorBody.safeParse(parseJson(own)).data ?? own.replace(/<[^<>]*>/g, ' '), maxChars);
}

/** A failure's reason for anyone but its own chat. A provider's words can quote the request. */
export function withoutProviderWords(reason: string): string {
  return reason.replace(/(?<=\(\d{3}: |(?:could not answer|it answered|the history) \().*(?=\))/s, 'private');
}

/** Some providers answer a wrong key with 400, and Anthropic speaks of the key when it lacks a workspace. */
export function isAboutKey({ status, body }: Failure): boolean {
  const wrong = /(invalid|incorrect|missing|no|valid) api.key|api.key (is )?(not valid|invalid|expired|not found)/i;
  return status === 401 || (status >= 400 && status < 500 && wrong.test(providerWords(body)));
}

/** How long the provider asks to be left alone: in the header, in Gemini's `retryDelay`, or in its words. */
function askedWaitMs({ body, retryAfter }: Failure): number | undefined {
  // Gemini names a few seconds even when the day's requests are used up.
  if (/"quotaId":\s*"\w*PerDay/.test(body)) return Infinity;
  if (Number(retryAfter) > 0) return Number(retryAfter) * SECOND_MS;
  const [, hours = 0, minutes = 0, seconds, unit] =
    /(?:"retryDelay":\s*"|(?:try again|retry) in )(?:(\d+)h)?(?:(\d+)m)?(\d+(?:\.\d+)?)(m?s)/i.exec(body) ?? [];
  if (!seconds) return undefined;
  return (Number(hours) * 60 + Number(minutes)) * MINUTE_MS + Number(seconds) * (unit === 'ms' ? 1 : SECOND_MS);
}

/** A call is tried again only when waiting a little can change the outcome. */
export function afterFailure(
  failure: Failure,
  tries: number,
  { provider, id: model }: { provider: Provider; id: string },
  hasFallback: boolean,
): NextStep {
  const { status, body } = failure;
  const words = providerWords(body);
  const cause = [status || undefined, words].filter(Boolean).join(': ');
  const host = `${provider.name} (${new URL(provider.baseUrl).host})`;
  if ((status === 403 || status === 404) && ABOUT_CONTENT.test(words)) return { kind: 'pass-on' };
  // As llama.cpp and Ollama say it. Passed on, a 500 would be tried again for over a minute.
  if (status === 500 && /image input/i.test(words)) {
    return {
      kind: 'failed',
      reason: `The model ${model} cannot see images (${cause}). Use one that can. If it happens again, send /new.`,
    };
  }
  // A new session would not help.
  if ((status === 400 || status === 500) && NO_TOOLS.test(words)) {
    return {
      kind: 'failed',
      reason: `The model ${model} does not call tools (${cause}). Choose one that does, or set AGENT_HARNESS=lite.`,
    };
  }
  if (/anthropic-workspace-id/.test(words)) {
    return {
      kind: 'failed',
      reason: `The model provider ${host} refused (${cause}). Set ANTHROPIC_WORKSPACE_ID to the ID of a workspace in its Console.`,
    };
  }
  if (isAboutKey(failure)) {
    return {
      kind: 'failed',
      reason: `The model provider ${host} rejected the API key (${status}). Check ${provider.keySource}. It said: ${words}`,
    };
  }
  if (status === 402 || status === 403 || /insufficient_quota|credit balance/.test(body)) {
    return {
      kind: 'failed',
      reason: `The model provider ${host} refused (${cause}). Check the key in ${provider.keySource} and its account's credit.`,
    };
  }
  if (
    status === 404 ||
    (status === 400 && /model.*(not found|not exist|not a valid)|(unknown|invalid) model/i.test(words))
  ) {
    return {
      kind: 'failed',
      reason: `The provider ${host} does not know the model ${model} (${cause}). Check the model's name and the provider's address.`,
    };
  }
  if (status >= 400 && status < 500 && status !== 408 && status !== 429) return { kind: 'pass-on' };
  const afterMs = askedWaitMs(failure) ?? backoffMs(tries) / 2;
  if (tries < TRIES && afterMs <= LONGEST_WAIT_MS[hasFallback ? 'withFallback' : 'alone'])
    return { kind: 'retry', afterMs };
  const state = status === 429 ? 'is limiting requests' : status === 0 ? 'cannot be reached' : 'is down';
  const own =
    status === 0 && provider.name === LOCAL_PROVIDER ? ' Check that the server is up, and AI_PROVIDER_URL.' : '';
  return { kind: 'provider-down', reason: `The model provider ${host} ${state} (${cause}). Try again later.${own}` };
}
