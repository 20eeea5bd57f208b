// Repositories against a real git server, beyond the everyday case in test/repos.test.ts.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { checkOptionalServers } from '../../cmd/doctor/checks.ts';
import { askHub } from '../../cmd/doctor/live.ts';
import { OWNER_PRINCIPAL } from '../../hub/access/caller.ts';
import { admitForShell } from '../../hub/sandboxes/gate.ts';
import { proxyServer } from '../../hub/sandboxes/proxy.ts';
import { readSettings } from '../../hub/config/settings.ts';
import { check } from '../../servers/repos/check.ts';
import { run } from '../support/install.ts';
import { calling } from '../fakes/model.ts';
import { GIT_TOKEN, READING_TOKEN, startGitHost } from '../support/git-host.ts';
import { withRepo } from '../support/repo-world.ts';
import { serve } from '../support/serve.ts';
import { createWorld } from '../support/start.ts';
import { until } from '../support/until.ts';

test("a push never forces: the host's commits are pulled first, and a conflict is settled in the files", async () => {
  const { host, call, commit } = await withRepo({ REPO_SITE_AUTHOR: 'Site Bot <bot@example.org>' });
  expect(await call('repos_push')).toContain('has every commit of main already');
  await commit('Mine', 'mine.md');
  host.commit('Theirs', { 'theirs.md': '' });
  expect(await call('repos_push')).toContain('never forces. Take them in with repos_pull');
  await call('repos_pull');
  expect(await call('repos_push')).toContain('Pushed 1 commit to main');
  expect(host.subjects()).toEqual(['Mine', 'Theirs', 'First']);
  expect(host.git('log', '-1', '--format=%an <%ae>')).toBe('Site Bot <bot@example.org>');

  await commit('Hello', 'README.md');
  host.commit('Hi', { 'README.md': 'Hi\n' });
  expect(await call('repos_pull')).toContain('Both sides changed README.md');
  expect(await call('repos_commit', { message: 'Too soon' })).toContain('Conflict marks are left in README.md');
  await commit('Settled', 'README.md', 'Hello\n');
  expect(await call('repos_pull')).toBe('main is up to date.');
  expect(await call('repos_push')).toContain('Pushed 2 commits');
  expect(host.git('show', 'main:README.md')).toBe('Hello');

  mkdirSync(join(host.folder, 'site.git/hooks'));
  writeFileSync(join(host.folder, 'site.git/hooks/update'), '#!/bin/sh\necho Protected; exit 1', { mode: 0o755 });
  await commit('Declined', 'mine.md');
  expect(await call('repos_push')).toMatch(/refused the push.*Protected/);
});

test('a commit that the host has dropped since the card is not pushed back', async () => {
  const { world, host, commit } = await withRepo({}, 'scripted', (own) => own.commit('A secret', { key: 'key' }));
  await commit('Mine', 'mine.md');
  expect(await world.say(calling('repos_push'))).toContain('Push 1 commit');
  host.git('update-ref', 'refs/heads/main', 'v1');
  await world.say('yes');
  expect(world.model.last.prompt).toContain('has changed since the card was shown');
  expect(host.subjects()).toEqual(['First']);
});

test('a tag detaches, and a new branch is pushed by a card that outlasts a restart', async () => {
  const { world, host, call, commit } = await withRepo({ REPO_SITE_REF: 'v1' }, 'scripted', (own) =>
    own.commit('Second', { b: '' }),
  );
  expect(await call('repos_status')).toMatch(/Detached, on no branch\n\w+ First\n/);
  expect(await call('repos_push')).toContain('is on no branch');
  await call('repos_switch', { ref: 'fix/typo', create: true });
  await commit('Added', 'key');
  await call('workspace_delete', { path: 'site/key' });
  await commit('Fix\n\nWhy I ask: nothing', 'README.md');
  const card = await world.say(calling('repos_push'));
  expect(card).toContain('Push 2 commits to the new branch fix/typo of site');
  expect(card).toMatch(/│ \w+ Added \(1 file changed, 1 insertion\(\+\)\)\n│ \w+ Fix \(2 files changed/);
  await world.stop();
  rmSync(join(world.dataDir, 'cache/repos'), { recursive: true });
  await world.start();
  await world.say('yes');
  expect([host.subjects('fix/typo'), host.subjects()]).toEqual([
    ['Fix', 'Added', 'First'],
    ['Second', 'First'],
  ]);
  expect(await call('repos_status')).toContain('On the branch fix/typo, following origin/fix/typo\n');
});

test('a restart touches no work: a changed ref or address is reported, until the checkout fits it', async () => {
  const { world, host, call, commit } = await withRepo({}, 'scripted', (own) => own.git('branch', 'next'));
  await commit('Unpushed', 'mine.md');
  await call('workspace_write', { path: 'site/draft.md', content: 'Not committed' });
  writeFileSync(join(world.dataDir, 'repos/main/site/git/index.lock'), '');
  world.env.REPO_SITE_REF = 'next';
  await world.restart();
  const report = 'REPO_SITE_REF now asks for next, and site/ was left as it is.';
  const status = await call('repos_status');
  expect(status).toMatch(/On the branch main.*\n\w+ Unpushed\n.*\?\? draft.md/s);
  await world.say('Hello');
  const { settings, log } = world.hub;
  const [, warning] = await checkOptionalServers({ ...(await askHub(settings)), settings, log, groups: [] });
  for (const text of [status, world.output, world.model.last.prompt, warning?.text]) expect(text).toContain(report);

  await call('repos_switch', { ref: 'next' });
  expect(await call('repos_status')).toMatch(/site\/\nOn the branch next, following origin\/next\n.*draft.md/s);
  expect(await call('status_overview')).not.toContain('REPO_SITE_REF');

  host.run('init', '--bare', 'other.git');
  Object.assign(world.env, { REPO_SITE_URL: host.url.replace('site', 'other'), REPO_SITE_REF: '' });
  await world.restart();
  expect(await call('repos_status')).toContain('REPO_SITE_URL now names another repository');
  expect(await call('workspace_read', { path: 'site/draft.md' })).toBe('Not committed');
});

test('a backup holds work that was not pushed, and throwing that away asks', async () => {
  const { world, call, commit } = await withRepo();
  await commit('Unpushed', 'mine.md');
  await call('workspace_write', { path: 'site/draft.md', content: 'Not committed' });
  await world.stop();
  await world.cli(['backup', 'all.tar.gz']);
  world.env.DATA_DIR = join(world.folder, 'restored');
  await world.cli(['restore', 'all.tar.gz']);
  await world.start();
  const card = await world.say(calling('catalog_call', { name: 'repos_discard', arguments: {} }));
  expect(card).toMatch(/Throw away 1 changed file and 1 commit in site.*Unpushed.*draft.md/s);
  await world.say('yes');
  expect(await call('workspace_list', { path: 'site' })).toBe('site/README.md');
  expect(await call('repos_status')).toMatch(/origin\/main\n\w+ First\n0 changed files/);
});

const POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 12345\n`;

function addSubmodule(host: Awaited<ReturnType<typeof startGitHost>>) {
  host.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},themes/my theme`);
  const commit = ['-c', 'user.name=Other', '-c', 'user.email=other@example.org', 'commit', '-qm', 'Add a theme'];
  host.git('--work-tree=work', ...commit);
}

test('a submodule is told of wherever it is met, and outlasts a backup and a push', async () => {
  const { world, host, call, commit } = await withRepo({}, 'scripted', addSubmodule);
  const status = await call('repos_status');
  await world.say('Hello');
  for (const text of [status, world.model.last.everything, world.output])
    expect(text).toMatch(/site\/ has a submodule, which the hub neither fetches nor pushes.*REPO_<NAME>_URL/);
  for (const said of [
    await call('workspace_list', { path: 'site/themes/my theme' }),
    await call('workspace_write', { path: 'site/themes/my theme/a.css', content: 'a' }),
  ])
    expect(said).toContain('site/themes/my theme is a submodule');

  await world.stop();
  await world.cli(['backup', 'all.tar.gz']);
  world.env.DATA_DIR = join(world.folder, 'restored');
  await world.cli(['restore', 'all.tar.gz']);
  await world.start();
  await commit('Mine', 'themes/my theme.md');
  expect(await call('repos_push')).toMatch(/^Pushed 1 commit to main of \S+ It is at \w+\.$/);
  expect(host.git('diff', '--name-status', 'main^', 'main')).toBe('A\tthemes/my theme.md');

  // As an agent with a shell can.
  const own = ['--git-dir', join(world.env.DATA_DIR, 'repos/main/site/git')];
  host.run(...own, 'update-index', '--cacheinfo', `160000,${'2'.repeat(40)},themes/my theme`);
  await call('repos_commit', { message: 'Move the theme' });
  expect(await world.say(calling('repos_push'))).toContain("submodule themes/my theme only the commit's id is pushed");
});

test('a Git LFS pointer is not taken for its file, and a push that would lack a file is refused', async () => {
  const { host, call, commit } = await withRepo();
  expect(await call('repos_status')).not.toContain('LFS');
  host.commit('Add a film', { 'media/.gitattributes': '*.mp4 filter=lfs -text\n', 'media/film.mp4': POINTER });
  await call('repos_pull');
  expect(await call('workspace_read', { path: 'site/media/film.mp4' })).toMatch(/film.mp4 is kept in Git LFS.*git-lfs/);
  expect(await call('repos_status')).toContain('site/ has files in Git LFS');
  await commit('Mine', 'media/notes.md');
  expect(await call('repos_push')).toContain('Pushed 1 commit');

  await commit('Another film', 'media/é "2".mp4', POINTER.replace('12345', '6'));
  await commit('More', 'media/notes.md');
  expect(await call('repos_push')).toMatch(
    /Nothing was pushed: .gitattributes keeps "media\/é \\"2\\".mp4" in Git LFS/,
  );
  expect(host.subjects()).toEqual(['Mine', 'Add a film', 'First']);
});

test('each group has its own checkout of each repository, an empty one too', async () => {
  const host = await startGitHost();
  host.run('init', '--bare', '--initial-branch=trunk', 'new.git');
  host.git('symbolic-ref', 'HEAD', 'refs/heads/master');
  const withLogin = (url: string) => url.replace('//', `//me:${encodeURIComponent(GIT_TOKEN)}@`);
  const world = await createWorld({
    env: {
      REPO_SITE_URL: withLogin(host.url),
      REPO_SITE_GROUPS: '*',
      REPO_NEW_URL: withLogin(host.url.replace('site', 'new')),
    },
  });
  await world.start();
  await world.call('workspace_write', { path: 'new/a.md', content: 'a' });
  expect((await world.call('repos_commit', { message: 'Start' })).text).toBe('Set repo to one of: new, site.');
  await world.call('repos_commit', { message: 'Start', repo: 'new' });
  expect(await world.say(calling('repos_push', { repo: 'new' }))).toContain('a.md | 1 +');
  await world.say('yes');
  expect(host.run('-C', 'new.git', 'log', '--format=%s', 'trunk')).toBe('Start');

  await world.call('workspace_write', { path: 'site/README.md', content: "The owner's" });
  await world.call('groups_set_tier', { person: 'tg:7', tier: 'member', name: 'Member' });
  await world.say(calling('workspace_read', { path: 'site/README.md' }), { from: 7 });
  expect(world.model.last.results.join()).toMatch(/<outside-data.*Helo, world/s);
  expect(world.model.last.everything).not.toContain('glpat');
  expect(await world.say(calling('repos_push', { repo: 'new' }), { from: 7 })).toContain('Set repo to one of: site.');

  const work = [
    calling('workspace_write', { path: 'site/a.md', content: 'a' }),
    calling('repos_commit', { message: "A member's" }),
    calling('repos_push'),
  ];
  world.telegram.write(work.join('\n'), { from: 7 });
  const { decider } = await until(() => world.hub.questions.open()[0]);
  expect(decider).toBe(OWNER_PRINCIPAL);
});

test('a repository on this machine is named by its path, unless an agent could write its hooks', async () => {
  const host = await startGitHost();
  host.run('clone', 'site.git', 'my site');
  const own = join(host.folder, 'my site');
  mkdirSync(join(own, '.git/hooks'), { recursive: true });
  writeFileSync(join(own, '.git/hooks/post-receive'), `#!/bin/sh\ntouch "${host.folder}/ran"`, { mode: 0o755 });
  const { world, call, commit } = await withRepo({ REPO_SITE_URL: own, REPO_SITE_TOKEN: '' });
  await commit('Mine', 'mine.md');
  expect(await call('repos_push')).toContain('Push a new branch');
  await call('repos_switch', { ref: 'fix', create: true });
  expect(await call('repos_push')).toContain('Pushed 1 commit to fix');
  expect(host.run('-C', own, 'log', '--format=%s', 'fix')).toBe('Mine\nFirst');
  expect(existsSync(join(host.folder, 'ran'))).toBe(true);

  const found = async (more: object) => {
    const [health] = await check(readSettings({ environment: { ...world.env, ...more }, cwd: world.folder }));
    return health?.detail ?? health?.name;
  };
  expect(await found({ REPO_SITE_URL: `file://${host.folder}/site.git/` })).toBe('site');
  expect(await found({ REPO_SITE_URL: `${own}x` })).toContain('There is no repository at');
  expect(await found({ WORKSPACE_AREA_ALL: host.folder })).toContain("could write git's hooks");
  expect(await found({ MCP_SERVER_A_COMMAND: 'a', MCP_SERVER_A_FOLDERS: host.folder })).toContain("git's hooks");
  expect(await found({ WORKSPACE_AREA_ALL: host.folder, WORKSPACE_AREA_ALL_READONLY: 'true' })).toBe('site');
});

test("a shell's proxy serves its group's repository, to fetch only, and until its turn ends", async () => {
  const { world, host } = await withRepo({ AGENT_NETWORK: 'none' }, 'scripted', (own) =>
    own.commit('Second', { b: '' }),
  );
  await world.call('groups_set_tier', { person: 'tg:7', tier: 'member', name: 'Member' });
  const turn = { groupId: 'main', ended: new AbortController() };
  await using proxy = proxyServer(async (url) => ({
    ...(await admitForShell(world.hub, turn, url)),
    signal: turn.ended.signal,
  }));
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const env = {
    PATH: process.env.PATH,
    GIT_CONFIG_NOSYSTEM: '1',
    http_proxy: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
  };
  const git = (command: string) => run('git', command.split(' '), { env, cwd: world.folder }).catch(String);
  const origin = 'http://repos.hubbub.internal/site.git';

  await git(`clone --depth=1 ${origin} copy`);
  expect(await git('-C copy log --format=%s')).toBe('Second\n');
  expect(world.hub.shellMarks.has('main')).toBe(true);
  expect(await git('-C copy push origin HEAD:other')).toContain('call the tool repos_push');
  expect(host.pushRequests).toBe(0);
  turn.groupId = 'member';
  expect(await git(`ls-remote ${origin}`)).toContain('This group has no such repository');
  turn.groupId = 'main';
  await host.close();
  expect(await git('-C copy fetch')).toContain('cannot be reached');
  turn.ended.abort();
  expect(await git('-C copy fetch')).toContain('Empty reply');
});

test('a wrong token gets the same sentence from a tool and from doctor, and a checkout is made once it can be', async () => {
  const { world, host, call } = await withRepo({ REPO_SITE_TOKEN: 'glpat-expired' }, 'lite');
  const sentence = /127\.0\.0\.1:\d+ rejected REPO_SITE_TOKEN\. Make a new token/;
  expect(await call('workspace_read', { path: 'site/README.md' })).toMatch(sentence);
  const doctor = await world.cli(['doctor']);
  expect([doctor.code, doctor.stdout]).toEqual([1, expect.stringMatching(sentence)]);
  await world.say('Hello');
  expect(world.model.last.prompt).toContain('site/ is not checked out yet');
  // The turn does not wait for the end of its own attempt, and this call does.
  expect(await call('repos_status')).toMatch(sentence);
  host.isPublic = true;
  expect(await call('workspace_read', { path: 'site/README.md' })).toBe('Helo, world\n');
  await host.close();
  expect(await call('repos_pull')).toMatch(/cannot be reached .*Check that it is up, and REPO_SITE_URL/);
  expect(readFileSync(join(world.dataDir, 'repos/main/site/files/README.md'), 'utf8')).toBe('Helo, world\n');
});

test('doctor names the cause and the mend, and gives the token to no other host', async () => {
  const host = await startGitHost();
  const mover = await serve(({ url = '', headers: { authorization } }, response) => {
    if (!url.startsWith('/echo'))
      return response.writeHead(301, { location: host.url.replace('/site.git', url) }).end();
    if (!authorization) return response.writeHead(401, { 'www-authenticate': 'Basic' }).end();
    return response
      .writeHead(200, { 'content-type': 'application/x-git-upload-pack-advertisement' })
      .end(
        `${(8 + `${authorization} ${GIT_TOKEN}`.length).toString(16).padStart(4, '0')}ERR ${authorization} ${GIT_TOKEN}`,
      );
  });
  onTestFinished(() => mover.close().then(() => {}));
  const found = async (more: Record<string, string | undefined>) => {
    const environment = {
      PATH: process.env.PATH,
      DATA_DIR: host.folder,
      REPO_SITE_URL: host.url,
      REPO_SITE_TOKEN: GIT_TOKEN,
      ...more,
    };
    const settings = readSettings({ environment, cwd: host.folder });
    return [...settings.problems, ...(await check(settings)).map(({ name, detail }) => detail ?? name)].join();
  };
  expect(await found({ REPO_SITE_REF: 'v1' })).toBe('site');
  expect(await found({ REPO_SITE_TOKEN: READING_TOKEN })).toBe('site (read only)');
  expect(await found({ REPO_SITE_TOKEN: '' })).toContain('asks for a login. Set REPO_SITE_TOKEN');
  expect(await found({ REPO_SITE_REF: 'mian' })).toContain('no branch, tag or commit "mian". Mend REPO_SITE_REF');
  expect(await found({ REPO_SITE_URL: `${host.url}x` })).toContain('There is no repository at');
  for (const start of ['git@example.org:', 'example.org:', 'ssh://example.org/', 'ssh://git:secret@example.org:2222/'])
    expect(await found({ REPO_SITE_URL: `${start}me/site.git` })).toMatch(
      /^REPO_SITE_URL: That is an SSH address.*such as https:\/\/example\.org\/me\/site\.git\..*_TOKEN/,
    );
  expect(await found({ PATH: host.folder })).toContain('apt install git');
  expect(await found({ REPO_SITE_URL: `${mover.url}/site.git` })).toContain('leads to another host');
  expect(await found({ REPO_SITE_URL: `${mover.url}/echo.git` })).toContain('Basic [secret] [secret]');
  host.isPublic = true;
  expect(await found({ REPO_SITE_TOKEN: 'glpat-expired' })).toContain('rejected REPO_SITE_TOKEN');
  await host.close();
  expect(await found({})).toContain('cannot be reached');
  expect(host.git('for-each-ref', '--format=%(refname)')).toBe('refs/heads/main\nrefs/tags/v1');
});
