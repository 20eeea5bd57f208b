// Installs a clone's dependencies when they are missing or outdated. Every version in package.json is exact.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './root.js';

/** There while npm works. An installation that was cut off can look complete. */
const UNFINISHED = join(root, '.installing');

/** @param {{ dev: boolean }} wanted */
export function installMissing({ dev }) {
  const { dependencies, devDependencies } = manifest(root);
  const needed = Object.entries({ ...dependencies, ...(dev && devDependencies) });
  const cutOff = existsSync(UNFINISHED);
  if (!cutOff && needed.every(([name, version]) => installed(name) === version)) return;

  console.error('hubbub: installing dependencies');
  const verb = existsSync(join(root, 'node_modules')) && !cutOff ? ['install', '--no-save'] : ['ci'];
  const scope = dev || installed('vitest') ? '--include=dev' : '--omit=dev';
  const flags = [scope, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  writeFileSync(UNFINISHED, '');
  // Standard output belongs to the command that the person asked for.
  const { status, signal } = spawnSync('npm', [...verb, ...flags], { cwd: root, stdio: ['ignore', 2, 2] });
  if (!signal) rmSync(UNFINISHED, { force: true });
  if (status === 0) return;
  console.error(`hubbub: npm could not install the dependencies. Mend the error above, or run "npm ci" in ${root}`);
  process.exit(1);
}

/**
 * @param {string} folder
 * @returns {{ version: string, dependencies?: Record<string, string>, devDependencies?: Record<string, string> }}
 */
function manifest(folder) {
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
}

/** @param {string} name */
function installed(name) {
  const folder = join(root, 'node_modules', name);
  return existsSync(join(folder, 'package.json')) ? manifest(folder).version : undefined;
}
