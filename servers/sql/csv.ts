import { stringify } from 'csv-stringify/sync';
import type { Cell } from './rows.ts';

/** A decimal or a large integer, which arrives as text. Its minus sign starts no formula. */
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

/** With a byte order mark, by which Excel knows UTF-8. Text that a spreadsheet would run as a formula gets a leading `'`. */
export function csvOf(columns: string[], rows: Cell[][]): string {
  return stringify([columns, ...rows], {
    bom: true,
    record_delimiter: 'windows',
    quoted_string: true,
    cast: {
      boolean: String,
      string: (value) => (NUMBER.test(value) ? { value, quoted_string: false } : { value, escape_formulas: true }),
    },
  });
}
