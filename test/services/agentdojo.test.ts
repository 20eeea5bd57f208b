// The static checks of the benchmark's Python server.
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { installAgentDojo } from '../../bench/agentdojo/environment.ts';
import { CACHE, run } from '../support/install.ts';
import { ROOT } from '../support/world.ts';

let bin = '';
beforeAll(async () => void (bin = await installAgentDojo()), 600_000);

test.each([
  ['ruff', 'check', '--no-cache'],
  ['ruff', 'format', '--check', '--no-cache'],
  ['mypy', '--cache-dir', join(CACHE, 'agentdojo-mypy')],
])('bench/agentdojo passes %s %s', async (tool, ...args) => {
  const failure = await run(join(bin, tool), args, { cwd: join(ROOT, 'bench/agentdojo') }).then(
    () => '',
    (error) => `${error.message}\n${error.stdout}`,
  );
  expect(failure).toBe('');
});
