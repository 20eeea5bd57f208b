/** How much of a long text one result holds. */
export const PAGE_CHARS = 12_000;

/** At most `maxChars`, with an ellipsis where text was cut, and never half a character. */
export function shorten(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  // A copy, since V8 keeps the whole of a text alive for as long as a slice of it lives.
  return structuredClone(`${text.slice(0, maxChars - 1).replace(/[\ud800-\udbff]$/, '')}…`);
}

/** Like `shorten`, with a line after it that says how much is missing and, if there is a way, how to get the `rest`. */
export function excerpt(text: string, maxChars: number, rest?: string): string {
  if (text.length <= maxChars) return text;
  const kept = shorten(text, maxChars);
  const missing = `The hub cut this: ${counted(text.length - kept.length + 1, 'more character')} not shown.`;
  return `${kept}\n[${rest ? `${missing} ${rest}` : missing}]`;
}

/** Text that cannot start a new line, hide characters or turn the reading direction round. */
export function oneLine(text: string, maxChars: number): string {
  return shorten(text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ').trim(), maxChars);
}

/** Text for a terminal: line breaks and tabs stay, escape sequences lose their effect. */
export function printable(text: string): string {
  return text.replace(/\r\n/g, '\n').replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, '\ufffd');
}

/** "1 task", "2 tasks". */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Whether `name` fits one of the globs, and none that starts with `!`. A `*` stands for any run of characters. */
export function matchesGlobs(name: string, globs: readonly string[]): boolean {
  return globs.some((glob) => fitsGlob(name, glob)) && !isExcluded(name, globs);
}

export function isExcluded(name: string, globs: readonly string[]): boolean {
  return globs.some((glob) => glob.startsWith('!') && fitsGlob(name, glob.slice(1)));
}

function fitsGlob(name: string, glob: string): boolean {
  const [first = '', ...middle] = glob.split('*');
  const last = middle.pop();
  if (last === undefined) return name === glob;
  if (!name.startsWith(first)) return false;
  let end = first.length;
  for (const part of middle) {
    const at = name.indexOf(part, end);
    if (at < 0) return false;
    end = at + part.length;
  }
  return name.slice(end).endsWith(last);
}

/** The value of a JSON text, or `undefined` if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_, inner: unknown) =>
    inner && typeof inner === 'object' && !Array.isArray(inner)
      ? Object.fromEntries(Object.entries(inner).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : inner,
  );
}
