// From local files to one that a chat can play. Every argument of ffmpeg's is written here, from numbers.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { MadeFile } from '../made-file.ts';
import type { ConvertInput, Format } from './arguments.ts';
import { reading, type Contents, type Ffmpeg } from './ffmpeg.ts';

export interface Source {
  name: string;
  /** A stream's picture and sound can come apart. `fromSeconds` is where in the whole a file begins. */
  tracks: { path: string; fromSeconds: number }[];
  /** Of the whole, where the tracks are only a part. */
  seconds?: number;
  /** Where to start, if the caller does not say. */
  defaultStart?: number;
}

export interface Wanted extends Omit<ConvertInput, 'source'> {
  maxBytes: number;
}

interface Output {
  mime: string;
  kind: 'video' | 'animation' | 'image' | 'audio';
  options: string;
  /** The most bits a second that its sound gets, where that can be chosen. */
  soundBits?: number;
}

const OUTPUTS: Record<Format, Output> = {
  mp4: {
    mime: 'video/mp4',
    kind: 'video',
    options: '-c:v libx264 -preset veryfast -crf 23 -pix_fmt yuv420p -c:a aac -ac 2 -movflags +faststart -f mp4',
    soundBits: 128_000,
  },
  webm: {
    mime: 'video/webm',
    kind: 'video',
    options: '-c:v libvpx-vp9 -deadline realtime -cpu-used 6 -crf 32 -pix_fmt yuv420p -c:a libopus -ac 2 -f webm',
    soundBits: 96_000,
  },
  gif: { mime: 'image/gif', kind: 'animation', options: '-f gif' },
  jpg: { mime: 'image/jpeg', kind: 'image', options: '-frames:v 1 -c:v mjpeg -q:v 3 -f image2pipe' },
  png: { mime: 'image/png', kind: 'image', options: '-frames:v 1 -c:v png -f image2pipe' },
  mp3: { mime: 'audio/mpeg', kind: 'audio', options: '-c:a libmp3lame -f mp3', soundBits: 160_000 },
  m4a: { mime: 'audio/mp4', kind: 'audio', options: '-c:a aac -movflags +faststart -f ipod', soundBits: 128_000 },
  ogg: { mime: 'audio/ogg', kind: 'audio', options: '-c:a libopus -ac 1 -ar 48000 -f ogg', soundBits: 32_000 },
  wav: { mime: 'audio/wav', kind: 'audio', options: '-c:a pcm_s16le -f wav' },
};

/** The share of the size limit that is aimed at. The rest is for the container, and for the encoder's error. */
const AIM = 0.88;
const LEAST_BITS = { sound: 32_000, picture: 100_000 };
const MOST_PICTURE_BITS = 8_000_000;
/** A jump in a transport stream can land between key frames, so it goes to this long before the start. */
const RUN_UP_SECONDS = 15;
/** How much shorter than planned a whole result can be. */
const SLACK_SECONDS = 2;
const MAX_GIF_SECONDS = 60;
const WAVEFORM_LEVELS = 100;

type Track = Source['tracks'][number] & Contents;

export async function encode(
  ffmpeg: Ffmpeg,
  source: Source,
  wanted: Wanted,
  { folder, signal }: { folder: string; signal: AbortSignal },
): Promise<MadeFile & { note?: string }> {
  const tracks: Track[] = [];
  for (const track of source.tracks) {
    const contents = await ffmpeg.probe(track.path, signal);
    if (!contents)
      throw new Refusal(
        `${source.name} is no video, audio or image that ffmpeg can read. A playlist is opened only by its web address.`,
      );
    tracks.push({ ...track, ...contents });
  }
  const { format, args, start, length, note } = plan(source, tracks, wanted);
  const path = join(folder, randomUUID());
  // Past the limit it stops, and the file is refused below.
  await ffmpeg.run([...args, '-fs', String(wanted.maxBytes + 1), `file:${path}`], signal);
  const bytes = existsSync(path) ? await readFile(path) : Buffer.alloc(0);
  if (bytes.length > wanted.maxBytes)
    throw new Refusal(
      `The result is over ${megabytes(wanted)}. Ask for a shorter part, a smaller width or another format.`,
    );
  const made = await ffmpeg.probe(path, signal);
  const { mime, kind } = OUTPUTS[format];
  // A thumbnail's usual moment lies after the only frame of a still GIF.
  if (!made && wanted.start === undefined && start > 0)
    return encode(ffmpeg, source, { ...wanted, start: 0 }, { folder, signal });
  if (!made || (kind !== 'image' && !made.seconds))
    throw new Refusal(`Nothing of ${source.name} lies at that time. Give an earlier start.`);
  if (kind === 'video' && !made.picture)
    throw new Refusal(`${source.name} has no picture at that time. Give an earlier start, or ask for an audio format.`);
  const { seconds, width, height } = made;
  // ffmpeg ends well on a file that was cut off.
  const lacking =
    seconds && length && seconds < length - SLACK_SECONDS
      ? `That is less than the ${length.toFixed(1)} s expected: ${source.name} breaks off early, and may be incomplete.`
      : undefined;
  const voice = format === 'ogg' ? { waveform: await waveformOf(ffmpeg, path, signal) } : undefined;
  const name = nameOf(source, wanted, format);
  return {
    name,
    mime,
    bytes,
    width,
    height,
    durationMs: seconds && Math.round(seconds * 1000),
    voice,
    note: lacking ?? note,
  };
}

/** Never the source's own name, which a later call must still find the source by. */
function nameOf({ name }: Source, { start = 0, end }: Wanted, format: Format): string {
  const stem = name.replace(/\.\w{1,5}$/, '').slice(0, 36);
  const part = start > 0 || end ? `-${[start, end ?? []].flat().map(Math.round).join('-')}` : '';
  return `${stem}${part}.${format}` === name ? `${stem}-2.${format}` : `${stem}${part}.${format}`;
}

interface Plan {
  format: Format;
  args: string[];
  start: number;
  /** In seconds, where the source tells its own. */
  length?: number;
  note?: string;
}

function plan(source: Source, tracks: Track[], wanted: Wanted): Plan {
  const seen = tracks.find(({ picture }) => picture);
  const heard = tracks.findLast(({ hasSound }) => hasSound);
  // A JPEG would lose a PNG's transparency.
  const imageFormat = /\.png$/i.test(source.name) ? 'png' : 'jpg';
  const format = wanted.format ?? (seen?.picture === 'moving' ? 'mp4' : heard ? 'mp3' : imageFormat);
  const output = OUTPUTS[format];
  const { kind } = output;
  if (kind === 'audio' && !heard) throw new Refusal(`${source.name} has no sound.`);
  if (kind !== 'audio' && !seen) throw new Refusal(`${source.name} has no picture. Ask for mp3, m4a, ogg or wav.`);
  if (kind === 'video' && seen?.picture === 'still')
    throw new Refusal(`${source.name} has no moving picture. Ask for an image or audio format.`);

  const isStill = kind !== 'audio' && seen?.picture === 'still';
  const total = isStill ? undefined : (source.seconds ?? tracks[0]?.seconds);
  // Many videos begin with a black frame.
  const usualStart = source.defaultStart ?? (kind === 'image' ? Math.min(1, (total ?? 0) / 2) : 0);
  const start = isStill ? 0 : (wanted.start ?? usualStart);
  const endsAt = `${source.name} ends at ${total?.toFixed(1)} s.`;
  if (total !== undefined && start >= total) throw new Refusal(`${endsAt} Give an earlier start.`);
  const length = isStill ? 0 : Math.min(wanted.end ?? Infinity, total ?? Infinity) - start;
  if (kind === 'animation' && length > MAX_GIF_SECONDS)
    throw new Refusal(`A GIF is at most ${MAX_GIF_SECONDS} s long. Give a start and an end, or ask for mp4.`);
  const bits = bitRates(output, length, wanted);

  const picture = kind === 'audio' ? undefined : seen;
  const sound = kind === 'audio' || kind === 'video' ? heard : undefined;
  const streams = streamsFrom(start, picture, sound, pictureFilters(kind, wanted.width, bits.picture));
  const rates = [
    ...(bits.sound ? ['-b:a', bits.sound] : []),
    ...(bits.picture ? [format === 'webm' ? '-b:v' : '-maxrate', bits.picture, '-bufsize', bits.picture] : []),
    ...(wanted.end !== undefined && kind !== 'image' && !isStill ? ['-t', (wanted.end - start).toFixed(3)] : []),
  ];
  // Metadata can tell where a picture was taken.
  const options = `-map_metadata -1 -map_chapters -1 ${output.options}`.split(' ');
  const note = (wanted.end ?? 0) > (total ?? Infinity) ? endsAt : undefined;
  return { format, args: [...streams, ...rates.map(String), ...options], start, length: total && length, note };
}

/** The inputs, each cut at `start`. A file with both picture and sound is read once, which keeps the two in step. */
function streamsFrom(start: number, picture: Track | undefined, sound: Track | undefined, filters: string[]): string[] {
  const inputs: string[] = [];
  const outputs: string[] = [];
  for (const [index, track] of [...new Set([picture, sound])].filter((each) => each !== undefined).entries()) {
    // A playlist's times are those of key frames, and a segment's sound can begin before its first.
    const lead = track === sound && track.fromSeconds > 0 ? track.leadSeconds : 0;
    const offset = Math.max(0, start - track.fromSeconds + lead);
    const jump = Math.max(0, offset - RUN_UP_SECONDS);
    const rest = (offset - jump).toFixed(3);
    inputs.push(...(jump > 0 ? ['-ss', jump.toFixed(3)] : []), ...reading(track.path));
    if (track === picture) {
      // A capital V passes over a cover.
      const stream = `${index}:${track.picture === 'still' ? 'v' : 'V'}:0`;
      outputs.push('-map', stream, '-vf', [`trim=start=${rest}`, `setpts=PTS-${rest}/TB`, ...filters].join(','));
    }
    if (track === sound)
      outputs.push('-map', `${index}:a:${track.soundIndex}`, '-af', `atrim=start=${rest},asetpts=PTS-${rest}/TB`);
  }
  return [...inputs, ...outputs];
}

/** As many bits a second as let the result fit the limit. */
function bitRates({ kind, soundBits }: Output, seconds: number, wanted: Wanted): { sound?: number; picture?: number } {
  if (!soundBits) return {};
  const room = wanted.maxBytes * AIM * 8;
  // An unknown length is taken for a minute. If it is much more, the result's size tells.
  const all = Math.floor(room / (seconds === Infinity ? 60 : seconds));
  const least = LEAST_BITS.sound + (kind === 'video' ? LEAST_BITS.picture : 0);
  if (all < least) {
    const minutes = Math.floor(room / least / 60);
    throw new Refusal(`At most ${minutes} minutes of ${kind} fit into ${megabytes(wanted)}. Give a start and an end.`);
  }
  // MP3 has fixed rates, and would round any other up.
  const step = (bits: number): number =>
    [160, 128, 96, 64, 48].map((each) => each * 1000).find((each) => each <= bits) ?? LEAST_BITS.sound;
  const sound = step(Math.min(soundBits, kind === 'video' ? all / 6 : all));
  return { sound, picture: kind === 'video' ? Math.min(MOST_PICTURE_BITS, all - sound) : undefined };
}

function pictureFilters(kind: Output['kind'], width: number | undefined, bits = 0): string[] {
  const longest =
    kind === 'image' ? 2560 : kind === 'animation' ? 480 : bits >= 2_500_000 ? 1920 : bits >= 800_000 ? 1280 : 640;
  const wide = width ?? `iw*sar*min(1,${longest}/max(iw*sar,ih))`;
  // H.264 takes only even sides. Pixels are made square.
  const unit = kind === 'video' ? 2 : 1;
  const rounded = (side: string | number): string => `'${unit}*max(1,round(${side}/${unit}))'`;
  const scale = `scale=w=${rounded(wide)}:h=${rounded('ow/dar')},setsar=1`;
  if (kind !== 'animation') return [scale];
  return ['fps=12:eof_action=pass', scale, 'split[a][b];[a]palettegen[colours];[b][colours]paletteuse'];
}

async function waveformOf(ffmpeg: Ffmpeg, path: string, signal: AbortSignal): Promise<number[]> {
  const samples = await ffmpeg.run([...reading(path), '-ar', '2000', '-f', 'u8', 'pipe:1'], signal);
  const each = Math.ceil(samples.length / WAVEFORM_LEVELS);
  return Array.from({ length: Math.ceil(samples.length / each) }, (_, index) =>
    samples
      .subarray(index * each, (index + 1) * each)
      .reduce((peak, sample) => Math.max(peak, Math.abs(2 * sample - 255)), 0),
  );
}

const megabytes = ({ maxBytes }: Wanted): string => `${maxBytes / 2 ** 20} MB`;
