// The first of three guards against a query that writes. The account's rights and a read-only transaction are the others.
import { Refusal } from '../../hub/runtime/errors.ts';

/** Only comments that all engines end at the same place: PostgreSQL nests them, and MySQL runs those that start with `!`. */
const LEADING = /^(?:[\s(]|--[^\r\n]*\r?\n|\/\*(?!M?!)(?:(?!\/\*|\*\/).)*\*\/)*/s;
const READS = [
  /^(select|with|values|table|explain|describe|desc)\b/i,
  // Not the grants or the account, which come with the hash of its password.
  /^show\s+(?:(?:full|global|session)\s+)?(tables?|columns|index(es)?|keys|databases|status|variables|create\s+(table|view))\b/i,
  /^pragma\s+(table_x?info|table_list|index_list|index_info|foreign_key_list)\b/i,
];

export function refuseUnlessReading(sql: string): void {
  const statement = sql.replace(LEADING, '');
  if (!READS.some((start) => start.test(statement)))
    throw new Refusal(
      'This tool only reads: write one SELECT. A change needs sql_execute, where the owner has set that up.',
    );
}

const AFTER = { word: String.raw`(?![\w$])`, call: String.raw`"?\s*(\(|--|/\*)` };

/** It errs towards yes: a string or a comment counts too. */
export const occursIn = (text: string, name: string, as: keyof typeof AFTER = 'word'): boolean =>
  new RegExp(`(?<![a-z_])${RegExp.escape(name)}${AFTER[as]}`, 'i').test(text);
