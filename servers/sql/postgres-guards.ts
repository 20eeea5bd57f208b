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

// PostgreSQL marks a function that may act as volatile. One in SQL or PL/pgSQL is held by the transaction, as far as
// what it calls is. One in C can take locks, end sessions, write the log or open a connection. `indirect` ones run a
// text as SQL, or read a view by a name that can be computed.
const NAMED = `
  WITH own AS (SELECT oid FROM pg_namespace WHERE nspname NOT IN ('pg_catalog', 'information_schema'))
  SELECT proname AS name, prosecdef AND provolatile = 'v' AS definer, proname ~ '^(crosstab|connectby|xpath_table)|_to_xml' AS indirect,
      provolatile = 'v' AND (NOT lanpltrusted OR pronamespace = 'pg_catalog'::regnamespace) AS acts,
      proargtypes::oid[] && ARRAY(SELECT oid FROM pg_type WHERE typcategory = 'S') AS "takesText",
      CASE WHEN lanpltrusted AND pronamespace IN (TABLE own) THEN coalesce(nullif(prosrc, ''), pg_get_functiondef(p.oid)) END AS body
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE NOT 'internal'::regtype = ANY (proargtypes) AND prorettype <> 'trigger'::regtype AND strpos(lower($1), lower(proname)) > 0
  UNION ALL SELECT relname, false, false, false, false, pg_get_viewdef(c.oid) FROM pg_class c
    WHERE relkind = 'v' AND relnamespace IN (TABLE own) AND strpos(lower($1), lower(relname)) > 0
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`;

/** A function or a view whose name occurs in a text. */
interface Named extends Record<'definer' | 'indirect' | 'acts' | 'takesText', boolean> {
  name: string;
  /** Set where it is the database's own, and written in SQL or PL/pgSQL. */
  body: string | null;
}

/** Volatile only because their answers vary. */
const HARMLESS =
  /^(random|gen_random_|uuid|array_s|clock_timestamp|timeofday|pg_(sleep|\w+_size$|is_in_recovery|blocking_pids|partition_|(current|last)_(wal|xact)_|stat_get_|stat_statements(_info)?$))/;
const WRITES_FILE = /\bcopy\b[^;]*\bto\s+(program\b|['%])/i;
const AFTER = { word: String.raw`(?![\w$])`, call: String.raw`"?\s*(\(|--|/\*)` };

const has = (text: string, name: string, as: keyof typeof AFTER): boolean =>
  new RegExp(`(?<![a-z_])${RegExp.escape(name)}${AFTER[as]}`, 'i').test(text);

export async function refuseSideEffects(client: pg.Client, sql: string): Promise<void> {
  if (/u&"/i.test(sql)) throw new Refusal('Write names plainly, without U&"…".');
  // The query, and then the views and functions behind it. `via` is the name in the query that leads to one.
  const texts = new Map<string, string | undefined>([[sql, undefined]]);
  for (const [text, via] of texts)
    for (const named of (await client.query<Named>(NAMED, [text])).rows) {
      const { name, body } = named;
      if (!has(text, name, 'word')) continue;
      if (mayAct(named, text, via === undefined))
        throw new Refusal(
          `${via ? `${via} leads to ${name}, which` : name} can do more than read, so a query may not name it.`,
        );
      if (body && !texts.has(body)) texts.set(body, via ?? name);
    }
}

/** `row.name` is a call too. A bracket is needed only where a column could well have the name, and the body is read anyway. */
function mayAct({ name, definer, indirect, acts, takesText, body }: Named, text: string, isQuery: boolean): boolean {
  if (body && (WRITES_FILE.test(body) || (takesText && /\bexecute\b/i.test(body)))) return true;
  if (acts && !HARMLESS.test(name)) return isQuery || has(text, name, 'call');
  return isQuery && (indirect || (definer && has(text, name, 'call')));
}
