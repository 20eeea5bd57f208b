// Other programs, as the owner would run them in this shell.
import { execFile } from 'node:child_process';
import type { Source } from '../hub/config/settings.ts';
import { Refusal } from '../hub/runtime/errors.ts';

export interface Outcome {
  ok: boolean;
  stdout: string;
  /** What it said of its failure. */
  complaint: string;
}

export function attempt(program: string, args: string[], source: Source, signal?: AbortSignal): Promise<Outcome> {
  const options = { cwd: source.cwd, env: source.environment, maxBuffer: 2 ** 26, signal };
  return new Promise((resolve) => {
    execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ ok: !error, stdout, complaint: stderr.trim() || (error?.message ?? '') }),
    );
  });
}

/** Resolves with the program's output. Its failure is refused in its own words. */
export async function run(program: string, args: string[], source: Source, signal?: AbortSignal): Promise<string> {
  const { ok, stdout, complaint } = await attempt(program, args, source, signal);
  if (!ok) throw new Refusal(`"${[program, ...args].join(' ')}" failed: ${complaint}`);
  return stdout.trim();
}
