// Each test has its own copy of the sources, with real git and npm. Its one dependency is a tarball in the copy;
// Node finds the others in a folder above.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { calling } from '../fakes/model.ts';
import { FAMILY } from '../support/family.ts';
import { run } from '../support/install.ts';
import { serviceWorld } from '../support/service.ts';
import { until } from '../support/until.ts';
import { ROOT } from '../support/world.ts';

const outcome = (code: number, pattern: RegExp) => ({ code, output: expect.stringMatching(pattern) });
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

async function machine(manager: 'systemd' | 'launchd', settings?: Record<string, string>) {
  const made = await serviceWorld(manager, settings);
  const { world, env, inHome } = made;
  const [origin, clone] = [inHome('origin'), inHome('clone')];
  symlinkSync(join(ROOT, 'node_modules'), inHome('node_modules'));
  const manifest = JSON.parse(read(ROOT, 'package.json'));
  for (const name of ['agent', 'cmd', 'hub', 'prompts', 'servers', 'skills', 'CHANGELOG.md'])
    cpSync(join(ROOT, name), join(origin, name), { recursive: true });
  writeFileSync(join(origin, '.gitignore'), 'node_modules/\n');

  const git = (cwd: string, ...args: string[]) =>
    run('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.org', ...args], { cwd, env });
  const edit = (file: string, old: string, replacement: string) => {
    expect(read(origin, file)).toContain(old);
    writeFileSync(
      join(origin, file),
      read(origin, file).replace(old, () => replacement),
    );
  };
  /** Commits the origin as this version, which needs the same version of its dependency. */
  const release = async (version: string, dependencies: Record<string, string> = { part: version }) => {
    mkdirSync(inHome('package'), { recursive: true });
    writeFileSync(inHome('package/package.json'), JSON.stringify({ name: 'part', version }));
    await run('tar', ['czf', join(origin, `part-${version}.tgz`), 'package'], { cwd: world.folder });
    const own = { ...manifest, version, dependencies, devDependencies: {}, optionalDependencies: {} };
    const packages = { '': own, 'node_modules/part': { version, resolved: `file:part-${version}.tgz` } };
    writeFileSync(join(origin, 'package.json'), JSON.stringify(own));
    writeFileSync(join(origin, 'package-lock.json'), JSON.stringify({ lockfileVersion: 3, packages }));
    await git(origin, 'add', '-A');
    await git(origin, 'commit', '-qm', version);
  };
  await git(origin, 'init', '-q');
  const format = () => {
    using database = new DatabaseSync(join(world.dataDir, 'hubbub.db'), { readOnly: true });
    return database.prepare('PRAGMA user_version').get()?.user_version;
  };
  const part = () => JSON.parse(read(clone, 'node_modules/part/package.json')).version;
  return { ...made, origin, clone, git, edit, release, format, part };
}

const OPENED = 'const store = openStore(dataDir, MIGRATIONS);';
const AT_HOLD = 'await beforeWork?.(deps);';
const AT_WORK = 'ready.resolve(routes);';

test('a clone is upgraded under its service, and each kind of failure goes back with nothing lost', async () => {
  const { world, origin, clone, git, edit, release, format, part, launch, inHome } = await machine('systemd');
  const upgrade = (...args: string[]) => launch(clone, ['upgrade', '--yes', ...args]);
  await release('1.0.0');
  await git(world.folder, 'clone', '-q', origin, clone);
  expect((await launch(clone, ['service', 'install'])).code).toBe(0);
  await world.say(calling('memory_write', { uri: 'memory://user/notes/car.md', content: 'My car is green' }));
  const [note, before] = [join(world.dataDir, 'memory/users/owner/notes/car.md'), format()];
  const written = read(note);
  cpSync(join(world.dataDir, 'hubbub.db'), inHome('other/hubbub.db'));
  const elsewhere = launch(clone, ['upgrade', '--yes'], { DATA_DIR: inHome('other') });
  expect(await elsewhere).toEqual(outcome(1, /The service does not use .*other/));

  // This version moves the database and a note to a format of its own, and then fails while a message waits.
  edit(
    'cmd/hub.ts',
    OPENED,
    `${OPENED}
    store.database.exec('DROP TABLE IF EXISTS tokens; PRAGMA user_version = 99');
    writeAtomically(${JSON.stringify(note)}, 'migrated');
    writeAtomically(dataDir + '/added', '');
    await new Promise((resolve) => setTimeout(resolve, 300));
    if (dataDir) throw new Error('a bug at the start');`,
  );
  edit('CHANGELOG.md', '### Upgrading\n', '### Upgrading\n\n- **Feed the cat**\n  first.\n');
  await release('2.0.0');
  const asked = await launch(clone, ['upgrade']);
  expect(asked).toEqual(outcome(1, /steps\.\n\n- \*\*Feed the cat\*\*\n {2}first\.\n\nNothing was changed/));
  const failing = upgrade('--no-doctor');
  await until(() => existsSync(join(world.dataDir, 'added')));
  world.telegram.write('meanwhile');
  expect(await failing).toEqual(outcome(1, /a bug at the start[^]*-changed[^]*is back and answers/));
  expect(await world.hear()).toBe('You said: meanwhile');
  expect(world.model.last.everything).toContain('My car is green');
  expect([format(), part(), read(note), existsSync(join(world.dataDir, 'added'))]).toEqual([
    before,
    '1.0.0',
    written,
    false,
  ]);
  expect(await git(clone, 'log', '-1', '--format=%s')).toBe('1.0.0\n');

  // This one fails once it has answered a message, which the old version must still know.
  await git(origin, 'checkout', 'HEAD^', '--', 'cmd/hub.ts');
  edit(
    'cmd/hub.ts',
    AT_WORK,
    `${AT_WORK}
    const { existsSync } = await import('node:fs');
    setInterval(() => existsSync(${JSON.stringify(inHome('crash'))}) && process.exit(1), 10);`,
  );
  edit('cmd/wiring/routes.ts', "'ok\\n'", "'unwell'");
  await release('2.0.1');
  const late = upgrade('--no-doctor');
  await until(() => existsSync(join(clone, '.old-modules')));
  expect(await world.say('my bike is blue')).toBe('You said: my bike is blue');
  writeFileSync(inHome('crash'), '');
  expect(await late).toEqual(outcome(1, /is back and answers/));
  world.telegram.write('and now?');
  // The reply before the crash may come a second time.
  await until(async () => (await world.hear()) === 'You said: and now?');
  expect(world.model.last.everything).toContain('my bike is blue');

  await git(origin, 'checkout', 'HEAD^^', '--', 'cmd');
  await release('2.0.2');
  const branch = (await git(clone, 'branch', '--show-current')).trim();
  await git(origin, 'branch', 'next');
  expect(await launch(clone, ['upgrade', 'next'])).toEqual(outcome(1, /upgrade steps[^]*Add --yes/));
  expect(await upgrade(branch, '--no-doctor')).toEqual(outcome(0, /Upgraded to \w+\. The hub answers/));
  expect([part(), existsSync(join(clone, '.old-modules'))]).toEqual(['2.0.2', false]);
  expect(await world.say('new')).toBe('You said: new');
  expect(readdirSync(join(world.dataDir, 'backups')).filter((name) => name.endsWith('.tar.gz'))).toHaveLength(2);
  expect(await upgrade()).toEqual(outcome(0, /up to date/));
  writeFileSync(join(clone, 'CHANGELOG.md'), 'mine');
  expect(await upgrade()).toEqual(outcome(1, /changes of your own[^]*CHANGELOG/));
});

test('after a pull, the data of 57e1a87 goes back whole if the upgrade is interrupted, and then forward', async () => {
  const { world, origin, clone, git, edit, release, format, launch } = await machine('systemd', FAMILY);
  await release('1.0.0');
  edit('CHANGELOG.md', '### Upgrading\n', '### Upgrading\n\n- A step.\n');
  // Its first start waits to be interrupted.
  const waiting = join(world.folder, 'waiting');
  edit(
    'cmd/hub.ts',
    AT_HOLD,
    `const { existsSync } = await import('node:fs');
    if (!existsSync('${waiting}')) {
      writeAtomically('${waiting}', '');
      await new Promise((resolve) => process.on('SIGTERM', resolve));
    }
    ${AT_HOLD}`,
  );
  await git(origin, 'commit', '-qam', 'Next');
  await git(world.folder, 'clone', '-q', origin, clone);
  mkdirSync(world.dataDir);
  await run('tar', ['xzf', join(ROOT, 'test/fixtures/format-1/data.tar.gz'), '-C', world.dataDir]);
  const rows = () => {
    using database = new DatabaseSync(join(world.dataDir, 'hubbub.db'), { readOnly: true });
    const tables = database.prepare("SELECT name, sql FROM sqlite_schema WHERE type = 'table' ORDER BY name").all();
    return tables.map(({ name, sql }) => [sql, database.prepare(`SELECT * FROM ${String(name)}`).all()]);
  };
  const stored = rows();
  const upgrade = () => launch(clone, ['upgrade', '--yes', '--from', 'HEAD^']);

  const interrupted = upgrade();
  await until(() => existsSync(waiting));
  expect(format()).toBeGreaterThan(1);
  interrupted.child.kill('SIGINT');
  expect(await interrupted).toEqual(outcome(1, /interrupted[^]*is back, with all its data/));
  expect([format(), rows()]).toEqual([1, stored]);

  await git(clone, 'pull', '-q');
  expect(await upgrade()).toEqual(outcome(0, /- A step\.[^]*stopped as it was/));
  // The hub that was tried has neither sent what was waiting nor asked for more.
  expect([...world.telegram.paramsOf('getUpdates'), ...world.telegram.paramsOf('sendMessage')]).toEqual([]);
  expect(format()).toBeGreaterThan(1);
  await world.start();
  expect((await world.call('memory_search', { query: 'car' })).text).toContain('green');
  expect(await launch(clone, ['upgrade'])).toEqual(outcome(1, /running, and not as this folder's service/));
});

test('a package is upgraded under launchd, and goes back when doctor finds a new failure', async () => {
  const { world, origin, edit, release, launch, inHome, env } = await machine('launchd');
  const npm = (...args: string[]) => run('npm', [...args, '--ignore-scripts'], { cwd: world.folder, env });
  await release('1.0.0', {});
  await npm('install', '--global', '--prefix', inHome('prefix'), '--install-links', origin);
  const root = inHome('prefix/lib/node_modules/hubbub');
  const upgrade = (...args: string[]) => launch(root, ['upgrade', '--yes', ...args]);
  const version = () => JSON.parse(read(root, 'package.json')).version;
  expect((await launch(root, ['service', 'install'])).code).toBe(0);
  expect(await upgrade('hubbub')).toEqual(outcome(1, /Name the new version/));

  const reading = "read.get('HUB_HOST', host)";
  const refusing = `(read.problem('HUB_HOST', 'It is needed now.'), undefined)`;
  edit('hub/config/hub.ts', reading, refusing);
  await release('2.0.0', {});
  expect(await upgrade(origin)).toEqual(
    outcome(1, /settings: HUB_HOST: It is needed now[^]*1\.0\.0 is back and answers/),
  );
  expect(version()).toBe('1.0.0');

  edit('hub/config/hub.ts', refusing, reading);
  await release('2.0.1', {});
  expect(await upgrade(origin)).toEqual(outcome(0, /Upgraded to 2\.0\.1\. The hub answers/));
  expect([version(), readdirSync(join(root, '..'))]).toEqual(['2.0.1', ['hubbub']]);
  expect(await run(inHome('prefix/bin/hubbub'), ['--version'], { env })).toBe('2.0.1\n');
  expect(await world.say('hello')).toBe('You said: hello');
});
