import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { formatOf, HEAD_BYTES, refuseIfOversized } from '../../hub/documents/index.ts';

/** Whether this is a regular file that starts like a PDF or an Office file. */
export function isDocumentFile(path: string): boolean {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
  const head = Buffer.alloc(HEAD_BYTES);
  const file = openSync(path, 'r');
  try {
    readSync(file, head);
  } finally {
    closeSync(file);
  }
  return formatOf(head) !== undefined;
}

export function readDocumentFile(path: string, label: string): Promise<Buffer> {
  refuseIfOversized(statSync(path).size, label);
  return readFile(path);
}
