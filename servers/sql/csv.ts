import { stringify } from 'csv-stringify/sync';
import type { Cell } from './rows.ts';

/** What a spreadsheet would run. A negative decimal arrives as text too, and the library's own rule would spoil it. */
const FORMULA = /^(?!-(0|[1-9]\d*)(\.\d+)?$)[=+\-@\t\r＝＋－＠]/;
/** The library takes far more memory than the text that it makes. */
const BATCH_ROWS = 5000;

/** With a byte order mark, by which Excel knows UTF-8. A formula gets a leading `'`. */
export function csvOf(columns: string[], rows: Cell[][]): Buffer {
  const parts = [Buffer.from('\ufeff'), linesOf([columns])];
  for (let at = 0; at < rows.length; at += BATCH_ROWS) parts.push(linesOf(rows.slice(at, at + BATCH_ROWS)));
  return Buffer.concat(parts);
}

function linesOf(rows: Cell[][]): Buffer<ArrayBuffer> {
  const cast = { boolean: (value: boolean) => String(value), string: (text: string) => text.replace(FORMULA, "'$&") };
  return Buffer.from(stringify(rows, { record_delimiter: 'windows', quoted_string: true, cast }));
}
