// How text and questions are cut up for the index. SQLite's tokenizer then folds case and accents, and stems English.

/** Marks are part of a word: in the scripts of India they are its vowels. */
export const TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'";

const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}ー]`;
const UNSPACED_CHAR = new RegExp(UNSPACED, 'gu');
const WORD = new RegExp(String.raw`(${UNSPACED}+)|[[\p{L}\p{N}\p{M}]--${UNSPACED}--[\ufe0e\ufe0f\u20e3]]+`, 'gv');
/** Scripts without spaces whose characters mean nothing alone. The platform's dictionaries find their words. */
const SEGMENTED = /[\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]+/gu;
/** Words with accents or vowel signs that people leave out at will, and that SQLite does not fold. */
const MARKED = /[\p{sc=Greek}\p{sc=Cyrillic}\p{sc=Hebrew}\p{sc=Arabic}][\p{L}\p{M}]*/gu;
/** Letters and digits in full or half width, and ligatures. */
const PRESENTED = /[\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f\ufb00-\ufb06]+/g;
/** Latin letters that have no accent to take off, as they are typed on a keyboard without them. */
const TYPED_AS: Record<string, string> = {
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  ø: 'o',
  ł: 'l',
  đ: 'd',
  ð: 'd',
  þ: 'th',
  ħ: 'h',
  ı: 'i',
};
const UNTYPED = new RegExp(`[${Object.keys(TYPED_AS).join('')}]`, 'g');
/** A Korean word of one syllable with its particle, in which no pair is the word. */
const SYLLABLE_AND_PARTICLE = /^\p{sc=Hangul}(?:[은는이가을를에의도]|에서)$/u;
/** The tokenizer splits at it, and it is taken out of snippets again. */
const GAP = '\u2063';
const PASSAGE_CHARS = 1000;
const MAX_TERMS = 48;

const FILLERS = new Set(
  `a about again all also am an and any are as at be been but by can could d did do does for from had has have he hello her hey hi
  him his how i if in is it its just ll m me my no not now of ok okay on or our please re s she should so t tell than thank thanks
  that the their them then there these they this to us ve was we were what when where which who why will with would yes you your
  的 了 是 我 你 吗 呢 什么 我的 你的 的是 是什 は が を に の と で も か です すか ます でし した`.split(/\s+/),
);

/** Chinese and Japanese have no spaces between words, and Korean joins its particles on: each character is a token. */
export function indexable(text: string): string {
  // A mark that makes an emoji would join the next word.
  return segmented(text)
    .replace(UNSPACED_CHAR, `${GAP}$&${GAP}`)
    .replace(/[\ufe0e\ufe0f\u20e3]/g, `${GAP}$&${GAP}`);
}

/** The other spelling of the words that have a plainer one, which is the one that queries use. */
export function unmarkedWords(text: string): string {
  const words = text.toLowerCase().match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
  return indexable(words.flatMap((word) => (unmarked(word) === word ? [] : unmarked(word))).join(' '));
}

/** `text` is in lower case. */
function unmarked(text: string): string {
  return text
    .replace(PRESENTED, (run) => run.normalize('NFKC'))
    .replace(UNTYPED, (letter) => TYPED_AS[letter] ?? letter)
    .replace(MARKED, (word) => word.normalize('NFD').replace(/\p{M}/gu, ''));
}

function segmented(text: string): string {
  return text.normalize('NFC').replace(SEGMENTED, (run) => {
    const words = new Intl.Segmenter('und', { granularity: 'word' }).segment(run);
    return ['', ...Array.from(words, ({ segment }) => segment), ''].join(GAP);
  });
}

/** The words of a text that say something. */
export function tellingWords(text: string): string[] {
  return wordsOf(text).filter((word) => !FILLERS.has(word));
}

/** All the words of a text, as a query has them. */
function wordsOf(text: string): string[] {
  const plain = unmarked(segmented(text).toLowerCase());
  return [...plain.matchAll(WORD)].flatMap(([word, unspaced]) => (unspaced ? pairsAndIdeographs(unspaced) : word));
}

export function readable(indexed: string): string {
  return indexed.replaceAll(GAP, '');
}

/** A long note is ranked and quoted by its parts, which end at a line's or a word's end where they can. */
export function passages(text: string): string[] {
  const size = `{1,${PASSAGE_CHARS}}`;
  return text.match(new RegExp(`[^]${size}(?:\\n|$)|[^]${size}\\s|[^]${size}`, 'gu')) ?? [''];
}

/**
 * An FTS5 query for any of the words, or '' if there is none. Nothing in the question is read as syntax.
 * A `loose` query also takes a word as the start of a longer one, and uses filler words when it has no others.
 */
export function anyOf(question: string, { loose }: { loose: boolean }): string {
  const all = wordsOf(question).flatMap(withPlural);
  const telling = all.filter((word) => !FILLERS.has(word));
  const words = [...new Set(telling.length === 0 && loose ? all : telling)];
  // Of a long message, the longest words say most.
  const kept = words.toSorted((a, b) => b.length - a.length).slice(0, MAX_TERMS);
  return kept.map((word) => `"${indexable(word)}"${loose && word.length > 2 ? '*' : ''}`).join(' OR ');
}

/** The stemmer takes the "s" of "bus" for a plural, and so never joins it with "buses". */
function withPlural(word: string): string[] {
  if (FILLERS.has(word)) return [word];
  return word.endsWith('uses') && word.length > 4
    ? [word, word.slice(0, -2)]
    : word.endsWith('us')
      ? [word, `${word}es`]
      : [word];
}

function pairsAndIdeographs(run: string): string[] {
  const chars = Array.from(run);
  const pairs = chars.slice(1).map((char, index) => `${chars[index]}${char}`);
  const firstIsWord = chars.length === 1 || SYLLABLE_AND_PARTICLE.test(run);
  return [...pairs, ...chars.filter((char, at) => (at === 0 && firstIsWord) || /\p{sc=Han}/u.test(char))];
}
