import { expect, test } from 'vitest';
import { withShorterAnswer } from './cures.ts';
import { afterFailure, providerWords } from './failures.ts';
import { isListed } from './listing.ts';

const relayed = (raw: unknown) => ({ error: { message: 'Provider returned error', code: 400, metadata: { raw } } });

test.for([
  [{ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }, 'Overloaded'],
  [[{ error: { code: 400, message: 'API key not valid', status: 'INVALID_ARGUMENT' } }], 'API key not valid'],
  [{ code: 'Client specified an invalid argument', error: 'Incorrect API key' }, 'Incorrect API key'],
  [{ object: 'error', message: 'Invalid model: x' }, 'Invalid model: x'],
  [relayed('{"error": {"message": "prompt is too long"}}'), 'prompt is too long'],
  [relayed('It is rate-limited upstream.'), 'It is rate-limited upstream.'],
  [relayed(null), 'Provider returned error'],
] as const)('the words of %j are %j', ([body, words]) => {
  expect(providerWords(JSON.stringify(body))).toBe(words);
});

const provider = {
  name: 'gemini',
  protocol: 'chat',
  baseUrl: 'http://127.0.0.1',
  keySource: 'GEMINI_API_KEY',
} as const;
const failure = (status: number, message: string, ...details: object[]) => ({
  status,
  body: JSON.stringify([{ error: { message, details } }], undefined, 2),
});
const after = (given: ReturnType<typeof failure>, hasFallback = false) =>
  afterFailure(given, 1, { provider, id: 'm' }, hasFallback);

test('a wait that the body asks for is kept, unless it is long and there is a fallback, or the day is used up', () => {
  const minute = failure(429, 'You exceeded your current quota', { retryDelay: '47s' });
  expect(after(minute)).toEqual({ kind: 'retry', afterMs: 47_000 });
  expect(after(minute, true).kind).toBe('provider-down');
  expect(after(failure(429, 'Please try again in 1m2.5s.'))).toEqual({ kind: 'retry', afterMs: 62_500 });
  expect(after(failure(429, 'Please try again in 120ms.'))).toEqual({ kind: 'retry', afterMs: 120 });
  const day = { violations: [{ quotaId: 'GenerateRequestsPerDayPerProjectPerModel-FreeTier' }] };
  expect(after(failure(429, 'Quota exceeded', day, { retryDelay: '12s' })).kind).toBe('provider-down');
});

test("what is wrong with a key is told in the provider's words, and a mention of the key is no rejection", () => {
  const told = (words: string, mend: string) =>
    expect(after(failure(400, words))).toMatchObject({ reason: expect.stringMatching(`(?=.*${words}).*${mend}`) });
  told('API key expired', 'Check GEMINI_API_KEY');
  told('anthropic-workspace-id is required when authenticating with an identity-linked API key', 'Set ANTHROPIC_WORK');
  expect(after(failure(400, 'This API key may not use images')).kind).toBe('pass-on');
});

test.for([
  ['Request too large for gpt-4o on tokens per min (TPM): Limit 8000, Requested 12192.', 4000],
  ['Request too large for gpt-4o on tokens per min (TPM): Limit 8000, Requested 30000.', undefined],
  ['Rate limit reached on tokens per minute (TPM): Limit 8000, Used 5000, Requested 4000.', undefined],
  ['You requested up to 8192 tokens, but can only afford 1333.', 1333],
  ['max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens', 4096],
  ['`max_tokens` must be less than or equal to `4096`', 4096],
  ['max_tokens is too large: 8192. This model supports at most 4096 completion tokens', 4096],
] as const)('after %j the longest answer is %j', ([words, tokens]) => {
  expect(withShorterAnswer('{"max_tokens": 8192}', failure(400, words))).toBe(tokens && `{"max_tokens":${tokens}}`);
});

test('a name counts as listed without its date or tag, and not as a mere beginning', () => {
  const models = ['claude-haiku-4-5-20251001', 'qwen3:latest', 'gemma:4b', 'openai/gpt-5'];
  const names = ['claude-haiku-4-5', 'qwen3', 'openai/gpt-5:nitro', 'claude-haiku', 'gemma', 'openai/gpt-5:online'];
  expect(names.filter((name) => isListed(name, models))).toEqual(names.slice(0, 3));
});
