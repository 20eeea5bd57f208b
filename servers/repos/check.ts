import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Repo } from '../../hub/config/repos.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { git } from '../../hub/runtime/git.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { checkEach } from '../machines.ts';
import { COMMIT, noSuchRef } from './mirror.ts';
import { ANSWER_MS, Forbidden, remoteGit } from './remote.ts';

export function check(settings: Settings): Promise<Health[]> {
  return checkEach(settings.repos, async (repo) => {
    const { url, ref, login } = repo;
    const refs = await remoteGit(settings, repo, ['ls-remote', '--heads', '--tags', url], { deadlineMs: ANSWER_MS });
    const listed = ['heads', 'tags'].some((kind) => refs.includes(`\trefs/${kind}/${ref}\n`));
    if (ref && !listed && !COMMIT.test(ref)) throw noSuchRef(repo);
    return (login || url.startsWith('file:')) && (await mayPush(settings, repo)) ? undefined : 'read only';
  });
}

/** A public repository asks for the token only at a push. This one is a dry run, from an empty repository. */
async function mayPush(settings: Settings, repo: Repo): Promise<boolean> {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'hubbub-repo-'));
  const cwd = folder.path;
  await git(['init', '--bare'], { environment: settings.source.environment, cwd });
  return await remoteGit(settings, repo, ['push', '--dry-run', repo.url, 'refs/heads/*:refs/heads/*'], {
    cwd,
    deadlineMs: ANSWER_MS,
  }).then(
    () => true,
    (error: unknown) => (error instanceof Forbidden ? false : Promise.reject(error)),
  );
}
