// A clone moves forward with git. Its old dependencies are kept aside, so that going back needs no network.
import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Source } from '../../hub/config/settings.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { PACKAGE_ROOT } from '../../hub/runtime/package.ts';
import { attempt, run } from '../run.ts';
import type { Release } from './release.ts';

const MODULES = join(PACKAGE_ROOT, 'node_modules');
const OLD_MODULES = join(PACKAGE_ROOT, '.old-modules');

/** `pulledFrom` is the commit that ran before, where the owner has pulled already. Unset if there is nothing new. */
export async function cloneRelease(
  source: Source,
  wanted: string | undefined,
  pulledFrom: string | undefined,
): Promise<Release | undefined> {
  if (!existsSync(join(PACKAGE_ROOT, '.git')))
    throw new Refusal(
      `${PACKAGE_ROOT} is not a git clone. Under Compose, run "git pull && docker compose up -d --build" on the host.`,
    );
  const here = { ...source, cwd: PACKAGE_ROOT };
  const git = (...args: string[]): Promise<string> => run('git', args, here);
  const holds = async (...args: string[]): Promise<boolean> => (await attempt('git', args, here)).ok;
  const commit = async (name: string, mend = `This clone has no commit, tag or branch "${name}".`): Promise<string> => {
    const found = await attempt(
      'git',
      ['rev-parse', '--short', '--verify', '--end-of-options', `${name}^{commit}`],
      here,
    );
    if (!found.ok) throw new Refusal(mend);
    return found.stdout.trim();
  };

  const changed = await git('diff', '--name-only', 'HEAD');
  if (changed) throw new Refusal(`This clone has changes of your own. Commit or stash them first:\n${changed}`);
  if (pulledFrom && wanted)
    throw new Refusal('With --from, the new version is the one that you pulled. Name no other.');
  if (!pulledFrom) await git('fetch', '--quiet');
  const from = await commit(pulledFrom ?? 'HEAD');
  // A branch means its newest commit, which the clone's own branch of that name has not got yet.
  const remote = `refs/remotes/origin/${wanted}`;
  const named = pulledFrom ? 'HEAD' : wanted && ((await holds('show-ref', '--verify', remote)) ? remote : wanted);
  const to = await (named
    ? commit(named)
    : commit('@{upstream}', 'This clone follows no branch. Name a version, as in "hubbub upgrade origin/main".'));
  if (await holds('merge-base', '--is-ancestor', to, from)) {
    if (wanted && to !== from) throw new Refusal(`${wanted} is older than this version. An upgrade only goes forward.`);
    return undefined;
  }
  if (!pulledFrom && !(await holds('merge-base', '--is-ancestor', from, to)))
    throw new Refusal(
      `This clone has commits that ${to} lacks. Run "git pull --rebase", and then "hubbub upgrade --from ${from}".`,
    );

  const changelog = async (at: string): Promise<string> =>
    (await attempt('git', ['show', `${at}:CHANGELOG.md`], here)).stdout;
  let setAside = false;
  return {
    from,
    to,
    changelogs: { from: await changelog(from), to: await changelog(to) },
    async apply() {
      if (pulledFrom) return;
      await git('merge', '--quiet', '--ff-only', to);
      if (!existsSync(MODULES) || (await holds('diff', '--quiet', from, to, '--', 'package-lock.json'))) return;
      // The new launcher installs what its lock file lists.
      rmSync(OLD_MODULES, { recursive: true, force: true });
      renameSync(MODULES, OLD_MODULES);
      setAside = true;
    },
    async revert() {
      await git('reset', '--quiet', '--keep', from);
      if (!setAside) return;
      for (const path of [MODULES, join(PACKAGE_ROOT, '.installing')]) rmSync(path, { recursive: true, force: true });
      renameSync(OLD_MODULES, MODULES);
    },
    discard() {
      if (setAside) rmSync(OLD_MODULES, { recursive: true, force: true });
    },
  };
}
