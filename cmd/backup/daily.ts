// Runs `hubbub backup` once a day, in a process of its own, so that the hub goes on answering.
import { constants, setPriority } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Settings } from '../../hub/config/settings.ts';
import { startChild } from '../../hub/runtime/child.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, sleep, type Clock } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { NODE_OPTIONS, PACKAGE_ROOT } from '../../hub/runtime/package.ts';
import { keptBackups, lastProblem } from './kept.ts';

const AFTER_START_MS = 5 * MINUTE_MS;
const RETRY_MS = 3 * HOUR_MS;

interface DailyDeps {
  settings: Settings;
  clock: Clock;
  log: Log;
}

/** Returns what stops it. */
export function startDailyBackups(deps: DailyDeps): () => Promise<void> {
  const stopping = new AbortController();
  const running = deps.settings.hub.backupsKept > 0 ? keepBackingUp(deps, stopping.signal) : undefined;
  return async () => {
    stopping.abort();
    await running;
  };
}

async function keepBackingUp({ settings, clock, log }: DailyDeps, signal: AbortSignal): Promise<void> {
  await sleep(clock, AFTER_START_MS, signal);
  while (!signal.aborted) {
    let waitMs = DAY_MS;
    try {
      const ageMs = clock.now() - (keptBackups(settings.hub, 'daily')[0]?.madeMs ?? 0);
      // One from the future was made by a wrong clock, and does not count.
      if (ageMs >= 0 && ageMs < DAY_MS) waitMs -= ageMs;
      else {
        const report = await runBackup(settings, signal);
        log[lastProblem(settings.hub) ? 'warn' : 'info']('system', report);
      }
    } catch (error) {
      waitMs = RETRY_MS;
      if (!signal.aborted)
        log.warn('system', `The daily backup failed, and is tried again in 3 hours. ${describeError(error)}`);
    }
    await sleep(clock, waitMs, signal);
  }
}

async function runBackup({ hub, source }: Settings, signal: AbortSignal): Promise<string> {
  const inherited = Object.entries(source.environment).map(([name, value = '']) => [name, value]);
  // .env may have changed since the hub read it.
  const own = { DATA_DIR: hub.dataDir, BACKUP_DIR: hub.backupDir, BACKUP_KEEP: String(hub.backupsKept) };
  const child = startChild(process.execPath, [...NODE_OPTIONS, join(PACKAGE_ROOT, 'cmd/main.ts'), 'backup'], {
    cwd: source.cwd,
    env: { ...Object.fromEntries(inherited), ...own },
  });
  if (child.pid) setPriority(child.pid, constants.priority.PRIORITY_LOW);
  const stop = (): void => void child.stop();
  signal.addEventListener('abort', stop);
  const [report, complaint, end] = await Promise.all([text(child.stdout), text(child.stderr), child.exited]);
  signal.removeEventListener('abort', stop);
  if (end !== 'exit code 0') throw new Error(complaint.trim() || `It ended with ${end}.`);
  return report.split('\n')[0] ?? '';
}
