// How much a search finds, and what indexing costs. It is the index behind `memory_search`, with the hub's own settings.
import { groupPlace } from '../../servers/memory/scopes.ts';
import { indexOf } from './indexed.ts';
import { locomoRecall } from './locomo.ts';
import { REWORDED } from './reworded.ts';

const percent = (share: number) => `${(100 * share).toFixed(1)}%`;

/** How many questions have their note in the top three, and how many there are. */
async function reworded(byMeaning: boolean) {
  await using index = await indexOf(
    REWORDED.map(([name, note]) => [groupPlace('main', `notes/${name}.md`), note]),
    byMeaning,
  );
  const asked = REWORDED.filter(([, , question]) => question);
  let hits = 0;
  for (const [name, , question] of asked) {
    const matches = await index.search(question!, 'main');
    if (matches.slice(0, 3).some(({ note }) => note.path === `notes/${name}.md`)) hits++;
  }
  return `${hits} of ${asked.length}`;
}

/** By the clock where the model's process does the work, and otherwise in CPU time. */
async function indexingGrowth(byMeaning: boolean, few: number) {
  const nowMs = () => (byMeaning ? performance.now() : (process.cpuUsage().user + process.cpuUsage().system) / 1000);
  const indexing = async (count: number) => {
    const notes = Array.from({ length: count }, (_, n) => REWORDED[n % REWORDED.length]![1]);
    const start = nowMs();
    await using _ = await indexOf(
      notes.map((note, n) => [groupPlace('main', `${n}.md`), note]),
      byMeaning,
    );
    return nowMs() - start;
  };
  const [small, large] = [await indexing(few), await indexing(10 * few)];
  return `${(large / small).toFixed(1)}× (${few * 10} notes: ${(large / 1000).toFixed(1)} s)`;
}

export async function* recall(locomoPath: string | undefined) {
  yield '| measure | words and meaning | words alone | plain BM25 | target |\n| --- | --- | --- | --- | --- |';
  yield `| reworded questions, in the top three | ${await reworded(true)} | ${await reworded(false)} | | 3 in 4 |`;
  yield `| indexing ten times the notes | ${await indexingGrowth(true, 100)} | ${await indexingGrowth(false, 1000)} | | ≤ 10× |`;
  if (!locomoPath) return yield '| LoCoMo: give the path of its locomo10.json | | | | |';
  const { questions, shares } = await locomoRecall(locomoPath);
  yield `| LoCoMo, evidence recall@10 of ${questions} questions | ${shares.map(percent).join(' | ')} | ≥ 68% |`;
}
