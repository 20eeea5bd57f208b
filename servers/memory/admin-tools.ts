// What the owner's editor needs beside the memory tools: folders, saves that overwrite nothing unseen, and the trash.
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted } from '../../hub/runtime/text.ts';
import { pageInput } from '../paging.ts';
import { MAX_NOTE_CHARS } from './notes.ts';
import { noteOf, placeOf, reachOf, uriOf, type Place } from './scopes.ts';
import { save, sourceOf, type ToolDeps } from './tools.ts';
import type { Deleted, Trash } from './trash.ts';

const LISTED_A_PAGE = 100;
const uri = z.string();
const version = z.string().describe('As memory_read gave it');
const common = { needs: 'operator' } as const;
const byName = new Intl.Collator('en', { numeric: true }).compare;

export function noteAdminTools(deps: ToolDeps, trash: Trash): BuiltinTool[] {
  return [...listingTools(deps), ...editingTools(deps, trash), ...trashTools(deps, trash)];
}

function listingTools({ notes }: ToolDeps): BuiltinTool[] {
  /** A folder's own notes, and how many each folder in it holds. */
  const contents = (folder: Place): { own: Place[]; folders: { uri: string; notes: number }[] } => {
    const prefix = folder.path && `${folder.path}/`;
    const inner = Map.groupBy(notes.list(folder), ({ path }) => /^[^/]*\//.exec(path.slice(prefix.length))?.[0]);
    const folders = [...inner].flatMap(([name, all]) =>
      name ? { uri: uriOf({ ...folder, path: prefix + name }), notes: all.length } : [],
    );
    return {
      own: (inner.get(undefined) ?? []).toSorted((a, b) => byName(a.path, b.path)),
      folders: folders.toSorted((a, b) => byName(a.uri, b.uri)),
    };
  };
  return [
    tool({
      ...common,
      name: 'notes',
      description: 'List one folder of notes or, without one, the top folders.',
      input: z.object({ folder: uri.optional(), page: pageInput }),
      effect: 'reads',
      run({ folder, page: wanted = 1 }, { caller }) {
        const { own, folders } = folder
          ? contents(placeOf(folder, caller))
          : { own: [], folders: reachOf(caller).map((each) => ({ uri: uriOf(each), notes: notes.list(each).length })) };
        const pages = Math.max(1, Math.ceil(own.length / LISTED_A_PAGE));
        const page = Math.min(wanted, pages);
        const listed = own
          .slice((page - 1) * LISTED_A_PAGE, page * LISTED_A_PAGE)
          .map((note) => ({ uri: uriOf(note), changed: notes.changedAt(note).toISOString() }));
        const lines = [
          ...folders.map((each) => `${each.uri} (${counted(each.notes, 'note')})`),
          ...listed.map((each) => each.uri),
          ...(pages > 1 ? [`Page ${page} of ${pages}.`] : []),
        ];
        return { text: lines.join('\n') || 'No notes.', data: { folders, notes: listed, page, pages } };
      },
    }),
    tool({
      ...common,
      name: 'note_version',
      description: "Give a note's version, which changes when its text does.",
      input: z.object({ uri }),
      effect: 'reads',
      run(input, { caller }) {
        const note = noteOf(input.uri, caller);
        const now = notes.version(note);
        return { text: now ?? 'There is no such note.', data: { uri: uriOf(note), version: now } };
      },
    }),
  ];
}

function editingTools(deps: ToolDeps, trash: Trash): BuiltinTool[] {
  const { notes, clock } = deps;
  const unchanged = (written: string, seen: string | undefined, caller: Caller): Place => {
    const note = noteOf(written, caller);
    const now = notes.version(note);
    if (now === seen) return note;
    if (!seen) throw new Refusal(`There is already a note ${note.path}. Pick another name, or edit that one.`);
    throw new Refusal(`This note has been ${now ? 'changed' : 'deleted'} since you opened it, so nothing was done.`);
  };
  return [
    tool({
      ...common,
      name: 'note_save',
      description: 'Save a note, unless it has changed since that version. Without a version, make a new one.',
      input: z.object({ uri, content: z.string().max(MAX_NOTE_CHARS), version: version.optional() }),
      effect: 'changes',
      run(input, context) {
        const note = unchanged(input.uri, input.version, context.caller);
        // The owner has had the text before them, but a stranger's words in it are still a stranger's.
        const { outside = false, searchOnly, marksMessages } = (input.version && notes.source(note)) || {};
        const source = { ...sourceOf(deps, context), outside, searchOnly, marksMessages };
        const { text, data } = save(notes, note, input.content, source);
        return { text, data: { ...data, version: notes.version(note) } };
      },
    }),
    tool({
      ...common,
      name: 'note_move',
      description: 'Rename a note, or move it to another folder under the same top folder, with its versions.',
      input: z.object({ uri, to: uri }),
      effect: 'changes',
      run(input, { caller }) {
        const [note, to] = [noteOf(input.uri, caller), unchanged(input.to, undefined, caller)];
        // Its earlier versions and its source would reach readers for whom they were not written.
        if (note.folder !== to.folder)
          throw new Refusal('A note stays under its top folder. For another one, copy its text into a new note.');
        notes.move(note, to);
        return { text: `Moved it to ${to.path}.`, data: { uri: uriOf(to) } };
      },
    }),
    tool({
      ...common,
      name: 'note_delete',
      description: 'Move a note to the trash, where no agent finds it.',
      input: z.object({ uri, version: version.optional() }),
      effect: 'changes',
      run(input, { caller }) {
        const note = input.version ? unchanged(input.uri, input.version, caller) : noteOf(input.uri, caller);
        trash.add({ note, atMs: clock.now() });
        return { text: `${note.path} is in the trash.`, data: { uri: uriOf(note) } };
      },
    }),
  ];
}

function trashTools({ notes, index }: ToolDeps, trash: Trash): BuiltinTool[] {
  const input = z.object({ uri, deleted: z.iso.datetime().describe('As admin_trash gave it') });
  const find = (given: z.infer<typeof input>, caller: Caller): Deleted => {
    const found = { note: noteOf(given.uri, caller), atMs: Date.parse(given.deleted) };
    if (!trash.has(found)) throw new Refusal('That note is no longer in the trash.');
    return found;
  };
  return [
    tool({
      ...common,
      name: 'trash',
      description: 'List the notes in the trash.',
      input: z.object({}),
      effect: 'reads',
      run(_, { caller }) {
        const listed = trash
          .list(reachOf(caller))
          .map(({ note, atMs }) => ({ uri: uriOf(note), deleted: new Date(atMs).toISOString() }));
        const lines = listed.map((each) => `${each.deleted} ${each.uri}`);
        return { text: lines.join('\n') || 'The trash is empty.', data: { notes: listed } };
      },
    }),
    tool({
      ...common,
      name: 'note_restore',
      description: 'Take a note out of the trash.',
      input,
      effect: 'changes',
      run(given, { caller }) {
        const found = find(given, caller);
        const { note } = found;
        if (notes.has(note))
          throw new Refusal(`There is a newer note ${note.path}. Rename or delete that one, then restore this one.`);
        trash.restore(found);
        return { text: `Restored ${note.path}.`, data: { uri: uriOf(note) } };
      },
    }),
    tool({
      ...common,
      name: 'note_erase',
      description: 'Delete a note in the trash for good, with its versions.',
      input,
      effect: 'destructive',
      async run(given, { caller }) {
        const found = find(given, caller);
        trash.erase(found);
        await index.purge();
        return { text: `Deleted ${found.note.path} for good.`, data: { uri: uriOf(found.note) } };
      },
    }),
  ];
}
