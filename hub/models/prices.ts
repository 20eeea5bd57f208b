// What a call costs, in US dollars. A price that is not known is `undefined`, and never 0.
import { HOSTED_PROVIDERS, type Provider, type StatedPrice } from '../config/models.ts';
import type { Metered } from './meter.ts';

export type Price = (counts: Metered) => number;

const MILLION = 1_000_000;

export const isInTable = ({ name }: Provider): boolean => HOSTED_PROVIDERS.has(name);

export async function priceOf({ provider, id }: { provider: Provider; id: string }): Promise<Price | undefined> {
  return isInTable(provider) ? tablePrice(provider.name, id) : provider.price && statedPrice(provider.price);
}

/** The table is loaded when it is first asked. */
export async function tablePrice(provider: string, id: string): Promise<Price | undefined> {
  const { calcPrice } = await import('@pydantic/genai-prices');
  const found = calcPrice({}, id, { providerId: provider === 'gemini' ? 'google' : provider });
  if (!found) return undefined;
  // Searching all of a provider's models would take longer than the rest of a request through the proxy.
  const narrowed = { ...found.provider, models: [{ ...found.model, match: { starts_with: '' } }] };
  return ({ inputTokens, cachedTokens, writtenTokens, writtenForHourTokens, outputTokens }) => {
    const usage = {
      input_tokens: Math.max(inputTokens, cachedTokens + writtenTokens),
      cache_read_tokens: cachedTokens,
      cache_write_tokens: writtenTokens,
      cache_write_1h_tokens: Math.min(writtenForHourTokens, writtenTokens),
      output_tokens: outputTokens,
    };
    return calcPrice(usage, id, { provider: narrowed })?.total_price ?? NaN;
  };
}

function statedPrice({ input, output, cached = input }: StatedPrice): Price {
  return ({ inputTokens, cachedTokens, outputTokens }) =>
    (Math.max(0, inputTokens - cachedTokens) * input + cachedTokens * cached + outputTokens * output) / MILLION;
}

/** OpenRouter's price depends on where it sends a call, so its own figure goes before the table's. */
export function costOf(counts: Metered, provider: Provider, price: Price | undefined): number | undefined {
  const cost = (provider.name === 'openrouter' ? counts.billed : undefined) ?? price?.(counts);
  return Number.isFinite(cost) ? cost : undefined;
}

/** Cents, or two digits of an amount below a cent. */
export function dollars(amount: number): string {
  const digits = amount > 0 && amount < 0.01 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString('en-US', { style: 'currency', currency: 'USD', ...digits });
}
