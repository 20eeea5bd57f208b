import pg from 'pg';
import { describeError } from '../../hub/runtime/errors.ts';
import { CONNECT_MS, notConnected, type Connection, type Target } from './connection.ts';
import { refuseSideEffects, refuseWritingAccount } from './postgres-guards.ts';
import { cellOf, type Cell } from './rows.ts';

const { BOOL, INT2, INT4, INT8, FLOAT4, FLOAT8 } = pg.types.builtins;

/** All else stays the server's own text. The driver would move dates to another zone, and round numbers inside JSON. */
function parserFor(type: number): (text: string) => Cell {
  if (type === BOOL) return (text) => text === 't';
  if ([INT2, INT4, INT8].includes(type)) return (text) => cellOf(BigInt(text));
  return [FLOAT4, FLOAT8].includes(type) ? (text) => cellOf(Number(text)) : String;
}

const SCHEMA = `
  SELECT c.oid::regclass::text, piece FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (
    SELECT attnum AS place, concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
        (SELECT '(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')' FROM pg_enum WHERE enumtypid = atttypid),
        CASE WHEN attnotnull THEN 'NOT NULL' END, '/* ' || col_description(c.oid, attnum) || ' */') AS piece
      FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT 9999, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'f', 'u', 'c')
  ) pieces
  WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
    AND has_any_column_privilege(c.oid, 'SELECT')
  ORDER BY 1, place, piece`;

async function connect(target: Target): Promise<pg.Client> {
  try {
    const client = new pg.Client({
      connectionString: target.url,
      connectionTimeoutMillis: CONNECT_MS,
      application_name: 'hubbub',
      types: { getTypeParser: parserFor },
    });
    // The running query gets the error too.
    client.on('error', () => {});
    await client.connect();
    return client;
  } catch (error) {
    const code = error instanceof pg.DatabaseError ? (error.code ?? '') : '';
    if (code.startsWith('28') || describeError(error).startsWith('SASL')) throw notConnected(target, error, 'login');
    throw notConnected(target, error, ['3D000', '42501'].includes(code) ? 'database' : undefined);
  }
}

export async function open(target: Target): Promise<Connection> {
  const client = await connect(target);
  try {
    await client.query(`${target.writes ? '' : 'BEGIN READ ONLY;'} SET statement_timeout = ${target.timeoutMs};
      SET DateStyle = ISO; SET bytea_output = hex; SET extra_float_digits = 3`);
    if (!target.writes) await refuseWritingAccount(client, target);
    const { rows } = await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
    return {
      schemaSql: SCHEMA,
      async run(sql, take) {
        if (!target.writes && sql !== SCHEMA) await refuseSideEffects(client, sql);
        return stream(client, sql, take);
      },
      async cancel() {
        // Rows that nobody wants would keep this process busy.
        client.connection.stream.pause();
        const second = await connect(target);
        await second.query('SELECT pg_cancel_backend($1)', [rows[0]?.pid]).finally(() => second.end());
      },
      close: () => client.end(),
    };
  } catch (error) {
    await client.end();
    throw error;
  }
}

function stream(client: pg.Client, text: string, take: (row: Cell[]) => boolean): ReturnType<Connection['run']> {
  // The extended protocol takes one statement. Without it, `COMMIT; INSERT …` leaves the read-only transaction.
  const config = { text, queryMode: 'extended', rowMode: 'array' };
  return new Promise((resolve, reject) => {
    const finish = (result?: pg.QueryResult): void =>
      resolve({ columns: result?.fields.map(({ name }) => name) ?? [], changed: result?.rowCount ?? undefined });
    client
      .query(new pg.Query<Cell[]>(config))
      .on('row', (row, result) => take(row) || finish(result))
      .on('end', finish)
      .on('error', reject);
  });
}
