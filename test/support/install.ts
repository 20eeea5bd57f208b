// Installs what a service test needs, once for each machine.
import { execFile, spawn, type ExecFileOptions } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'hubbub-tests');

/** Resolves with the command's output, and rejects with it if the command fails. */
export async function run(
  command: string,
  args: string[],
  options: Pick<ExecFileOptions, 'cwd' | 'env' | 'uid' | 'gid'> = {},
) {
  return (await promisify(execFile)(command, args, { maxBuffer: 2 ** 28, ...options })).stdout;
}

/** Test files run side by side, and may want the same thing. The lock ends with this process at the latest. */
async function locked(name: string, work: () => Promise<unknown>) {
  mkdirSync(CACHE, { recursive: true });
  const holder = spawn('flock', [join(CACHE, `${name}.lock`), '-c', 'echo; cat'], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  await Promise.all([once(holder, 'spawn'), once(holder.stdout, 'data')]);
  await work().finally(() => holder.stdin.end());
}

/** A cached folder that `fill` has completed. A change of `recipe` gives a new one. */
export async function cached(name: string, recipe: unknown, fill: (folder: string) => Promise<unknown>) {
  const folder = join(CACHE, `${name}-${hash('sha256', JSON.stringify(recipe)).slice(0, 8)}`);
  if (existsSync(`${folder}.done`)) return folder;
  await locked(name, async () => {
    if (existsSync(`${folder}.done`)) return;
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    await fill(folder);
    writeFileSync(`${folder}.done`, '');
  });
  return folder;
}

/** Installs the Debian packages that are missing. It needs root. */
export async function debianPackages(...names: string[]) {
  const states = await run('dpkg-query', ['-W', '-f=${db:Status-Status}\n', ...names]).catch(() => '');
  if (states.split('\n').filter((state) => state === 'installed').length >= names.length) return;
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  await locked('apt', async () => {
    await run('apt-get', ['update', '-q'], { env });
    await run('apt-get', ['install', '-qy', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=600', ...names], {
      env,
    });
  });
}

/** The `bin` folder of a Python environment with these requirements. */
export async function pythonEnvironment(name: string, requirements: string[]) {
  const folder = await cached(name, requirements, async (prefix) => {
    await run('python3', ['-m', 'venv', prefix]);
    await run(join(prefix, 'bin/pip'), ['install', '-q', '--no-compile', ...requirements]);
  });
  return join(folder, 'bin');
}

/** The `bin` folder of these conda-forge packages. */
export async function condaEnvironment(name: string, packages: string[]) {
  const create = (folder: string) =>
    run('micromamba', [
      'create',
      '-qy',
      '-p',
      join(folder, 'env'),
      '--override-channels',
      '-c',
      'conda-forge',
      ...packages,
    ]);
  return join(await cached(name, packages, (folder) => locked('conda', () => create(folder))), 'env/bin');
}
