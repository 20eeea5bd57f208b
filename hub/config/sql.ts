import { SECOND_MS } from '../runtime/clock.ts';
import { readFamily, type Named } from './families.ts';
import type { Reader } from './reader.ts';
import { durationMs, readAs } from './values.ts';

export const ENGINES = ['PostgreSQL', 'MySQL', 'SQLite'] as const;
type Engine = (typeof ENGINES)[number];

export interface Database extends Named {
  engine: Engine;
  /** For an account that can only read. */
  url: string;
  writeUrl?: string;
  timeoutMs: number;
}

function engineOf(written: string): Engine | undefined {
  if (/^sqlite3?:\/\/\/./i.test(written)) return 'SQLite';
  const url = URL.parse(written);
  // An @ further on is the sign of a password with / ? or # in it, which would be read as a host and a path.
  if (!url?.username || url.pathname.length < 2 || (url.pathname + url.search + url.hash).includes('@'))
    return undefined;
  if (/^postgres(ql)?:$/.test(url.protocol)) return 'PostgreSQL';
  return /^(mysql|mariadb):$/.test(url.protocol) ? 'MySQL' : undefined;
}

const databaseUrl = readAs(
  (written) => engineOf(written) && written,
  () =>
    'Write postgres:// or mysql:// and then USER:PASSWORD@HOST/DATABASE, or sqlite:///absolute/path. In a password, write / as %2F, ? as %3F and # as %23.',
);

export function readDatabases(read: Reader): Database[] {
  const databases = readFamily(read, 'SQL_', ['_URL', '_WRITE_URL', '_TIMEOUT'], (variable) => {
    const [reading, writing] = [`${variable}_URL`, `${variable}_WRITE_URL`];
    const [url, writeUrl] = [read.secret(reading, databaseUrl), read.secret(writing, databaseUrl)];
    const timeoutMs = read.get(`${variable}_TIMEOUT`, durationMs) ?? 30 * SECOND_MS;
    if (writeUrl) read.require([reading], writing);
    const engine = url && engineOf(url);
    if (!engine) return undefined;
    if (writeUrl && engineOf(writeUrl) !== engine)
      read.problem(writing, `It must name the same database as ${reading}.`);
    return { engine, url, writeUrl, timeoutMs };
  });
  return databases.toSorted((a, b) => read.placeOf(`${a.variable}_URL`) - read.placeOf(`${b.variable}_URL`));
}
