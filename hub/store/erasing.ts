// What the modules share to erase from their records what somebody has had forgotten.
import type { z } from 'zod';
import { parseJson } from '../runtime/text.ts';
import type { Store } from './store.ts';

const PAGE_ROWS = 25;
/** A string, which may be cut off or be a key, or else a number. */
const JSON_TOKEN = /"([^"\\]*(?:\\.[^"\\]*)*)"?(:)?|\d[\d.]*/gs;

/** Whether a record with these texts holds what is forgotten. */
export type Fits = (texts: (string | undefined)[]) => boolean;

/** The strings and numbers of some JSON, without its keys. It may have been cut short. */
export function valuesIn(json = ''): string[] {
  return [...json.matchAll(JSON_TOKEN)].flatMap(([token, string, isKey]) => {
    if (isKey) return [];
    if (string === undefined) return token;
    const value = parseJson(`"${string}"`);
    return typeof value === 'string' ? value : string.replaceAll('\\n', '\n');
  });
}

/** A whole table, some rows at a time. `select` ends with the table's name. */
export function* inPages<Row extends { id: number }>(
  store: Store,
  row: z.ZodType<Row>,
  select: string,
): Generator<Row[]> {
  const sql = `${select} WHERE id > ? ORDER BY id LIMIT ${PAGE_ROWS}`;
  for (let rows: Row[] = []; (rows = store.all(row, sql, rows.at(-1)?.id ?? 0)).length > 0;) yield rows;
}
