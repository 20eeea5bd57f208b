// Reads a zip or tar archive into memory, within bounds. Nothing of it is unpacked onto a disk.
import { Readable, Transform } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { fromBufferPromise } from 'yauzl';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';

const MAX_UNPACKED_MB = 64;
const MAX_ENTRIES = 20_000;
const MODE = { kind: 0o170000, file: 0o100000 };

export interface Entry {
  /** As the archive has it. */
  path: string;
  /** Unset for a link, a device or a pipe. */
  bytes?: Buffer;
}

function formatOf(bytes: Buffer): 'zip' | 'gzip' | 'tar' | undefined {
  if (bytes.toString('latin1', 0, 2) === 'PK') return 'zip';
  if (bytes.toString('hex', 0, 2) === '1f8b') return 'gzip';
  return bytes.toString('latin1', 257, 262) === 'ustar' ? 'tar' : undefined;
}

export const isArchive = (bytes: Buffer): boolean => formatOf(bytes) !== undefined;

/** All but the folders. */
export async function entriesOf(bytes: Buffer): Promise<Entry[]> {
  const format = formatOf(bytes);
  try {
    if (format === 'zip') return await zipEntries(bytes);
    return await tarEntries(
      format === 'gzip' ? createGunzip({ chunkSize: 2 ** 20 }).end(bytes) : Readable.from([bytes]),
    );
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`The archive is refused (${oneLine(describeError(error), 200)}). Pack the skill's folder again.`);
  }
}

function checkSize(entries: number, bytes: number): void {
  if (entries > MAX_ENTRIES || bytes > MAX_UNPACKED_MB * 2 ** 20)
    throw new Refusal(
      `That is too large: it unpacks to over ${MAX_UNPACKED_MB} MB or ${counted(MAX_ENTRIES, 'file')}. Give the skill's folder alone.`,
    );
}

/** The library refuses `..`, an absolute path, and a file that is larger than its entry says. */
async function zipEntries(bytes: Buffer): Promise<Entry[]> {
  const zip = await fromBufferPromise(bytes);
  const entries: Entry[] = [];
  let size = 0;
  for await (const entry of zip.eachEntry()) {
    checkSize(zip.entryCount, (size += entry.uncompressedSize));
    const path = entry.fileName;
    if (path.endsWith('/')) continue;
    // An archive from Windows has no mode.
    const kind = (entry.externalFileAttributes >>> 16) & MODE.kind || MODE.file;
    entries.push(kind === MODE.file ? { path, bytes: await buffer(await zip.openReadStreamPromise(entry)) } : { path });
  }
  return entries;
}

export async function tarEntries(tar: Readable): Promise<Entry[]> {
  const entries: Entry[] = [];
  let [count, size] = [0, 0];
  const bounded = Transform.from(async function* (chunks: AsyncIterable<Buffer>) {
    for await (const chunk of chunks) {
      checkSize(0, (size += chunk.length));
      yield chunk;
    }
  });
  const reader = extract().on('entry', ({ name: path, type }, stream, next) => {
    const keep = (bytes: Buffer): void => {
      checkSize(++count, 0);
      if (type !== 'directory') entries.push(type === 'file' ? { path, bytes } : { path });
      next();
    };
    buffer(stream)
      .then(keep)
      .catch((error: Error) => reader.destroy(error));
  });
  await pipeline(tar, bounded, reader);
  return entries;
}
