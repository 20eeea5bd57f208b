// A backup is a gzipped tar: a manifest first, then data/ and workspaces/GROUP.tar. It holds plain files only.
import { closeSync, fsyncSync, mkdirSync, openSync, readSync, utimesSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip, gunzipSync } from 'node:zlib';
import { extract, pack, type Headers, type Pack } from 'tar-stream';
import { errorCode, Refusal } from '../../hub/runtime/errors.ts';

export const MANIFEST = 'hubbub-backup.json';
export const FORMAT = 1;
/** The manifest and an entry's header are held in memory. */
const MAX_HEAD_BYTES = 2 ** 20;
/** A larger size does not fit a tar header, and tar-stream would write a wrong one. */
const MAX_HEADER_BYTES = 8 ** 11 - 1;

export interface Member {
  /** Its path in the archive. */
  name: string;
  path: string;
}

/** A file that has gone since it was listed is left out. */
export async function writeArchive(
  members: Iterable<Member>,
  output: Writable,
  guard: (chunks: AsyncIterable<Buffer>) => AsyncIterable<Buffer> = (chunks) => chunks,
): Promise<void> {
  const archive = pack();
  const fill = async (): Promise<void> => {
    for (const member of members) await add(archive, member);
    archive.finalize();
  };
  await Promise.all([pipeline(archive, createGzip(), guard, output), fill()]).catch((error: unknown) => {
    // A full disk also breaks off the file that was being read, and is the cause worth naming.
    throw output.errored && ('syscall' in output.errored || output.errored instanceof Refusal) ? output.errored : error;
  });
}

/** The hub replaces a file rather than changing it, so an open one stays whole. */
async function add(archive: Pack, { name, path }: Member): Promise<void> {
  await using file = await open(path).catch((error: unknown) =>
    errorCode(error) === 'ENOENT' ? undefined : Promise.reject(error),
  );
  if (!file) return;
  const { size, mtime, mode } = await file.stat();
  const header = { name, size, mtime, mode: privateMode(mode), pax: size > MAX_HEADER_BYTES ? { size } : undefined };
  const content = size > 0 ? file.createReadStream({ end: size - 1, autoClose: false }) : Readable.from([]);
  await new Promise<void>((resolve, reject) => {
    const done = (error?: Error | null): void =>
      error ? reject(new Refusal(`${path} changed while it was read. Try again.`)) : resolve();
    content.on('error', reject).pipe(archive.entry(header, done));
  });
  content.destroy();
}

function privateMode(mode = 0): number {
  return 0o600 | (mode & 0o100);
}

/** Unpacks into a new folder. It rejects unless the whole archive has been read and its checksum holds. */
export async function unpackArchive(input: Readable, folder: string): Promise<void> {
  const archive = extract();
  let first = true;
  let headBytes = 0;
  // Files are written synchronously, so nothing is still being written once this has rejected.
  const guarded = (work: () => void): void => {
    try {
      work();
    } catch (error) {
      archive.destroy(error instanceof Error ? error : undefined);
    }
  };
  archive.on('entry', (header, content, next) =>
    guarded(() => {
      if (first && header.name !== MANIFEST) throw new Error('it does not begin as one');
      first = false;
      headBytes = 0;
      const path = join(folder, checkedName(header));
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      const file = openSync(path, 'wx', privateMode(header.mode));
      const finish = (): void => {
        fsyncSync(file);
        closeSync(file);
        if (header.mtime) utimesSync(path, header.mtime, header.mtime);
        next();
      };
      content.on('data', (chunk: Buffer) => {
        if (header.name !== MANIFEST) headBytes = 0;
        guarded(() => writeFileSync(file, chunk));
      });
      content.on('end', () => guarded(finish));
    }),
  );
  async function* measured(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      headBytes += chunk.length;
      if (headBytes > MAX_HEAD_BYTES) throw new Error('its manifest or a header is over 1 MiB');
      yield chunk;
    }
  }
  await pipeline(input, createGunzip(), measured, archive);
}

function checkedName({ name, type }: Headers): string {
  const known = name === MANIFEST || name.startsWith('data/') || /^workspaces\/[^/]+\.tar$/.test(name);
  if (!known || name.split('/').some((segment) => ['', '.', '..'].includes(segment)))
    throw new Error(`the path ${JSON.stringify(name)} leads out of the data folder`);
  if (type !== 'file') throw new Error(`${JSON.stringify(name)} is not a plain file`);
  return name;
}

/** Whether the file begins as a backup does. */
export function isBackup(path: string): boolean {
  return beginsWithManifest(path, (head) => gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }));
}

export function isUnzippedBackup(path: string): boolean {
  return beginsWithManifest(path, (head) => head);
}

function beginsWithManifest(path: string, unzip: (head: Buffer) => Buffer): boolean {
  const head = Buffer.alloc(4096);
  try {
    const file = openSync(path, 'r');
    const length = readSync(file, head);
    closeSync(file);
    return unzip(head.subarray(0, length)).toString('latin1', 0, MANIFEST.length) === MANIFEST;
  } catch {
    return false;
  }
}
