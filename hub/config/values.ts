// The kinds of value that a setting can have. Each message says how to write it.
import { resolve } from 'node:path';
import { homedir } from 'node:os';
import { z } from 'zod';
import { ACCOUNT_EXAMPLES, CHAT_EXAMPLES, parseAccount, parseChat } from '../runtime/address.ts';
import { parseDuration } from '../runtime/time.ts';
import { zoneProblem } from '../runtime/zones.ts';

export type Value<T> = z.ZodType<T, string>;

/** A value that `read` understands, or refuses by returning `undefined`. */
export function readAs<T>(read: (text: string) => T | undefined, mend: (text: string) => string): Value<T> {
  return z.string().transform((written, context) => {
    const value = read(written);
    if (value !== undefined) return value;
    context.addIssue(mend(written));
    return z.NEVER;
  });
}

export const text: Value<string> = z.string();

export const flag: Value<boolean> = z.stringbool({ error: 'Write true or false.' });

export const durationMs: Value<number> = z.string().transform((written, context) => {
  const duration = parseDuration(written);
  if ('ms' in duration) return duration.ms;
  context.addIssue(duration.problem);
  return z.NEVER;
});

/** A whole number, with thousands marked by a comma, a space or an underscore if one likes. */
export function count(min: number, max = Number.MAX_SAFE_INTEGER): Value<number> {
  const range = max === Number.MAX_SAFE_INTEGER ? `${min} up` : `${min} to ${max}`;
  return readAs(
    (written) => {
      const value = /^(\d+|\d{1,3}([,_\s]\d{3})+)$/.test(written) ? Number(written.replace(/\D/g, '')) : NaN;
      return value >= min && value <= max ? value : undefined;
    },
    (written) => `"${written}" does not fit. Write a whole number from ${range}.`,
  );
}

/** US dollars. A comma marks only thousands, since 1,50 and 1,500 would else be far apart. */
export const money: Value<number> = readAs(
  (written) => {
    const [, amount] =
      /^(?:US)?\$? ?((?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?|\.\d+) ?(?:\$|USD)?$/i.exec(written) ?? [];
    return amount === undefined ? undefined : Number(amount.replaceAll(',', ''));
  },
  (written) => `"${written}" does not fit. Write US dollars with a point, such as 5 or 2.50.`,
);

export function oneOf<const T extends string>(...choices: T[]): Value<T> {
  return readAs(
    (written) => choices.find((choice) => choice === written.toLowerCase()),
    (written) => `"${written}" is not known. Write one of: ${choices.join(', ')}.`,
  );
}

/** Items apart by commas, semicolons or spaces. */
export function listOf<T>(item: Value<T>): Value<T[]> {
  return z
    .string()
    .transform((written) => written.split(/[\s,;]+/).filter(Boolean))
    .pipe(z.array(item));
}

/** An http or https address, without a slash at its end. */
export const url: Value<string> = readAs(
  (written) => (/^https?:$/.test(URL.parse(written)?.protocol ?? '') ? written.replace(/\/+$/, '') : undefined),
  () => 'That is not a web address. Write it in full, starting with http:// or https://.',
);

/** `fetch` refuses an address with a password, and quotes it in its error. */
export const urlWithoutLogin: Value<string> = url.refine(
  (written) => !URL.parse(written)?.username && !URL.parse(written)?.password,
  'This address cannot hold a name and password. Take them out.',
);

export const timeZone: Value<string> = z.string().transform((written, context) => {
  const name = written.replace(/^:/, '');
  const problem = zoneProblem(name);
  if (problem) context.addIssue(problem);
  return name;
});

export const account: Value<string> = readAs(
  parseAccount,
  (written) => `"${written}" is not an account. Write it like ${ACCOUNT_EXAMPLES}; /chatid shows yours.`,
);

export const chat: Value<string> = readAs(
  parseChat,
  (written) => `"${written}" is not a chat. Write it like ${CHAT_EXAMPLES}; /chatid shows it.`,
);

/** An absolute path, from one that may start with `~` or be relative to `cwd`. */
export function pathFrom(cwd: string): Value<string> {
  return z.string().transform((written) => resolve(cwd, written.replace(/^~(?=\/|$)/, homedir())));
}
