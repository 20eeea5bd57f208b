// Makes sure that the rest of the program runs on Node 24 or later, fetching a pinned copy once if need be.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { handOver } from './hand-over.js';

const PINNED = '24.16.0';
/** The first release in which type stripping and the compile cache are both stable. */
const OLDEST = { major: 24, minor: 12 };

/** @returns {Promise<void>} Resolves only in a process whose Node is new enough. */
export async function ensureNode() {
  if (isNewEnough()) return dieWithLauncher();
  const env = { ...process.env, PATH: pathWithNode() };
  await handOver(pinnedNode(), process.argv.slice(1), { env, stdio: ['inherit', 'inherit', 'inherit', 'ipc'] });
}

/** `PATH`, with the pinned Node before the rest if this one is too old. */
export function pathWithNode() {
  return isNewEnough() ? process.env.PATH : [dirname(pinnedNode()), process.env.PATH].join(delimiter);
}

function isNewEnough() {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  return major === OLDEST.major ? minor >= OLDEST.minor : major > OLDEST.major;
}

function pinnedNode() {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'hubbub');
  const home = join(cache, `node-${PINNED}`);
  const node = join(home, 'bin', 'node');
  if (!existsSync(node)) fetchNode(cache, home);
  return node;
}

/** SIGKILL cannot be forwarded, so the process that was handed over to watches its channel to the launcher. */
function dieWithLauncher() {
  if (!process.send) return;
  const die = () => process.kill(process.pid, 'SIGKILL');
  if (!process.connected) die();
  process.on('disconnect', die);
  process.channel?.unref();
}

/**
 * `home` appears as a link only once the download works, so an interrupted one is never used.
 * @param {string} cache
 * @param {string} home
 */
function fetchNode(cache, home) {
  console.error(`hubbub: this is Node ${process.versions.node}; getting Node ${PINNED} once, into ${cache}`);
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, 'download-'));
  const prefix = fromConda(folder) ?? fromNpm(folder);
  if (!prefix) {
    rmSync(folder, { recursive: true, force: true });
    console.error(`hubbub: could not get Node ${PINNED}. Install Node 24 from https://nodejs.org and run this again.`);
    process.exit(1);
  }
  symlinkSync(prefix, join(folder, 'link'));
  renameSync(join(folder, 'link'), home);
}

/** @param {string} folder */
function fromConda(folder) {
  const prefix = join(folder, 'conda');
  const channel = ['--override-channels', '-c', 'conda-forge'];
  spawnSync('micromamba', ['create', '-q', '-y', '-p', prefix, ...channel, `nodejs=${PINNED}`], { stdio: 'ignore' });
  return working(prefix);
}

/** @param {string} folder */
function fromNpm(folder) {
  const target = `${process.platform}-${process.arch}`;
  const name = target === 'darwin-arm64' ? `node-bin-${target}` : `node-${target}`;
  const flags = ['--prefix', folder, '--no-save', '--ignore-scripts', '--loglevel=error'];
  spawnSync('npm', ['install', ...flags, `${name}@${PINNED}`], { stdio: ['ignore', 'ignore', 'inherit'] });
  return working(join(folder, 'node_modules', name));
}

/** @param {string} prefix */
function working(prefix) {
  return spawnSync(join(prefix, 'bin', 'node'), ['--version']).status === 0 ? prefix : undefined;
}
