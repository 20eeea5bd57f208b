// Notes that the owner has deleted on the dashboard, with their versions. No turn lists, finds or reads them. Each lies
// in its scope's folder, under the time at which it was deleted.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Notes } from './notes.ts';
import type { Place } from './scopes.ts';
import type { Telltale } from './telltale.ts';

export interface Deleted {
  /** Where it was. */
  note: Place;
  atMs: number;
}

const stored = ({ note, atMs }: Deleted): Place => ({ ...note, path: `${atMs}/${note.path}` });

export class Trash {
  readonly #root: string;
  readonly #notes: Notes;
  readonly #deleted: Notes;

  constructor(memoryRoot: string, notes: Notes) {
    this.#root = join(memoryRoot, '.trash');
    this.#notes = notes;
    this.#deleted = new Notes(this.#root);
  }

  /** Newest first. */
  list(scopes: Place[]): Deleted[] {
    return scopes
      .flatMap((scope) => this.#deleted.list(scope))
      .flatMap((place) => {
        const [, at, path] = /^(\d+)\/(.+)/s.exec(place.path) ?? [];
        return path ? { note: { ...place, path }, atMs: Number(at) } : [];
      })
      .toSorted((a, b) => b.atMs - a.atMs);
  }

  has(deleted: Deleted): boolean {
    return this.#deleted.has(stored(deleted));
  }

  add(deleted: Deleted): void {
    this.#notes.move(deleted.note, stored(deleted), this.#deleted);
  }

  restore(deleted: Deleted): void {
    this.#deleted.move(stored(deleted), deleted.note, this.#notes);
    this.#tidy(deleted);
  }

  erase(deleted: Deleted): void {
    this.#deleted.delete(stored(deleted));
    this.#tidy(deleted);
  }

  /** What is forgotten must not come back with a note that is restored. */
  forget(scopes: Place[], { isIn, without }: Telltale): void {
    for (const deleted of this.list(scopes)) {
      const place = stored(deleted);
      const texts = [...this.#deleted.texts(place), this.#deleted.source(place)?.message?.text ?? ''];
      if (isIn(place.path.replace(/^.*\/|\.md$/g, ''))) this.erase(deleted);
      else if (texts.some(isIn)) this.#deleted.scrub(place, without, isIn);
    }
  }

  /** The names of folders tell something too. */
  #tidy({ note, atMs }: Deleted): void {
    if (this.#deleted.list({ ...note, path: String(atMs) }).length > 0) return;
    for (const part of ['', '.history'])
      rmSync(join(this.#root, part, note.folder, String(atMs)), { recursive: true, force: true });
  }
}
