// Loading leaves garbage, and a young generation that has grown to hold it. V8 gives these back only after minutes.
import { flushCompileCache } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Blocks for under 0.1 s. */
export function giveBackMemory(): void {
  // Until it is written the cache is held in memory, and a process that is killed never writes it.
  flushCompileCache();
  setFlagsFromString('--expose-gc');
  const collect: (options: object) => void = runInNewContext('gc');
  // Compiled code is cached by V8's flags, so they must be as they were.
  setFlagsFromString('--no-expose-gc');
  collect({ type: 'major', execution: 'sync', flavor: 'last-resort' });
}
