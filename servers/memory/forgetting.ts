// Takes something out of all that a later turn could be told: the notes, their earlier versions, the index, the saved
// conversations with their transcript, and OpenViking. `forgetting-records.ts` takes it out of the hub's records.
import { setImmediate as nextLoop } from 'node:timers/promises';
import type { Caller } from '../../hub/access/caller.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import type { Message, Transcript } from '../../hub/queue/transcript.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { conversationIn, entriesOf } from './conversation-text.ts';
import type { Records } from './forgetting-records.ts';
import type { Notes } from './notes.ts';
import { groupPlace, isPinned, uriOf, type Place } from './scopes.ts';
import type { SearchIndex } from './search-index.ts';
import { fitting, holding, textsOf, type Telltale } from './telltale.ts';

/** A reply this short only confirms what it was told. */
const CONFIRMATION_CHARS = 500;
const PAGE_MESSAGES = 200;

export interface ForgettingDeps {
  notes: Notes;
  index: SearchIndex;
  tasks: Tasks;
  transcript: Transcript;
  records: Records;
  /** Rejects if OpenViking is set and has not done it. */
  forgetElsewhere(caller: Caller, telltale: Telltale, conversationIds: number[]): Promise<void>;
}

/** What is to be forgotten. */
export interface Subject {
  telltale: Telltale;
  /** The notes that go whole. */
  whole: Place[];
  /** The notes that lose these lines, and the like in their earlier versions. */
  parts: { note: Place; lines: string[] }[];
}

interface Traces {
  /** Of the transcript. */
  messages: Message[];
  /** The texts that each saved conversation loses. */
  saved: { note: Place; texts: Set<string> }[];
}

interface Forgotten {
  messages: number;
  /** What went wrong in OpenViking. All else is forgotten regardless. */
  failure?: string;
}

/** What its speaker wrote, and what the hub has added. */
function partsOf({ text, hubChars = 0 }: Message): string[] {
  return [text.slice(0, text.length - hubChars).trim(), text.slice(text.length - hubChars).trim()];
}

export class Forgetting {
  readonly #deps: ForgettingDeps;

  constructor(deps: ForgettingDeps) {
    this.#deps = deps;
  }

  /** The lines of these scopes that hold all the words. A note goes whole if its name does, or it has no other line. */
  async wordsAsSubject(words: string, scopes: Place[]): Promise<Subject> {
    const { notes } = this.#deps;
    const subject: Subject = { telltale: holding(words), whole: [], parts: [] };
    const { isIn } = subject.telltale;
    for (const note of scopes.flatMap((scope) => notes.list(scope)).filter((each) => !conversationIn(each))) {
      await nextLoop();
      const [text = '', ...earlier] = notes.texts(note);
      const lines = text.split('\n').filter(isIn);
      const rest = text.split('\n').filter((line) => /^[^#]/.test(line.trim()) && !lines.includes(line));
      const name = note.path.replace(/^.*\/|\.md$/g, '');
      if ((lines.length > 0 && rest.length === 0) || (isIn(name) && !isPinned(note))) subject.whole.push(note);
      else if (lines.length > 0 || [...earlier, notes.source(note)?.message?.text ?? ''].some(isIn))
        subject.parts.push({ note, lines });
    }
    return subject;
  }

  /** How many messages would go with it. */
  async messageCount(subject: Subject, caller: Caller): Promise<number> {
    return (await this.#traces(subject, caller)).messages.length;
  }

  /** The ids of the schedules that have the words, and keep them. */
  liveSchedules({ telltale }: Subject, { groupId }: Caller): number[] {
    return this.#deps.records.liveSchedules(groupId, fitting(telltale));
  }

  forget(subject: Subject, caller: Caller): Promise<Forgotten> {
    const { records } = this.#deps;
    return records.whileForgetting(caller.groupId, fitting(subject.telltale), () => this.#forget(subject, caller));
  }

  async #forget(subject: Subject, caller: Caller): Promise<Forgotten> {
    const { notes, index, transcript, records } = this.#deps;
    const { telltale, whole, parts } = subject;
    const { messages, saved } = await this.#traces(subject, caller);
    const gone = [
      ...whole.flatMap((note) => (notes.has(note) ? [uriOf(note), ...notes.texts(note)] : [])),
      ...messages.map((message) => partsOf(message)[0] ?? ''),
    ];
    await records.erase(caller.groupId, fitting(telltale, gone));
    // The notes go last, so that after a crash the same call finds all that is left.
    for (const { note, texts } of saved) {
      const kept = (text: string): string[] =>
        entriesOf(text).flatMap((entry) => (texts.has(entry.text) ? [] : entry.written));
      // Its source quotes the start of the first message, which may be among them.
      notes.scrub(
        note,
        (text) => kept(text).join(''),
        () => true,
      );
    }
    transcript.erase(messages);
    for (const { note } of parts) notes.scrub(note, telltale.without, telltale.isIn);
    for (const note of whole) if (notes.has(note)) notes.delete(note);
    await index.purge();
    const conversationIds = [...new Set(messages.map(({ conversationId }) => conversationId))];
    const failure = await this.#deps
      .forgetElsewhere(caller, telltale, conversationIds)
      .then(() => undefined, describeError);
    return { messages: messages.length, failure };
  }

  /** Only the caller's own group is looked at, wherever the notes are. */
  async #traces({ telltale, whole }: Subject, { groupId, taskId }: Caller): Promise<Traces> {
    const { notes, tasks, transcript, records } = this.#deps;
    const running = new Set([...tasks.open(groupId), ...records.requestOf(taskId)].map(({ id }) => id));
    const sources = whole.flatMap((note) => notes.messagesBehind(note));
    const origins = sources
      .flatMap((id) => transcript.get(id) ?? [])
      .filter((message) => message.groupId === groupId)
      .flatMap((message) => [
        message,
        ...transcript
          .ofTask(message.taskId ?? 0)
          .filter(
            ({ role, text, groupId: of }) => role !== 'person' && of === groupId && text.length <= CONFIRMATION_CHARS,
          ),
      ]);
    const found = new Map(origins.map((message) => [message.id, message]));
    let page = transcript.history(groupId, { limit: PAGE_MESSAGES });
    while (page.length > 0) {
      for (const message of page) if (textsOf(message).some(telltale.isIn)) found.set(message.id, message);
      await nextLoop();
      page = transcript.history(groupId, { limit: PAGE_MESSAGES, beforeId: page[0]?.id });
    }
    const messages = [...found.values()].filter((message) => !running.has(message.taskId ?? 0));
    const byConversation = Map.groupBy(messages, ({ conversationId }) => conversationId);
    const saved: Traces['saved'] = [];
    for (const note of notes.list(groupPlace(groupId, 'conversations'))) {
      await nextLoop();
      const conversation = conversationIn(note);
      if (!conversation) continue;
      const erased = (byConversation.get(conversation.id) ?? []).flatMap(partsOf);
      const gone = notes
        .texts(note)
        .flatMap(entriesOf)
        .filter(({ text }) => text && (erased.includes(text) || telltale.isIn(text)));
      if (gone.length > 0) saved.push({ note, texts: new Set(gone.map(({ text }) => text)) });
    }
    return { messages, saved };
  }
}
