// A call's arguments as a job of stable-diffusion.cpp. What is left out is up to the options that its server was started with.
import { randomInt } from 'node:crypto';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { MadeFile } from '../made-file.ts';
import type { GenerateInput } from './arguments.ts';
import type { Kind, Mode } from './sdcpp.ts';

const USUAL = { side: 512, fps: 16, seconds: 2 };
/** Every model takes sides that are a multiple of this. */
const GRID = 32;

export function requestFor(kind: Kind, input: GenerateInput, mode: Mode, image?: MadeFile): Record<string, unknown> {
  const { features, formats } = mode;
  const shared = {
    prompt: withoutOptions(input.prompt),
    negative_prompt: input.negative_prompt && withoutOptions(input.negative_prompt),
    // The server's own is fixed, so that asking again would give the same picture.
    seed: input.seed ?? randomInt(2 ** 31),
    ...sizeOf(input, mode, image),
    ...(image && startingFrom(image, mode)),
    // Only with a preview does a job tell its step, and this kind costs next to nothing.
    preview: features.preview === true ? 'proj' : undefined,
  };
  if (kind === 'image') return { ...shared, strength: input.strength, batch_count: 1, output_format: 'png' };
  // ffmpeg cannot read the third format, animated WebP.
  return { ...shared, ...lengthOf(input, mode), output_format: formats.includes('webm') ? 'webm' : 'avi' };
}

/** Some of the server's routes obey options inside a prompt. */
function withoutOptions(prompt: string): string {
  return prompt.replace(/<sd_cpp_extra_args>.*?(<\/sd_cpp_extra_args>|$)/gs, ' ').trim();
}

/** An image keeps its shape, at about the model's own number of pixels. */
function sizeOf({ width, height }: GenerateInput, { defaults }: Mode, image?: MadeFile): object {
  if (!width && !height && !image) return {};
  const known = (side = 0): number => (side > 0 ? side : USUAL.side);
  const [usualWidth, usualHeight] = [known(defaults.width), known(defaults.height)];
  const ratio = image ? known(image.width) / known(image.height) : usualWidth / usualHeight;
  const wide = width ?? (height ? height * ratio : Math.sqrt(usualWidth * usualHeight * ratio));
  const onGrid = (side: number): number => Math.max(2, Math.round(side / GRID)) * GRID;
  return { width: onGrid(wide), height: onGrid(height ?? wide / ratio) };
}

function startingFrom({ bytes }: MadeFile, { features }: Mode): object {
  const image = Buffer.from(bytes).toString('base64');
  if (features.init_image !== false) return { init_image: image };
  if (features.ref_images === true) return { ref_images: [image] };
  throw new Refusal('The model in stable-diffusion.cpp cannot start from an image. Leave the image out.');
}

/** The server rounds frames down to 4n + 1, and without an option makes a single one. */
function lengthOf({ seconds }: GenerateInput, { defaults }: Mode): object {
  const fps = defaults.fps || USUAL.fps;
  if (seconds === undefined && (defaults.video_frames ?? 1) > 1) return {};
  return { fps, video_frames: 4 * Math.ceil(((seconds ?? USUAL.seconds) * fps) / 4) + 1 };
}
