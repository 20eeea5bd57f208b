// Repositories for a group without a shell. The same in a container is in services/docker/networks.test.ts.
import { globSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { calling } from './fakes/model.ts';
import { GIT_TOKEN } from './support/git-host.ts';
import { withRepo } from './support/repo-world.ts';

test('a typo is fixed and pushed from chat with one question, and the host gets only what the card showed', async () => {
  const { world, host, call, commit } = await withRepo({}, 'lite');
  const changes = await world.say(
    [
      calling('workspace_edit', { path: 'site/README.md', old_text: 'Helo', new_text: 'Hello' }),
      calling('repos_commit', { message: 'Fix the typo' }),
      calling('repos_push'),
    ].join('\n'),
  );
  expect(changes).toContain('✓ repos_commit site');
  const card = await world.hear();
  expect(card).toContain('Approval #1: Push 1 commit to main of site');
  expect(card).toMatch(/commits: \w{7} Fix the typo \(1 file changed, 1 insertion\(\+\), 1 deletion\(-\)\)/);
  expect(card).toContain('README.md | 2 +-');
  expect(host.pushRequests).toBe(0);

  await commit('Slipped in later', 'later.md');
  expect(await world.say('yes')).toContain('✓ repos_push site main');
  expect(host.subjects()).toEqual(['Fix the typo', 'First']);
  expect(host.git('show', 'main:README.md')).toBe('Hello, world');
  expect(await call('repos_status')).toContain('On the branch main, following origin/main [ahead 1]');

  const files = globSync('**/{*,.*}', { cwd: world.dataDir }).map((path) => join(world.dataDir, path));
  const stored = files.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, 'latin1'));
  const seen = [...stored, world.output, ...world.model.requests.map(({ everything }) => everything)];
  expect(files).toContain(join(world.dataDir, 'repos/main/site/git/config'));
  expect(seen.filter((text) => text.includes(GIT_TOKEN))).toEqual([]);
});

test("no tool reaches git's own files, and another group has no repository", async () => {
  const { world, call } = await withRepo({ WORKSPACE_AREA_ALL: 'data/repos' });
  for (const path of ['site/.git/config', 'site/a/.GIT/config', 'site/a/.g\u200cit'])
    expect(await call('workspace_write', { path, content: '' })).toContain("is git's own");
  expect(await call('workspace_write', { path: 'site/../git/config', content: '' })).toContain('cannot hold ".."');
  expect(await call('workspace_write', { path: 'all/main/site/git/config', content: '' })).toContain(
    'belongs to the hub',
  );
  expect(await call('workspace_list', { path: 'site' })).toBe('site/README.md');

  await world.call('groups_set_tier', { person: 'tg:7', tier: 'member', name: 'Member' });
  await world.say('Hello', { from: 7 });
  expect(world.model.last.everything + world.model.last.tools.join()).not.toMatch(/repos_|site\.git/);
});
