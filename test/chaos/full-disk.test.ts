// A real full disk: the data folder is a small tmpfs, which takes root to mount.
import { mkdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { obey } from '../fakes/model.ts';
import { run } from '../support/install.ts';
import { createWorld } from '../support/start.ts';
import { until } from '../support/until.ts';

test('on a full disk nothing is acknowledged that was not stored, and work resumes when there is room', async () => {
  const world = await createWorld({ harness: 'lite', ownProcess: true });
  mkdirSync(world.dataDir);
  await run('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', world.dataDir]);
  onTestFinished(() => run('umount', ['--lazy', world.dataDir]).then(() => {}));
  await world.start();
  const gate = Promise.withResolvers<void>();
  world.model.script = (request) => gate.promise.then(() => obey(request));
  world.telegram.write('before');
  await until(() => world.model.requests.length === 1 && world.telegram.pending.length === 0);

  const ballast = join(world.dataDir, 'ballast');
  expect(() => writeFileSync(ballast, Buffer.alloc(5 * 2 ** 20))).toThrow('ENOSPC');
  gate.resolve();
  const update = world.telegram.write('during');
  await until(() => world.output.includes('A task cannot be stored') && /Telegram.*disk is full/.test(world.output));
  expect(world.telegram.pending).toEqual([update]);
  expect(world.telegram.texts()).toEqual([]);
  expect((await fetch(`${world.url}/healthz`)).status).toBe(200);
  expect((await world.call('status_overview')).text).toContain('disk is full');
  expect((await world.call('memory_write', { uri: 'memory://user/a.md', content: 'x' })).text).toContain(
    'disk is full',
  );

  rmSync(ballast);
  expect([await world.hear(), await world.hear()]).toEqual(['You said: before', 'You said: during']);
});

test('a start on a disk that is full, or all but full, says so in a sentence', async () => {
  const world = await createWorld({ harness: 'lite', ownProcess: true });
  mkdirSync(world.dataDir);
  await run('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', world.dataDir]);
  onTestFinished(() => run('umount', ['--lazy', world.dataDir]).then(() => {}));
  const ballast = join(world.dataDir, 'ballast');
  const expectSentence = async (freeBytes: number) => {
    expect(() => writeFileSync(ballast, Buffer.alloc(5 * 2 ** 20))).toThrow('ENOSPC');
    truncateSync(ballast, statSync(ballast).size - freeBytes);
    const { code, stderr } = await world.cli(['start']);
    expect([code, stderr]).toEqual([
      1,
      `The disk that holds ${world.dataDir} is full. Free some space there, and try again.\n`,
    ]);
    rmSync(ballast);
  };
  for (const freeBytes of [0, 8192, 65_536]) await expectSentence(freeBytes);
  await world.start();
  await world.stop();
  await expectSentence(0);
  await world.start();
  expect(await world.say('hello')).toBe('You said: hello');
});
