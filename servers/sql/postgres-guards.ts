// What a read-only transaction leaves open on PostgreSQL: an account's powers over the server, and functions that act.
import type pg from 'pg';
import { Refusal } from '../../hub/runtime/errors.ts';
import { READER, tooPowerful, type Target } from './connection.ts';
import { occursIn } from './reading.ts';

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
  SELECT proname AS name, 'function' AS kind, prosecdef AND provolatile = 'v' AS definer,
      proname ~ '^(crosstab|connectby|xpath_table)|_to_xml' AS indirect,
      provolatile = 'v' AND (NOT lanpltrusted OR pronamespace = 'pg_catalog'::regnamespace) AS acts,
      CASE WHEN pronamespace NOT IN (TABLE own) THEN NULL
        WHEN lanpltrusted THEN concat_ws(' ', pg_get_expr(proargdefaults, 0), coalesce(nullif(prosrc, ''), pg_get_functiondef(p.oid)))
        ELSE (SELECT concat_ws('() ', aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn, aggmfinalfn, '')
          FROM pg_aggregate WHERE aggfnoid = p.oid) END AS body
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE NOT 'internal'::regtype = ANY (proargtypes) AND prorettype <> 'trigger'::regtype AND strpos(lower($1), lower(proname)) > 0
  UNION ALL SELECT relname, 'relation', false, false, false, pg_get_viewdef(c.oid) FROM pg_class c
    WHERE relkind = 'v' AND relnamespace IN (TABLE own) AND strpos(lower($1), lower(relname)) > 0
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
  UNION ALL SELECT relname, 'relation', false, false, false, pg_get_expr(polqual, polrelid) FROM pg_policy JOIN pg_class c ON c.oid = polrelid
    WHERE relrowsecurity AND polcmd IN ('r', '*') AND strpos(lower($1), lower(relname)) > 0`;

// Functions that run though no text names them. What the server has built in has an oid below 16384.
const UNNAMED = `
  SELECT place, proname AS name, p.oid::regprocedure::text AS signature, quote_ident(current_user) AS account FROM (
    SELECT 'pg_operator'::regclass, oid, 'the operator ' || oprname, oprcode::oid FROM pg_operator
    UNION ALL SELECT 'pg_cast'::regclass, oid, format('the cast from %s to %s', castsource::regtype, casttarget::regtype), castfunc FROM pg_cast
    UNION ALL SELECT 'pg_type'::regclass, contypid, 'the domain ' || contypid::regtype, (regexp_matches(conbin::text, ':funcid ([0-9]+)', 'g'))[1]::oid
      FROM pg_constraint WHERE contypid <> 0
  ) users (catalog, id, place, called) JOIN pg_proc p ON p.oid = called
  WHERE id >= 16384 AND (p.oid >= 16384 OR provolatile = 'v') AND has_function_privilege(p.oid, 'EXECUTE')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = id AND deptype = 'e')`;

/** A function, a view or a table with a row policy, whose name occurs in a text. */
interface Named extends Record<'definer' | 'indirect' | 'acts', boolean> {
  name: string;
  kind: 'function' | 'relation';
  /** What it runs. Set where it is the database's own, and can be read. */
  body: string | null;
}
type Kind = Named['kind'] | 'query';

/** Volatile only because their answers vary. */
const HARMLESS =
  /^(random|gen_random_|uuid|array_s|clock_timestamp|timeofday|pg_(sleep|\w+_size$|is_in_recovery|blocking_pids|partition_|(current|last)_(wal|xact)_|stat_get_|stat_statements(_info)?$))/;
const WRITES_FILE = /\bcopy\b[^;]*\bto\s+(program\b|e?['$%])/i;

export async function refuseSideEffects(client: pg.Client, sql: string): Promise<void> {
  if (/u&"/i.test(sql)) throw new Refusal('Write names plainly, without U&"…".');
  const read = new Set<string>();
  const found = await actorBehind(client, sql, 'query', read);
  if (found)
    throw new Refusal(
      `${found.via ? `${found.via} leads to ${found.name}, which` : found.name} can do more than read, so a query may not name it.`,
    );
  const { rows } = await client.query<Record<'place' | 'name' | 'signature' | 'account', string>>(UNNAMED);
  for (const { place, name, signature, account } of rows) {
    const hidden = await actorBehind(client, `${name}()`, 'function', read);
    if (hidden)
      throw new Refusal(
        `In this database ${place} leads to ${hidden.name}, which can do more than read, and a query can reach it without naming it. So none is run. The owner can take it from this account, and grant it to the roles that need it:\nREVOKE EXECUTE ON FUNCTION ${signature} FROM PUBLIC, ${account};`,
      );
  }
}

/** The first function that may act, in a text or in what it names. `via` is the name in the text that leads to it. */
async function actorBehind(
  client: pg.Client,
  text: string,
  kind: Kind,
  read: Set<string>,
): Promise<{ name: string; via?: string } | undefined> {
  if (read.has(kind + text)) return undefined;
  read.add(kind + text);
  for (const named of (await client.query<Named>(NAMED, [text])).rows) {
    const { name, body } = named;
    if (!occursIn(text, name)) continue;
    if (mayAct(named, text, kind)) return { name };
    const found = body && (await actorBehind(client, body, named.kind, read));
    if (found) return { name: found.name, via: name };
  }
  return undefined;
}

/** `row.name` is a call too. A bracket is needed only where a column could well have the name, and the body is read anyway. */
function mayAct({ name, kind, definer, indirect, acts, body }: Named, text: string, within: Kind): boolean {
  if (kind === 'function' && body && (WRITES_FILE.test(body) || /\bexecute\b/i.test(body))) return true;
  const isCalled = occursIn(text, name, 'call');
  if (acts && !HARMLESS.test(name)) return within === 'query' || isCalled;
  if (within === 'query') return indirect || (definer && isCalled);
  // A view gives it a fixed text, which is read with the view. A function may pass on its caller's.
  return within === 'function' && indirect && isCalled;
}
