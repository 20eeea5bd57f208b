// Knows which paths under the memory folder may have changed, so that a search need not look at every file.
import { lstatSync, mkdirSync, readdirSync, statSync, watch, type FSWatcher } from 'node:fs';
import { basename, join } from 'node:path';
import { MINUTE_MS, type Clock } from '../../hub/runtime/clock.ts';
import { stampOf } from '../text-file.ts';
import { isNameable } from './scopes.ts';

/** Some mounts report no changes, so a search looks at everything when the last such look is this old. */
const FULL_LOOK_MS = MINUTE_MS;
const MAX_PENDING = 1000;

/** Paths are relative to the memory folder, which is itself ''. */
export class Changes {
  readonly #root: string;
  readonly #clock: Clock;
  readonly #watchers = new Map<string, FSWatcher>();
  readonly #pending = new Set(['']);
  readonly #onChange: () => void;
  #fullLookAt = 0;

  constructor(root: string, clock: Clock, onChange: () => void) {
    this.#root = root;
    this.#clock = clock;
    this.#onChange = onChange;
  }

  mark(path: string): void {
    this.#pending.add(this.#pending.size < MAX_PENDING ? path : '');
    this.#onChange();
  }

  /** The next search looks at everything. */
  forget(): void {
    this.#pending.add('');
  }

  /** The files and folders to look at again. */
  take(): string[] {
    const all = this.#pending.has('') || this.#clock.now() - this.#fullLookAt > FULL_LOOK_MS;
    const paths = all ? [''] : [...this.#pending];
    if (all) this.#fullLookAt = this.#clock.now();
    this.#pending.clear();
    return paths;
  }

  /** The notes at or under a path, each with a stamp that changes when it does. Its folders are watched from now on. */
  look(path: string): Map<string, string> {
    if (!path) mkdirSync(this.#root, { recursive: true, mode: 0o700 });
    this.unwatch(path);
    const stamps = new Map<string, string>();
    const visit = (relative: string): void => {
      const full = join(this.#root, relative);
      // The memory folder itself may be a link. Nothing in it may.
      const stats = (relative ? lstatSync : statSync)(full, { throwIfNoEntry: false });
      if (stats?.isFile() && relative.endsWith('.md')) stamps.set(relative, stampOf(stats));
      if (!stats?.isDirectory()) return;
      this.#watch(relative);
      for (const name of readdirSync(full)) if (isNameable(name)) visit(join(relative, name));
    };
    visit(path);
    return stamps;
  }

  unwatch(path: string): void {
    for (const [folder, watcher] of this.#watchers) {
      if (path && !`${folder}/`.startsWith(`${path}/`)) continue;
      watcher.close();
      this.#watchers.delete(folder);
    }
  }

  #watch(folder: string): void {
    const full = join(this.#root, folder);
    try {
      const watcher = watch(full, { persistent: false }, (_, name) => {
        // A folder that is moved or removed reports its own name.
        if (!name || name === basename(full)) this.mark(folder);
        else if (isNameable(name)) this.mark(join(folder, name));
      });
      watcher.on('error', () => this.mark(folder));
      this.#watchers.set(folder, watcher);
    } catch {
      // The system is out of watches, so every search looks at this folder.
      this.#pending.add(folder);
    }
  }
}
