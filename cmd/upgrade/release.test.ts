import { expect, test } from 'vitest';
import { upgradeSteps } from './release.ts';

test('the steps that are new are shown under whom they concern, and nothing of other sections', () => {
  const from = '### Upgrading\n\n- Old.\n';
  const to = [
    '### Upgrading\n\n- For all.',
    '#### If you have cats\n\n- Old.\n- Feed them.\n- Brush them.',
    '#### If you have dogs\n\n- Old.',
    '### Added\n\n#### Pets\n\n- Fish.',
  ].join('\n\n');
  expect(upgradeSteps({ from, to })).toEqual(['- For all.', 'If you have cats:\n- Feed them.\n- Brush them.']);
});
