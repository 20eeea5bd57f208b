// How a text is known to hold what is being forgotten. It goes by words alone, so that what goes can be foreseen. Pure.
import type { Message } from '../../hub/queue/transcript.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Fits } from '../../hub/store/erasing.ts';
import { tellingWords } from './words.ts';

export interface Telltale {
  /** For another program's search: a regular expression, to be used in any case, for the lines that it may be in. */
  pattern: string;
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
  const terms = [...wanted];
  const typed = words.match(/[\p{L}\p{N}\p{M}]+/gu)?.filter((word) => tellingWords(word).length > 0) ?? [];
  // Every record of a group passes here, and most are told apart without being cut into words.
  const plainlyLacks = (line: string): boolean =>
    /^\p{ASCII}*$/u.test(line) && terms.some((term) => !line.includes(term));
  const holds = (line: string): boolean => !plainlyLacks(line.toLowerCase()) && wanted.isSubsetOf(termsOf(line));
  return {
    pattern: [...typed, ...terms.map((term) => term.replace(/[a-z]/g, '[$&À-ɏ]'))].join('|'),
    isIn: (text) => text.split('\n').some(holds),
    without: (text) =>
      text
        .split('\n')
        .filter((line) => !holds(line))
        .join('\n'),
  };
}

/** Records that have the words, or a copy of a text that goes for another cause. A bare "Done." is nobody's copy. */
export function fitting({ isIn }: Telltale, gone: string[] = []): Fits {
  const copies = new Set(gone.filter((text) => tellingWords(text).length > 1).map((text) => text.trim()));
  const holds = (text: string): boolean => isIn(text) || (text.includes('\\') && isIn(unescaped(text)));
  return (texts) => holds(texts.join(' ')) || texts.some((text = '') => copies.has(text.trim()));
}

/** A prompt or a result may quote JSON, whose escapes spell a word otherwise or run into it. */
function unescaped(text: string): string {
  return text.replace(/\\{1,4}(?:u([\da-fA-F]{4})|[nrt])/g, (_, code?: string) =>
    code ? String.fromCharCode(Number.parseInt(code, 16)) : ' ',
  );
}

/** All the words of a message, with its quote and its files' names on lines of their own. */
export function textsOf({ text, original, quote, files = [] }: Message): [string] {
  return [[text, original, quote, ...files.map(({ name }) => name)].join('\n')];
}
