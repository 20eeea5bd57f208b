// AI_MAX_TOKENS in a request of any protocol. An agent may ask for a shorter answer, and gets no longer one.
import type { ModelSettings, Protocol } from '../config/models.ts';

/** Anthropic takes no smaller budget for thinking. */
const LEAST_THINKING_TOKENS = 1024;

interface Limits {
  max_tokens?: unknown;
  max_completion_tokens?: unknown;
  max_output_tokens?: unknown;
  thinking?: Record<string, unknown> | null;
}

export function answerTokens(settings: ModelSettings, contextTokens = settings.contextTokens ?? Infinity): number {
  return settings.maxOutputTokens ?? Math.min(8192, Math.floor(contextTokens / 4));
}

/** OpenAI's reasoning models refuse the older name, and many other servers know no other. */
export function chatLimitField(provider: string): 'max_completion_tokens' | 'max_tokens' {
  return provider === 'openai' ? 'max_completion_tokens' : 'max_tokens';
}

/** The fields to put over the request's own. A ChatGPT plan takes no limit, so `forPlan` leaves it out again. */
export function limitsFor(
  protocol: Protocol,
  provider: string,
  request: Limits & { model: string },
  most: number,
): Limits {
  // To some servers, 0 and -1 mean no limit.
  const bounded = (asked: unknown): number => (typeof asked === 'number' && asked >= 1 ? Math.min(asked, most) : most);
  if (protocol === 'responses') return { max_output_tokens: bounded(request.max_output_tokens) };
  if (protocol === 'chat') {
    const named = (['max_tokens', 'max_completion_tokens'] as const).filter((field) => request[field] !== undefined);
    const fields = named.length > 0 ? named : ([chatLimitField(provider)] as const);
    return Object.fromEntries(fields.map((field) => [field, bounded(request[field])]));
  }
  const { thinking } = request;
  const max_tokens = bounded(request.max_tokens);
  if (request.max_tokens === max_tokens || !(Number(thinking?.budget_tokens) >= max_tokens)) return { max_tokens };
  // The budget counts towards the limit, and must leave room for the answer.
  const budget_tokens = Math.floor(max_tokens / 2);
  return { max_tokens, thinking: budget_tokens >= LEAST_THINKING_TOKENS ? { ...thinking, budget_tokens } : undefined };
}
