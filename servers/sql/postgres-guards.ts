// What a read-only transaction leaves open on PostgreSQL: an account's powers over the server, and functions that act.
import type pg from 'pg';
import { Refusal } from '../../hub/runtime/errors.ts';
import { READER, tooPowerful, type Target } from './connection.ts';

// Every role that the account could switch to counts. Left out is what no new account could be rid of, and the
// transaction stops: PUBLIC's right to create tables before version 15, and an extension's own tables.
const POWERS = `
  WITH roles AS (SELECT * FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER'))
  SELECT 'is a superuser' AS power, NULL AS revoke FROM roles WHERE rolsuper
  UNION ALL SELECT 'can make roles, databases or replication slots', NULL FROM roles WHERE rolcreaterole OR rolcreatedb OR rolreplication
  UNION ALL SELECT 'has the role ' || rolname, NULL FROM roles WHERE rolname ~ '^pg_(write_|read_server|execute_|signal_|maintain|create_)'
  UNION ALL SELECT 'can change the table ' || c.oid::regclass,
      CASE WHEN has_table_privilege('public', c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
        THEN format('REVOKE INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER ON %s FROM PUBLIC;', c.oid::regclass) END
    FROM pg_class c, roles r WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND c.oid <> 'pg_settings'::regclass
      AND (relowner = r.oid OR has_table_privilege(r.oid, c.oid, 'DELETE, TRUNCATE, TRIGGER') OR has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE'))
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
  UNION ALL SELECT 'can create tables in ' || nspname, NULL FROM pg_namespace n, roles r
    WHERE nspname !~ '^pg_' AND has_schema_privilege(r.oid, n.oid, 'CREATE') AND NOT has_schema_privilege('public', n.oid, 'CREATE')
  UNION ALL SELECT 'can create schemas', NULL FROM roles WHERE has_database_privilege(oid, current_database(), 'CREATE')
  LIMIT 1`;

const PLACES = `
  SELECT quote_ident(current_database()) AS database, string_agg(DISTINCT relnamespace::regnamespace::text, ', ') AS schemas,
    string_agg(DISTINCT relowner::regrole::text, ', ') AS owners
  FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$)'`;

export async function refuseWritingAccount(client: pg.Client, target: Target): Promise<void> {
  const [found] = (await client.query<{ power: string; revoke: string | null }>(POWERS)).rows;
  if (!found) return;
  const [places] = (await client.query<Record<'database' | 'schemas' | 'owners', string | null>>(PLACES)).rows;
  const schemas = places?.schemas ?? 'public';
  throw tooPowerful(target, found.power, [
    ...(found.revoke ? [found.revoke] : []),
    `CREATE ROLE ${READER} LOGIN PASSWORD 'choose-one';`,
    `GRANT CONNECT ON DATABASE ${places?.database} TO ${READER};`,
    `GRANT USAGE ON SCHEMA ${schemas} TO ${READER};`,
    `GRANT SELECT ON ALL TABLES IN SCHEMA ${schemas} TO ${READER};`,
    `ALTER DEFAULT PRIVILEGES FOR ROLE ${places?.owners ?? 'CURRENT_USER'} GRANT SELECT ON TABLES TO ${READER};`,
  ]);
}

// PostgreSQL marks a function that may act as volatile. One in SQL or PL/pgSQL with the caller's rights is held by the
// transaction. One in C can take locks, end sessions, write the log or open a connection. The last few run a text as SQL.
const ACTING = `
  SELECT DISTINCT proname AS name, prosecdef AND lanpltrusted AS own FROM pg_proc JOIN pg_language l ON l.oid = prolang
  WHERE NOT 'internal'::regtype = ANY (proargtypes) AND prorettype <> 'trigger'::regtype AND strpos(lower($1), lower(proname)) > 0
    AND (provolatile = 'v' AND (prosecdef OR NOT lanpltrusted OR pronamespace = 'pg_catalog'::regnamespace)
      OR proname ~ '^(crosstab|connectby|xpath_table)')`;
/** Volatile only because their answers vary. */
const HARMLESS =
  /^(random|gen_random_|uuid|array_s|clock_timestamp|timeofday|pg_(sleep|\w+_size$|is_in_recovery|blocking_pids|partition_|(current|last)_(wal|xact)_|stat_get_|stat_statements(_info)?$))/;

export async function refuseSideEffects(client: pg.Client, sql: string): Promise<void> {
  if (/u&"/i.test(sql)) throw new Refusal('Write names plainly, without U&"…".');
  const { rows } = await client.query<{ name: string; own: boolean }>(ACTING, [sql]);
  const found = rows.find(({ name, own }) => {
    // `row.name` is a call too. The database's own functions may share a name with a column, so they need a bracket.
    const after = own ? String.raw`"?\s*(\(|--|/\*)` : String.raw`(?![\w$])`;
    return !HARMLESS.test(name) && new RegExp(`(?<![a-z_])${RegExp.escape(name)}${after}`, 'i').test(sql);
  });
  if (found) throw new Refusal(`${found.name} can do more than read, so a query may not name it.`);
}
