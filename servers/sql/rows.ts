// Values as they leave a database. What a JSON number cannot hold exactly is text.
import { z } from 'zod';

export const cellSchema = z.union([z.string(), z.number(), z.boolean(), z.null()]);
export type Cell = z.infer<typeof cellSchema>;

export function cellOf(value: unknown): Cell {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
  return value instanceof Uint8Array ? `\\x${Buffer.from(value).toString('hex')}` : JSON.stringify(value);
}

/** Collects whole rows up to a limit. */
export class Rows {
  readonly kept: Cell[][] = [];
  /** A row did not fit. */
  more = false;
  readonly #maxRows: number;
  #roomChars: number;

  constructor({ rows, chars }: { rows: number; chars: number }) {
    this.#maxRows = rows;
    this.#roomChars = chars;
  }

  /** Whether there was room for it. */
  add(row: Cell[]): boolean {
    if (this.more) return false;
    this.#roomChars -= JSON.stringify(row).length;
    this.more = this.#roomChars < 0 || this.kept.length === this.#maxRows;
    if (!this.more) this.kept.push(row);
    return !this.more;
  }
}

/** A join gives two columns one name, and an object would keep only the last. */
export function distinctNames(columns: string[]): string[] {
  const taken = new Set(columns);
  return columns.map((name, index) => {
    if (columns.indexOf(name) === index) return name;
    let number = 2;
    while (taken.has(`${name}_${number}`)) number++;
    taken.add(`${name}_${number}`);
    return `${name}_${number}`;
  });
}
