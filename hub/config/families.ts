// A family of settings with a name in the middle, such as WORKSPACE_AREA_<NAME> and its _DESC.
import type { Reader } from './reader.ts';
import { listOf, text } from './values.ts';

export interface Named {
  /** In lower case. */
  name: string;
  /** What its variables start with, such as `WORKSPACE_AREA_DOCS`. */
  variable: string;
  /** The groups that have it besides `main`, by id or name; `*` is all. */
  groups: string[];
}

/**
 * `suffixes` are written like `_URL`, and '' where the bare name is a variable too. `readOne` reads a member's own
 * variables, and gives `undefined` for one that it has noted a problem with.
 */
export function readFamily<T>(
  read: Reader,
  prefix: string,
  suffixes: string[],
  readOne: (variable: string) => T | undefined,
): (Named & T)[] {
  const longestFirst = ['_GROUPS', ...suffixes].toSorted((a, b) => b.length - a.length);
  const variables = read.namesWith(prefix).flatMap((name) => {
    const suffix = longestFirst.find((each) => name.endsWith(each) && name.length > prefix.length + each.length);
    return suffix === undefined ? [] : name.slice(0, name.length - suffix.length);
  });
  return [...new Set(variables)].flatMap((variable) => {
    const groups = read.get(`${variable}_GROUPS`, listOf(text)) ?? [];
    const own = readOne(variable);
    return own ? [{ name: variable.slice(prefix.length).toLowerCase(), variable, groups, ...own }] : [];
  });
}
