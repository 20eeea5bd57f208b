import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomically } from '../../runtime/files.ts';

/** The file in the data folder that names this hub's containers and volumes, wherever the folder moves. */
export const ID_FILE = 'hub-id';

/** The first call for a folder makes it. */
export function hubIdOf(dataDir: string): string {
  const path = join(dataDir, ID_FILE);
  if (!existsSync(path)) writeAtomically(path, `${randomBytes(4).toString('hex')}\n`);
  return readFileSync(path, 'utf8').trim();
}
