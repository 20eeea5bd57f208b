import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { isAlive } from '../../test/support/processes.ts';
import { Refusal } from './errors.ts';
import { runIsolated, type IsolatedJob } from './isolated.ts';

const run = (act: string, value?: unknown, options: Partial<IsolatedJob<unknown>> = {}) =>
  runIsolated({
    module: join(import.meta.dirname, '../../test/fakes/isolated-job.ts'),
    input: { act, value },
    output: z.unknown(),
    maxMemoryMb: 200,
    tooLarge: 'Too large.',
    signal: new AbortController().signal,
    ...options,
  });

test('values and refusals come back as they are', async () => {
  const value = { big: 2n ** 63n, bytes: new Uint8Array([0, 255]) };
  expect(await run('echo', value)).toEqual(value);
  await expect(run('refuse', 'Not so.')).rejects.toStrictEqual(new Refusal('Not so.'));
});

test('memory outside the heap counts too', async () => {
  await expect(run('hoard')).rejects.toStrictEqual(new Refusal('Too large.'));
});

test('work that never yields is ended by its signal, and by its deadline', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-isolated-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [stop, pidFile] = [new AbortController(), join(folder, 'pid')];
  const spinning = run('spin', pidFile, { signal: stop.signal });
  await expect.poll(() => readFileSync(pidFile, 'utf8')).toMatch(/\d/);
  stop.abort(new Error('Stopped.'));
  await expect(spinning).rejects.toThrow('Stopped.');
  expect(isAlive(Number(readFileSync(pidFile, 'utf8')))).toBe(false);
  const deadline = { afterMs: 50, tooSlow: 'Too slow.' };
  await expect(run('spin', pidFile, { deadline })).rejects.toStrictEqual(new Refusal('Too slow.'));
});
