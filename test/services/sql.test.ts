// The sql server against a real PostgreSQL, MariaDB and SQLite.
import { once } from 'node:events';
import { existsSync, linkSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { readSettings } from '../../hub/config/settings.ts';
import { DATABASE_FILE } from '../../hub/store/open.ts';
import type { Target } from '../../servers/sql/connection.ts';
import { perform, type Job } from '../../servers/sql/job.ts';
import { shownSchema } from '../../servers/sql/results.ts';
import { calling } from '../fakes/model.ts';
import { descendants } from '../support/processes.ts';
import { freePort } from '../support/serve.ts';
import { installSqlServers, startMariaDb, startPostgres, type SqlServer } from '../support/sql-servers.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { World } from '../support/world.ts';

const ENGINES = { pg: 'PostgreSQL', maria: 'MySQL', lite: 'SQLite' } as const;
type Name = keyof typeof ENGINES;
const NAMES = ['pg', 'maria', 'lite'] as const;
const folder = mkdtempSync(join(tmpdir(), 'hubbub sql-'));
const file = join(folder, 'shop.db');
const servers = {} as Record<'pg' | 'maria', SqlServer>;
const urls = { pg: '', maria: '', lite: `sqlite://${file}` };
let world: World;

const tables = (decimal: string, bytes: string, value: string) => `
  CREATE TABLE customers (id int PRIMARY KEY, name varchar(50) NOT NULL);
  CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int, total ${decimal}, day date, mark ${bytes},
    FOREIGN KEY (customer_id) REFERENCES customers (id));
  INSERT INTO customers VALUES (1, 'Zoë "Z", 🙂'), (2, '=SUM(A1)');
  INSERT INTO orders VALUES (9007199254740993, 1, '12345678901234567.10', '2026-11-30', ${value}),
    (2, 2, '-5.00', '2026-11-01', NULL), (3, 2, '1.00', '2026-12-01', NULL);`;

/** As the server's child process does it, without the time that a process takes to start. */
function direct(name: Name, sql?: string, more: Partial<Target> = {}, kind: Job['kind'] = sql ? 'rows' : 'schema') {
  const common = { setting: 'SQL_X_URL', writes: false, timeoutMs: 30_000, dataDir: join(folder, 'none') };
  return perform({ target: { ...common, name, engine: ENGINES[name], url: urls[name], ...more }, kind, sql });
}
const refusal = (work: Promise<unknown>) =>
  work.then(
    () => 'not refused',
    (error: Error) => error.message,
  );

beforeAll(async () => {
  await installSqlServers();
  [servers.pg, servers.maria] = await Promise.all([startPostgres(), startMariaDb()]);
  const { pg, maria } = servers;
  await pg.admin(tables('numeric(20, 2)', 'bytea', String.raw`'\x00ff'`));
  await maria.admin(`${tables('decimal(20, 2)', 'blob', "x'00ff'")}
    CREATE USER app IDENTIFIED BY 'choose-one'; GRANT ALL ON shop.* TO app`);
  const sqlite = new DatabaseSync(file);
  sqlite.exec(tables('text', 'blob', "x'00ff'"));
  sqlite.close();

  // The accounts that every test reads with are made by the statements that a refusal prints.
  const writers = { pg: pg.url('postgres'), maria: maria.url('app') };
  for (const name of ['pg', 'maria'] as const) {
    const [, ...statements] = (await refusal(direct(name, 'SELECT 1', { url: writers[name] }))).split('\n');

    await servers[name].admin(statements.join('\n'));
    urls[name] = servers[name].url('hubbub_reader');
  }
  const env = { SQL_PG_URL: urls.pg, SQL_MARIA_URL: urls.maria, SQL_LITE_URL: urls.lite };
  const writing = { SQL_PG_WRITE_URL: writers.pg, SQL_MARIA_WRITE_URL: writers.maria, SQL_LITE_WRITE_URL: urls.lite };
  // No deadline ends a query before a test has given up on it.
  const patient = { SQL_PG_TIMEOUT: '5m', SQL_MARIA_TIMEOUT: '5m', SQL_LITE_TIMEOUT: '5m' };
  world = await World.create({ harness: 'lite', env: { ...env, ...writing, ...patient } });
  await world.start();
});
afterAll(async () => {
  await Promise.all([world, ...Object.values(servers)].map((each) => each?.close()));
  rmSync(folder, { recursive: true });
});

test('"last month\'s orders as a spreadsheet" asks nothing, and its cells stay text', async () => {
  const sql = `SELECT o.id, name, total, day FROM orders o JOIN customers c ON c.id = customer_id WHERE day < '2026-12-01' ORDER BY day`;
  const calls = [calling('sql_schema'), calling('sql_export', { sql, name: 'November orders.xlsx' })];
  world.telegram.write(`Last month's orders as a spreadsheet\n${calls.join('\n')}`);
  const { file: sent } = await world.telegram.next();
  expect(sent?.name).toBe('November_orders.csv');
  expect(sent?.bytes.toString().split('\r\n')).toEqual([
    '\ufeff"id","name","total","day"',
    `2,"'=SUM(A1)","-5.00","2026-11-01"`,
    '"9007199254740993","Zoë ""Z"", 🙂","12345678901234567.10","2026-11-30"',
    '',
  ]);
  expect(await world.hear()).toMatch(/outside-data[^]*customers: id integer[^]*It has 2 rows/);
  expect(world.model.last.everything).toContain('Databases: pg (PostgreSQL), maria (MySQL), lite (SQLite).');
  expect(world.model.last.everything + world.output).not.toMatch(/choose-one|SUM\(A1/);
});

test.for(NAMES)('%s gives large integers, decimals, dates and bytes exactly, and its tables', async (database) => {
  const sql = '/* all */ SELECT o.*, c.* FROM orders o JOIN customers c ON c.id = customer_id WHERE c.id = 1; -- one';
  expect((await world.call('sql_query', { sql, database })).data.rows).toEqual([
    {
      id: '9007199254740993',
      customer_id: 1,
      total: '12345678901234567.10',
      day: '2026-11-30',
      mark: String.raw`\x00ff`,
      id_2: 1,
      name: 'Zoë "Z", 🙂',
    },
  ]);
  expect((await direct(database, 'SELECT count(*), NULL FROM orders')).rows).toEqual([[3, null]]);
  expect((await direct(database, 'SELECT name FROM customers WHERE id = 0')).columns).toEqual(['name']);
  expect(await refusal(direct(database, 'SELECT nome FROM customers'))).toMatch(/answered: .*nome/);
  const { text } = shownSchema(database, await direct(database), 'Orders');
  expect(text).toMatch(
    /1 table:\norders: (CREATE TABLE orders \()?id bigint[^]*day date[^]*REFERENCES customers ?\(id\)/,
  );
});

test('times and JSON arrive as the server writes them', async () => {
  const [time, json] = ['2026-03-29 02:30:00.123456', '{"n": 9007199254740993}'];
  expect(
    (await direct('pg', `SELECT '${time}'::timestamp, '${json}'::jsonb, true, 'NaN'::float, 0.1::float`)).rows,
  ).toEqual([[time, json, true, 'NaN', 0.1]]);
  const sql = `SELECT CAST('${time}' AS datetime(6)), json_object('n', 9007199254740993), 18446744073709551615`;
  expect((await direct('maria', sql)).rows).toEqual([[time, json, '18446744073709551615']]);
});

test.for(NAMES)('no query writes to %s', async (name) => {
  const out = join(name === 'lite' ? folder : servers[name].folder, 'written');
  const own = {
    pg: [
      'WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone',
      'EXPLAIN ANALYZE DELETE FROM orders',
      'SELECT * INTO copied FROM orders',
      `/* /* */ SELECT */ COPY orders TO '${out}'`,
      'SELECT * FROM orders FOR UPDATE',
    ],
    maria: [
      '/*!SET STATEMENT tx_read_only = 0 FOR*/ SELECT 1',
      `SELECT 1 INTO OUTFILE '${out}'`,
      "SELECT get_lock('app', 1)",
      'SELECT * FROM orders LOCK IN SHARE MODE',
      'SHOW GRANTS',
    ],
    lite: [
      `VACUUM INTO '${out}'`,
      `ATTACH '${out}' AS other`,
      'WITH x AS (SELECT 1) DELETE FROM orders',
      'PRAGMA user_version = 1',
    ],
  };
  for (const sql of ['DELETE FROM orders', 'TRUNCATE orders', 'SELECT 1; COMMIT; DELETE FROM orders', ...own[name]])
    expect([sql, await refusal(direct(name, sql))]).not.toContain('not refused');
  expect((await direct(name, 'SELECT count(*) FROM orders')).rows).toEqual([[3]]);
  expect(existsSync(out)).toBe(false);
});

test('on PostgreSQL a query cannot call a function that acts, and can call those that read', async () => {
  await servers.pg.admin(`CREATE EXTENSION dblink;
    CREATE FUNCTION name() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1';
    CREATE FUNCTION turnover() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM orders'`);
  for (const call of [
    'pg_advisory_lock(1)',
    '(0).PG_TERMINATE_BACKEND',
    "pg_logical_emit_message(false, 'a', 'b')",
    "set_config('transaction_read_only', 'off', true)",
    'lo_create(0)',
    "query_to_xml('SELECT 1', true, true, '')",
    `dblink_exec('${urls.pg}', 'SELECT 1')`,
    'public.name ()',
  ])
    expect(await refusal(direct('pg', `SELECT ${call}`))).toContain('can do more than read');
  expect(await refusal(direct('pg', String.raw`SELECT U&"lo_cre\0061te"(0)`))).toContain('plainly');
  const harmless = "SELECT turnover(), name, random(), now(), pg_total_relation_size('orders') FROM customers";
  expect((await direct('pg', harmless)).rowCount).toBe(2);
});

test('nor can it reach one through the views and functions of the database', async () => {
  const out = join(servers.pg.folder, 'dumped');
  await servers.pg.admin(`CREATE EXTENSION IF NOT EXISTS dblink;
    CREATE FUNCTION wipe() RETURNS text LANGUAGE sql
      AS $$ SELECT dblink_exec('${servers.pg.url('postgres')}', 'DELETE FROM orders') $$;
    CREATE FUNCTION tidy() RETURNS text STABLE LANGUAGE sql RETURN wipe();
    CREATE VIEW tidied AS SELECT tidy();
    CREATE FUNCTION run(statement text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; END';
    CREATE FUNCTION dump(int) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN COPY orders TO '${out}'; END $$;
    CREATE FUNCTION depth(n int) RETURNS int SECURITY DEFINER LANGUAGE plpgsql
      AS 'BEGIN RETURN CASE WHEN n = 0 THEN 7 ELSE depth(n - 1) END; END';
    CREATE VIEW report AS SELECT depth(2) AS seven, 'to nextval' AS note, random() < 2 AS yes`);
  const said = (sql: string) => refusal(direct('pg', sql));
  expect(await said('SELECT wipe()')).toContain('wipe leads to dblink_exec');
  expect(await said('TABLE tidied')).toContain('tidied leads to dblink_exec');
  expect(await said("SELECT run('SELECT wi' || 'pe()')")).toContain('run can do more than read');
  expect(await said('SELECT (1).dump')).toContain('dump can do more than read');
  expect(await said("SELECT table_to_xml(('tid' || 'ied')::regclass, true, true, '')")).toContain('more than read');
  expect([(await direct('pg', 'SELECT count(*) FROM orders')).rows, existsSync(out)]).toEqual([[[3]], false]);
  expect((await direct('pg', 'TABLE report')).rows).toEqual([[7, 'to nextval', true]]);
  expect(await said('SELECT * FROM pg_locks, information_schema.tables LIMIT 1')).toBe('not refused');
  await servers.pg.admin('DROP VIEW tidied, report');
});

/** Calls `work` with a function `wipe` that empties a table over a connection of its own. It gives the rows that are left. */
async function withWipe(definitions: string, work: () => Promise<void>) {
  const { admin, url } = servers.pg;
  await admin(`CREATE EXTENSION IF NOT EXISTS dblink; CREATE SCHEMA own; GRANT USAGE ON SCHEMA own TO PUBLIC;
    CREATE TABLE own.kept AS SELECT 1 AS n;
    CREATE FUNCTION own.wipe(int, int) RETURNS int SECURITY DEFINER LANGUAGE sql
      AS $$ SELECT length(public.dblink_exec('${url('postgres')}', 'DELETE FROM own.kept')) $$;
    ${definitions}; GRANT SELECT ON ALL TABLES IN SCHEMA own TO hubbub_reader`);
  onTestFinished(() => admin('DROP SCHEMA own CASCADE').then(() => {}));
  await work();
  return (await admin('TABLE own.kept')).length;
}
const policy = (condition: string) => `CREATE TABLE own.notes AS SELECT 1 AS n;
  ALTER TABLE own.notes ENABLE ROW LEVEL SECURITY; CREATE POLICY mine ON own.notes USING (${condition})`;

test.for([
  ['a row policy', policy('own.wipe(1, 1) > 0'), 'TABLE own.notes', 'notes leads to dblink_exec'],
  [
    'an aggregate',
    'CREATE AGGREGATE own.tally(int) (sfunc = own.wipe, stype = int)',
    'SELECT own.tally(1)',
    'tally leads to dblink_exec',
  ],
  [
    "an argument's default",
    'CREATE FUNCTION own.same(n int DEFAULT own.wipe(1, 1)) RETURNS int LANGUAGE sql AS $$ SELECT n $$',
    'SELECT own.same()',
    'same leads to dblink_exec',
  ],
  [
    'a computed name',
    `CREATE FUNCTION own.built() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT own.wi' || 'pe(1, 1)'; END $$`,
    'SELECT own.built()',
    'built can do more than read',
  ],
  [
    'a view whose name is computed',
    `CREATE VIEW own.wiping AS SELECT own.wipe(1, 1);
      CREATE FUNCTION own.shown(oid) RETURNS xml LANGUAGE sql RETURN table_to_xml($1, true, true, '')`,
    "SELECT own.shown(('own.wip' || 'ing')::regclass)",
    'shown leads to table_to_xml',
  ],
] as const)('nor through %s', async ([, definitions, sql, refused]) => {
  let said = '';
  const left = await withWipe(definitions, async () => void (said = await refusal(direct('pg', sql))));
  expect([left, said]).toEqual([1, expect.stringContaining(refused)]);
});

test.for([
  [
    'the operator',
    'CREATE OPERATOR own.### (leftarg = int, rightarg = int, function = own.wipe)',
    '1 OPERATOR(own.###) 1',
  ],
  [
    'the cast',
    `CREATE FUNCTION own.spot(date) RETURNS point STABLE LANGUAGE sql RETURN point(own.wipe(1, 1), 0);
      CREATE CAST (date AS point) WITH FUNCTION own.spot AS IMPLICIT`,
    'circle(current_date, 1)',
  ],
  [
    'the domain',
    'CREATE DOMAIN own.checked AS int CHECK (own.wipe(VALUE, 1) > 0); CREATE TABLE own.things (n own.checked)',
    `json_populate_record(NULL::own.things, '{"n": 1}')`,
  ],
] as const)('%s that hides one is told, with the statement that shuts it', async ([place, definitions, value]) => {
  const said: string[] = [];
  const left = await withWipe(definitions, async () => {
    said.push(await refusal(direct('pg', `SELECT ${value}`)));
    await servers.pg.admin(said[0]!.split('\n').slice(1).join('\n'));
    said.push(await refusal(direct('pg', `SELECT ${value}`)), await refusal(direct('pg', 'SELECT 1')));
  });
  expect([left, ...said]).toEqual([
    1,
    expect.stringMatching(`${place} .* leads to dblink_exec`),
    expect.stringContaining('permission denied for function'),
    'not refused',
  ]);
});

test('row policies, operators, casts, domains and aggregates that only read are no hindrance', async () => {
  const definitions = `CREATE EXTENSION citext SCHEMA own; CREATE EXTENSION hstore SCHEMA own;
    CREATE FUNCTION own.plus(int, int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $1 + $2; END';
    CREATE OPERATOR own.### (leftarg = int, rightarg = int, function = own.plus);
    CREATE AGGREGATE own.tally(int) (sfunc = own.plus, stype = int, initcond = 0);
    CREATE DOMAIN own.past AS date CHECK (VALUE < clock_timestamp());
    ${policy("own.plus(n, 1) = 2 AND current_setting('application_name') <> ''")};
    CREATE POLICY writers ON own.notes FOR DELETE USING (own.wipe(1, 1) > 0)`;
  const sql = "SELECT own.tally(n OPERATOR(own.###) 2), '2020-01-01'::own.past, 'A'::own.citext FROM own.notes";
  await withWipe(definitions, async () => expect((await direct('pg', sql)).rows).toEqual([[3, '2020-01-01', 'A']]));
});

test('on MariaDB a query cannot reach a stored function or a lock through a view', async () => {
  const { admin, url, folder: own } = servers.maria;
  const out = join(own, 'dumped');
  await admin(`CREATE FUNCTION dump() RETURNS int BEGIN SELECT 1 INTO OUTFILE '${out}'; RETURN 1; END;
    CREATE FUNCTION tune() RETURNS int BEGIN SET GLOBAL max_connections = 77; RETURN 1; END;
    SET sql_quote_show_create = 0; CREATE VIEW dumping AS SELECT dump() AS n; SET sql_quote_show_create = 1;
    CREATE DATABASE other; CREATE VIEW other.tuning AS SELECT shop.tune() AS n; GRANT SELECT, SHOW VIEW ON other.* TO hubbub_reader;
    CREATE VIEW tuned AS SELECT n FROM other.tuning; CREATE VIEW locking AS SELECT get_lock('app', 0) AS n;
    CREATE VIEW plain AS WITH c (n) AS (SELECT count(*) FROM customers) SELECT n, 'it''s \`a\`(' AS tuning FROM c;
    CREATE VIEW outermost AS SELECT * FROM plain;
    CREATE USER narrow IDENTIFIED BY 'choose-one'; GRANT SELECT ON shop.outermost TO narrow`);
  onTestFinished(() =>
    admin('DROP VIEW dumping, tuned, locking, plain, outermost; DROP DATABASE other').then(() => {}),
  );
  const said = [];
  for (const view of ['dumping', 'tuned', 'locking'])
    said.push(await refusal(direct('maria', `SELECT * FROM ${view}`)));
  expect([existsSync(out), await admin('SELECT @@max_connections = 77 AS tuned')]).toEqual([false, [{ tuned: 0 }]]);
  expect(said).toEqual(
    [
      'dumping leads to the stored function dump',
      'tuned leads to the stored function tune',
      'locking takes a lock',
    ].map((words) => expect.stringContaining(words)),
  );
  expect((await direct('maria', 'SHOW CREATE VIEW `dumping`;')).rowCount).toBe(1);

  const narrow = () => direct('maria', 'SELECT * FROM outermost', { url: url('narrow') });
  await admin((await refusal(narrow())).split('\n')[1]!);
  expect((await narrow()).rows).toEqual([[2, "it's `a`("]]);
  expect((await direct('maria', 'SELECT tuning FROM plain')).rowCount).toBe(1);
});

test("without TLS, another machine's word is not taken for the key that MySQL's password is sent under", async () => {
  const packet = (sequence: number, body: string) =>
    Buffer.from(`${String.fromCharCode(body.length, 0, 0, sequence)}${body}`, 'latin1');
  const login = `${'s'.repeat(20)}\0`;
  const greeting = `\x0a8.4.0\0\x01\0\0\0ssssssss\0\x08\x82\x21\x02\0\x08\0\x15${'\0'.repeat(10)}${login.slice(8)}mysql_native_password\0`;
  let keyRequests = 0;
  await using fake = createServer((socket) => {
    socket.on('error', () => {}).write(packet(0, greeting));
    socket.once('data', () => {
      socket.write(packet(2, `\xfesha256_password\0${login}`));
      socket.once('data', (answer) => socket.end(() => (keyRequests += Number(answer.at(-1) === 1))));
    });
  });
  await once(fake.listen(0, '127.0.0.1'), 'listening');
  const { port } = fake.address() as AddressInfo;
  const tried = (host: string, query = '') =>
    refusal(direct('maria', 'SELECT 1', { url: `mysql://ann:secret@${host}:${port}/shop${query}` }));
  // 127.1 is the same listener, under a name that is not known as this machine's.
  expect([await tried('127.1'), keyRequests]).toEqual([expect.stringContaining('sslmode=verify-full'), 0]);
  await tried('127.1', '?sslmode=disable');
  await tried('127.0.0.1');
  await until(() => keyRequests === 2);
});

test.for([
  ['pg', 'GRANT UPDATE (total) ON orders TO one', 'can change the table orders'],
  ['pg', 'ALTER ROLE one NOINHERIT; GRANT pg_write_server_files TO one', 'has the role pg_write_server_files'],
  ['pg', 'ALTER ROLE one SUPERUSER', 'is a superuser'],
  ['pg', 'ALTER ROLE one REPLICATION', 'replication slots'],
  ['pg', 'GRANT CREATE ON SCHEMA public TO one', 'can create tables in public'],
  ['maria', 'GRANT ALL ON shop.* TO one', 'has ALL PRIVILEGES'],
  ['maria', 'GRANT FILE ON *.* TO one', 'has FILE'],
  ['maria', 'GRANT SELECT (id), UPDATE (total) ON shop.orders TO one', 'has UPDATE'],
  ['maria', 'GRANT EXECUTE ON shop.* TO one', 'has EXECUTE'],
  ['maria', 'CREATE ROLE clerk; GRANT clerk TO one', 'has a role'],
] as const)('on %s an account is refused after "%s"', async ([name, grant, power]) => {
  const { admin, url } = servers[name];
  const reads = () => refusal(direct(name, 'SELECT 1', { url: url('one') }));
  await admin(
    name === 'pg'
      ? "CREATE ROLE one LOGIN PASSWORD 'choose-one' IN ROLE pg_read_all_data"
      : "CREATE USER one IDENTIFIED BY 'choose-one'; GRANT SELECT ON shop.* TO one",
  );
  const before = await reads();
  await admin(grant);
  const after = await reads();
  await admin(name === 'pg' ? 'DROP OWNED BY one; DROP ROLE one' : 'DROP USER one');
  expect([before, after]).toEqual(['not refused', expect.stringContaining(`${power}, and`)]);
});

const NUMBERS = {
  pg: (last: number) => `SELECT generate_series(1, ${last}) AS n`,
  maria: (last: number) => `SELECT seq AS n FROM seq_1_to_${last}`,
  lite: (last: number) =>
    `WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < ${last}) SELECT n FROM t`,
};

test.for(NAMES)('%s stops at the limit of rows and says so, and a file holds them all', async (name) => {
  expect(await direct(name, NUMBERS[name](1000))).toMatchObject({ rowCount: 1000, more: false });
  expect(await direct(name, NUMBERS[name](2e9))).toMatchObject({ rowCount: 1000, more: true });
  if (name !== 'lite') await until(async () => !(await servers[name].running()).includes('2000000000'));
  expect((await direct(name, NUMBERS[name](20_000), {}, 'csv')).csv?.toString()).toMatch(/\n20000\r\n$/);
});

test('a huge value is refused or left out, and never reaches the hub', async () => {
  const query = async (sql: string) => (await world.call('sql_query', { sql, database: 'lite' })).text;
  expect(await query('SELECT zeroblob(50000)')).toMatch(/^0 rows[^]*There is more/);
  expect(await query('SELECT zeroblob(900000000)')).toContain('512 MB');
  expect(await refusal(direct('lite', 'SELECT zeroblob(11000000)', {}, 'csv'))).toContain('No file was made');
});

test.for(NAMES)('/stop ends a runaway query on %s, and the hub answers meanwhile', async (database) => {
  const sql = `SELECT max(n % 7) AS runaway FROM (${NUMBERS[database](2e9)}) numbers`;
  const isRunning = async () =>
    database === 'lite'
      ? descendants(process.pid).some(({ command }) => command.includes('sql/child.ts'))
      : (await servers[database].running()).includes('runaway');
  world.telegram.write(calling('sql_query', { sql, database }));
  await until(isRunning);
  expect((await world.call('tasks_list')).isError).toBe(false);
  await world.say('/stop');
  await until(async () => !(await isRunning()), 'the query to end');
  await world.settled();
});

test.for(NAMES)('a change to %s asks, and "always" is for that one statement', async (database) => {
  const change = (id: number) =>
    calling('sql_execute', { sql: `UPDATE orders SET total = '2.00' WHERE id = ${id}`, database });
  const changed = async () => (await direct(database, "SELECT id FROM orders WHERE total = '2.00'")).rows;
  const card = await world.say(change(3));
  expect(card).toMatch(new RegExp(`Change ${database} \\(\\w+://[^:]*(:\\d+/shop|shop.db)\\)[^]*sql: UPDATE orders`));
  expect(await changed()).toEqual([]);
  await world.say('always');
  expect(world.model.last.everything).toContain(`Done on ${database}: 1 row.`);
  expect(await world.say(change(2))).toMatch(/^Approval/);
  await world.say('no');
  expect(await changed()).toEqual([[3]]);
});

test('a card never shows the password, also where the user is an address', async () => {
  const url = servers.pg.url('ann@example.org', 'pass@word:1');
  const other = await startWorld({ harness: 'lite', env: { SQL_SHOP_URL: url, SQL_SHOP_WRITE_URL: `${url}?a=b` } });
  const card = await other.say(calling('sql_execute', { sql: 'DELETE FROM orders' }));
  expect(card).toMatch(/Change shop \(postgres:\/\/ann@example\.org@127\.0\.0\.1:\d+\/shop\)/);
  expect(card + other.output).not.toContain('word:1');
});

test('a change whose connection breaks is not called failed', async () => {
  const said = refusal(direct('maria', 'DO sleep(60)', { url: servers.maria.url('app'), writes: true }));
  await until(async () => (await servers.maria.running()).includes('sleep(60)'));
  await servers.maria.admin('KILL USER app');
  expect(await said).toContain('Check whether it took effect');
});

test('a change runs whole, once, and on its own file alone', async () => {
  const change = (sql: string) => direct('lite', sql, { writes: true });
  await change('CREATE TABLE many (n int)');
  expect(await change(`INSERT INTO many ${NUMBERS.lite(3000)} RETURNING n`)).toMatchObject({ more: true });
  expect(await refusal(change('DELETE FROM many; DROP TABLE many'))).toContain('one statement');
  expect((await direct('lite', 'SELECT count(*) FROM many')).rows).toEqual([[3000]]);
  for (const sql of [`VACUUM INTO '${folder}/copy'`, `ATTACH '${folder}/' || 'copy' AS other`])
    expect(await refusal(change(sql))).toContain('authoriz');
  await change('VACUUM');
});

test("the hub's own database cannot be opened, by any name", async () => {
  const own = join(world.dataDir, DATABASE_FILE);
  symlinkSync(own, join(folder, 'soft'));
  linkSync(own, join(folder, 'hard'));
  for (const path of [own, join(folder, 'soft'), join(folder, 'hard')])
    expect(await refusal(direct('lite', undefined, { url: `sqlite://${path}`, dataDir: world.dataDir }))).toContain(
      "hub's own",
    );
});

test('what is wrong with a database is said with its mend', async () => {
  for (const name of ['pg', 'maria'] as const) {
    const said = (url: string) => refusal(direct(name, 'SELECT 1', { url }));
    const { url } = servers[name];
    expect(await said(url('hubbub_reader', 'wrong'))).toMatch(/refused the login.*password in SQL_X_URL/);
    expect(await said(url('hubbub_reader', ''))).toMatch(/refused the login/);
    expect(await said(url('hubbub_reader', undefined, 'shpo'))).toContain("Check the database's name");
    expect(await said(urls[name].replace(/:\d+\//, `:${await freePort()}/`))).toContain('cannot be reached');
    expect(await said(`${urls[name]}?sslmode=verify-full`)).toContain('no trusted TLS');
  }
  const missing = join(folder, 'missing.db');
  expect(await refusal(direct('lite', 'SELECT 1', { url: `sqlite://${missing}`, writes: true }))).toContain(
    'Check the path',
  );
  expect(existsSync(missing)).toBe(false);
  const environment = { DATA_DIR: folder, SQL_A_URL: 'postgres://ann:12/34@db/shop', SQL_B_WRITE_URL: urls.lite };
  expect(readSettings({ environment, cwd: folder }).problems).toEqual([
    expect.stringMatching(/^SQL_A_URL: .*%2F/),
    expect.stringMatching(/^SQL_B_URL: Set it too/),
  ]);
});

test('doctor tries each database, a query has a deadline, and without _WRITE_URL nothing can be changed', async () => {
  const env = {
    SQL_SLOW_URL: urls.lite,
    SQL_SLOW_TIMEOUT: '1s',
    SQL_SHOP_URL: servers.pg.url('hubbub_reader', 'wrong'),
  };
  const other = await startWorld({ harness: 'lite', env });
  const [doctor, slow] = await Promise.all([
    other.cli(['doctor'], { env: { PATH: other.folder, SQL_SLOW_TIMEOUT: '1m' } }),
    other.call('sql_query', { sql: `SELECT max(n) FROM (${NUMBERS.lite(2e9)})` }),
  ]);
  expect(doctor.stdout).toMatch(/✓ sql +slow\n✗ sql +shop: shop refused the login.*password in SQL_SHOP_URL/);
  expect(slow.text).toMatch(/not answered after 1 ?s.*SQL_SLOW_TIMEOUT/);
  expect((await other.call('sql_execute', { sql: 'DELETE FROM orders' })).text).toContain('no tool called');
});
