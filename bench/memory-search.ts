// A search of 10,000 notes as `memory_search` runs it, against `grep -r` for the same word. Both are warm.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemClock } from '../hub/runtime/clock.ts';
import { createLog, Secrets } from '../hub/runtime/log.ts';
import { groupPlace } from '../servers/memory/scopes.ts';
import { SearchIndex } from '../servers/memory/search-index.ts';
import { median, timed, type Row } from './measure.ts';

const NOTES = 10_000;
const WORDS_EACH = 80;
const VOCABULARY = 20_000;
const ROUNDS = 21;

const word = (rank: number) => `w${rank.toString(36)}q`;

/** Words follow Zipf's law, as in real text. */
function writeNotes(folder: string) {
  let seed = 1;
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  mkdirSync(folder, { recursive: true });
  for (let n = 0; n < NOTES; n++) {
    const words = Array.from({ length: WORDS_EACH }, () => word(Math.floor(VOCABULARY ** random())));
    writeFileSync(join(folder, `${n}.md`), `${words.join(' ')}\n`);
  }
}

export async function memorySearch(): Promise<Row[]> {
  const dataDir = mkdtempSync(join(tmpdir(), 'hubbub-bench-'));
  const scope = groupPlace('main', '');
  const folder = join(dataDir, 'memory', scope.folder);
  const log = createLog({ level: 'warn', format: 'text', contentLimit: 0 }, new Secrets(), process.stderr);
  const index = new SearchIndex({ dataDir, clock: systemClock, log });
  const search = async (query: string) => {
    const { matches } = await index.search(query, [scope], { limit: 10 });
    if (matches.length < 10) throw new Error(`The search for ${query} found only ${matches.length} notes.`);
  };
  try {
    writeNotes(folder);
    await search(word(99));
    const hub: number[] = [];
    const other: number[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      // From a word in about 800 notes to one in about 40.
      const query = word(100 * (round + 1));
      hub.push(await timed(() => search(query)));
      other.push(await timed(() => execFileSync('grep', ['-r', query, folder])));
    }
    return [
      {
        measure: 'search of 10,000 notes',
        against: '`grep -r`',
        hub: median(hub),
        other: median(other),
        unit: 'ms',
        target: { atMost: 0.1 },
      },
    ];
  } finally {
    await index.close();
    rmSync(dataDir, { recursive: true, force: true });
  }
}
