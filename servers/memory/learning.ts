// When a conversation closes, one model call turns what its people said of themselves into notes. Nobody approves
// them, so the model is shown nothing but those people's own words and notes that hold no outside data.
import { z } from 'zod';
import { isAmongTools, type Caller } from '../../hub/access/caller.ts';
import type { Rights } from '../../hub/access/rights.ts';
import { tagged, type Prompts } from '../../hub/config/prompts.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Groups } from '../../hub/directory/groups.ts';
import { assumedContextTokens } from '../../hub/harnesses/context-size.ts';
import type { Task, Tasks } from '../../hub/queue/tasks.ts';
import { ERASED, type Conversation, type Message, type Transcript } from '../../hub/queue/transcript.ts';
import { excerpt, oneLine, parseJson, shorten } from '../../hub/runtime/text.ts';
import { isoInZone, localDay } from '../../hub/runtime/time.ts';
import { conversationIn } from './conversation-text.ts';
import type { Notes } from './notes.ts';
import { askOnce, MEMORY_SOURCE, type CallDeps } from './one-call.ts';
import { mayRecall } from './recall.ts';
import { isPinned, scopesOf, type Place } from './scopes.ts';
import type { SearchIndex } from './search-index.ts';
import { tellingWords } from './words.ts';

const MAX_FACTS = 20;
const FACT_CHARS = 1000;
const MESSAGE_CHARS = 4000;
/** The messages get about a third of the model's context, and the known lines a sixth. */
const MOST_CHARS = 60_000;
const MOST_KNOWN_CHARS = 12_000;
const OTHER_NOTES = 100;
/** So many notes are looked at for each message, and so many lines of each. */
const NOTES_A_MESSAGE = 3;
const LINES_A_NOTE = 12;

export interface LearningDeps extends CallDeps {
  notes: Notes;
  index: SearchIndex;
  tasks: Tasks;
  transcript: Transcript;
  rights: Rights;
  groups: Groups;
  prompts: Prompts;
  settings: Settings;
  timeZone: string;
}

interface Said {
  message: Message;
  task: Task;
  caller: Caller;
}

/** A line of a note, which a newer fact may replace. */
interface Known {
  note: Place;
  line: string;
}

const factSchema = z.object({
  fact: z.string().trim().min(1).max(FACT_CHARS),
  message: z.coerce.number(),
  topic: z.string().catch(''),
  replaces: z.preprocess((given) => [given ?? []].flat(), z.array(z.coerce.number())).catch([]),
});
type Fact = z.infer<typeof factSchema>;

export async function learn(deps: LearningDeps, { id, groupId }: Conversation, signal: AbortSignal): Promise<void> {
  const { groups, models, prompts, settings, transcript, timeZone } = deps;
  const group = groups.get(groupId);
  const own = transcript.whole(id).flatMap((message) => ownWords(deps, message) ?? []);
  const last = own.at(-1);
  if (!group || !last) return;
  const [model] = models.permitted(group, { ...last.caller, source: MEMORY_SOURCE });
  const harness = group.harness ?? settings.agents.harness;
  const room = Math.min(MOST_CHARS, settings.models.contextTokens ?? assumedContextTokens(harness, model));
  const said = within(room, own.toReversed(), ({ message }) =>
    Math.min(message.text.length, MESSAGE_CHARS),
  ).toReversed();
  // In a room they are the room's notes, never a person's private ones.
  const scopes = scopesOf(last.caller).filter(({ scope }) => scope !== 'shared');
  const known = within(
    Math.min(room / 2, MOST_KNOWN_CHARS),
    await knownLines(deps, said, scopes),
    ({ line }) => line.length,
  );
  const prompt = prompts.render('memory-learn', {
    messages: said
      .map(({ message: { name, text, at } }, n) =>
        tagged('message', { number: `${n + 1}`, from: name, on: localDay(at, timeZone) }, excerpt(text, MESSAGE_CHARS)),
      )
      .join('\n'),
    known:
      known.map(({ note, line }, n) => tagged('memory', { number: `${n + 1}`, in: note.path }, line)).join('\n') ||
      '(none)',
    most: MAX_FACTS,
  });
  const answer = await askOnce(deps, { ...last, model, prompt, signal });
  const facts = (answer.match(/\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}/g) ?? []).flatMap(
    (json) => factSchema.safeParse(parseJson(json)).data ?? [],
  );
  const [home] = scopes;
  for (const fact of signal.aborted ? [] : facts.slice(0, MAX_FACTS)) {
    const source = said[fact.message - 1];
    // It may have been forgotten since.
    if (home && source && transcript.get(source.message.id)?.text === source.message.text)
      keep(
        deps,
        fact,
        source,
        home,
        fact.replaces.flatMap((n) => known[n - 1] ?? []),
      );
  }
}

/** What a person said to the agent themselves, in a group whose agent may keep notes. A quote is not part of it. */
function ownWords({ tasks, rights }: LearningDeps, message: Message): Said | undefined {
  const { role, outside, tier, text, taskId, groupId } = message;
  if (role !== 'person' || outside || tier === 'guest' || text === ERASED || tellingWords(text).length === 0)
    return undefined;
  const task = tasks.get(taskId ?? 0);
  const caller = task && rights.caller({ via: 'agent', principal: task.principal, groupId });
  const mayWrite = caller && mayRecall(caller) && isAmongTools(caller, 'memory_write');
  return mayWrite ? { message, task, caller } : undefined;
}

/** The first of the items that fit together. */
function within<T>(room: number, items: T[], sizeOf: (item: T) => number): T[] {
  // Each costs its tag too.
  return items.filter((item) => (room -= sizeOf(item) + 60) >= 0);
}

function mayCorrect({ notes }: LearningDeps, note: Place): boolean {
  return !conversationIn(note) && notes.has(note) && !notes.source(note)?.outside;
}

/**
 * The lines that the messages may repeat or outdate: of the profile, then of each message's best notes. Others fill the
 * room that is left, since "I have moved" need not find "lives in Leeds".
 */
async function knownLines(deps: LearningDeps, said: Said[], scopes: Place[]): Promise<Known[]> {
  const { notes, index } = deps;
  const only = (note: Place): boolean => !isPinned(note) && mayCorrect(deps, note);
  const found = scopes.map((scope) => ({ note: { ...scope, path: 'profile.md' }, about: '', place: -1 }));
  for (const { message } of said) {
    const { matches } = await index.search(shorten(message.text, MESSAGE_CHARS), scopes, {
      limit: NOTES_A_MESSAGE,
      only,
    });
    found.push(
      ...matches.map(({ note, excerpts }, place) => ({
        note,
        place,
        about: `${message.text} ${excerpts[0]?.snippet}`,
      })),
    );
  }
  const all = scopes.flatMap((scope) => notes.list(scope)).filter((note) => !isPinned(note) && !conversationIn(note));
  for (const note of all.slice(0, OTHER_NOTES)) found.push({ note, about: note.path, place: NOTES_A_MESSAGE });
  const lines = found
    .filter(({ note }) => mayCorrect(deps, note))
    .toSorted((a, b) => a.place - b.place)
    .flatMap(({ note, about }) => {
      const words = new Set(tellingWords(about));
      const usable = (notes.texts(note)[0] ?? '')
        .split(/\r?\n/)
        .filter((line) => /^[^#]/.test(line.trim()) && line.length <= FACT_CHARS);
      return usable
        .map((line) => ({ note, line, shared: tellingWords(line).filter((word) => words.has(word)).length }))
        .toSorted((a, b) => b.shared - a.shared)
        .slice(0, about ? LINES_A_NOTE : Infinity);
    });
  return [...new Map(lines.map((each) => [`${each.note.folder}/${each.note.path}\n${each.line}`, each])).values()];
}

/** A fact takes the place of each line that it outdates. Any other gets a note of its own. */
function keep(
  deps: LearningDeps,
  { fact, topic }: Fact,
  { message, task }: Said,
  home: Place,
  outdated: Known[],
): void {
  const { notes, clock, timeZone } = deps;
  const text = oneLine(fact, FACT_CHARS).replace(/^[-*•] /, '');
  const at = isoInZone(clock.now(), timeZone);
  const write = (note: Place, content: string): void =>
    notes.write(note, content, {
      at,
      by: 'hub',
      chat: message.chat,
      task: task.id,
      message: { id: message.id, text: shorten(message.text, 300) },
      outside: false,
      learnt: [{ fact: text, at, said: shorten(message.text, 300) }],
    });
  let corrected = false;
  for (const { note, line } of outdated) {
    const lines = mayCorrect(deps, note) ? notes.read(note).split(/(\r?\n)/) : [];
    if (!lines.includes(line)) continue;
    const bullet = /^\s*(?:[-*+•] |\d+[.)] )?/.exec(line)?.[0] ?? '';
    if (line !== bullet + text) write(note, lines.with(lines.indexOf(line), bullet + text).join(''));
    corrected = true;
  }
  if (corrected) return;
  const name = Array.from((topic.toLowerCase().match(/[\p{L}\p{N}\p{M}]+/gu) ?? ['fact']).join('-'))
    .slice(0, 50)
    .join('');
  for (let n = 1; ; n++) {
    const note = { ...home, path: `learnt/${name.normalize('NFC')}${n > 1 ? `-${n}` : ''}.md` };
    if (!notes.has(note)) return write(note, `${text}\n`);
    if (notes.read(note).trim() === text) return;
  }
}
