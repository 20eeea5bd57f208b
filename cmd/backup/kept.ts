// The backups that the hub keeps for itself in BACKUP_DIR. No file of another name is ever touched there.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { HubSettings } from '../../hub/config/hub.ts';

export type Occasion = 'daily' | 'before-upgrade';

export interface KeptBackup {
  path: string;
  madeMs: number;
  bytes: number;
}

export function keptPath({ backupDir }: HubSettings, occasion: Occasion, timeMs: number): string {
  return join(backupDir, `${occasion}-${new Date(timeMs).toISOString().replaceAll(':', '')}.tar.gz`);
}

/** The newest comes first. */
export function keptBackups({ backupDir }: HubSettings, occasion: Occasion): KeptBackup[] {
  const own = new RegExp(String.raw`^${occasion}-\d{4}-\d\d-\d\dT\d{6}\.\d{3}Z\.tar\.gz$`);
  return (existsSync(backupDir) ? readdirSync(backupDir) : [])
    .filter((name) => own.test(name))
    .map((name) => {
      const { mtimeMs, size } = statSync(join(backupDir, name));
      return { path: join(backupDir, name), madeMs: mtimeMs, bytes: size };
    })
    .toSorted((one, other) => other.madeMs - one.madeMs);
}

/** It says what went wrong with the last daily backup, and is there only if something did. */
export function problemFile({ dataDir }: HubSettings): string {
  return join(dataDir, 'backup-problem.txt');
}

export function lastProblem(hub: HubSettings): string | undefined {
  return existsSync(problemFile(hub)) ? readFileSync(problemFile(hub), 'utf8') : undefined;
}
