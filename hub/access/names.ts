// What people call a principal or a group. Records outlive tokens, hooks and people, so their names are kept when they go.
import { z } from 'zod';
import type { Migration } from '../store/open.ts';
import { boolColumn, type Store } from '../store/store.ts';

export const nameTables: Migration[] = [
  {
    version: 2,
    sql: `CREATE TABLE former_names (principal TEXT PRIMARY KEY, name TEXT NOT NULL) STRICT, WITHOUT ROWID;
      CREATE TRIGGER keep_token_name AFTER DELETE ON tokens BEGIN
        INSERT OR REPLACE INTO former_names VALUES ('token:' || old.id, old.name);
      END;
      CREATE TRIGGER keep_hook_name AFTER DELETE ON hooks BEGIN
        INSERT OR REPLACE INTO former_names VALUES ('hook:' || old.id, old.name);
      END;
      CREATE TRIGGER keep_person_name AFTER UPDATE OF name ON people WHEN new.name = '' AND old.name != '' BEGIN
        INSERT OR REPLACE INTO former_names VALUES ('person:' || old.id, old.name);
      END`,
  },
];

const namedRow = z.object({ id: z.string(), name: z.string(), gone: boolColumn });
type Named = z.infer<typeof namedRow>;

/** People, tokens and hooks, by their principals, with those that are gone last. */
export function principalNames(store: Store): Named[] {
  const sql = `SELECT 'person:' || id AS id, name, false AS gone FROM people WHERE name != ''
    UNION ALL SELECT 'token:' || id, name, false FROM tokens UNION ALL SELECT 'hook:' || id, name, false FROM hooks
    UNION ALL SELECT principal, name, true FROM former_names`;
  return store.all(namedRow, sql);
}

export function deletedGroups(store: Store): Named[] {
  return store.all(namedRow, 'SELECT id, name, deleted AS gone FROM groups WHERE deleted');
}

const ENDINGS: Record<string, string> = { person: 'removed', token: 'revoked', hook: 'deleted' };

/** `Ann`, `token laptop (revoked)` */
export function describePrincipal({ id, name, gone }: Named): string {
  const [kind = ''] = id.split(':');
  return `${kind === 'person' ? '' : `${kind} `}${name}${gone ? ` (${ENDINGS[kind]})` : ''}`;
}
