// The static checks of the ADK agent. Its packages take a minute to install and read, so types are checked without them
// here, and against them in test/runtimes/.
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { findings, MYPY } from '../support/adk.ts';
import { pythonEnvironment } from '../support/install.ts';

const WITHOUT_PACKAGES = ['--ignore-missing-imports', '--allow-subclassing-any', '--no-warn-return-any'];

let bin = '';
beforeAll(async () => void (bin = await pythonEnvironment('python-checks', [MYPY, 'ruff==0.17.8'])));

test.each([
  ['ruff', 'check', '--no-cache'],
  ['ruff', 'format', '--check', '--no-cache'],
  ['mypy', '--cache-dir=/dev/null', ...WITHOUT_PACKAGES],
])('agent/adk passes %s %s', async (tool, ...args) => {
  expect(await findings(join(bin, tool), args)).toBe('');
});
