// Whether a model's answer came to its end, in any of the three protocols.
import type { Readable } from 'node:stream';
import { z } from 'zod';
import { parseJson } from '../runtime/text.ts';
import type { Cut } from '../sessions/turn.ts';
import { watchEvents } from './events.ts';

/** How a whole answer can end: with a sentence, a bracket, a quotation, markup or an emoji. */
const ENDED = /(^|[\p{Sentence_Terminal}\p{Pe}\p{Pf}\p{Extended_Pictographic}\p{Emoji_Modifier}…"`*|>]|\ufe0f)\s*$/u;
const END_CHARS = 10;

/** A few servers give no reason for finishing, and a gateway may add `[DONE]` to a stream that broke. Then the text must tell. */
export function soundsWhole(text: string): boolean {
  return ENDED.test(text.slice(-END_CHARS));
}

/** What a reason for finishing means, unless it is the model's own. */
export function cutBy(reason: string): Cut | undefined {
  if (/length|max_(output_)?tokens/.test(reason)) return 'limit';
  return /error|filter|abort|insufficient/.test(reason) ? 'provider' : undefined;
}

const word = z.string().nullish();
const ended = z.object({ stop_reason: word, incomplete_details: z.object({ reason: word }).nullish() });
const written = z.object({ content: word.catch(undefined), tool_calls: z.array(z.unknown()).nullish() });
const event = ended.extend({
  type: word,
  error: z.unknown().optional(),
  delta: ended.nullish().catch(undefined),
  response: ended.nullish(),
  choices: z.array(z.object({ finish_reason: word, delta: written.nullish() })).nullish(),
});

/** Calls `onCut` as soon as the answer shows that it stops short: at the token limit, or by the provider's fault. */
export function watchEnding(answer: Readable, streamed: boolean, onCut: (cut: Cut) => void): void {
  /** A stream may close once the model has `finished`. After its `last` event, nothing that happens to it matters. */
  let state: 'open' | 'finished' | 'last' = streamed ? 'open' : 'finished';
  let tail = '';
  let called = false;
  const end = (cut?: Cut): void => {
    if (cut && state !== 'last') onCut(cut);
    state = 'last';
  };
  watchEvents(answer, streamed, (line) => {
    const json = line.trim();
    if (json === '[DONE]') return end(state === 'open' && !called && !soundsWhole(tail) ? 'provider' : undefined);
    const data = json.startsWith('{') ? event.safeParse(parseJson(json)).data : undefined;
    if (!data) return;
    const { type, error } = data;
    const choice = data.choices?.[0];
    tail = (tail + (choice?.delta?.content ?? '')).slice(-END_CHARS);
    called ||= Boolean(choice?.delta?.tool_calls?.length);
    const { stop_reason, incomplete_details } = data.delta ?? data.response ?? data;
    const reason = choice?.finish_reason || stop_reason || incomplete_details?.reason;
    const cut = error || type === 'error' || type === 'response.failed' ? 'provider' : cutBy(reason ?? '');
    if (cut || type === 'message_stop' || type === 'response.completed') end(cut);
    else if (reason && state === 'open') state = 'finished';
  });
  answer.once('error', () => end('provider')).once('end', () => state === 'open' && end('provider'));
}
