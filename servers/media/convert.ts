import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Caller } from '../../hub/access/caller.ts';
import type { ToolContext, ToolOutput } from '../../hub/gateway/builtin.ts';
import { platformOf } from '../../hub/runtime/address.ts';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { handOver, type MadeFile } from '../made-file.ts';
import { withinTime } from '../time-limit.ts';
import type { ConvertInput } from './arguments.ts';
import type { MediaDeps } from './deps.ts';
import { encode } from './encode.ts';
import { fetchSource } from './sources.ts';
import { MAX_FILE_BYTES } from '../../hub/runtime/files.ts';

const TIMEOUT_MS = 10 * MINUTE_MS;

export async function convert(deps: MediaDeps, input: ConvertInput, context: ToolContext): Promise<ToolOutput> {
  const { note, ...file } = await converted(deps, input, context);
  const output = handOver(deps, context.caller, file);
  const { width, height, durationMs } = file;
  const seconds = durationMs && durationMs / 1000;
  const measures = [width && `${width}×${height}`, seconds && `${seconds.toFixed(1)} s`].filter(Boolean).join(', ');
  const text = [output.text, `It measures ${measures}.`, note].filter(Boolean).join(' ');
  return { ...output, text, data: { ...output.data, width, height, seconds } };
}

export function converted(deps: MediaDeps, input: ConvertInput, context: ToolContext): ReturnType<typeof encode> {
  const { ffmpeg, clock } = deps;
  const limit = { what: 'Fetching and converting it', timeoutMs: TIMEOUT_MS, clock, signal: context.signal };
  return withinTime(limit, (signal) =>
    ffmpeg.inScratch(async (folder) => {
      const source = await fetchSource(deps, input, { ...context, signal, folder });
      return encode(ffmpeg, source, { ...input, maxBytes: maxBytesFor(deps, context.caller) }, { folder, signal });
    }),
  );
}

/** What a service has made, in a format that chats play. */
export function transcoded(
  deps: MediaDeps,
  { name, bytes }: Pick<MadeFile, 'name' | 'bytes'>,
  { format, chat, signal }: Pick<ConvertInput, 'format'> & { chat?: string; signal: AbortSignal },
): Promise<MadeFile> {
  const { ffmpeg, clock } = deps;
  return withinTime({ what: 'Converting it', timeoutMs: TIMEOUT_MS, clock, signal }, (inTime) =>
    ffmpeg.inScratch(async (folder) => {
      const path = join(folder, 'source');
      await writeFile(path, bytes);
      const wanted = { format, maxBytes: maxBytesFor(deps, { chat }) };
      return encode(ffmpeg, { name, tracks: [{ path, fromSeconds: 0 }] }, wanted, { folder, signal: inTime });
    }),
  );
}

function maxBytesFor({ channels }: MediaDeps, { chat = '' }: Pick<Caller, 'chat'>): number {
  return channels.get(platformOf(chat))?.maxFileBytes ?? MAX_FILE_BYTES;
}
