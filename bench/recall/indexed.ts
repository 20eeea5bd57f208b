import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { readSettings } from '../../hub/config/settings.ts';
import { systemClock } from '../../hub/runtime/clock.ts';
import { createLog } from '../../hub/runtime/log.ts';
import { groupPlace, type Place } from '../../servers/memory/scopes.ts';
import { SearchIndex } from '../../servers/memory/search-index.ts';
import { CACHE } from '../../test/support/install.ts';

/** A finished index of these notes. Its `search` gives the first page. */
export async function indexOf(notes: [Place, string][], byMeaning: boolean) {
  const dataDir = mkdtempSync(join(tmpdir(), 'hubbub-bench-'));
  const { memory, secrets } = readSettings({ environment: { ...process.env, DATA_DIR: dataDir }, cwd: dataDir });
  mkdirSync(join(CACHE, 'embedding'), { recursive: true });
  symlinkSync(join(CACHE, 'embedding'), join(dataDir, 'cache'));
  for (const [{ folder, path }, content] of notes) {
    const file = join(dataDir, 'memory', folder, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  }
  const log = createLog({ level: 'warn', format: 'text', contentLimit: 0 }, secrets, process.stderr);
  const index = new SearchIndex({
    dataDir,
    clock: systemClock,
    log,
    embedding: byMeaning ? memory.embedding : undefined,
  });
  await index.update();
  return {
    async search(question: string, groupId: string) {
      const { matches } = await index.search(question, [groupPlace(groupId, '')], { limit: 10 });
      if (index.problem) throw new Error(index.problem);
      return matches;
    },
    async [Symbol.asyncDispose]() {
      await index.close();
      rmSync(dataDir, { recursive: true, force: true });
    },
  };
}
