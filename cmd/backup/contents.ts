// Which files of the data folder go into a backup: all but what is listed here, so a new kind is never forgotten.
import { lstatSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { HubSettings } from '../../hub/config/hub.ts';
import { isBackup, type Member } from './archive.ts';

/** How a folder of work in progress begins. */
export const SCRATCH = '.backup-';
export const UNFINISHED = /(^|\/)\.[\da-f-]{36}\.tmp$/;

const LEFT_OUT = [
  /^(backups|backup-problem\.txt)$/,
  // The database goes in as a snapshot.
  /^hubbub\.db(-wal|-shm|-journal)?$/,
  // A restored hub gets an id of its own, so that it never shares containers or volumes with the original.
  /^(url|hub\.lock.*|hub-id|\.env|README\.md|lost\+found)$/,
  /^(memory-index\.db.*|agents|cache|\.backup-\w+|\.restore-\w+)$/,
  /^browser\/[^/]+\/(?!cookies\.json$)/,
  /^servers\/[^/]+\/(\.npm|\.cache|\.local\/share\/uv)$/,
  UNFINISHED,
];

export function* dataFiles({ dataDir, promptsDir }: HubSettings): Generator<Member> {
  for (const entry of readdirSync(dataDir)) if (entry !== 'prompts') yield* walk(join(dataDir, entry), entry, []);
  yield* walk(promptsDir, 'prompts', []);
}

function* walk(path: string, name: string, above: string[]): Generator<Member> {
  if (LEFT_OUT.some((pattern) => pattern.test(name))) return;
  // The owner may have linked notes or skills from elsewhere. A third-party server's links are not followed.
  const found = (name.startsWith('servers/') ? lstatSync : statSync)(path, { throwIfNoEntry: false });
  if (found?.isFile()) {
    const earlierBackup = !/^(files|memory)\//.test(name) && isBackup(path);
    if (!earlierBackup) yield { name: `data/${name}`, path };
  } else if (found?.isDirectory()) {
    const real = realpathSync(path);
    if (above.includes(real)) return;
    for (const entry of readdirSync(path)) yield* walk(join(path, entry), `${name}/${entry}`, [...above, real]);
  }
}
