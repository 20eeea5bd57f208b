// A file's bytes become text. The parsers load only in a child process, so no document can stall the hub or fill its
// memory. Senders name files in many ways, so the content decides what a file is.
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { z } from 'zod';
import { decodeText } from '../config/env-file.ts';
import { Refusal } from '../runtime/errors.ts';
import { runIsolated } from '../runtime/isolated.ts';
import { oneLine } from '../runtime/text.ts';
import { LIMITS, LOCKED, SPLIT_IT } from './limits.ts';

/** As much of a file as `formatOf` looks at. */
export const HEAD_BYTES = 1024;

/** Exports leave a NUL or an end-of-file mark here and there. In a binary file, a tenth or more are control characters. */
const STRAY_CONTROLS = 0.02;
const PARSER = join(import.meta.dirname, 'parser.ts');
const READABLE = 'PDF, Word, Excel, PowerPoint and text files can be read.';

/**
 * The whole text of a PDF, Word, Excel, PowerPoint or plain text file. A `Refusal` starts with `label`, which is the
 * file's name or else its MIME type, and says why there is no text.
 */
export async function documentText(bytes: Uint8Array, label: string, signal: AbortSignal): Promise<string> {
  refuseIfOversized(bytes.length, label);
  try {
    return await textOf(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), signal);
  } catch (error) {
    if (!(error instanceof Refusal) || signal.aborted) throw error;
    throw new Refusal(`${oneLine(label, 200)} ${error.message}`);
  }
}

export function refuseIfOversized(sizeBytes: number, label: string): void {
  if (sizeBytes > LIMITS.fileMb * 2 ** 20)
    throw new Refusal(`${oneLine(label, 200)} is over ${LIMITS.fileMb} MB. ${SPLIT_IT}`);
}

/** Which container the first bytes announce. `ole` is that of Office before 2007, and of any with a password. */
export function formatOf(bytes: Uint8Array): 'pdf' | 'zip' | 'ole' | undefined {
  const head = Buffer.from(bytes.subarray(0, HEAD_BYTES)).toString('latin1');
  if (head.startsWith('PK\x03\x04')) return 'zip';
  if (head.startsWith('\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1')) return 'ole';
  // Readers take a PDF after a line of something else, such as a web server's warning.
  return /^(\xef\xbb\xbf)?%PDF-\d/m.test(head) ? 'pdf' : undefined;
}

async function textOf(bytes: Buffer, signal: AbortSignal): Promise<string> {
  if (bytes.length === 0) throw new Refusal('is empty.');
  const format = formatOf(bytes);
  if (format === undefined) {
    const text = plainText(bytes);
    if (text === undefined) throw new Refusal(`is neither text nor a document. ${READABLE}`);
    return text;
  }
  if (format === 'ole') throw new Refusal(whyNotOle(bytes));
  return runIsolated({
    module: PARSER,
    input: { format, bytes },
    output: z.string(),
    maxMemoryMb: LIMITS.memoryMb,
    tooLarge: `needs over ${LIMITS.memoryMb} MB of memory to be read, as a zip bomb would. ${SPLIT_IT}`,
    deadline: { afterMs: LIMITS.seconds * 1000, tooSlow: `takes over ${LIMITS.seconds} s to be read. ${SPLIT_IT}` },
    signal,
  });
}

/** Text in the encodings that people's programs save, or `undefined` for a binary file. */
export function plainText(bytes: Uint8Array): string | undefined {
  const text = decodeText(bytes);
  const start = stripVTControlCharacters(text.slice(0, 8000));
  const controls = start.match(/(?!\s)\p{Cc}/gu)?.length ?? 0;
  return controls > start.length * STRAY_CONTROLS ? undefined : text.replaceAll('\0', '');
}

function whyNotOle(bytes: Buffer): string {
  return bytes.includes('EncryptedPackage', 0, 'utf16le')
    ? LOCKED
    : 'is in an old Office format, such as .doc, .xls, .ppt or .msg. Save it as .docx, .xlsx, .pptx or PDF.';
}
