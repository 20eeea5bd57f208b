// A view runs its stored functions with its definer's rights, so they can write files and change the server's settings.
// An account that only reads cannot see their bodies, so a view that calls any is refused.
import mysql, { type RowDataPacket } from 'mysql2';
import { errorCode, Refusal } from '../../hub/runtime/errors.ts';
import { occursIn } from './reading.ts';

const VIEWS = `
  SELECT table_schema, table_name, table_schema = database() FROM information_schema.views
  WHERE table_schema NOT IN ('sys', 'mysql', 'information_schema')`;
const LOCKING = /\b(get_lock|lock\s+in\s+share\s+mode|for\s+share)\b/i;
/** These show a view without running it. */
const DESCRIBES = /^(show\s+create\s+(view|table)|describe|desc)\s+((\w+|`[^`]+`)\.)?(\w+|`[^`]+`)\s*;?$/i;
/** The server quotes a stored function's name, and no built-in one's. Columns after a name in WITH make no call. */
const TOKEN = /'(?:\\.|[^'\\])*'|([`"])((?:(?!\1).|\1\1)*)\1(\((?![^()]*\) as \())?/gs;

type Client = ReturnType<mysql.Connection['promise']>;

export async function refuseSideEffects(client: Client, sql: string): Promise<void> {
  if (LOCKING.test(sql)) throw new Refusal('A query may not take locks. Leave that part out.');
  if (DESCRIBES.test(sql)) return;
  const [views] = await client.query<RowDataPacket[]>(VIEWS);
  const unread = new Set(views.map((row) => ({ schema: String(row[0]), name: String(row[1]), isHere: row[2] === 1 })));
  // The query, and then the views behind it. `via` is the name in the query that leads to one.
  const texts: { text: string; via?: string }[] = [{ text: sql }];
  for (const { text, via: before } of texts)
    for (const view of unread) {
      if (!occursIn(text, view.name) || !(view.isHere || occursIn(text, view.schema))) continue;
      unread.delete(view);
      const via = before ?? view.name;
      const definition = await definitionOf(client, view);
      const [, , called] = definition.matchAll(TOKEN).find(([, , , bracket]) => bracket) ?? [];
      if (called)
        throw new Refusal(
          `${via} leads to the stored function ${called}, which may do more than read, so a query may not name it. Select from its tables instead, which SHOW CREATE VIEW names.`,
        );
      if (LOCKING.test(definition)) throw new Refusal(`${via} takes a lock, so a query may not name it.`);
      texts.push({ text: definition, via });
    }
}

async function definitionOf(client: Client, { schema, name }: { schema: string; name: string }): Promise<string> {
  const view = `${mysql.escapeId(schema, true)}.${mysql.escapeId(name, true)}`;
  try {
    await client.query('SET SESSION sql_quote_show_create = 1');
    return String((await client.query<RowDataPacket[]>(`SHOW CREATE VIEW ${view}`))[0][0]?.[1]);
  } catch (error) {
    if (errorCode(error) !== 'ER_TABLEACCESS_DENIED_ERROR') throw error;
    const [[row]] = await client.query<RowDataPacket[]>('SELECT current_user()');
    const account = String(row?.[0]).split(/@(?=[^@]*$)/);
    throw new Refusal(
      `The hub cannot see whether the view ${name} only reads, so a query may not name it. The owner can allow that:\nGRANT SELECT, SHOW VIEW ON ${view} TO ${account.map((part) => mysql.escape(part)).join('@')};`,
    );
  }
}
