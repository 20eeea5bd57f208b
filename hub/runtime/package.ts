// Where this copy of Hubbub lies, in a clone and in the installed package alike.
import { readFileSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';

export const PACKAGE_ROOT = resolve(import.meta.dirname, '../..');
export const IS_CLONE = !PACKAGE_ROOT.split(sep).includes('node_modules');
/** What another Node process or thread needs to run this copy's sources. */
export const NODE_OPTIONS = ['--import', new URL('../../cmd/launcher/loader.js', import.meta.url).href];

const manifest: { version: string; dependencies: Record<string, string> } = JSON.parse(
  readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8'),
);
export const VERSION = manifest.version;
/** The binary is pinned to the version of its client. */
export const OPENCODE_VERSION = manifest.dependencies['@opencode-ai/sdk'] ?? '';
