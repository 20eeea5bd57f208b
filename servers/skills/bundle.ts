// A skill's files as text. A bundle is what a card shows and what is then stored, so it holds nothing that cannot be shown.
import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { z } from 'zod';
import { decodeText } from '../../hub/config/env-file.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import type { Entry } from './archive.ts';
import { MAX_SKILL_BYTES, SKILL_FILE } from './library.ts';

const MAX_FILES = 300;
const MAX_MB = 2;
const NAMED_FOLDERS = 50;

export const skillFile = z.object({ path: z.string(), text: z.string() });
export type SkillFile = z.infer<typeof skillFile>;

export interface Bundle {
  /** SKILL.md first. */
  files: SkillFile[];
  /** The paths of files that are not text. */
  leftOut: string[];
}

const quoted = (path: string): string => `"${oneLine(path, 200)}"`;
const isHidden = (path: string): boolean => /(^|\/)(\.|__MACOSX\/)/.test(path);

/** The one skill among the entries, or the one in `folder`, which may leave out the folders above it. */
export function bundleOf(given: Entry[], folder = ''): Bundle {
  const escaping = given.find(({ path }) => /^[/\\]|(^|[/\\])\.\.([/\\]|$)/.test(path));
  if (escaping) throw new Refusal(`It is refused: ${quoted(escaping.path)} leads out of its folder.`);
  const entries = given.map((entry) => ({ ...entry, path: posix.normalize(entry.path).normalize('NFC') }));
  const root = rootOf(entries, folder);
  const link = entries.find(({ path, bytes }) => !bytes && (!folder || path.startsWith(root)));
  if (link) {
    const mend = link.path.startsWith(root)
      ? 'Put the real file there.'
      : `To take the skill alone, add #${root} to the source.`;
    throw new Refusal(`It is refused: ${quoted(link.path)} is a link, or some other thing than a file. ${mend}`);
  }
  const bundle: Bundle = { files: [], leftOut: [] };
  for (const { path: whole, bytes } of entries) {
    const path = whole.slice(root.length).replace(/^skill\.md$/i, SKILL_FILE);
    if (!bytes || !whole.startsWith(root) || isHidden(path)) continue;
    if (path === SKILL_FILE) bundle.files.unshift({ path, text: decodeText(bytes) });
    else if (bytes.includes(0) || !isUtf8(bytes)) bundle.leftOut.push(path);
    else bundle.files.push({ path, text: bytes.toString() });
  }
  checkFiles(bundle.files, bundle.leftOut);
  return bundle;
}

/** Empty, or with a slash at its end. */
function rootOf(entries: Entry[], folder: string): string {
  const all = entries
    .filter(({ path }) => /(^|\/)skill\.md$/i.test(path) && !path.startsWith('__MACOSX/'))
    .map(({ path }) => path.slice(0, -SKILL_FILE.length))
    .toSorted((a, b) => a.length - b.length);
  const wanted = `${folder.replace(/^\/+|\/+$/g, '')}/`;
  const named = all.includes(wanted) ? [wanted] : all.filter((root) => !folder || root.endsWith(`/${wanted}`));
  const [first] = named;
  // A skill may hold others as examples.
  if (first !== undefined && named.every((root) => root.startsWith(first))) return first;
  if (all.length === 0) throw new Refusal(`There is no ${SKILL_FILE} in it, so it is no skill. Check the source.`);
  const roots = all.slice(0, NAMED_FOLDERS).map((root) => oneLine(root.slice(0, -1), 100));
  throw new Refusal(
    `It holds ${counted(all.length, 'skill')}. Add # and one folder to the source: ${roots.join(', ')}${all.length > NAMED_FOLDERS ? ', …' : ''}`,
  );
}

/** Refuses files that are too large, or that some file system could not keep apart from each other and from `others`. */
export function checkFiles(files: SkillFile[], others: string[]): void {
  const sizes = files.map(({ text }) => Buffer.byteLength(text));
  const paths = [...files.map(({ path }) => path), ...others];
  const total = sizes.reduce((sum, size) => sum + size, 0);
  if (paths.length > MAX_FILES || total > MAX_MB * 2 ** 20 || sizes.some((size) => size > MAX_SKILL_BYTES))
    throw new Refusal(
      `That is too large: a skill holds at most ${MAX_FILES} files, and ${MAX_MB} MB of text with 1 MB in one file. Split it.`,
    );
  const odd = paths.find(
    (path) =>
      Buffer.byteLength(path) > 250 ||
      isHidden(path) ||
      /[\\\p{Cc}\p{Cf}\p{Cs}]/u.test(path) ||
      path.split('/').includes(''),
  );
  if (odd !== undefined)
    throw new Refusal(`${quoted(odd)} cannot be a skill's file. Use a plain path such as scripts/run.sh.`);
  const keys = paths.map((path) => path.normalize('NFC').toUpperCase().toLowerCase());
  const twice = keys.findIndex((key, at) =>
    keys.some((other, there) => there !== at && `${other}/`.startsWith(`${key}/`)),
  );
  if (twice >= 0) throw new Refusal(`Two files or folders are called ${quoted(paths[twice] ?? '')}. Rename one.`);
}
