// Which passages answer a question, and in what order. Pure.

/** Meaning's share of a score. Scores are mixed, not ranks: with a small model, mixed ranks do worse than words alone. */
const MEANING = { notes: 0.7, messages: 0.6 };
/** A message counts for more beside a matching one, such as the question that it answers, and in a matching conversation. */
const NEIGHBOUR = 0.5;
const CONVERSATION = 0.5;

/** How similar a passage must be when it shares no word with the question. */
export const LEAST_SIMILARITY = 0.1;
const LEAST_UNASKED = 0.22;
/** Outside data makes later calls ask, so it has to be worth that. */
const LEAST_OUTSIDE = 0.35;

/** So many notes go before all conversations even if they share no word with the question. */
const LEADING_NOTES = 3;
/** A conversation shows its best message, and any other that is among so many best of all conversations. */
const SHOWN_MESSAGES = 10;

export interface Candidate {
  /** The passages of a file have ids in a row. */
  id: number;
  file: string;
  said: boolean;
  outside: boolean;
  /** BM25, or 0 without a shared word. */
  words: number;
  /** Unset where the question or the passage has no vector. */
  similarity?: number;
}

export type Scored<T> = T & { score: number };

export interface Asking {
  /** For a prompt, where nobody has asked for a search. */
  unasked?: boolean;
  /** The asker has read no outside data yet. */
  wary?: boolean;
}

/** For each file that matches, the passages to show. The best is first in both. */
export function rank<T extends Candidate>(candidates: T[], { unasked, wary }: Asking): Scored<T>[][] {
  const counts = ({ words, similarity = 0, said, outside }: T): boolean =>
    words > 0 || similarity >= (outside && wary ? LEAST_OUTSIDE : unasked || said ? LEAST_UNASKED : LEAST_SIMILARITY);
  const best = (all: Scored<T>[]): Scored<T>[] =>
    all.filter(counts).toSorted((a, b) => b.score - a.score || b.id - a.id);
  const byFile = (all: Scored<T>[]): Scored<T>[][] => [...Map.groupBy(all, ({ file }) => file).values()];

  const notes = byFile(
    best(
      mixed(
        candidates.filter(({ said }) => !said),
        MEANING.notes,
      ),
    ),
  );
  const leads = (passages: T[], at: number): boolean => at < LEADING_NOTES || passages.some(({ words }) => words > 0);
  const messages = best(
    inContext(
      mixed(
        candidates.filter(({ said }) => said),
        MEANING.messages,
      ),
    ),
  );
  const shown = new Set(messages.slice(0, SHOWN_MESSAGES));
  return [
    ...notes.filter(leads).map((passages) => passages.slice(0, 1)),
    ...byFile(messages).map((passages) => passages.filter((each, at) => at === 0 || shown.has(each))),
    ...notes.filter((passages, at) => !leads(passages, at)).map((passages) => passages.slice(0, 1)),
  ];
}

/** Each measure counts as a share of the best. */
function mixed<T extends Candidate>(candidates: T[], share: number): Scored<T>[] {
  const mostWords = candidates.reduce((most, { words }) => Math.max(most, words), Number.MIN_VALUE);
  // Where nothing is similar, the least unlike must not count as a full match.
  const mostSimilar = candidates.reduce((most, { similarity = 0 }) => Math.max(most, similarity), LEAST_OUTSIDE);
  return candidates.map((candidate) => {
    const words = candidate.words / mostWords;
    const meaning = candidate.similarity === undefined ? words : candidate.similarity / mostSimilar;
    return { ...candidate, score: share * meaning + (1 - share) * words };
  });
}

function inContext<T extends Scored<Candidate>>(messages: T[]): T[] {
  return [...Map.groupBy(messages, ({ file }) => file).values()].flatMap((conversation) => {
    const scores = new Map(conversation.map(({ id, score }) => [id, score]));
    const best = Math.max(...scores.values());
    return conversation.map((message) => {
      const beside = Math.max(scores.get(message.id - 1) ?? 0, scores.get(message.id + 1) ?? 0);
      const score = (message.score + NEIGHBOUR * beside + CONVERSATION * best) / (1 + NEIGHBOUR + CONVERSATION);
      return { ...message, score };
    });
  });
}
