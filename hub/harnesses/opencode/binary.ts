// Finds the pinned OpenCode binary. Linux gets it with the other dependencies; any other platform on first use.
import { existsSync, mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Settings } from '../../config/settings.ts';
import { findProgram, startChild } from '../../runtime/child.ts';
import { Refusal } from '../../runtime/errors.ts';
import type { Log } from '../../runtime/log.ts';
import { OPENCODE_VERSION } from '../../runtime/package.ts';

const PACKAGE = `opencode-${process.platform}-${process.arch}`;

export async function findOpenCode({ hub, agents }: Settings, log: Log): Promise<string> {
  if (agents.opencodePath) {
    if (findProgram(agents.opencodePath, '')) return agents.opencodePath;
    throw new Refusal(`OPENCODE_PATH names ${agents.opencodePath}, which is not a program. Mend it or unset it.`);
  }
  const found = packaged() ?? (await installed(hub, log)) ?? findProgram('opencode', hub.searchPath);
  if (found) return found;
  throw new Refusal(
    `OpenCode cannot be found or installed. Install version ${OPENCODE_VERSION}, and put it on PATH or in OPENCODE_PATH.`,
  );
}

function packaged(): string | undefined {
  try {
    return join(dirname(createRequire(import.meta.url).resolve(`${PACKAGE}/package.json`)), 'bin', 'opencode');
  } catch {
    return undefined;
  }
}

async function installed({ dataDir, searchPath }: Settings['hub'], log: Log): Promise<string | undefined> {
  const prefix = join(dataDir, 'cache', `opencode-${OPENCODE_VERSION}`);
  const binary = join(prefix, 'node_modules', PACKAGE, 'bin', 'opencode');
  const done = join(prefix, 'package-lock.json');
  if (!existsSync(done) && findProgram('npm', searchPath)) {
    log.info('system', `Installing ${PACKAGE} ${OPENCODE_VERSION} from npm, once`);
    mkdirSync(prefix, { recursive: true });
    const args = ['install', '--prefix', prefix, '--ignore-scripts', '--silent', `${PACKAGE}@${OPENCODE_VERSION}`];
    await startChild('npm', args, { env: { PATH: searchPath, HOME: homedir() } }).exited;
  }
  return existsSync(done) && existsSync(binary) ? binary : undefined;
}
