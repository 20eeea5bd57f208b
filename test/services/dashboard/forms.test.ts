import { expect, test } from 'vitest';
import { CAR } from '../../support/busy-world.ts';
import { startWorld } from '../../support/start.ts';
import { open, press, pressAndConfirm, shown, signedIn, withBrowser } from './browser.ts';

withBrowser();

test('schedules, tokens, invitations and memory are managed from the page', async () => {
  const world = await startWorld();
  await world.call('tasks_schedule', { prompt: 'Stretch', schedule_type: 'interval', schedule_value: '2h' });
  await world.call('memory_write', { uri: CAR, content: 'The car is blue.' });
  const page = await signedIn(world, 'schedules');
  await shown(page).toContain('in 2 hours');
  await press(page, 'Pause');
  await shown(page).toContain('paused');
  await pressAndConfirm(page, 'Cancel');
  await shown(page).toContain('Nothing is scheduled');

  await open(page, 'tokens');
  await page.getByLabel('Name').fill('laptop');
  await page.getByLabel('Tools').fill('memory_*, tasks_list');
  await press(page, 'Create token');
  const token = await page.locator('.secret').innerText();
  expect(world.hub.tokens.identify(token)?.kind).toBe('named');
  await pressAndConfirm(page, 'Revoke');
  await shown(page).toContain('No tokens yet');
  expect(world.hub.tokens.identify(token)).toBeUndefined();

  await open(page, 'people');
  await page.getByLabel('Name').fill('Visitor');
  await press(page, 'Make a pairing code');
  await shown(page).toContain('/pair ');
  await world.call('groups_set_tier', { person: 'tg:7', tier: 'guest', name: 'Neighbour' });
  await pressAndConfirm(page, 'Make member');
  await expect.poll(() => world.hub.directory.people.find('Neighbour')?.tier).toBe('member');
  await pressAndConfirm(page.getByRole('row', { name: /Neighbour/ }), 'Add an account');
  await page.locator('.notice', { hasText: 'For another account of Neighbour' }).waitFor();
  await press(page, 'Dismiss');
  await pressAndConfirm(page.getByRole('row', { name: /Neighbour/ }), 'Unpair');
  await shown(page).not.toContain('tg:7');

  await open(page, 'memory');
  await page.getByLabel('Search memory').fill('blue');
  await page.keyboard.press('Enter');
  await shown(page).toContain('Matches');
  await page.getByRole('link', { name: 'user/notes/car.md' }).click();
  await shown(page).toContain('Saved by you');

  await open(page, 'audit');
  await page.getByLabel('Tool').fill('token');
  await press(page, 'Filter');
  await expect
    .poll(() => page.locator('summary code').allInnerTexts())
    .toEqual(['admin_token_revoke', 'admin_token_create']);
});
