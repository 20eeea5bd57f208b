import type { Tokens } from 'marked';

/**
 * The numbers that an ordered list shows. Markdown counts on from the first, which would change ids, dates and
 * rankings, so they stay as written. Only a list that repeats one number, as in `1. 1. 1.`, is counted.
 */
export function numbersOf({ items }: Tokens.List): number[] {
  const written = items.map(({ raw }) => Number.parseInt(raw, 10));
  return new Set(written).size > 1 ? written : written.map((first, index) => first + index);
}
