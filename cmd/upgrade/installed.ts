// Runs whichever version is in place now. This process is the old one, and loads nothing once the code has changed.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { z } from 'zod';
import type { Source } from '../../hub/config/settings.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { PACKAGE_ROOT } from '../../hub/runtime/package.ts';
import { parseJson } from '../../hub/runtime/text.ts';
import { attempt } from '../run.ts';
import { LOG_LINES } from '../service/manager.ts';
import type { Watched } from '../service/watch.ts';

const LAUNCHER = join(PACKAGE_ROOT, 'cmd/hubbub.js');
const STOP_MS = 15_000;
const report = z.object({ findings: z.array(z.object({ area: z.string(), level: z.string(), text: z.string() })) });

/** The launcher gets the Node and the dependencies that it lacks. */
export async function launchOnce(source: Source, signal?: AbortSignal): Promise<void> {
  const { ok, complaint } = await attempt(process.execPath, [LAUNCHER, '--version'], source, signal);
  if (!ok) throw new Refusal(`It cannot be run: ${complaint}`);
}

export async function doctorsFailures(source: Source, signal: AbortSignal): Promise<{ area: string; text: string }[]> {
  const { stdout, complaint } = await attempt(process.execPath, [LAUNCHER, 'doctor', '--json'], source, signal);
  signal.throwIfAborted();
  const { data } = report.safeParse(parseJson(stdout));
  return data?.findings.filter(({ level }) => level === 'fail') ?? [{ area: 'doctor', text: complaint }];
}

/** Stands in for the service of a hub that was not running. It ends with this process, by its channel. */
export function temporaryHub({ cwd, environment }: Source): Watched {
  let child: ChildProcess | undefined;
  let [output, ended] = ['', false];
  return {
    async start() {
      child = spawn(process.execPath, [LAUNCHER, 'start'], {
        cwd,
        env: environment,
        stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      });
      for (const stream of [child.stdout, child.stderr]) stream?.on('data', (chunk) => (output += String(chunk)));
      child.on('close', () => (ended = true));
    },
    async stop() {
      if (!child || ended) return;
      child.kill();
      const insist = setTimeout(() => child?.kill('SIGKILL'), STOP_MS);
      await once(child, 'close');
      clearTimeout(insist);
    },
    state: async () => ({ crashed: ended }),
    lastLines: async () => output.trim().split('\n').slice(-LOG_LINES).join('\n'),
  };
}
