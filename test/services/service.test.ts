import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { debianPackages, run } from '../support/install.ts';
import { isAlive } from '../support/processes.ts';
import { serviceWorld } from '../support/service.ts';
import { ROOT } from '../support/world.ts';

const FILES = { systemd: '.config/systemd/user/hubbub.service', launchd: 'Library/LaunchAgents/local.hubbub.plist' };
const outcome = (code: number, pattern: RegExp) => ({ code, output: expect.stringMatching(pattern) });

test.for(['systemd', 'launchd'] as const)('%s runs the hub, from install to uninstall', async (manager) => {
  const { world, launch, pid, inHome } = await serviceWorld(manager);
  const service = (verb: string) => launch(ROOT, ['service', verb]);
  const file = inHome(FILES[manager]);

  expect(await service('install')).toEqual(outcome(0, /^The hub answers at http:.* It starts/));
  expect(await world.say('hello')).toBe('You said: hello');
  expect(existsSync(inHome('enabled'))).toBe(true);
  expect(readFileSync(file, 'utf8')).not.toContain(world.env.AI_API_KEY);
  expect(await service('status')).toEqual(outcome(0, new RegExp(`my <hub> & 100%[^]*running at .* process ${pid()}`)));

  const first = pid()!;
  process.kill(first, 'SIGKILL');
  expect(await service('status')).toEqual(outcome(1, /does not answer[^]*is listening/));
  expect((await service('install')).code).toBe(0);
  const second = pid()!;
  expect(second).not.toBe(first);

  expect(await service('uninstall')).toEqual(outcome(0, /stopped and removed/));
  expect([isAlive(second), existsSync(file), existsSync(world.dataDir)]).toEqual([false, false, true]);
});

test('a unit written by hand is kept, and systemd accepts the one that replaces it', async () => {
  await debianPackages('systemd');
  const { launch, inHome, folder, world } = await serviceWorld('systemd');
  const file = inHome(FILES.systemd);
  const own = `[Service]\nWorkingDirectory=${folder.replace('%', '%%')}\nExecStart=/usr/bin/env hubbub start\n`;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, own);
  expect(await launch(ROOT, ['service', 'install'])).toEqual(outcome(0, /Your own file is kept/));
  expect(readFileSync(`${file}.before`, 'utf8')).toBe(own);

  // It only warns of a line that it ignores, so its silence is what counts.
  const env = { PATH: process.env.PATH, HOME: world.folder, XDG_RUNTIME_DIR: world.folder };
  expect(await run('sh', ['-c', 'systemd-analyze --user verify "$0" 2>&1', file], { env })).toBe('');
});

test('a service that would not work is refused with the cause, and leaves nothing', async () => {
  const { world, launch, inHome } = await serviceWorld('systemd');
  const install = (env = {}) => launch(ROOT, ['service', 'install'], env);
  expect(await install({ DATA_DIR: inHome('other') })).toEqual(outcome(1, /not this shell's DATA_DIR\. Put there/));

  await world.start();
  expect(await install()).toEqual(outcome(1, /already runs at http/));
  await world.stop();

  {
    using database = new DatabaseSync(`${world.dataDir}/hubbub.db`);
    database.exec('PRAGMA user_version = 99');
  }
  expect(await install()).toEqual(outcome(1, /comes from a newer release[^]*No service was installed/));
  expect(existsSync(inHome('enabled'))).toBe(false);

  writeFileSync(inHome('no-bus'), '');
  expect(await install()).toEqual(outcome(1, /Failed to connect to bus[^]*without su or sudo/));
  expect(existsSync(inHome(FILES.systemd))).toBe(false);
});
