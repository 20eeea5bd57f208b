// A backup leaves the hub room to work: it is refused, or broken off, before a disk gets full.
import { statfsSync } from 'node:fs';
import { Refusal } from '../../hub/runtime/errors.ts';

const MOST_RESERVED_BYTES = 2 * 2 ** 30;
const LOOK_EVERY_BYTES = 2 ** 20;

/** What may still be written there. A tenth of the disk stays free, or 2 GB of a large one. */
export function roomIn(folder: string): number {
  const { bavail, blocks, bsize } = statfsSync(folder);
  return bavail * bsize - Math.min(MOST_RESERVED_BYTES, (blocks * bsize) / 10);
}

export function demandRoom(folder: string, bytes: number): void {
  if (roomIn(folder) < bytes)
    throw new Refusal(
      `The backup would nearly fill the disk of ${folder}. Free some space, or set BACKUP_DIR to a folder on another disk.`,
    );
}

/** A step of a pipeline that writes into `folder`, for data whose size is not known beforehand. */
export function whileRoomIn(
  folder: string,
  { leaveRoom }: { leaveRoom?: boolean },
): (chunks: AsyncIterable<Buffer>) => AsyncGenerator<Buffer> {
  return async function* (chunks) {
    let unseenBytes = 0;
    for await (const chunk of chunks) {
      unseenBytes += chunk.length;
      if (leaveRoom && unseenBytes >= LOOK_EVERY_BYTES) {
        demandRoom(folder, LOOK_EVERY_BYTES);
        unseenBytes = 0;
      }
      yield chunk;
    }
  };
}
