import type { Readable } from 'node:stream';
import { readLines } from '../runtime/lines.ts';
import type { Log } from '../runtime/log.ts';
import { oneLine } from '../runtime/text.ts';

const MAX_LINE_CHARS = 4000;
/** What follows the error itself when Node crashes: its stack, its fields and Node's version. */
const AFTERWORD = /^(\s|\}?$|Node\.js v)/;

/** Logs what an agent prints. It rejects when the agent ends, with its last words: race it against the agent's start. */
export async function watchOutput(
  outputs: Readable[],
  exited: Promise<string>,
  log: Pick<Log, 'debug'>,
  groupId: string,
  onLine?: (line: string) => void,
): Promise<never> {
  let lastWords = '';
  for (const output of outputs) {
    readLines(output, MAX_LINE_CHARS, (line) => {
      if (!lastWords || !AFTERWORD.test(line)) lastWords = line.trim();
      log.debug('system', `Agent: ${line}`, { group: groupId });
      onLine?.(line);
    });
  }
  const why = await exited;
  // Lines that were already waiting are read in the next turn of the event loop.
  await new Promise(setImmediate);
  throw new Error(`${why} while starting: ${oneLine(lastWords, 200)}`);
}
