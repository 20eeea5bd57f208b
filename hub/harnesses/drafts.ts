// How a streamed answer reaches the chat: as drafts while it grows, and with a mark if it did not end as it should.

const MAX_DRAFT_CHARS = 50_000;

/** Each draft is all the text so far. One for every hundredth that it grows keeps their sum linear in its length. */
export function isDraftDue(chars: number, draftedChars: number): boolean {
  return chars <= MAX_DRAFT_CHARS && chars > draftedChars * 1.01;
}

/** Why an answer stops short: at the token limit, or because the provider broke it off. */
export type Cut = 'limit' | 'provider';

export function markedAsCut(text: string, cut: Cut): string {
  const cause = cut === 'limit' ? ' at the token limit, AI_MAX_TOKENS' : ': the model provider did not finish it';
  return `${text}…\n\n(Cut off${cause}.)`;
}
