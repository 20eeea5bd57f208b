// Commands that every shell reads alike: one program and its arguments, with nothing chained, substituted or redirected.
import { matchesGlobs } from './text.ts';

/** These are refused in quotes too, so that nothing rests on how a shell quotes. */
const SPECIAL = /[;|&<>$`\\!\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u;
const WORD = /(?:[\p{L}\p{M}\p{N}_@%+=:,./*?~-]|'[^']*'|"[^"]*")+/gu;

/** The words of a simple command, without their quotes. Any other command has none. */
export function wordsOf(command: string): string[] | undefined {
  if (SPECIAL.test(command) || /[^ ]/.test(command.replace(WORD, ''))) return undefined;
  const words = command.match(WORD)?.map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  // `NAME=value program` would run a program that the first word does not name.
  return words?.[0]?.includes('=') ? undefined : words;
}

/** Word by word. A last `*` stands for any further words or none, and any other for part of one word. */
export function matchesCommand(command: string, pattern: string): boolean {
  const words = wordsOf(command);
  if (!words) return false;
  // People write `df*` for `df *`. After the program, as in `rm tmp*`, it may be a name, and must not let in others.
  const readings = [pattern, pattern.replace(/(?<=^[\w-]*[a-z])\*$/i, ' *')];
  return readings.some((reading) => {
    const wanted = wordsOf(reading) ?? [];
    const open = wanted.at(-1) === '*';
    const fixed = open ? wanted.slice(0, -1) : wanted;
    if (open ? words.length < fixed.length : words.length !== fixed.length) return false;
    return fixed.every((glob, index) => matchesWord(words[index] ?? '', glob));
  });
}

/** A `*` covers nothing that climbs out of a folder, that the shell turns into more words, or that is an option in disguise. */
function matchesWord(word: string, glob: string): boolean {
  if (word === glob) return true;
  const reachesFurther = /[*?]|(^|[/=])\.\.(\/|$)/.test(word) || (word.startsWith('-') && !glob.startsWith('-'));
  return !reachesFurther && matchesGlobs(word, [glob]);
}
