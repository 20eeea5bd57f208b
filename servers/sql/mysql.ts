// MySQL and MariaDB. A read-only transaction there still lets TRUNCATE and INTO OUTFILE through, so the grants decide.
import { readFileSync } from 'node:fs';
import { unescape } from 'node:querystring';
import mysql, { type FieldPacket, type RowDataPacket } from 'mysql2';
import { errorCode, Refusal } from '../../hub/runtime/errors.ts';
import { CONNECT_MS, notConnected, READER, tooPowerful, type Connection, type Target } from './connection.ts';
import { refuseSideEffects } from './mysql-views.ts';
import { cellOf, type Cell } from './rows.ts';

const SCHEMA = `
  SELECT name, piece FROM (
    SELECT table_name AS name, ordinal_position AS place, concat_ws(' ', column_name, column_type, if(is_nullable = 'NO', 'NOT NULL', NULL),
        if(column_key = 'PRI', 'PRIMARY KEY', NULL), concat('/* ', nullif(column_comment, ''), ' */')) AS piece
      FROM information_schema.columns WHERE table_schema = database()
    UNION ALL SELECT table_name, 9999, concat('FOREIGN KEY (', column_name, ') REFERENCES ', referenced_table_name, '(', referenced_column_name, ')')
      FROM information_schema.key_column_usage WHERE table_schema = database() AND referenced_table_name IS NOT NULL
  ) pieces ORDER BY name, place`;

const THIS_MACHINE = ['localhost', '127.0.0.1', '[::1]'];
const READING = new Set(['USAGE', 'SELECT', 'SHOW VIEW', 'SHOW DATABASES']);
/** A new MariaDB opens its scratch databases to every account. */
const SCRATCH = /^GRANT [A-Z ,]+ ON `test(\\_%)?`\.\* TO `?PUBLIC`?$/;

/** Taken apart here, since the driver would let the address switch on several statements or local files. */
function optionsOf(written: string): mysql.ConnectionOptions {
  const { hostname, port, username, password, pathname, searchParams } = new URL(written);
  const modes = [...searchParams].flatMap(([name, value]) => (/ssl|tls/i.test(name) ? value : []));
  const rootFile = searchParams.get('sslrootcert');
  const verified = !modes.includes('no-verify');
  return {
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port || 3306),
    socketPath: searchParams.get('socket') ?? undefined,
    user: unescape(username),
    password: unescape(password),
    database: unescape(pathname.slice(1)),
    ssl: modes.every((mode) => /^(disabled?|false|0)$/i.test(mode))
      ? undefined
      : { ca: rootFile ? readFileSync(rootFile) : undefined, rejectUnauthorized: verified, verifyIdentity: verified },
    // Without TLS, MySQL's usual login sends the password under whatever key comes back. The address must accept that.
    allowPublicKeyRetrieval: THIS_MACHINE.includes(hostname) || modes.length > 0,
    connectTimeout: CONNECT_MS,
    flags: ['-LOCAL_FILES', '-MULTI_STATEMENTS'],
    rowsAsArray: true,
    supportBigNumbers: true,
    dateStrings: true,
    jsonStrings: true,
  };
}

async function connect(target: Target): Promise<mysql.Connection> {
  try {
    // The running query gets the error too.
    const client = mysql.createConnection(optionsOf(target.url)).on('error', () => {});
    await client.promise().connect();
    return client;
  } catch (error) {
    const code = errorCode(error) ?? '';
    if (code === 'PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED')
      throw new Refusal(
        `${target.name} wants the password without TLS, where another machine could catch it. Add ?sslmode=verify-full to ${target.setting}, with &sslrootcert=FILE for a certificate of your own. On a network that you trust, ?sslmode=disable will do.`,
      );
    if (/^ER_(ACCESS_DENIED|HOST_NOT_PRIVILEGED)/.test(code)) throw notConnected(target, error, 'login');
    throw notConnected(target, error, /^ER_(BAD_DB|DBACCESS)/.test(code) ? 'database' : undefined);
  }
}

export async function open(target: Target): Promise<Connection> {
  const client = await connect(target);
  const ask = async (sql: string): Promise<string[]> =>
    (await client.promise().query<RowDataPacket[]>(sql))[0].map((row) => String(row[0]));
  try {
    const [version = ''] = await ask('SELECT version()');
    const { timeoutMs } = target;
    const limit = version.includes('MariaDB')
      ? `max_statement_time = ${timeoutMs / 1000}`
      : `max_execution_time = ${timeoutMs}`;
    await client.promise().query(`SET SESSION ${limit}, autocommit = 1`);
    if (!target.writes) {
      await refuseWritingAccount(ask, target);
      await client.promise().query('START TRANSACTION READ ONLY');
    }
  } catch (error) {
    client.destroy();
    throw error;
  }
  return {
    schemaSql: SCHEMA,
    async run(sql, take) {
      if (!target.writes && sql !== SCHEMA) await refuseSideEffects(client.promise(), sql);
      return stream(client, sql, take);
    },
    async cancel() {
      // Rows that nobody wants would keep this process busy.
      client.pause();
      const second = (await connect(target)).promise();
      await second.query(`KILL ${client.threadId}`).finally(() => second.end());
    },
    // It does not wait, since a goodbye queues behind a statement that was cancelled.
    close: () => client.end(() => {}),
  };
}

async function refuseWritingAccount(ask: (sql: string) => Promise<string[]>, target: Target): Promise<void> {
  const power = (await ask('SHOW GRANTS')).map(powerIn).find(Boolean);
  if (!power) return;
  const [database = ''] = await ask('SELECT database()');
  const [from = '%'] = await ask("SELECT substring_index(current_user(), '@', -1)");
  const account = `'${READER}'@${mysql.escape(from)}`;
  throw tooPowerful(target, power, [
    `CREATE USER ${account} IDENTIFIED BY 'choose-one';`,
    // In a grant, `_` stands for any character.
    `GRANT SELECT, SHOW VIEW ON ${mysql.escapeId(database.replace(/[_%]/g, '\\$&'), true)}.* TO ${account};`,
  ]);
}

/** What a line of SHOW GRANTS allows beyond reading. It never quotes the line, which may hold a password's hash. */
function powerIn(grant: string): string | undefined {
  if (SCRATCH.test(grant)) return undefined;
  const [, privileges] = /^GRANT ([A-Z_ ,]+?) ON /.exec(grant.replace(/ \(`[^)]*\)/g, '')) ?? [];
  if (!privileges) return 'has a role';
  const others = privileges.split(/, ?/).filter((each) => !READING.has(each));
  if (grant.includes(' WITH GRANT OPTION')) others.push('GRANT OPTION');
  return others.length > 0 ? `has ${others.slice(0, 5).join(', ')}` : undefined;
}

function stream(client: mysql.Connection, sql: string, take: (row: Cell[]) => boolean): ReturnType<Connection['run']> {
  let columns: string[] = [];
  let changed: number | undefined;
  return new Promise((resolve, reject) => {
    client
      .query(sql)
      .on('fields', (fields?: FieldPacket[]) => (columns = fields?.map(({ name }) => name) ?? columns))
      .on('result', (row: unknown[] | mysql.ResultSetHeader) => {
        if (!Array.isArray(row)) changed = row.affectedRows;
        else if (!take(row.map(cellOf))) resolve({ columns });
      })
      .on('error', reject)
      .on('end', () => resolve({ columns, changed }));
    client.once('error', reject);
  });
}
