// The owner's databases. Reading never asks and cannot write; a change has an account of its own, and asks.
import { join } from 'node:path';
import { unescape } from 'node:querystring';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Database } from '../../hub/config/sql.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { tool, type BuiltinServer } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { runIsolated } from '../../hub/runtime/isolated.ts';
import { counted } from '../../hub/runtime/text.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import { checkEach, Machines, operating, refuseIfMoved } from '../machines.ts';
import { handOver, type MadeFileDeps } from '../made-file.ts';
import { resultSchema, type Job, type Result } from './job.ts';
import { shownRows, shownSchema } from './results.ts';

const AT_ONCE = 4;
const MAX_MEMORY_MB = 512;

interface SqlDeps extends MadeFileDeps {
  settings: Settings;
  directory: Directory;
}

interface Request extends Omit<Job, 'target'> {
  database: Database;
  /** Set for a change. */
  writeUrl?: string;
}

function runApart({ database, writeUrl, ...job }: Request, { hub }: Settings, signal: AbortSignal): Promise<Result> {
  const { name, engine, variable, timeoutMs } = database;
  const account = writeUrl
    ? { url: writeUrl, setting: `${variable}_WRITE_URL`, writes: true }
    : { url: database.url, setting: `${variable}_URL`, writes: false };
  const mend = writeUrl ? 'Check whether it took effect.' : 'Ask for less.';
  return runIsolated({
    module: join(import.meta.dirname, 'child.ts'),
    input: { ...job, target: { name, engine, timeoutMs, dataDir: hub.dataDir, ...account } } satisfies Job,
    output: resultSchema,
    maxMemoryMb: MAX_MEMORY_MB,
    tooLarge: `The statement or its rows took over ${MAX_MEMORY_MB} MB of memory, and it was ended. ${mend}`,
    deadline: {
      afterMs: timeoutMs,
      tooSlow: `${name} had not answered after ${formatDuration(timeoutMs)} (${variable}_TIMEOUT), and the statement was ended. ${mend}`,
    },
    signal,
  });
}

/** Where a change goes, without the password. */
function placeOf({ name, engine, writeUrl = '' }: Database): string {
  if (engine === 'SQLite') return `${name} (${writeUrl.replace(/\?.*/, '')})`;
  const { protocol, username, host, pathname } = new URL(writeUrl);
  return `${name} (${protocol}//${unescape(username)}@${host}${pathname})`;
}

const chosen = z.string().optional();
const statement = z.object({ sql: z.string().trim().min(1).max(100_000), database: chosen });
const common = { needs: 'member', outside: true } as const;

export function server(deps: SqlDeps): BuiltinServer {
  const { settings, directory } = deps;
  const databases = new Machines('database', settings.databases, directory.groups);
  const inTurn = pLimit(AT_ONCE);
  const run = (request: Request, signal: AbortSignal): Promise<Result> => inTurn(runApart, request, settings, signal);
  const listed = (all: Database[]): string =>
    `Databases: ${all.map(({ name, engine }) => `${name} (${engine})`).join(', ') || 'none'}.`;
  const writable = (name: string | undefined, caller: Caller): Database => {
    const database = databases.pick(name, caller);
    if (database.writeUrl) return database;
    throw new Refusal(`${database.name} can only be read. The owner can set ${database.variable}_WRITE_URL.`);
  };

  const schema = tool({
    ...common,
    name: 'schema',
    description: "List a database's tables and columns.",
    input: z.object({ database: chosen, table: z.string().trim().optional() }),
    effect: 'reads',
    async run(input, { caller, signal }) {
      const database = databases.pick(input.database, caller);
      const result = await run({ database, kind: 'schema' }, signal);
      return shownSchema(`${database.name} (${database.engine})`, result, input.table);
    },
  });
  const query = tool({
    ...common,
    name: 'query',
    description: 'Run one SELECT on a database, by default the first.',
    addendum: (caller) => listed(databases.of(caller)),
    input: statement,
    effect: 'reads',
    async run({ sql, database: name }, { caller, signal }) {
      const database = databases.pick(name, caller);
      const result = await run({ database, kind: 'rows', sql }, signal);
      const head = `${counted(result.rowCount, 'row')} from ${database.name}:`;
      return shownRows(head, database.name, { ...result, changed: undefined });
    },
  });
  const sendCsv = tool({
    ...common,
    name: 'export',
    deferred: true,
    description: "Send all of a SELECT's rows to this chat as a CSV spreadsheet.",
    input: statement.extend({ name: z.string().trim().max(200).optional().describe('Of the file') }),
    effect: 'changes',
    // The file shows itself, so it is left out of the change list.
    assess: () => ({}),
    async run(input, { caller, signal }) {
      const database = databases.pick(input.database, caller);
      const { csv = Buffer.alloc(0), rowCount, columns } = await run({ database, kind: 'csv', sql: input.sql }, signal);
      const name = `${input.name?.replace(/\.(csv|xlsx?)$/i, '') || database.name}.csv`;
      const sent = handOver(deps, caller, { name, mime: 'text/csv', bytes: csv });
      const text = `${sent.text} It has ${counted(rowCount, 'row')} of ${columns.join(', ')}.`;
      return { ...sent, text, data: { ...sent.data, rowCount } };
    },
  });
  const execute = tool({
    ...common,
    name: 'execute',
    description: 'Run one statement that changes a database. The owner is asked.',
    addendum: (caller) => listed(databases.of(caller).filter(({ writeUrl }) => writeUrl)),
    destinationNamed: (written, caller) => databases.destinationNamed(written, caller),
    input: statement,
    effect: 'destructive',
    assess({ sql, database: name }, caller) {
      const database = writable(name, caller);
      const plan = placeOf(database);
      return { ...operating(database, sql), summary: `Change ${plan}`, subject: `${database.name}: ${sql}`, plan };
    },
    async run({ sql, database: name }, { caller, plan, signal }) {
      const database = writable(name, caller);
      refuseIfMoved(plan, placeOf(database));
      const result = await run({ database, writeUrl: database.writeUrl, kind: 'rows', sql }, signal);
      const count = result.changed === undefined ? '' : `: ${counted(result.changed, 'row')}`;
      return shownRows(`Done on ${database.name}${count}.`, database.name, result);
    },
  });
  const tools = [schema, query, sendCsv, ...(settings.databases.some(({ writeUrl }) => writeUrl) ? [execute] : [])];
  return { name: 'sql', tools, offeredTo: (group) => databases.offeredTo(group) };
}

export function check(settings: Settings): Promise<Health[]> {
  const inTurn = pLimit(AT_ONCE);
  return checkEach(settings.databases, async (database) => {
    for (const writeUrl of new Set([undefined, database.writeUrl]))
      await inTurn(
        runApart,
        { database, writeUrl, kind: 'rows', sql: 'SELECT 1' },
        settings,
        new AbortController().signal,
      );
  });
}
