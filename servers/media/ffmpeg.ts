// Runs ffmpeg and ffprobe. They read only the local files that they are given, and only as formats that name no others.
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { HubSettings } from '../../hub/config/hub.ts';
import { findProgram, startChild } from '../../hub/runtime/child.ts';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { oneLine, parseJson } from '../../hub/runtime/text.ts';

const MISSING =
  'ffmpeg is not installed on the hub\'s machine. Install it there, with "sudo apt install ffmpeg" or "brew install ffmpeg", so that ffmpeg and ffprobe are on the hub\'s PATH.';

/** No playlist or script is among them: `hls`, `concat`, `dash` and `image2` would open further files. */
const CONTAINERS = `aac ac3 aiff amr apng asf avi caf flac flv gif matroska mov mp3 mpeg mpegts ogg wav
  bmp_pipe jpeg_pipe png_pipe tiff_pipe webp_pipe`;
const GUARDS = ['-protocol_whitelist', 'file', '-format_whitelist', CONTAINERS.split(/\s+/).join(',')];
const ENCODERS = ['libx264', 'libmp3lame', 'libopus', 'libvpx-vp9'];

const time = z.coerce.number().optional();
const probed = z.object({
  format: z.object({ format_name: z.string(), start_time: time, duration: time }),
  streams: z.array(
    z.object({
      codec_type: z.string().optional(),
      start_time: time,
      width: z.number().optional(),
      height: z.number().optional(),
      disposition: z.object({ attached_pic: z.number(), default: z.number() }).optional(),
    }),
  ),
});

export interface Contents {
  /** A song's cover is `still`. */
  picture?: 'moving' | 'still';
  hasSound: boolean;
  /** Which of its sound tracks a player takes. */
  soundIndex: number;
  /** How long the sound runs before the first frame. */
  leadSeconds: number;
  /** A browser's recording does not tell its own. */
  seconds?: number;
  width?: number;
  height?: number;
}

type Places = Pick<HubSettings, 'dataDir' | 'searchPath'>;

/** Beside the data, since the system's temporary folder may be memory. No backup holds it. */
export const scratchRoot = ({ dataDir }: Places): string => join(dataDir, 'cache', 'media');

/** The options that make ffmpeg read a file. Its name must have no extension, so that its content decides. */
export const reading = (path: string): string[] => [...GUARDS, '-i', `file:${path}`];

export class Ffmpeg {
  readonly #places: Places;
  /** One run already uses every core. */
  readonly #encoding = pLimit(2);

  constructor(places: Places) {
    this.#places = places;
  }

  /** It is looked for each time, so it can be installed while the hub runs. */
  require(): void {
    if (!['ffmpeg', 'ffprobe'].every((name) => findProgram(name, this.#places.searchPath))) throw new Refusal(MISSING);
  }

  async check(): Promise<Health> {
    try {
      const listed = String(await this.run(['-encoders'], AbortSignal.timeout(MINUTE_MS)));
      const lacking = ENCODERS.filter((name) => !listed.includes(` ${name} `));
      if (lacking.length === 0) return { name: 'ffmpeg', state: 'ok' };
      return {
        name: 'ffmpeg',
        state: 'degraded',
        detail: `This build of ffmpeg lacks ${lacking.join(', ')}. Install a full one.`,
      };
    } catch (error) {
      return { name: 'ffmpeg', state: 'down', detail: describeError(error) };
    }
  }

  /** Gives `work` a folder that is removed afterwards. */
  async inScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
    const root = scratchRoot(this.#places);
    await mkdir(root, { recursive: true, mode: 0o700 });
    const folder = await mkdtemp(join(root, 'job-'));
    return work(folder).finally(() => rm(folder, { recursive: true, force: true }));
  }

  /** `undefined` for what is no video, audio or image. */
  async probe(path: string, signal: AbortSignal): Promise<Contents | undefined> {
    const entries =
      'format=format_name,start_time,duration:stream=codec_type,start_time,width,height:stream_disposition=attached_pic,default';
    const { output } = await this.#start(
      'ffprobe',
      ['-of', 'json', '-show_entries', entries, ...reading(path)],
      signal,
    );
    const found = probed.safeParse(parseJson(String(output))).data;
    if (!found) return undefined;
    const pictures = found.streams.filter(({ codec_type: type, width }) => type === 'video' && width);
    const isImage = found.format.format_name.endsWith('_pipe');
    const moving = isImage ? undefined : pictures.find(({ disposition }) => !disposition?.attached_pic);
    const shown = moving ?? pictures[0];
    const sounds = found.streams.filter(({ codec_type: type }) => type === 'audio');
    const hasSound = sounds.length > 0;
    const soundIndex = Math.max(
      0,
      sounds.findIndex(({ disposition }) => disposition?.default),
    );
    if (!shown && !hasSound) return undefined;
    const picture = shown && (moving ? 'moving' : 'still');
    const seconds = isImage ? undefined : found.format.duration;
    const begins = found.format.start_time ?? 0;
    const leadSeconds = (moving?.start_time ?? begins) - begins;
    return { picture, hasSound, soundIndex, leadSeconds, seconds, width: shown?.width, height: shown?.height };
  }

  /** Resolves with what it wrote to standard output. */
  async run(args: string[], signal: AbortSignal): Promise<Buffer> {
    const { output, failure } = await this.#encoding(() => this.#start('ffmpeg', ['-nostdin', ...args], signal));
    if (failure)
      throw new Refusal(`ffmpeg failed (${failure}). The file may be damaged, or of a kind that it cannot read.`);
    return output;
  }

  async #start(program: string, args: string[], signal: AbortSignal): Promise<{ output: Buffer; failure?: string }> {
    this.require();
    signal.throwIfAborted();
    const child = startChild(program, ['-v', 'error', ...args], { env: { PATH: this.#places.searchPath } });
    const stop = (): void => void child.stop();
    signal.addEventListener('abort', stop);
    let complaints = '';
    child.stderr.on('data', (chunk) => (complaints = (complaints + String(chunk)).slice(-1000)));
    const [output, ending] = await Promise.all([buffer(child.stdout), child.exited]).finally(() =>
      signal.removeEventListener('abort', stop),
    );
    signal.throwIfAborted();
    if (ending === 'exit code 0') return { output };
    return { output, failure: oneLine(complaints.trim().split('\n').slice(-2).join(' '), 300) || ending };
  }
}
