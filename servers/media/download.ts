// A file or an HLS stream from the web. The hub fetches every byte itself, so the address rule holds for all that a
// playlist names, and ffmpeg never sees a playlist.
import { createDecipheriv } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { appendFile, open, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unescape } from 'node:querystring';
import { pipeline } from 'node:stream/promises';
import { parse, setOptions, type types } from 'hls-parser';
import { siteOf } from '../../hub/access/addresses.ts';
import { safeName } from '../../hub/queue/files.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { request, unpacked, type RequestOptions } from '../web-request.ts';
import type { ConvertInput } from './arguments.ts';
import type { Source } from './encode.ts';

const MAX_MB = { all: 2048, segment: 128, playlist: 8 };
const MAX_SEGMENTS = 5000;
/** A larger picture would only be scaled down again. */
const ENOUGH_PIXELS = 1920 * 1080;

// Real playlists break small rules, which the parser would print.
setOptions({ silent: true });

type Part = Omit<ConvertInput, 'source'>;

export async function download(start: URL, part: Part, folder: string, options: RequestOptions): Promise<Source> {
  const fetcher = new Fetcher(folder, options);
  const { path, url } = await fetcher.toFile(start, 'source', MAX_MB.all);
  const name = safeName(unescape(start.pathname.replace(/\/$/, '')));
  const head = await headOf(path);
  if (head.startsWith('<'))
    throw new Refusal(`${start.href} is a web page. Give the address of the video, audio or image file itself.`);
  if (!head.startsWith('#EXTM3U')) return { name, tracks: [{ path, fromSeconds: 0 }] };
  if ((await stat(path)).size > MAX_MB.playlist * 2 ** 20) throw tooLarge(url, MAX_MB.playlist);
  const top = { playlist: parsed(await readFile(path)), url };
  return { name, ...(await fetchStream(top, part, fetcher)) };
}

async function headOf(path: string): Promise<string> {
  await using file = await open(path);
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(256) });
  return buffer.toString('utf8', 0, bytesRead).trimStart();
}

function parsed(bytes: Buffer): types.MasterPlaylist | types.MediaPlaylist {
  return parse(bytes.toString().trim());
}

interface Located<Playlist> {
  playlist: Playlist;
  url: URL;
}

async function fetchStream(
  top: Located<ReturnType<typeof parsed>>,
  part: Part,
  fetcher: Fetcher,
): Promise<Omit<Source, 'name'>> {
  const lists: Located<types.MediaPlaylist>[] = [];
  if (!top.playlist.isMasterPlaylist) lists.push({ ...top, playlist: top.playlist });
  else
    for (const uri of chosenFrom(top.playlist)) {
      const { bytes, url } = await fetcher.named(uri, top.url, MAX_MB.playlist);
      const playlist = parsed(bytes);
      if (!playlist.isMasterPlaylist) lists.push({ playlist, url });
    }
  const { segments = [], endlist } = lists[0]?.playlist ?? {};
  const seconds = segments.reduce((sum, { duration }) => sum + duration, 0);
  if (!(seconds > 0)) throw new Refusal(`The playlist ${top.url.href} names nothing to play. Check the address.`);
  const isImage = part.format === 'jpg' || part.format === 'png';
  // The picture of a live stream is its latest.
  const defaultStart = isImage && !endlist ? seconds - (segments.at(-1)?.duration ?? 0) : undefined;
  const from = part.start ?? defaultStart ?? 0;
  if (from >= seconds) throw new Refusal(`The stream ends at ${seconds.toFixed(1)} s. Give an earlier start.`);
  const to = isImage ? from + 2 : (part.end ?? Infinity);
  const tracks = [];
  for (const [index, list] of lists.entries()) tracks.push(await fetchTrack(list, from, to, `track-${index}`, fetcher));
  return { tracks, seconds, defaultStart };
}

/** The best variant's playlist and, where its sound comes apart, that one's. */
function chosenFrom({ variants }: types.MasterPlaylist): string[] {
  const ranked = variants.filter(({ isIFrameOnly }) => !isIFrameOnly).toSorted((a, b) => b.bandwidth - a.bandwidth);
  const modest = ranked.find(({ resolution }) => resolution && resolution.width * resolution.height <= ENOUGH_PIXELS);
  const variant = modest ?? ranked[0];
  const sound = variant?.audio.find(({ isDefault }) => isDefault) ?? variant?.audio[0];
  return [...new Set([variant?.uri, sound?.uri])].filter((uri) => uri !== undefined);
}

/** Segments are made to be played one after another, so those of the wanted time become one file. */
async function fetchTrack(
  { playlist, url }: Located<types.MediaPlaylist>,
  from: number,
  to: number,
  name: string,
  fetcher: Fetcher,
): Promise<Source['tracks'][number]> {
  let time = 0;
  const timed = playlist.segments.map((segment) => ({ segment, begins: time, ends: (time += segment.duration) }));
  const wanted = timed.filter(({ segment, begins, ends }) => segment.uri && !segment.gap && ends > from && begins < to);
  const [first] = wanted;
  if (!first) throw new Refusal('The stream has nothing at that time. Give another start.');
  if (wanted.length > MAX_SEGMENTS) throw new Refusal('That much of the stream is too long. Give a start and an end.');
  const { map } = first.segment;
  if (wanted.some(({ segment }) => JSON.stringify(segment.map) !== JSON.stringify(map)))
    throw new Refusal('The stream changes its encoding within that time. Ask for a shorter part.');
  const path = join(fetcher.folder, name);
  if (map) await appendFile(path, (await fetcher.named(map.uri, url, MAX_MB.segment, map.byterange)).bytes);
  const keys = new Map<string, Buffer>();
  for (const { segment } of wanted) {
    const { method = 'NONE', uri = '', iv } = segment.key ?? {};
    if (method !== 'NONE' && method !== 'AES-128')
      throw new Refusal('The stream is copy-protected, and cannot be read.');
    const { bytes } = await fetcher.named(segment.uri, url, MAX_MB.segment, segment.byterange);
    if (method === 'AES-128' && !keys.has(uri)) keys.set(uri, (await fetcher.named(uri, url, 1)).bytes);
    const key = method === 'AES-128' ? keys.get(uri) : undefined;
    await appendFile(path, key ? decrypted(bytes, key, iv, segment.mediaSequenceNumber) : bytes);
  }
  return { path, fromSeconds: first.begins };
}

function decrypted(bytes: Buffer, key: Buffer, iv: ArrayBuffer | undefined, sequenceNumber: number): Buffer {
  try {
    const vector = iv ? new Uint8Array(iv) : Buffer.from(sequenceNumber.toString(16).padStart(32, '0'), 'hex');
    const cipher = createDecipheriv('aes-128-cbc', key, vector);
    return Buffer.concat([cipher.update(bytes), cipher.final()]);
  } catch {
    throw new Refusal("The stream's key does not fit its segments. It may need a login.");
  }
}

/** All requests of one call, which share one limit. */
class Fetcher {
  readonly folder: string;
  readonly #options: RequestOptions;
  #bytes = 0;

  constructor(folder: string, options: RequestOptions) {
    this.folder = folder;
    this.#options = options;
  }

  /** What a playlist names. It counts as a link on that playlist's page. */
  async named(uri: string, base: URL, maxMb: number, range?: types.Byterange): Promise<{ bytes: Buffer; url: URL }> {
    const named = URL.parse(uri, base.href);
    if (named?.protocol !== 'http:' && named?.protocol !== 'https:')
      throw new Refusal(`The playlist names "${oneLine(uri, 200)}", which is not a web address. It is not opened.`);
    const { stayOn } = this.#options;
    if (stayOn && siteOf(named) !== stayOn)
      throw new Refusal(
        `The playlist leads to another site, ${named.host}. That is followed only if a person gives the playlist's address.`,
      );
    const offset = Math.max(0, range?.offset ?? 0);
    const headers = range && { range: `bytes=${offset}-${offset + range.length - 1}` };
    const { path, url, partial } = await this.toFile(named, 'part', maxMb, headers);
    const bytes = await readFile(path);
    return { bytes: range && !partial ? bytes.subarray(offset, offset + range.length) : bytes, url };
  }

  async toFile(
    start: URL,
    name: string,
    maxMb: number,
    headers?: Record<string, string>,
  ): Promise<{ path: string; url: URL; partial: boolean }> {
    const path = join(this.folder, name);
    const limit = Math.min(this.#bytes + maxMb * 2 ** 20, MAX_MB.all * 2 ** 20);
    const refusal = (): Refusal => tooLarge(start, limit < MAX_MB.all * 2 ** 20 ? maxMb : MAX_MB.all);
    const count = (chunk: Buffer): Buffer => {
      if ((this.#bytes += chunk.length) > limit) throw refusal();
      return chunk;
    };
    try {
      return await request(start, { ...this.#options, headers }, async (response, url) => {
        if (this.#bytes + Number(response.headers['content-length']) > limit) throw refusal();
        await pipeline(unpacked(response).map(count), createWriteStream(path));
        return { path, url, partial: response.statusCode === 206 };
      });
    } catch (error) {
      if (error instanceof Refusal) throw error;
      throw new Refusal(
        `${start.href} could not be fetched (${describeError(error)}). Check the address, or try later.`,
      );
    }
  }
}

function tooLarge(url: URL, megabytes: number): Refusal {
  return new Refusal(
    `${url.href} is too large: the limit is ${megabytes} MB. Try a smaller version, or a shorter part of a stream.`,
  );
}
