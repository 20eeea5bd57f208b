// Submodules and Git LFS files live outside a repository's own objects, so the hub neither fetches nor pushes them.
// Whoever meets one is told, so that an empty folder or a pointer is never taken for the real thing.
import { mkdtempDisposableSync, readFileSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Refusal } from '../../hub/runtime/errors.ts';
import { pathInside } from '../../hub/runtime/files.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import type { Checkout } from './checkout.ts';
import { lines, type Mirror } from './mirror.ts';

const SUBMODULE_MODE = '160000';
const POINTER = { start: 'version https://git-lfs.github.com/spec/', maxBytes: 1024 };
const NEITHER = 'which the hub neither fetches nor pushes';
const MEND = {
  submodule: 'The owner can name its repository too, with a REPO_<NAME>_URL of its own.',
  lfs: 'Use a clone with git-lfs for that, or have the owner put a copy into a workspace area.',
};

export interface LeftOut {
  submodules: string[];
  hasLfs: boolean;
}

export async function submodulesOf(checkout: Checkout): Promise<string[]> {
  return String(await checkout.git(['ls-files', '--stage', '-z']))
    .split('\0')
    .filter((entry) => entry.startsWith(SUBMODULE_MODE))
    .map((entry) => entry.slice(entry.indexOf('\t') + 1));
}

export async function leftOutOf(checkout: Checkout): Promise<LeftOut> {
  const lfs = await checkout.git(['--no-literal-pathspecs', 'ls-files', '--', ':(attr:filter=lfs)']);
  return { submodules: await submodulesOf(checkout), hasLfs: lfs.length > 0 };
}

/** In the hub's own words alone: it quotes no path. */
export function noteOnLeftOut(where: string, { submodules, hasLfs }: LeftOut): string {
  return [
    submodules.length > 0 && `${where} has a submodule, ${NEITHER}, so its folder is left empty. ${MEND.submodule}`,
    hasLfs && `${where} has files in Git LFS, ${NEITHER}, so each is only a short pointer. ${MEND.lfs}`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** For a path among a checkout's `files` on the hub. Git would pass over a file that is written into a submodule's folder. */
export function refuseLeftOut({ where, files }: { where: string; files: string }, left: LeftOut, way: string): void {
  const submodule = left.submodules.find((folder) => `${way}/`.startsWith(`${folder}/`));
  if (submodule) throw new Refusal(`${where}${submodule} is a submodule, ${NEITHER}. ${MEND.submodule}`);
  if (left.hasLfs && isPointer(files, way))
    throw new Refusal(`${where}${way} is kept in Git LFS, ${NEITHER}, so only a pointer is here. ${MEND.lfs}`);
}

/** What is wrong with a path is told by the tool that opens it. */
function isPointer(files: string, way: string): boolean {
  try {
    const path = pathInside(files, way);
    return statSync(path).size < POINTER.maxBytes && readFileSync(path, 'latin1').startsWith(POINTER.start);
  } catch {
    return false;
  }
}

/** Refuses new commits that write a file of Git LFS, and says which submodules they move. */
export async function leftOutOfPush(mirror: Mirror, commit: string): Promise<string | undefined> {
  const log = ['log', '--format=', '--raw', '--no-abbrev', '-c', '-M100%', '--diff-filter=AMT'];
  const [files, submodules] = [new Set<string>(), new Set<string>()];
  for (const line of lines(await mirror.git([...log, commit, '--not', '--branches', '--']))) {
    const [, mode, path] = /^:+(?:(\d{6}) )+.*\t(.*)$/s.exec(line) ?? [];
    if (path) (mode === SUBMODULE_MODE ? submodules : files).add(path);
  }
  const lfs = await inLfs(mirror, commit, [...files]);
  if (lfs.length > 0)
    throw new Refusal(
      `Nothing was pushed: .gitattributes keeps ${oneLine(lfs.join(', '), 500)} in Git LFS, ${NEITHER}. Make the commits again without that, or push it from a clone with git-lfs.`,
    );
  if (submodules.size === 0) return undefined;
  return `Of the submodule ${oneLine([...submodules].join(', '), 500)} only the commit's id is pushed. That commit must be on its own host.`;
}

/** Git reads attributes from an index, which a mirror lacks. */
async function inLfs(mirror: Mirror, commit: string, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  using folder = mkdtempDisposableSync(join(tmpdir(), 'hubbub-index-'));
  const env = { GIT_INDEX_FILE: join(folder.path, 'index') };
  await mirror.git(['read-tree', commit], undefined, env);
  const found = await mirror.git(['check-attr', '--cached', '--stdin', 'filter'], paths.join('\n'), env);
  return found.match(/^.*(?=: filter: lfs$)/gm) ?? [];
}
