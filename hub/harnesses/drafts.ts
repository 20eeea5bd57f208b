// How a streamed answer reaches the chat: as drafts while it grows, and with a mark if it did not end as it should.
import { Refusal } from '../runtime/errors.ts';
import type { Cut } from '../sessions/turn.ts';

const MAX_DRAFT_CHARS = 50_000;

/** Each draft is all the text so far. One for every hundredth that it grows keeps their sum linear in its length. */
export function isDraftDue(chars: number, draftedChars: number): boolean {
  return chars <= MAX_DRAFT_CHARS && chars > draftedChars * 1.01;
}

export function markedAsCut(text: string, cut: Cut): string {
  const cause = cut === 'limit' ? ' at the token limit, AI_MAX_TOKENS' : ': the model provider did not finish it';
  return `${text}…\n\n(Cut off${cause}.)`;
}

/** Refuses if there is no text to mark. */
export function cutShort(text: string, cut: Cut): string {
  if (text) return markedAsCut(text, cut);
  throw new Refusal(
    cut === 'limit'
      ? 'The model reached its token limit before it had an answer. Raise AI_MAX_TOKENS.'
      : 'The model provider broke off before there was an answer. Try again.',
  );
}
