// Chinese, Japanese and Thai put no spaces between words, so a neighbour in those scripts is no part of the trigger.
const WORD_CHARACTER = String.raw`[[\p{L}\p{N}\p{M}_]--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Thai}]]`;

/** Whether the text holds the trigger as a whole word, in any case and any script. An `@` before it is optional. */
export function hasTrigger(text: string, trigger: string): boolean {
  const word = wordOf(trigger);
  const before = /^[\p{L}\p{N}]/u.test(word) ? `(?<!${WORD_CHARACTER})` : '';
  const after = /[\p{L}\p{N}\p{M}]$/u.test(word) ? `(?!${WORD_CHARACTER})` : '';
  return new RegExp(before + RegExp.escape(word) + after, 'iv').test(text.normalize('NFKC'));
}

/** The text without the trigger or the hub's mention at its start, as in `hubbub, yes`. Another's mention stays. */
export function withoutCall({ text, addressed }: { text: string; addressed?: boolean }, trigger: string): string {
  const mention = addressed ? String.raw`@\S+|` : '';
  return text.replace(new RegExp(String.raw`^\s*(?:${mention}@?${RegExp.escape(wordOf(trigger))})[\s,:]+`, 'iu'), '');
}

function wordOf(trigger: string): string {
  return trigger.normalize('NFKC').replace(/^@(?=.)/, '');
}
