// What the tools take. Only numbers and a format's name ever reach ffmpeg's command line.
import { z } from 'zod';
import { webAddress, withoutFragment } from '../../hub/access/addresses.ts';

const FORMATS = ['mp4', 'webm', 'gif', 'jpg', 'png', 'mp3', 'm4a', 'ogg', 'wav'] as const;
export type Format = (typeof FORMATS)[number];

const SOURCE =
  "The name or id of a file in this chat, area/path, a path in the agent's workspace, or a web address (HLS too)";
const CLOCK_TIME = /^(\d+:){0,2}\d+(\.\d+)?(?=s?$)/;

/** Seconds, which people and models also write as `"10"` or `"1:30"`. */
const seconds = z.preprocess((value) => {
  const [time] = (typeof value === 'string' && CLOCK_TIME.exec(value.trim())) || [];
  return time?.split(':').reduce((sum, part) => sum * 60 + Number(part), 0) ?? value;
}, z.number('write seconds, such as 90 or "1:30"').min(0).max(1_000_000));
const format = z.preprocess(
  (value) => (typeof value === 'string' ? value.toLowerCase().replace(/^\./, '').replace('jpeg', 'jpg') : value),
  z.enum(FORMATS),
);

export const convertInput = z
  .object({
    source: z.string().trim().max(4000).optional().describe(`${SOURCE}. Default: the file that was last sent to you`),
    format: format.optional().describe('Default: mp4, mp3 or an image, as fits the source. ogg is a voice message'),
    start: seconds.optional().describe('In seconds; for a thumbnail, its moment'),
    end: seconds.optional(),
    width: z.int().min(16).max(8192).optional(),
  })
  .refine(({ start = 0, end = Infinity }) => end > start, 'end must be after start');
export type ConvertInput = z.infer<typeof convertInput>;

const side = z.int().min(64).max(4096).optional();
const generateInput = z.object({
  prompt: z.string().trim().min(1).max(4000),
  negative_prompt: z.string().max(4000).optional(),
  image: z.string().trim().max(4000).optional().describe(`To start from. ${SOURCE}`),
  width: side,
  height: side,
  seed: z.int().min(0).optional(),
});
export const imageInput = generateInput.extend({
  strength: z.number().min(0).max(1).optional().describe('How far to depart from the image'),
});
export const videoInput = generateInput.extend({ seconds: z.number().positive().max(30).optional() });
export type GenerateInput = z.infer<typeof imageInput> & z.infer<typeof videoInput>;

/** The web address that a source is, if it is one: it has a scheme, or a host's name before its first slash. */
export function addressIn(source = ''): URL | undefined {
  const isAddress = /^[a-z][a-z\d+.-]*:\/|^([a-z\d-]+\.)+[a-z]{2,}(:\d+)?\//i.test(source);
  return isAddress ? withoutFragment(webAddress(source)) : undefined;
}
