// One statement on one connection, from the login to a result of bounded size. It runs in a process of its own.
import { z } from 'zod';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { counted, shorten } from '../../hub/runtime/text.ts';
import { targetSchema, type Connection, type Target } from './connection.ts';
import { refuseUnlessReading } from './reading.ts';
import { cellSchema, distinctNames, Rows } from './rows.ts';
import { FILE_LIMIT, MAX_FILE_BYTES } from '../../hub/runtime/files.ts';

export const LIMITS = {
  rows: { rows: 1000, chars: 40_000 },
  csv: { rows: 1_000_000, chars: MAX_FILE_BYTES },
  schema: { rows: 200_000, chars: 8_000_000 },
};

export const jobSchema = z.object({
  target: targetSchema,
  kind: z.enum(['rows', 'csv', 'schema']),
  /** The schema's statement is the engine's own. */
  sql: z.string().optional(),
});
export type Job = z.infer<typeof jobSchema>;

export const resultSchema = z.object({
  columns: z.array(z.string()),
  /** Empty where there is `csv`. */
  rows: z.array(z.array(cellSchema)),
  rowCount: z.number(),
  more: z.boolean(),
  changed: z.number().optional(),
  csv: z.instanceof(Buffer).optional(),
});
export type Result = z.infer<typeof resultSchema>;

const DRIVERS: Record<Target['engine'], () => Promise<{ open(target: Target): Connection | Promise<Connection> }>> = {
  PostgreSQL: () => import('./postgres.ts'),
  MySQL: () => import('./mysql.ts'),
  SQLite: () => import('./sqlite.ts'),
};

function failureOf({ name, writes }: Target, cause: string): Refusal {
  if (!/^(Connection (lost|terminated)|\w+ E[A-Z]+$)/.test(cause)) return new Refusal(`${name} answered: ${cause}`);
  return new Refusal(
    `The connection to ${name} broke (${cause}). ${writes ? 'Check whether it took effect.' : 'Try again.'}`,
  );
}

/** `onOpen` is handed the connection before the statement starts, so that it can be cancelled. */
export async function perform({ target, kind, sql }: Job, onOpen?: (connection: Connection) => void): Promise<Result> {
  if (sql !== undefined && !target.writes) refuseUnlessReading(sql);
  const connection = await (await DRIVERS[target.engine]()).open(target);
  onOpen?.(connection);
  const rows = new Rows(LIMITS[kind]);
  // A change runs to its end, however many rows it returns.
  const { columns, changed } = await connection
    .run(sql ?? connection.schemaSql, (row) => rows.add(row) || target.writes)
    .catch((error: unknown) => {
      throw error instanceof Refusal ? error : failureOf(target, shorten(describeError(error), 1000));
    })
    .finally(async () => {
      if (rows.more && !target.writes) await connection.cancel?.().catch(() => {});
      await connection.close();
    });
  const result = {
    columns: distinctNames(columns),
    rows: rows.kept,
    rowCount: rows.kept.length,
    more: rows.more,
    changed,
  };
  if (kind !== 'csv') return result;
  if (rows.more)
    throw new Refusal(
      `No file was made: it would have over ${counted(LIMITS.csv.rows, 'row')} or ${FILE_LIMIT}. Ask for fewer rows or columns.`,
    );
  const { csvOf } = await import('./csv.ts');
  return { ...result, rows: [], csv: csvOf(result.columns, rows.kept) };
}
