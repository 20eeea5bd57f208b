// What an image is built from. agent/ is the base, each folder in it is a runtime on that base, and every version that
// a Dockerfile asks for with ARG is in agent/versions.json.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { shippedImage, type ShippedImage } from '../../config/images.ts';
import { PACKAGE_ROOT } from '../../runtime/package.ts';

const ROOT = join(PACKAGE_ROOT, 'agent');
const VERSIONS_FILE = 'versions.json';

export interface Recipe {
  context: string;
  files: string[];
  args: Record<string, string>;
  /** Changes with the files, the versions and the base. */
  digest: string;
}

export function recipeOf(image: ShippedImage): Recipe {
  const context = image === 'base' ? ROOT : join(ROOT, image);
  const read = (name: string): string => readFileSync(join(context, name), 'utf8');
  const files = readdirSync(context, { withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name !== VERSIONS_FILE && !/^\.|\.test\.ts$/.test(entry.name))
    .map(({ name }) => name)
    .toSorted();
  const versions = z.record(z.string(), z.string()).parse(JSON.parse(readFileSync(join(ROOT, VERSIONS_FILE), 'utf8')));
  const asked = new Set(read('Dockerfile').match(/(?<=^ARG )\w+/gm));
  const args = Object.fromEntries(
    Object.entries({ ...versions, BASE_IMAGE: shippedImage('base') }).filter(([name]) => asked.has(name)),
  );
  const sources = [args, files.map(read), image === 'base' || recipeOf('base').digest];
  return { context, files, args, digest: createHash('sha256').update(JSON.stringify(sources)).digest('hex') };
}
