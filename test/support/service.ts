// A world whose settings are in a .env, on a machine with a fake service manager.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findProgram } from '../../hub/runtime/child.ts';
import { run } from './install.ts';
import { isAlive } from './processes.ts';
import { createWorld } from './start.ts';
import { until } from './until.ts';
import { ROOT } from './world.ts';

const PROGRAMS = { systemd: ['systemctl', 'loginctl', 'journalctl'], launchd: ['launchctl'] };

export async function serviceWorld(manager: keyof typeof PROGRAMS, settings: Record<string, string> = {}) {
  const world = await createWorld({ harness: 'lite', env: settings });
  // The path holds what each file format has to escape.
  const [bin, folder] = [join(world.folder, 'bin "$x" 5%'), join(world.folder, 'my <hub> & 100%')];
  for (const each of [bin, folder]) mkdirSync(each);
  const python = (await run('python3', ['-c', 'import sys; print(sys.executable)'])).trim();
  for (const name of PROGRAMS[manager]) {
    const fake = `'${process.execPath}' '${join(ROOT, 'test/fakes/service-manager.js')}' '${python}'`;
    writeFileSync(join(bin, name), `#!/bin/sh\nexec ${fake} ${name} "$@"\n`, { mode: 0o755 });
  }
  // The machine's own service manager is not on this PATH.
  for (const name of ['sh', 'git', 'npm', 'tar', 'gzip', 'tail'])
    symlinkSync(findProgram(name, process.env.PATH ?? '')!, join(bin, name));
  symlinkSync(process.execPath, join(bin, 'node'));

  const { PATH: _, HOME, ...values } = world.env;
  const lines = Object.entries(values).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(join(folder, '.env'), lines.join(''), { mode: 0o600 });
  const env = { HOME, PATH: bin, npm_config_offline: 'true', npm_config_update_notifier: 'false' };

  const pidFile = join(world.folder, 'service.pid');
  const pid = () => (existsSync(pidFile) ? Number(readFileSync(pidFile, 'utf8')) : undefined);
  onTestFinished(async () => {
    const left = pid();
    if (!left || !isAlive(left)) return;
    process.kill(left);
    await until(() => !isAlive(left));
  });

  /** Starts the `hubbub` command of the copy at `root`. */
  const launch = (root: string, args: string[], more: Record<string, string> = {}) => {
    const child = spawn(process.execPath, [join(root, 'cmd/hubbub.js'), ...args], {
      cwd: folder,
      env: { ...env, ...more },
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += String(chunk)));
    return Object.assign(
      once(child, 'close').then(() => ({ code: child.exitCode, output })),
      { child },
    );
  };
  return { world, folder, env, pid, launch, inHome: (path: string) => join(world.folder, path) };
}
