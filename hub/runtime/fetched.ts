// The answers of other services, read within bounds.
import { Refusal } from './errors.ts';
import { collectUpTo } from './streams.ts';

const MAX_ANSWER_MIB = 8;

/** A fetched body, or `undefined` as soon as it passes `maxBytes`, whatever size the sender claimed. */
export function readUpTo(response: Response, maxBytes: number): Promise<Buffer | undefined> {
  return collectUpTo(response.body ?? [], maxBytes);
}

/** The text of an answer from a service that the owner has named. */
export async function readAnswer(response: Response): Promise<string> {
  const bytes = await readUpTo(response, MAX_ANSWER_MIB * 2 ** 20);
  if (!bytes) throw new Refusal(`${new URL(response.url).host} answered with over ${MAX_ANSWER_MIB} MiB`);
  return new TextDecoder().decode(bytes);
}
