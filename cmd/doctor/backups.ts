import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from '../../hub/config/settings.ts';
import { DAY_MS, MINUTE_MS, systemClock } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import { DATABASE_FILE } from '../../hub/store/open.ts';
import { keptBackups, lastProblem } from '../backup/kept.ts';
import { ok, warn, type Finding } from './finding.ts';

export function checkBackups({ hub }: Settings): Finding[] {
  if (!existsSync(join(hub.dataDir, DATABASE_FILE))) return [];
  if (hub.backupsKept === 0) return [ok('data', 'daily backups are off')];
  try {
    const problem = lastProblem(hub);
    return [age(keptBackups(hub, 'daily')[0]?.madeMs), ...(problem ? [warn('data', problem)] : [])];
  } catch (error) {
    return [warn('data', `The backups cannot be read (${describeError(error)}). Set BACKUP_DIR to a folder of yours.`)];
  }
}

function age(madeMs: number | undefined): Finding {
  if (madeMs === undefined) return ok('data', 'no backup yet (the hub makes one 5 minutes after its start)');
  const ageMs = Math.max(1, Math.round((systemClock.now() - madeMs) / MINUTE_MS)) * MINUTE_MS;
  return ageMs < 2 * DAY_MS
    ? ok('data', `last backup ${formatDuration(ageMs)} ago`)
    : warn('data', `The last backup is ${formatDuration(ageMs)} old. Run "hubbub backup", or keep the hub running.`);
}
