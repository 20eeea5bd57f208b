import { unescape } from 'node:querystring';
import { z } from 'zod';
import type { Effect } from '../../hub/access/flow.ts';
import type { Questions } from '../../hub/approvals/questions.ts';
import type { Turn } from '../../hub/sessions/turn.ts';
import {
  tool,
  type BuiltinResources,
  type BuiltinTool,
  type ToolContext,
  type ToolOutput,
} from '../../hub/gateway/builtin.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { shorten } from '../../hub/runtime/text.ts';
import { isoInZone } from '../../hub/runtime/time.ts';
import { replacedOnce } from '../text-file.ts';
import { MAX_NOTE_CHARS, type Notes, type Source } from './notes.ts';
import { isPinned, noteOf, PINNED_CHARS, reachOf, roomOf, uriOf, type Place } from './scopes.ts';
import type { SearchIndex } from './search-index.ts';

export interface ToolDeps {
  notes: Notes;
  index: SearchIndex;

  tasks: Tasks;
  questions: Questions;
  transcript: Transcript;
  clock: Clock;
  timeZone: string;
}

const uri = z.string();
const noteText = z.string().max(MAX_NOTE_CHARS);

export function readingTools(deps: ToolDeps): BuiltinTool[] {
  const { notes } = deps;
  return [
    tool({
      name: 'read',
      description: 'Read a note.',
      input: z.object({ uri, back: z.int().min(0).default(0).describe('1 for the previous version') }),
      needs: 'member',
      effect: 'reads',
      run(input, { caller, turn }) {
        const note = noteOf(input.uri, caller);
        const content = input.back ? notes.previous(note, input.back) : notes.read(note);
        // Only the newest version's source is known.
        if (input.back) turn?.taint();
        else passOnTaint(deps, turn, note);
        const recorded = input.back ? undefined : notes.source(note);
        const source = recorded && { ...recorded, editedByHand: notes.editedByHand(note) };
        const [version, versions] = [input.back ? undefined : notes.version(note), notes.versions(note).length];
        return {
          text: content,
          data: { uri: uriOf(note), content, source, version, versions, pinned: isPinned(note) },
        };
      },
    }),
  ];
}

export function save(notes: Notes, note: Place, content: string, source: Source): ToolOutput {
  // Others read this note's source, and what was said in private is not for them.
  const forOthers = note.scope === 'shared' || roomOf(note);
  notes.write(note, content, forOthers ? { ...source, chat: undefined, message: undefined } : source);
  const cut = isPinned(note) && content.length > PINNED_CHARS;
  const hint = cut ? ` Only its first ${PINNED_CHARS} characters are pinned: move the rest to other notes.` : '';
  return { text: `Saved ${uriOf(note)}.${hint}`, data: { uri: uriOf(note) } };
}

export function changingTools(deps: ToolDeps): BuiltinTool[] {
  const { notes } = deps;
  return [
    tool({
      name: 'write',
      description:
        'Save a Markdown note, such as memory://user/notes/car.md. user/ is this person, group/ this group, shared/ everyone. memory://user/profile.md is always shown to you: keep it short.',
      input: z.object({ uri, content: noteText }),
      needs: 'member',
      effect: 'changes',
      assess(input, caller) {
        const note = noteOf(input.uri, caller);
        notes.writable(note);
        return effectsOfWriting(note);
      },
      run: (input, context) => save(notes, noteOf(input.uri, context.caller), input.content, sourceOf(deps, context)),
    }),
    tool({
      name: 'edit',
      description: 'Replace one piece of a note. An empty old_text appends.',
      input: z.object({ uri, old_text: z.string(), new_text: z.string() }),
      needs: 'member',
      effect: 'changes',
      assess(input, caller) {
        const note = noteOf(input.uri, caller);
        notes.writable(note);
        edited(notes, note, input.old_text, input.new_text);
        return effectsOfWriting(note);
      },
      run(input, context) {
        const note = noteOf(input.uri, context.caller);
        const content = edited(notes, note, input.old_text, input.new_text);
        const [before, source] = [notes.source(note), sourceOf(deps, context)];
        return save(notes, note, content, {
          ...source,
          outside: source.outside || before?.outside === true,
          unseen: source.unseen || before?.unseen,
        });
      },
    }),
  ];
}

export function noteResources(deps: ToolDeps): BuiltinResources {
  const mimeType = 'text/markdown';
  // Tools take a note's name as it is written. Clients parse a resource's URI, so there it is escaped.
  const escaped = (note: Place): string => uriOf({ ...note, path: note.path.replace(/[^/]+/g, encodeURIComponent) });
  return {
    scheme: 'memory',
    list: (caller) =>
      reachOf(caller)
        .flatMap((scope) => deps.notes.list(scope))
        .map((note) => ({ uri: escaped(note), name: `${note.scope}/${note.path}`, mimeType })),
    read(written, { caller, turn }) {
      const note = noteOf(unescape(written), caller);
      const text = deps.notes.read(note);
      passOnTaint(deps, turn, note);
      return { text, mimeType };
    },
  };
}

function effectsOfWriting(note: Place): Assessment {
  const subject = uriOf(note);
  const shared = note.scope === 'shared';
  const effects: Effect[] = [];
  if (shared) effects.push({ kind: 'shares', destination: subject });
  const room = roomOf(note);
  if (room) effects.push({ kind: 'sends', destination: room });
  if (isPinned(note)) effects.push({ kind: 'lasts', destination: subject });
  const summary = `Write the note ${subject}${isPinned(note) ? ', which is put into every later turn' : ''}`;
  return { subject, summary, admin: shared, effects };
}

function edited(notes: Notes, note: Place, oldText: string, newText: string): string {
  // A model is told of the pinned notes whether or not they are there yet.
  const content = !oldText && isPinned(note) && !notes.has(note) ? '' : notes.read(note);
  const result = oldText
    ? replacedOnce(content, oldText, newText, 'the note')
    : content.replace(/(?<=[^\n])$/, '\n') + newText;
  if (result.length > MAX_NOTE_CHARS)
    throw new Refusal(`A note holds at most ${MAX_NOTE_CHARS} characters. Start another.`);
  return result;
}

export function sourceOf(
  { tasks, questions, transcript, clock, timeZone }: ToolDeps,
  { caller, approved }: ToolContext,
): Source {
  // An approved call comes from the request that led to the question, not from the "yes".
  const questionId = caller.taskId === undefined ? undefined : tasks.get(caller.taskId)?.questionId;
  const task = (questionId === undefined ? undefined : questions.get(questionId)?.taskId) ?? caller.taskId;
  const said = task === undefined ? undefined : transcript.ofTask(task).findLast(({ role }) => role === 'person');
  return {
    at: isoInZone(clock.now(), timeZone),
    by: caller.principal,
    chat: caller.chat,
    task,
    message: said && { id: said.id, text: shorten(said.text, 300) },
    outside: caller.tainted,
    unseen: (caller.tainted && !approved) || undefined,
  };
}

/** Outside data does not become trusted by resting in a note. A pinned note's is, if a person has read it. */
export function passOnTaint({ notes }: ToolDeps, turn: Turn | undefined, read: Place): void {
  if (!turn || turn.caller.tainted) return;
  const source = notes.source(read);
  if (isPinned(read) ? source?.unseen : source?.outside) turn.taint();
}
