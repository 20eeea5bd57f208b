// Reads the token counts out of a model's response as it streams past, in any of the three protocols.
import { z } from 'zod';
import { parseJson } from '../runtime/text.ts';
import type { TokenCounts } from './usage.ts';

const BYTES_A_TOKEN = 4;
/** A streamed token comes wrapped in an event of its own. */
const STREAMED_BYTES_A_TOKEN = 100;
const MAX_PENDING_BYTES = 8 * 2 ** 20;

export interface Metered extends TokenCounts {
  /** The part of the input that was written to the provider's cache, and the part of that which is kept for an hour. */
  writtenTokens: number;
  writtenForHourTokens: number;
  /** What the provider says that the call has cost. */
  billed?: number;
}

export const NO_TOKENS: Metered = {
  inputTokens: 0,
  cachedTokens: 0,
  writtenTokens: 0,
  writtenForHourTokens: 0,
  outputTokens: 0,
};

const amount = z.int().nonnegative().nullish();
const details = z.object({ cached_tokens: amount, cache_write_tokens: amount }).nullish();
const usage = z.object({
  prompt_tokens: amount,
  completion_tokens: amount,
  total_tokens: amount,
  prompt_tokens_details: details,
  input_tokens: amount,
  output_tokens: amount,
  input_tokens_details: details,
  cache_read_input_tokens: amount,
  cache_creation_input_tokens: amount,
  cache_creation: z.object({ ephemeral_1h_input_tokens: amount }).nullish(),
  cost: z.number().nonnegative().optional().catch(undefined),
  is_byok: z.unknown().optional(),
});
const holder = z.object({ usage: usage.nullish() });
const event = holder.extend({ message: holder.nullish(), response: holder.nullish() });

export class Meter {
  readonly #streamed: boolean;
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #bytes = 0;
  #counts?: Metered;
  /** Anthropic tells the input when an answer starts, and the output only at its end. */
  #onlyStarted = false;

  constructor(streamed: boolean) {
    this.#streamed = streamed;
  }

  /** Returns how many bytes have come so far. */
  feed(chunk: Buffer): number {
    this.#bytes += chunk.length;
    const lineEnd = this.#streamed ? chunk.lastIndexOf('\n') + 1 : 0;
    if (lineEnd > 0) {
      const lines = chunk.subarray(0, lineEnd);
      this.#scan(this.#pendingBytes > 0 ? Buffer.concat([...this.#pending, lines]) : lines);
      this.#pending = [];
      this.#pendingBytes = 0;
    }
    this.#pendingBytes += chunk.length - lineEnd;
    if (this.#pendingBytes <= MAX_PENDING_BYTES) this.#pending.push(chunk.subarray(lineEnd));
    return this.#bytes;
  }

  /** The provider's counts. Where it gave none they are estimated, so that a budget still binds. */
  finish(requestBytes: number): Metered {
    const rest = Buffer.concat(this.#pending);
    if (this.#streamed) this.#scan(rest);
    else this.#read(rest.toString());
    const outputTokens = Math.ceil(this.#bytes / (this.#streamed ? STREAMED_BYTES_A_TOKEN : BYTES_A_TOKEN));
    if (this.#counts && this.#onlyStarted) return { ...this.#counts, outputTokens };
    return this.#counts ?? { ...NO_TOKENS, inputTokens: Math.ceil(requestBytes / BYTES_A_TOKEN), outputTokens };
  }

  /** Only lines that name a count are parsed, which keeps a long stream cheap. */
  #scan(lines: Buffer): void {
    for (let at = lines.indexOf('_tokens"'); at >= 0;) {
      const found = lines.indexOf('\n', at);
      const end = found < 0 ? lines.length : found;
      this.#read(lines.toString('utf8', lines.lastIndexOf('\n', at) + 1, end).replace(/^data:/, ''));
      at = lines.indexOf('_tokens"', end);
    }
  }

  #read(json: string): void {
    const { data } = event.safeParse(parseJson(json));
    const told = data?.usage ?? data?.message?.usage ?? data?.response?.usage;
    if (!told) return;
    this.#onlyStarted = told === data?.message?.usage;
    // Anthropic counts cached input beside the rest; the others count it within.
    const beside = (told.cache_read_input_tokens ?? 0) + (told.cache_creation_input_tokens ?? 0);
    const within = told.prompt_tokens_details ?? told.input_tokens_details;
    const cached = told.cache_read_input_tokens ?? within?.cached_tokens;
    const written = told.cache_creation_input_tokens ?? within?.cache_write_tokens;
    const input = told.prompt_tokens ?? (told.input_tokens ?? 0) + beside;
    // Some providers count reasoning only in the total.
    const output = Math.max(told.completion_tokens ?? told.output_tokens ?? 0, (told.total_tokens ?? 0) - input);
    // Counts in a stream are running totals, and an event may leave some out.
    const before = this.#counts ?? NO_TOKENS;
    this.#counts = {
      inputTokens: Math.max(before.inputTokens, input),
      cachedTokens: Math.max(before.cachedTokens, cached ?? 0),
      writtenTokens: Math.max(before.writtenTokens, written ?? 0),
      writtenForHourTokens: Math.max(before.writtenForHourTokens, told.cache_creation?.ephemeral_1h_input_tokens ?? 0),
      outputTokens: Math.max(before.outputTokens, output),
      // With a key of the owner's own behind OpenRouter, the figure is only its fee.
      billed: told.is_byok ? undefined : (told.cost ?? before.billed),
    };
  }
}
