// While an upgrade can still go back, the new hub starts but takes nothing in, so going back loses nothing.
// The hold is a lock, which ends with the command however that ends.
// Two versions meet here: this file's name, and those below, must stay.
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sleep, systemClock } from '../../hub/runtime/clock.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { isLocked, LOCK_FILE, lockFolder } from '../../hub/store/open.ts';

const HOLD_FILE = `${LOCK_FILE}.upgrade`;
const READY_FILE = `${LOCK_FILE}.ready`;

export interface Hold {
  /** A hub has started, and waits. */
  isReached(): boolean;
  release(): void;
}

export function takeHold(dataDir: string): Hold {
  const held = new DisposableStack();
  held.defer(lockFolder(dataDir, `Another upgrade is under way on ${dataDir}. Wait for it to end.`, HOLD_FILE));
  held.defer(() => rmSync(join(dataDir, HOLD_FILE), { force: true }));
  const ready = join(dataDir, READY_FILE);
  rmSync(ready, { force: true });
  held.defer(() => rmSync(ready, { force: true }));
  return { isReached: () => existsSync(ready), release: () => held.dispose() };
}

/** The hub's side. One that is stopped meanwhile has nothing to finish, and ends here. */
export async function waitWhileHeld(dataDir: string, log: Log, stopping: AbortSignal): Promise<void> {
  if (!isLocked(join(dataDir, HOLD_FILE))) return;
  log.info('system', 'Started, and waiting for "hubbub upgrade" to accept this version');
  writeFileSync(join(dataDir, READY_FILE), '');
  while (!stopping.aborted && isLocked(join(dataDir, HOLD_FILE))) await sleep(systemClock, 100, stopping);
  if (stopping.aborted) process.exit(0);
}
