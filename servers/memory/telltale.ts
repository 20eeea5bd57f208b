// How a text is known to hold what is being forgotten. It goes by words alone, so that what goes can be foreseen. Pure.
import { Refusal } from '../../hub/runtime/errors.ts';
import { tellingWords } from './words.ts';

export interface Telltale {
  /** Any text that it is in has one of these. */
  words: string[];
  isIn(this: void, text: string): boolean;
  /** The text without the lines that it is in. */
  without(this: void, text: string): string;
}

function termsOf(text: string): Set<string> {
  return new Set(tellingWords(text).map((word) => word.normalize('NFD').replace(/[\u0300-\u036f]|(?<=...)s$/g, '')));
}

/** Lines that have all these words, in any order, case and number. */
export function holding(words: string): Telltale {
  const wanted = termsOf(words);
  if (wanted.size === 0) throw new Refusal('Give a word that tells what to forget, such as a name or a number.');
  const holds = (line: string): boolean => wanted.isSubsetOf(termsOf(line));
  return {
    words: tellingWords(words),
    isIn: (text) => text.split('\n').some(holds),
    without: (text) =>
      text
        .split('\n')
        .filter((line) => !holds(line))
        .join('\n'),
  };
}
