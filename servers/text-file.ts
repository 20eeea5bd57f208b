import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync, type Stats } from 'node:fs';
import { Refusal } from '../hub/runtime/errors.ts';
import { counted } from '../hub/runtime/text.ts';

/** The bytes of a regular file. Refusals call it `label`, and so keep the hub's own paths to itself. */
export function readSmallFile(path: string, label: string, maxBytes: number): Buffer {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new Refusal(`${label} does not exist.`);
  if (!stats.isFile()) throw new Refusal(`${label} is not a file.`);
  if (stats.size > maxBytes) throw new Refusal(`${label} is over the size limit of ${counted(maxBytes, 'byte')}.`);
  return readFileSync(path);
}

/** Text that can be written back unchanged. */
export function readTextFile(path: string, label: string, maxBytes: number): string {
  const bytes = readSmallFile(path, label, maxBytes);
  if (bytes.includes(0) || !isUtf8(bytes)) throw new Refusal(`${label} is not UTF-8 text, so it cannot be read.`);
  return bytes.toString();
}

/** Changes when the file does. */
export function stampOf({ size, mtimeMs, ctimeMs }: Stats): string {
  return `${size} ${mtimeMs} ${ctimeMs}`;
}

/** `text` with its one `oldText` replaced. Refusals call it `label`. */
export function replacedOnce(text: string, oldText: string, newText: string, label: string): string {
  const pieces = text.split(oldText);
  if (pieces.length === 1) throw new Refusal(`old_text is not in ${label}. Read it, and copy the text exactly.`);
  if (pieces.length > 2)
    throw new Refusal(`old_text is in ${label} ${pieces.length - 1} times. Give more of the text around it.`);
  return pieces.join(newText);
}
