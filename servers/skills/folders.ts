// A skill's folder on the hub's disk.
import { randomUUID } from 'node:crypto';
import { lstatSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathInside, writeAtomically } from '../../hub/runtime/files.ts';
interface FileToWrite {
  path: string;
  text: string | Uint8Array;
}

/** The paths of its files, without hidden ones and links. */
export function pathsIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (entry.name.startsWith('.')) return [];
    if (entry.isDirectory()) return pathsIn(join(folder, entry.name)).map((path) => `${entry.name}/${path}`);
    return entry.isFile() ? [entry.name] : [];
  });
}

/** Changes these files, and leaves the others. */
export function changeFolder(folder: string, files: FileToWrite[], removed: string[]): void {
  for (const path of removed) rmSync(pathInside(folder, path), { force: true });
  for (const { path, text } of files) writeAtomically(pathInside(folder, path), text);
}

/** No turn sees a part of the new skill, or a mixture with the old. Of a folder that is a link, only the link goes. */
export function replaceFolder(folder: string, files: FileToWrite[]): void {
  // The library skips a folder whose name starts with a dot.
  const aside = (): string => join(dirname(folder), `.${randomUUID()}.tmp`);
  const [fresh, old] = [aside(), aside()];
  try {
    changeFolder(fresh, files, []);
    if (lstatSync(folder, { throwIfNoEntry: false })) renameSync(folder, old);
    if (files.length > 0) renameSync(fresh, folder);
  } finally {
    rmSync(fresh, { recursive: true, force: true });
  }
  rmSync(old, { recursive: true, force: true });
}
