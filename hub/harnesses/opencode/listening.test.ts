import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { listening } from './listening.ts';

test('a line of an agent that never ends is not collected', async () => {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const logged: string[] = [];
  const log = { debug: (_: string, message: string) => void logged.push(message) };
  const up = listening({ stdout, stderr, exited: new Promise(() => {}) }, log, 'main');
  for (let piece = 0; piece < 100; piece++) stdout.write('x'.repeat(10_000));
  stdout.write('\nlistening on http://0.0.0.0:4096\n');
  await up;
  expect(logged.join().length).toBeLessThan(10_000);
});

test('an agent that crashes as it starts is quoted by its error, and not by what Node prints after that', async () => {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  stderr.end("Error: Cannot find 'x'\n    at run (agent.js:1:1) {\n  code: 'ENOENT'\n}\n\nNode.js v24.16.0\n");
  const up = listening({ stdout, stderr, exited: Promise.resolve('it ended') }, { debug() {} }, 'main');
  await expect(up).rejects.toThrow("it ended while starting: Error: Cannot find 'x'");
});
