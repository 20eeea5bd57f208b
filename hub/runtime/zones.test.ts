import { expect, test } from 'vitest';
import { readSettings } from '../config/settings.ts';
import { zoneProblem } from './zones.ts';

test.for([
  ['CST', 'Asia/Shanghai'],
  ['ist', 'Europe/Dublin'],
  ['BST', 'Europe/London'],
  ['EST', 'America/New_York'],
  ['PDT', 'America/Los_Angeles'],
])('%s is refused, with %s among the likely zones', ([name, likely]) => {
  expect(zoneProblem(name!)).toContain(likely);
  expect(readSettings({ environment: { TZ: `:${name}` }, cwd: '/nonexistent' }).problems.join()).toContain(likely);
});

test.for(['UTC', 'GMT', 'CET', 'EST5EDT', 'Asia/Kolkata', 'US/Central', '+05:30'])('%s is taken', (name) => {
  expect(zoneProblem(name)).toBeUndefined();
});
