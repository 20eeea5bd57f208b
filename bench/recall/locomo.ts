// LoCoMo (Maharana and others, 2024): long conversations, and questions whose authors have named the turns that answer
// them. Each of its sessions is saved as the hub saves a conversation. The data is not part of this project.
import { readFileSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { gunzipSync } from 'node:zlib';
import { z } from 'zod';
import { oneLine } from '../../hub/runtime/text.ts';
import { conversationNotes } from '../../servers/memory/conversation-text.ts';
import { groupPlace, type Place } from '../../servers/memory/scopes.ts';
import { anyOf, TOKENIZER } from '../../servers/memory/words.ts';
import { indexOf } from './indexed.ts';

const TOP = 10;

const turnsSchema = z.array(
  z.object({ speaker: z.string(), dia_id: z.string(), text: z.string(), blip_caption: z.string().optional() }),
);
const sampleSchema = z.object({
  qa: z.array(z.object({ question: z.string(), evidence: z.array(z.string()), category: z.number() })),
  conversation: z.record(z.string(), z.unknown()),
});

function sessionsOf({ conversation }: z.infer<typeof sampleSchema>) {
  const keys = Object.keys(conversation).filter((key) => /^session_\d+$/.test(key));
  return keys.map((key, at) => {
    const day = new Date(`${String(conversation[`${key}_date_time`]).split(' on ')[1]} UTC`).toISOString().slice(0, 10);
    const turns = turnsSchema.parse(conversation[key]).map(({ dia_id: id, speaker, text, blip_caption: photo }) => ({
      id,
      speaker,
      text: photo ? `${text} [photo: ${photo}]` : text,
      outside: false,
    }));
    return { turns, ...conversationNotes(day, at + 1, turns)[0]! };
  });
}
type Session = ReturnType<typeof sessionsOf>[number];
type Search = AsyncDisposable & { turnsFor(question: string): Promise<(string | undefined)[]> };

/** The ten best messages on the first page of results. */
async function hubSearch(sessions: Session[], byMeaning: boolean): Promise<Search> {
  const index = await indexOf(
    sessions.map(({ path, content }) => [groupPlace('main', path), content]),
    byMeaning,
  );
  const turnOf = (note: Place, snippet: string) => {
    const { turns } = sessions.find(({ path }) => path === note.path)!;
    const texts = turns.map(({ speaker, text }) => oneLine(`${speaker}: ${text}`, Infinity));
    // A long message is quoted in part.
    const at = texts.includes(snippet)
      ? texts.indexOf(snippet)
      : texts.findIndex((text) => text.includes(snippet.slice(-40, -1)));
    return turns[at]?.id;
  };
  return {
    ...index,
    turnsFor: async (question) =>
      (await index.search(question, 'main'))
        .flatMap(({ note, excerpts }) => excerpts.map((excerpt) => ({ note, ...excerpt })))
        .toSorted((a, b) => b.score - a.score)
        .slice(0, TOP)
        .map(({ note, snippet }) => turnOf(note, snippet)),
  };
}

/** Each turn by its own words, without its date or its neighbours. */
function plainSearch(sessions: Session[]): Search {
  const database = new DatabaseSync(':memory:');
  database.exec(`CREATE VIRTUAL TABLE turns USING fts5(id UNINDEXED, body, tokenize = "${TOKENIZER}")`);
  for (const { id, speaker, text } of sessions.flatMap(({ turns }) => turns))
    database.prepare('INSERT INTO turns VALUES (?, ?)').run(id, `${speaker}: ${text}`);
  const best = database.prepare(`SELECT id FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ${TOP}`);
  return {
    turnsFor: async (question) => best.all(anyOf(question, { loose: false })).map(({ id }) => String(id)),
    [Symbol.asyncDispose]: async () => database.close(),
  };
}

/** The mean share of a question's evidence that is found: with words and meaning, with words alone, and by plain BM25. */
export async function locomoRecall(path: string) {
  const bytes = readFileSync(path);
  const samples = z.array(sampleSchema).parse(JSON.parse(String(path.endsWith('.gz') ? gunzipSync(bytes) : bytes)));
  const sums = [0, 0, 0];
  let questions = 0;
  for (const sample of samples) {
    const sessions = sessionsOf(sample);
    // Category 5 has no answer in the conversation.
    const asked = sample.qa
      .map((each) => ({ ...each, evidence: [...new Set(each.evidence.join(' ').match(/D\d+:\d+/g))] }))
      .filter(({ category, evidence }) => category <= 4 && evidence.length > 0);
    questions += asked.length;
    const searches = [
      () => hubSearch(sessions, true),
      () => hubSearch(sessions, false),
      async () => plainSearch(sessions),
    ];
    for (const [at, open] of searches.entries()) {
      await using search = await open();
      for (const { question, evidence } of asked) {
        const found = await search.turnsFor(question);
        sums[at]! += evidence.filter((id) => found.includes(id)).length / evidence.length;
      }
    }
  }
  return { questions, shares: sums.map((sum) => sum / questions) };
}
