// Rows and tables as a caller gets them.
import type { ToolOutput } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, excerpt } from '../../hub/runtime/text.ts';
import { LIMITS, type Result } from './job.ts';

const SCHEMA_CHARS = 30_000;

/** `head` is followed by a line of JSON for the columns and one for each row. */
export function shownRows(head: string, database: string, { columns, rows, more, changed }: Result): ToolOutput {
  const limit = `${counted(LIMITS.rows.rows, 'row')} or ${counted(LIMITS.rows.chars, 'character')}`;
  const cut = `[There is more: a result holds ${limit}. Aggregate, select less, or send it all with sql_export.]`;
  const lines = columns.length > 0 ? [columns, ...rows].map((row) => JSON.stringify(row)) : [];
  const objects = rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
  return {
    text: [head, ...lines, ...(more ? [cut] : [])].join('\n'),
    data: { database, columns, rows: objects, more, changed },
  };
}

/** Every table's definition or, where that is too much, their names. */
export function shownSchema(head: string, { rows, more }: Result, wanted = ''): ToolOutput {
  const all = [...Map.groupBy(rows, ([name]) => String(name))].map(([name, pieces]) => ({
    name,
    definition: pieces.map(([, piece]) => String(piece).trim()).join(', '),
  }));
  const sought = wanted.toLowerCase().replace(/^public\.|["`]/g, '');
  const tables = all.filter(({ name }) => name.toLowerCase().replaceAll('"', '').includes(sought));
  if (more) throw new Refusal(`${head} has too many columns to list. Query its catalog for the tables that you need.`);
  if (tables.length === 0 && wanted) throw new Refusal(`${head} has no such table. Leave out "table" to see them all.`);
  const lines = tables.map(({ name, definition }) => `${name}: ${definition}`).join('\n');
  const shown = lines.length <= SCHEMA_CHARS ? tables : tables.filter(({ name }) => name.toLowerCase() === sought);
  const text = [
    `${head}, ${counted(tables.length, 'table')}:`,
    ...shown.map(({ name, definition }) => `${name}: ${definition}`),
    ...(shown.length < tables.length
      ? ['Give "table" for the columns of:', tables.map(({ name }) => name).join(', ')]
      : []),
  ];
  return { text: excerpt(text.join('\n'), 2 * SCHEMA_CHARS, 'Give "table".'), data: { tables } };
}
