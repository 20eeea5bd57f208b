import type { Log } from '../../runtime/log.ts';
import { watchOutput } from '../../sandboxes/output.ts';
import type { RunningAgent } from '../../sandboxes/sandbox.ts';

/** Logs OpenCode's output, and resolves once it says that it listens. A request before that hangs. */
export function listening(
  { stdout, stderr, exited }: Pick<RunningAgent, 'stdout' | 'stderr' | 'exited'>,
  log: Pick<Log, 'debug'>,
  groupId: string,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const onLine = (line: string): void => {
      if (line.includes('listening on http:')) resolve();
    };
    watchOutput([stdout, stderr], exited, log, groupId, onLine).catch(reject);
  });
}
