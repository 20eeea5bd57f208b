// The tools that make the hub forget: a note alone, or whatever holds some words.
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { labelled } from '../../hub/approvals/cards.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import type { Forgetting, Subject } from './forgetting.ts';
import { noteOf, scopesOf, uriOf, type Place } from './scopes.ts';
import type { ToolDeps } from './tools.ts';
import type { Trash } from './trash.ts';

/** More than this cannot be read on a card, and is hardly one thing. */
const MAX_NOTES = 50;

const erasable = (caller: Caller): Place[] =>
  scopesOf(caller).filter(({ scope }) => scope !== 'shared' || caller.admin);

export function forgettingTools({ notes, index }: ToolDeps, forgetting: Forgetting, trash: Trash): BuiltinTool[] {
  const find = (words: string, caller: Caller): Promise<Subject> => forgetting.wordsAsSubject(words, erasable(caller));
  const notesOf = ({ whole, parts }: Subject): Place[] => [...whole, ...parts.map(({ note }) => note)];
  const stillIn = (subject: Subject, caller: Caller): string =>
    forgetting
      .liveSchedules(subject, caller)
      .map((id) => `Schedule ${id} has them and keeps them: change or cancel it, and then forget them again.`)
      .join('\n');
  return [
    tool({
      name: 'delete',
      description: 'Delete a note.',
      input: z.object({ uri: z.string() }),
      needs: 'member',
      effect: 'destructive',
      assess(input, caller) {
        const note = noteOf(input.uri, caller);
        notes.existing(note);
        const subject = uriOf(note);
        return {
          subject,
          target: subject,
          summary: `Delete the note ${subject}`,

          admin: note.scope === 'shared',
          effects: [{ kind: 'destroys', destination: `memory://${note.scope}/` }],
        };
      },
      async run(input, { caller }) {
        const note = noteOf(input.uri, caller);
        notes.delete(note);
        await index.purge();
        return { text: `Deleted ${uriOf(note)}.`, data: { uri: uriOf(note) } };
      },
    }),
    tool({
      name: 'forget',
      description: 'For "forget that": erase each note line and past message that has all these words.',
      input: z.object({ words: z.string().max(500) }),
      needs: 'member',
      effect: 'destructive',
      excludedWith: 'memory_delete',
      secrets: ['words'],
      async assess({ words }, caller) {
        const subject = await find(words, caller);
        const touched = notesOf(subject);
        if (touched.length > MAX_NOTES)
          throw new Refusal(`${touched.length} notes have these words, and ${MAX_NOTES} is the most. Give more words.`);
        // The agent reads the card later, so outside data on it would escape its label.
        const isClean = (note: Place): boolean => caller.tainted || !notes.source(note)?.outside;
        const shown = {
          deletes: subject.whole.filter(isClean).map(uriOf),
          removes: subject.parts
            .filter(({ note }) => isClean(note))
            .flatMap(({ note, lines }) =>
              (lines.length > 0 ? lines : ['(from earlier versions)']).map(
                (line) => `${uriOf(note)}: ${oneLine(line, 300)}`,
              ),
            ),
        };
        const unshown = touched.filter((note) => !isClean(note)).length;
        const messages = await forgetting.messageCount(subject, caller);
        const details = [
          labelled(Object.fromEntries(Object.entries(shown).filter(([, all]) => all.length > 0))),
          unshown > 0 && `It changes or deletes ${counted(unshown, 'note')} with outside data.`,
          messages > 0 && `It erases ${counted(messages, 'earlier message')} that said it, for good.`,
        ];
        const found = details.filter(Boolean).join('\n') || 'No note and no earlier message has them.';
        // The agent must not learn whether the trash has the words.
        const trashed = trash.list(erasable(caller)).length > 0 ? '\nWhatever has them in the trash goes too.' : '';
        return {
          subject: '',
          target: words,
          summary: 'Forget whatever has these words',
          details: [found + trashed, "They go from this group's traces and audit log too.", stillIn(subject, caller)]
            .filter(Boolean)
            .join('\n'),
          plan: touched.map(uriOf),
          admin: touched.some(({ scope }) => scope === 'shared'),
          effects: [{ kind: 'erases' }],
        };
      },
      async run({ words }, { caller, plan }) {
        const { telltale, whole, parts } = await find(words, caller);
        const planned = (note: Place): boolean => z.array(z.string()).parse(plan).includes(uriOf(note));
        const subject = { telltale, whole: whole.filter(planned), parts: parts.filter(({ note }) => planned(note)) };
        const [deleted, changed] = [subject.whole.length, subject.parts.length];
        trash.forget(erasable(caller), telltale);
        const { messages, failure } = await forgetting.forget(subject, caller);
        const erased = messages > 0 ? ` Erased ${counted(messages, 'earlier message')}.` : '';
        const left = failure ? ` OpenViking may still hold it (${failure}). Call memory_forget when it is back.` : '';
        const text = `Deleted ${counted(deleted, 'note')}, and changed ${changed}.${erased}${left}`;
        return { text: `${text}\n${stillIn(subject, caller)}`.trim(), data: { deleted, changed } };
      },
    }),
  ];
}
