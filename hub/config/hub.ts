import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { DAY_MS } from '../runtime/clock.ts';
import type { LogSettings } from '../runtime/log.ts';
import { IS_CLONE, PACKAGE_ROOT } from '../runtime/package.ts';
import { parseDuration } from '../runtime/time.ts';
import type { Environment, Reader } from './reader.ts';
import { count, oneOf, pathFrom, readAs, text, timeZone, url } from './values.ts';

export interface HubSettings {
  dataDir: string;
  promptsDir: string;
  host: string;
  /** 0 takes any free port. */
  port: number;
  publicUrl?: string;
  token?: string;
  timeZone: string;
  assistantName: string;
  /** How long finished records are kept. `Infinity` keeps them all. */
  retentionMs: number;
  backupDir: string;
  /** How many daily backups are kept. With 0 none is made. */
  backupsKept: number;
  log: LogSettings;
  /** Where child processes are looked for. */
  searchPath: string;
}

const token = z.string().regex(/^[!-~]+$/, 'Use letters, digits and punctuation only, or unset it to have one made.');

const host = readAs(
  (written) => {
    const bare = written.replace(/^\[(.*)\]$/, '$1');
    return isIP(bare) || /^[\w.-]+$/.test(bare) ? bare : undefined;
  },
  () => 'Write an address alone, such as 127.0.0.1, without http:// or a port.',
);

/** Clients compare it letter for letter with their own form of it. People paste the endpoint, or a dashboard's page. */
const publicUrl = url.transform((written) => {
  const address = new URL(written);
  return new URL(address.pathname.replace(/(\/mcp)?\/*$/, '/'), address).href.slice(0, -1);
});

/** Under a day is refused: it would undo the hourly caps, and "6m" is more likely meant as months than as minutes. */
const retention = readAs(
  (written) => {
    const duration = /^(forever|off)$/i.test(written) ? { ms: Infinity } : parseDuration(written);
    return 'ms' in duration && duration.ms >= DAY_MS ? duration.ms : undefined;
  },
  (written) => `"${written}" does not fit. Write a day or more, such as 30d, or forever.`,
);

export function readHub(read: Reader, environment: Environment): HubSettings {
  const path = pathFrom(read.cwd);
  const [dataDir, dataPath] = [read.get('DATA_DIR', path), read.get('DATA_PATH', path)];
  const folder = dataDir ?? dataPath ?? defaultDataDir(environment);
  return {
    dataDir: folder,
    promptsDir: read.get('PROMPTS_DIR', path) ?? join(folder, 'prompts'),
    host: read.get('HUB_HOST', host) ?? '127.0.0.1',
    port: read.get('HUB_PORT', count(0, 65_535)) ?? 7420,
    publicUrl: read.get('HUB_PUBLIC_URL', publicUrl),
    token: read.secret('HUB_TOKEN', token),
    timeZone: read.get('TZ', timeZone) ?? new Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC',
    assistantName: read.get('ASSISTANT_NAME', text) ?? 'hubbub',
    retentionMs: read.get('RETENTION', retention) ?? 90 * DAY_MS,
    backupDir: read.get('BACKUP_DIR', path) ?? join(folder, 'backups'),
    backupsKept: read.get('BACKUP_KEEP', count(0)) ?? 3,
    log: {
      level: read.get('LOG_LEVEL', oneOf('trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent')) ?? 'info',
      format: read.get('LOG_FORMAT', oneOf('text', 'json')) ?? 'text',
      contentLimit: read.get('LOG_CONTENT_LIMIT', count(0)) ?? 200,
    },
    searchPath: environment.PATH ?? '/usr/local/bin:/usr/bin:/bin',
  };
}

function defaultDataDir(environment: Environment): string {
  if (IS_CLONE) return join(PACKAGE_ROOT, 'data');
  return join(environment.XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'hubbub');
}
