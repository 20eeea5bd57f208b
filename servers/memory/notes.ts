// Notes are Markdown files, and the files are the truth. Under `.history`, each has a folder for its source and versions.
import { hash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { z } from 'zod';
import { decodeText } from '../../hub/config/env-file.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { pathInside, writeAtomically } from '../../hub/runtime/files.ts';
import { parseJson } from '../../hub/runtime/text.ts';
import { isNameable, uriOf, type Place } from './scopes.ts';

export const MAX_NOTE_CHARS = 500_000;
/** Room for that many characters of any script, and for a longer note made by hand. */
const MAX_FILE_MIB = 4;
const KEPT_VERSIONS = 10;

const sourceSchema = z.object({
  at: z.string(),
  by: z.string(),
  chat: z.string().optional(),
  task: z.number().optional(),
  message: z.object({ id: z.number(), text: z.string() }).optional(),
  /** Outside data may have shaped it, so a turn that reads it has read outside data. */
  outside: z.boolean(),
  /** It was written after outside data, and no person saw it on a card. */
  unseen: z.boolean().optional(),
  /** Found by a search, but never put into a prompt unasked. */
  searchOnly: z.boolean().optional(),
  /** It is a conversation that says which of its messages hold the outside data. */
  marksMessages: z.boolean().optional(),
  /** The ids of the messages behind earlier writes. */
  earlier: z.array(z.number()).optional(),
  /** What the hub has put into it unasked, and from which words, for as long as the note says it. */
  learnt: z.array(z.object({ fact: z.string(), at: z.string(), said: z.string() })).optional(),
});
export type Source = z.infer<typeof sourceSchema>;
const recordSchema = z.object({ sha256: z.string() });

function readNoteFile(path: string): Buffer {
  if (statSync(path).size > MAX_FILE_MIB * 2 ** 20)
    throw new Refusal(`That note's file is over ${MAX_FILE_MIB} MiB. Split it by hand, or delete it.`);
  return readFileSync(path);
}

export class Notes extends EventEmitter<{ changed: [file: string] }> {
  readonly #root: string;

  constructor(root: string) {
    super();
    this.#root = root;
  }

  has(note: Place): boolean {
    // Every turn asks for pinned notes, and most are not there: one look settles that.
    return existsSync(join(this.#root, this.#file(note))) && statSync(this.#path(note)).isFile();
  }

  read(note: Place): string {
    return decodeText(readNoteFile(this.existing(note)));
  }

  /** Stands for the note's text, if there is such a note. */
  version(note: Place): string | undefined {
    return this.has(note) ? hash('sha256', readNoteFile(this.#path(note))).slice(0, 16) : undefined;
  }

  changedAt(note: Place): Date {
    return statSync(this.existing(note)).mtime;
  }

  /** The note as it was `back` writes ago. */
  previous(note: Place, back: number): string {
    const versions = this.versions(note);
    if (back > versions.length)
      throw new Refusal(`${uriOf(note)} has no such version. Earlier versions kept: ${versions.length}.`);
    return decodeText(readFileSync(this.#history(note, `${versions[back - 1]}.txt`)));
  }

  /** The numbers of the earlier versions, newest first. */
  versions(note: Place): number[] {
    const folder = this.#history(note, '');
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return names.flatMap((name) => (/^\d+\.txt$/.test(name) ? parseInt(name) : [])).toSorted((a, b) => b - a);
  }

  /** Where the hub's last write came from. A note made by hand has no source. */
  source(note: Place): Source | undefined {
    return sourceSchema.safeParse(this.#record(note)).data;
  }

  /** Whether the file differs from the hub's last write. */
  editedByHand(note: Place): boolean {
    return (
      recordSchema.safeParse(this.#record(note)).data?.sha256 !== hash('sha256', readNoteFile(this.existing(note)))
    );
  }

  /** The file that a write would make or replace. Refuses a place where there can be none. */
  writable(note: Place): string {
    if (!note.path.includes('.md/')) {
      const path = this.#path(note);
      if (!existsSync(path) || this.has(note)) return path;
    }
    throw new Refusal('A note and a folder cannot share a name. Let only the last part of the path end in .md.');
  }

  write(note: Place, content: string, source: Source): void {
    const path = this.writable(note);
    const old = this.has(note) ? readNoteFile(path) : undefined;
    if (old && !old.equals(Buffer.from(content))) this.#keep(note, old);
    const earlier = this.messagesBehind(note).slice(-KEPT_VERSIONS);
    const learnt = [...(this.source(note)?.learnt ?? []), ...(source.learnt ?? [])];
    this.#replace(note, content, { ...source, ...(earlier.length > 0 && { earlier }), learnt });
  }

  /** The note's text and then those of its earlier versions. A file that is too large to read has none. */
  texts(note: Place): string[] {
    if (statSync(this.existing(note)).size > MAX_FILE_MIB * 2 ** 20) return [];
    return [this.read(note), ...this.versions(note).map((_, at) => this.previous(note, at + 1))];
  }

  /** The ids of the messages that led to the note and to its earlier versions. */
  messagesBehind(note: Place): number[] {
    const { earlier = [], message } = this.source(note) ?? {};
    return [...new Set(message ? [...earlier, message.id] : earlier)];
  }

  /** Edits the note and its earlier versions, and keeps nothing of what goes. Its source loses each quote that is `gone`. */
  scrub(note: Place, edit: (text: string) => string, gone: (quote: string) => boolean): void {
    for (const [at, version] of this.versions(note).entries())
      writeAtomically(this.#history(note, `${version}.txt`), edit(this.previous(note, at + 1)));
    const source = this.source(note);
    const message = source?.message && gone(source.message.text) ? undefined : source?.message;
    const learnt = source?.learnt?.map((each) => (gone(each.said) ? { ...each, said: '' } : each));
    this.#replace(note, edit(this.read(note)), source && { ...source, message, learnt });
  }

  /** Its earlier versions go too: who deletes a note wants it forgotten. */
  delete(note: Place): void {
    const path = this.existing(note);
    rmSync(path);
    rmSync(this.#history(note, ''), { recursive: true, force: true });
    this.emit('changed', relative(this.#root, path));
  }

  /** Takes a note, with its source and versions, to a free place here or among other notes. */
  move(note: Place, to: Place, target: Notes = this): void {
    const [from, path] = [this.existing(note), target.writable(to)];
    const [history, moved] = [this.#history(note, ''), target.#history(to, '')];
    // The source is in both places while the note moves, so that a crash cannot leave outside data unmarked.
    rmSync(moved, { recursive: true, force: true });
    for (const each of [moved, path]) mkdirSync(dirname(each), { recursive: true, mode: 0o700 });
    if (existsSync(history)) cpSync(history, moved, { recursive: true });
    renameSync(from, path);
    rmSync(history, { recursive: true, force: true });
    this.emit('changed', relative(this.#root, from));
    target.emit('changed', relative(target.#root, path));
  }

  /** The notes in a folder and below it. Links are left out. */
  list(folder: Place): Place[] {
    const path = this.#path(folder);
    if (!existsSync(path)) return [];
    if (this.has(folder)) return [folder];
    return readdirSync(path, { withFileTypes: true }).flatMap((entry) => {
      const place = { ...folder, path: folder.path ? `${folder.path}/${entry.name}` : entry.name };
      if (!isNameable(entry.name)) return [];
      return entry.isDirectory() ? this.list(place) : entry.isFile() && entry.name.endsWith('.md') ? [place] : [];
    });
  }

  /** The note's file. Refuses a note that is not there. */
  existing(note: Place): string {
    if (!this.has(note)) throw new Refusal(`There is no note ${uriOf(note)}. memory_list shows the notes.`);
    return this.#path(note);
  }

  #replace(note: Place, content: string, source: Source | undefined): void {
    const path = this.#path(note);
    const learnt = source?.learnt?.filter(({ fact }) => content.includes(fact));
    const record = { ...source, learnt: learnt?.length ? learnt : undefined, sha256: hash('sha256', content) };
    // The source goes first, so that a crash cannot leave outside data unmarked.
    if (source) writeAtomically(this.#history(note, 'source.json'), `${JSON.stringify(record)}\n`);
    writeAtomically(path, content);
    this.emit('changed', relative(this.#root, path));
  }

  #keep(note: Place, content: Buffer): void {
    const versions = this.versions(note);
    writeAtomically(this.#history(note, `${(versions[0] ?? 0) + 1}.txt`), content);
    for (const version of versions.slice(KEPT_VERSIONS - 1)) rmSync(this.#history(note, `${version}.txt`));
  }

  #record(note: Place): unknown {
    const path = this.#history(note, 'source.json');
    return existsSync(path) ? parseJson(readFileSync(path, 'utf8')) : undefined;
  }

  #path(note: Place): string {
    return pathInside(this.#root, this.#file(note));
  }

  /** A URI has "é" as one character. A file that was copied from a Mac may have it as two. */
  #file({ folder, path }: Place): string {
    const file = `${folder}/${path}`;
    const decomposed = file.normalize('NFD');
    return decomposed === file || existsSync(join(this.#root, file)) || !existsSync(join(this.#root, decomposed))
      ? file
      : decomposed;
  }

  #history({ folder, path }: Place, name: string): string {
    return pathInside(this.#root, `.history/${folder}/${path.normalize('NFC')}/${name}`);
  }
}
