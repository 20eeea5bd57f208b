import { closest, distance } from 'fastest-levenshtein';
import { text, type Value } from './values.ts';

export type Environment = Record<string, string | undefined>;

/**
 * Reads variables and collects every problem, so that they are reported together. It learns our names by being
 * asked for them: an area reads all of its variables, whether or not it is switched on.
 */
export class Reader {
  readonly problems: string[] = [];
  readonly secrets: string[] = [];
  readonly known = new Set<string>();
  readonly cwd: string;
  readonly #values: Map<string, string>;

  constructor(environment: Environment, cwd: string) {
    this.cwd = cwd;
    this.#values = new Map(
      Object.entries(environment).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : [])),
    );
  }

  /** The value, or `undefined` when it is unset or wrong. A wrong one is noted as a problem. */
  get<T>(name: string, kind: Value<T>): T | undefined {
    this.known.add(name);
    const written = this.#values.get(name);
    if (written === undefined) return undefined;
    const parsed = kind.safeParse(written);
    for (const issue of parsed.error?.issues ?? []) this.problem(name, issue.message);
    return parsed.data;
  }

  /** A value that is kept out of logs and messages. */
  secret(name: string, kind: Value<string> = text): string | undefined {
    const value = this.get(name, kind);
    if (value) this.secrets.push(value);
    return value;
  }

  isSet(name: string): boolean {
    return this.#values.has(name);
  }

  /** The variables that are set and start with `prefix`. */
  namesWith(prefix: string): string[] {
    return [...this.#values.keys()].filter((name) => name.startsWith(prefix) && name !== prefix).toSorted();
  }

  /** Orders variables as they were written. */
  placeOf(name: string): number {
    return [...this.#values.keys()].indexOf(name);
  }

  problem(name: string, mend: string): void {
    this.problems.push(`${name}: ${mend}`);
  }

  /** Notes each of `names` that is missing although `cause` is set. */
  require(names: string[], cause: string): void {
    for (const name of names) if (!this.isSet(name)) this.problem(name, `Set it too: ${cause} needs it.`);
  }

  /** A line for each variable that is nearly one of ours. `ownFile` names those from the .env file. */
  misspellings(ownFile: ReadonlySet<string>): string[] {
    const known = [...this.known];
    return [...this.#values.keys()].flatMap((name) => {
      if (this.known.has(name)) return [];
      const nearest = closest(name.toUpperCase(), known);
      // The environment is full of other programs' variables, so only a very near miss counts there.
      const allowed = ownFile.has(name) ? Math.max(2, name.length / 3) : name.length < 8 ? 0 : name.length < 16 ? 1 : 2;
      return distance(name.toUpperCase(), nearest) <= allowed && (ownFile.has(name) || !this.isSet(nearest))
        ? [`${name} is not a setting, and is ignored. Did you mean ${nearest}?`]
        : [];
    });
  }
}
