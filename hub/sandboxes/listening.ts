import type { Child } from '../runtime/child.ts';
import { readLines } from '../runtime/lines.ts';
import type { Log } from '../runtime/log.ts';
import { oneLine } from '../runtime/text.ts';

const MAX_LINE_CHARS = 4000;

/** Logs a starting agent's output, and resolves with the address that it says it listens on. A request before that hangs. */
export function listening(
  child: Pick<Child, 'stdout' | 'stderr'>,
  exited: Promise<string>,
  log: Pick<Log, 'debug'>,
  groupId: string,
): Promise<string> {
  let lastWords = '';
  return new Promise((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      readLines(input, MAX_LINE_CHARS, (line) => {
        const url = /listening on (http:\S+)/.exec(line)?.[1];
        if (url) resolve(url);
        else lastWords = line.trim() || lastWords;
        log.debug('system', `OpenCode: ${line}`, { group: groupId });
      });
    }
    void exited.then((why) => reject(new Error(`${why} while starting: ${oneLine(lastWords, 200)}`)));
  });
}
