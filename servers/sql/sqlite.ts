import { realpathSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import { unescape } from 'node:querystring';
import { constants, DatabaseSync } from 'node:sqlite';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { DATABASE_FILE } from '../../hub/store/open.ts';
import type { Connection, Target } from './connection.ts';
import { cellOf } from './rows.ts';

const BUSY_MS = 5000;
const SCHEMA =
  "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name";
const NOTHING_MORE = /^(?:[\s;]|--[^\n]*(?:\n|$)|\/\*(?:(?!\*\/).)*\*\/)*$/s;

export function open(target: Target): Connection {
  const database = openFile(target);
  // Even a read-only connection can attach any other file, and write one with VACUUM INTO. Plain VACUUM names none.
  database.setAuthorizer((action, file) =>
    action === constants.SQLITE_ATTACH && file !== '' ? constants.SQLITE_DENY : constants.SQLITE_OK,
  );
  return {
    schemaSql: SCHEMA,
    async run(sql, take) {
      const statement = database.prepare(sql);
      // SQLite would run the first and drop the rest in silence.
      if (!NOTHING_MORE.test(sql.slice(statement.sourceSQL.length))) throw new Refusal('Give one statement a call.');
      statement.setReadBigInts(true);
      statement.setReturnArrays(true);
      const columns = statement.columns().map(({ name }) => name);
      if (columns.length === 0) return { columns, changed: Number(statement.run().changes) };
      for (const row of statement.iterate()) if (!take(Object.values(row).map(cellOf))) break;
      return { columns };
    },
    close: () => database.close(),
  };
}

function openFile({ name, url, setting, writes, dataDir }: Target): DatabaseSync {
  try {
    const path = realpathSync(unescape(url.replace(/^\w+:\/\/|\?.*$/g, '')));
    if (isHubs(path, dataDir))
      throw new Refusal(
        `${setting} names a file of the hub's own, which holds every group's messages and tokens. Name another database.`,
      );
    const database = new DatabaseSync(path, { readOnly: !writes, timeout: BUSY_MS });
    // A runaway statement is killed. It must not have filled the disk by then, or begun to write the file.
    database.exec('PRAGMA temp_store = MEMORY; PRAGMA cache_spill = OFF; SELECT count(*) FROM sqlite_master');
    return database;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(
      `${name} cannot be opened (${describeError(error)}). Check the path in ${setting}, and that the hub's user may use the file and its folder.`,
    );
  }
}

/** Also under another name, by a link or a mount. */
function isHubs(path: string, dataDir: string): boolean {
  const [file, own] = [statSync(path), statSync(join(dataDir, DATABASE_FILE), { throwIfNoEntry: false })];
  if (!own) return false;
  return (file.dev === own.dev && file.ino === own.ino) || path.startsWith(realpathSync(dataDir) + sep);
}
