// What every engine offers, and the sentences for what goes wrong with all of them.
import { z } from 'zod';
import { ENGINES } from '../../hub/config/sql.ts';
import { SECOND_MS } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Cell } from './rows.ts';

export const CONNECT_MS = 10 * SECOND_MS;
export const READER = 'hubbub_reader';

export const targetSchema = z.object({
  name: z.string(),
  engine: z.enum(ENGINES),
  url: z.string(),
  /** The variable that holds `url`. */
  setting: z.string(),
  writes: z.boolean(),
  /** The server ends a statement by itself after this, in case the hub is gone. */
  timeoutMs: z.number(),
  /** No database is opened from here. */
  dataDir: z.string(),
});
export type Target = z.infer<typeof targetSchema>;

/** Opened for reading, it has found that its account cannot write, and it never commits. */
export interface Connection {
  /** Gives rows of a table's name and one piece of its definition. */
  schemaSql: string;
  /** Runs one statement. It resolves as soon as `take` has had enough, and the statement may then still be running. */
  run(sql: string, take: (row: Cell[]) => boolean): Promise<{ columns: string[]; changed?: number }>;
  /** Ends the running statement on the server, which a closed socket does not. */
  cancel?(): Promise<void>;
  close(): Promise<void> | void;
}

/** `why` is the server's own refusal of the login. Without it, nothing answered. */
export function notConnected({ name, setting }: Target, error: unknown, why?: 'login' | 'database'): Refusal {
  const cause = describeError(error);
  if (why === 'login')
    return new Refusal(`${name} refused the login (${cause}). Check the user and the password in ${setting}.`);
  if (why)
    return new Refusal(
      `${name} cannot be opened (${cause}). Check the database's name in ${setting}, and the account's rights.`,
    );
  if (/certificate|\bSSL\b|\bTLS\b|secure conn/i.test(cause))
    return new Refusal(
      `${name} has no trusted TLS connection (${cause}). For a certificate of your own, add sslrootcert=FILE to ${setting}; for a server without TLS, take its ssl options out.`,
    );
  return new Refusal(
    `${name} cannot be reached (${cause}). Check that its server runs, and the host and the port in ${setting}.`,
  );
}

export function tooPowerful({ name, setting }: Target, power: string, statements: string[]): Refusal {
  return new Refusal(
    [
      `The account in ${setting} ${power}, and queries run unasked, so ${name} is not used. The owner can make an account that only reads with these statements, and put it in ${setting}:`,
      ...statements,
    ].join('\n'),
  );
}
