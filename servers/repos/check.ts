import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Repo } from '../../hub/config/repos.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { git } from '../../hub/runtime/git.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { COMMIT, noSuchRef } from './mirror.ts';
import { ANSWER_MS, Forbidden, remoteGit } from './remote.ts';

export function check(settings: Settings): Promise<Health[]> {
  const tryOut = async (repo: Repo): Promise<Health> => {
    const { name, url, ref, login } = repo;
    try {
      const refs = await remoteGit(settings, repo, ['ls-remote', '--heads', '--tags', url], { deadlineMs: ANSWER_MS });
      const listed = ['heads', 'tags'].some((kind) => refs.includes(`\trefs/${kind}/${ref}\n`));
      if (ref && !listed && !COMMIT.test(ref)) throw noSuchRef(repo);
      return { name: login && (await mayPush(settings, repo)) ? name : `${name} (read only)`, state: 'ok' };
    } catch (error) {
      return { name, state: 'down', detail: describeError(error) };
    }
  };
  return Promise.all(settings.repos.map(tryOut));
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
