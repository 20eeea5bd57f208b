import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { z } from 'zod';
import { writeAtomically } from '../runtime/files.ts';

const PRUNED_AT_ONCE = 100;

/** A file of a message: stored at `path`, or still on its platform under `ref`. */
export const messageFile = z.object({
  name: z.string(),
  mime: z.string(),
  sizeBytes: z.number().optional(),
  path: z.string().optional(),
  ref: z.string().optional(),
});
export type MessageFile = z.infer<typeof messageFile>;

/** The files that come with messages, in and out. Rows hold their paths relative to the data folder, which may move. */
export class Files {
  readonly #dataDir: string;

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
  }

  /** Returns the path to store. No part of it is chosen by a sender. */
  save(bytes: Uint8Array): string {
    const path = `files/${randomUUID()}`;
    writeAtomically(this.absolute(path), bytes);
    return path;
  }

  read(path: string): Promise<Buffer> {
    return readFile(this.absolute(path));
  }

  /** Each step looks at a few files, and yields how many it removed. */
  *prune(beforeMs: number, keptPaths: () => ReadonlySet<unknown>): Generator<number> {
    const folder = this.absolute('files');
    const paths = existsSync(folder) ? readdirSync(folder).map((name) => `files/${name}`) : [];
    while (paths.length > 0) {
      const kept = keptPaths();
      const old = paths.splice(-PRUNED_AT_ONCE).filter((path) => {
        const found = statSync(this.absolute(path), { throwIfNoEntry: false });
        return found?.isFile() && found.mtimeMs < beforeMs && !kept.has(path);
      });
      for (const path of old) rmSync(this.absolute(path), { force: true });
      yield old.length;
    }
  }

  absolute(path: string): string {
    return join(this.#dataDir, path);
  }
}

/** A name that is no path, hidden file or option, and means nothing to a shell or a header. It keeps its extension. */
export function safeName(written: string): string {
  const name = (written.split(/[/\\]/).at(-1) ?? '')
    .normalize('NFC')
    .replace(/[^\p{L}\p{N}\p{M}._-]+/gu, '_')
    .replace(/\.{2,}/g, '.')
    .replace(/^[._-]+/, '');
  const extension = /^\.\w{1,10}$/.test(extname(name)) ? extname(name) : '';
  // Fifty characters fit a file system's 255 bytes in any script.
  const stem = Array.from(name.slice(0, name.length - extension.length)).slice(0, 50);
  return (stem.join('') || 'file') + extension;
}

/** The declared type without its parameters or, where that says nothing, the one that the name suggests. */
export async function typeOf(name: string, declared = ''): Promise<string> {
  const unknown = 'application/octet-stream';
  const [type = unknown] = /^[\w.+-]+\/[\w.+-]+/.exec(declared.toLowerCase()) ?? [];
  if (type !== unknown) return type === 'image/jpg' ? 'image/jpeg' : type;
  // The extension of TypeScript is registered for a kind of video.
  return name.endsWith('.ts') ? 'text/plain' : ((await import('mime')).default.getType(name) ?? unknown);
}
