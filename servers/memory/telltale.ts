// How a text is known to hold what is being forgotten. It goes by words alone, so that what goes can be foreseen. Pure.
import { Refusal } from '../../hub/runtime/errors.ts';
import { tellingWords } from './words.ts';

/** A sentence repeats a note's if it has this share of its words. One of fewer words than the least says too little. */
const REPEATING_SHARE = 0.75;
const LEAST_WORDS = 3;

export interface Telltale {
  /** Any text that it is in has one of these. */
  words: string[];
  isIn(this: void, text: string): boolean;
}

function termsOf(text: string): Set<string> {
  return new Set(tellingWords(text).map((word) => word.normalize('NFD').replace(/[\u0300-\u036f]|(?<=...)s$/g, '')));
}

/** Lines that have all these words, in any order, case and number. */
export function holding(words: string): Telltale {
  const wanted = termsOf(words);
  if (wanted.size === 0) throw new Refusal('Give a word that tells what to forget, such as a name or a number.');
  return {
    words: tellingWords(words),
    isIn: (text) => text.split('\n').some((line) => wanted.isSubsetOf(termsOf(line))),
  };
}

/** Sentences that repeat one of these texts'. */
export function repeating(texts: string[]): Telltale {
  const sentencesOf = (text: string): string[] => text.split(/\n|(?<=[.!?] |[。！？])/);
  const sentences = [...new Set(texts.flatMap(sentencesOf))].filter(
    (sentence) => termsOf(sentence).size >= LEAST_WORDS,
  );
  const uses = sentences.map(termsOf).flatMap((terms) => [...terms].map((term) => ({ term, terms })));
  const byTerm = Map.groupBy(uses, ({ term }) => term);
  const repeats = (sentence: string): boolean => {
    const shared = Map.groupBy(
      [...termsOf(sentence)].flatMap((term) => byTerm.get(term) ?? []),
      ({ terms }) => terms,
    );
    return shared.entries().some(([terms, { length }]) => length >= REPEATING_SHARE * terms.size);
  };
  return {
    words: [...new Set(sentences.flatMap(tellingWords))],
    isIn: (text) => byTerm.size > 0 && sentencesOf(text).some(repeats),
  };
}
