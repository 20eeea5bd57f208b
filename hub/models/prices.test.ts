import { expect, test } from 'vitest';
import { HOSTED_PROVIDERS, type Provider } from '../config/models.ts';
import { money } from '../config/values.ts';
import { Meter } from './meter.ts';
import { costOf, dollars, priceOf } from './prices.ts';

async function cost(name: string, id: string, usage: object, price?: Provider['price']) {
  const provider: Provider = { name, protocol: 'chat', baseUrl: '', keySource: '', price };
  const meter = new Meter(false);
  meter.feed(Buffer.from(JSON.stringify({ usage })));
  const found = costOf(meter.finish(0), provider, await priceOf({ provider, id }));
  return found && Math.round(found * 1e6);
}

test('cache reads, and writes for five minutes and for an hour, each have their own price', async () => {
  const anthropic = {
    input_tokens: 1000,
    cache_read_input_tokens: 20_000,
    cache_creation_input_tokens: 3000,
    cache_creation: { ephemeral_1h_input_tokens: 1000 },
    output_tokens: 100,
  };
  expect(await cost('anthropic', 'claude-haiku-4-5', anthropic)).toBe(1000 + 2000 + 2000 * 1.25 + 1000 * 2 + 500);
  const details = { cached_tokens: 20_000, cache_write_tokens: 2000 };
  const chat = { prompt_tokens: 23_000, prompt_tokens_details: details, completion_tokens: 100 };
  expect(await cost('openrouter', 'anthropic/claude-haiku-4.5', chat)).toBe(1000 + 2000 + 2500 + 500);
  expect(await cost('local', 'any', chat, { input: 2, output: 10, cached: 1 })).toBe(6000 + 20_000 + 1000);
});

test("OpenRouter's own figure counts, unless it is only a fee, and no other server's does", async () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 0, cost: 0.5 };
  expect(await cost('openrouter', 'unheard/of', usage)).toBe(500_000);
  expect(await cost('openrouter', 'unheard/of', { ...usage, is_byok: true })).toBeUndefined();
  expect(await cost('local', 'gpt-4o', usage)).toBeUndefined();
});

test('the table knows every hosted provider', async () => {
  const ids = ['claude-haiku-4-5', 'gpt-4o', 'openai/gpt-4o', 'gemini-2.5-pro', 'openai/gpt-oss-120b'];
  ids.push('mistral-large-latest', 'deepseek-chat', 'grok-4');
  for (const name of HOSTED_PROVIDERS.keys())
    expect(await cost(name, ids.shift()!, { prompt_tokens: 1000 })).toBeGreaterThan(0);
});

test('amounts are read as people write them, and a small one is not shown as nothing', () => {
  const written = ['$5', '2.50 USD', '1,500', '.5', '2,50', '0,500', '€5', '-1'];
  expect(written.map((each) => money.safeParse(each).data ?? 'refused').join(' ')).toBe(
    '5 2.5 1500 0.5 refused refused refused refused',
  );
  expect([0, 0.000_42, 4.1, 1234.5].map(dollars)).toEqual(['$0.00', '$0.00042', '$4.10', '$1,234.50']);
});
