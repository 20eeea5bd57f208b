import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { LIFE_MS } from '../../../hub/dashboard/logins.ts';
import { CAR } from '../../support/busy-world.ts';
import { startWorld } from '../../support/start.ts';
import { OWNER_TOKEN, type World } from '../../support/world.ts';
import { open, PHONE, press, shoot, shown, signedIn, withBrowser } from './browser.ts';
import { fillIn } from './screens.ts';

withBrowser();

const cover = (page: Page) => page.getByRole('dialog', { name: 'Sign in to Hubbub' });
const box = (page: Page) => page.getByRole('textbox', { name: 'Message' });
const link = async (world: World) => (await world.call('admin_login_link')).text;

async function expire(world: World, page: Page) {
  world.clock.advance(LIFE_MS.session);
  await cover(page).waitFor();
}

async function signInAgain(page: Page, token = OWNER_TOKEN) {
  await cover(page).getByLabel("Owner's token").fill(token);
  await press(cover(page), 'Sign in');
}

test("a chat's text and files outlive the session, also when they were being sent, but not signing out", async () => {
  const world = await startWorld();
  const page = await signedIn(world, 'chat');
  await box(page).fill('half a thought');
  const file = { name: 'list.txt', mimeType: 'text/plain', buffer: Buffer.from('quinces') };
  await page.locator('input[type=file]').setInputFiles(file);
  await page.route(
    '**/api/message',
    async (route) => {
      world.clock.advance(LIFE_MS.session);
      await route.continue();
    },
    { times: 1 },
  );
  await press(page, 'Send');
  await signInAgain(page, 'wrong');
  await cover(page).getByText("not the owner's token").waitFor();
  await signInAgain(page);
  await shown(page).toMatch(/Your message was not sent. Your session had ended.*list.txt/s);
  expect(await box(page).inputValue()).toBe('half a thought');
  expect(world.model.requests).toEqual([]);
  await press(page, 'Send');
  await shown(page).toContain('You said: half a thought');
  await world.settled();
  expect(world.model.last.everything).toContain('list.txt');

  await box(page).fill('another');
  await expire(world, page);
  await page.reload();
  await cover(page).waitFor();
  const other = await page.context().newPage();
  await other.goto(await link(world));
  await cover(page).waitFor({ state: 'detached' });
  await shown(page).toContain('You said: half a thought');
  expect(await box(page).inputValue()).toBe('another');

  await press(other, 'Sign out');
  await shown(page).toContain('Sign in to Hubbub');
  await page.goto(await link(world));
  expect(await box(page).inputValue()).toBe('');
});

test('a form and an open dialog are hidden when the session ends, and are as they were after a sign-in', async () => {
  const world = await startWorld();
  const page = await signedIn(world, 'schedules/new', PHONE);
  await fillIn(page, { 'What to do': 'Send the briefing', At: '07:30' });
  await page.getByLabel('A plain reminder').check();
  await expire(world, page);
  for (let presses = 0; presses < 3; presses++) await page.keyboard.press('Escape');
  await expect.poll(() => cover(page).boundingBox()).toEqual({ x: 0, y: 0, ...PHONE.viewport });
  await shoot(page, 'expired');
  await page.goto(await link(world));
  await shown(page).toContain('At 07:30');
  await press(page, 'Save schedule');
  await shown(page).toMatch(/^Schedules.*Send the briefing\s+Reminder.*At 07:30/s);

  await world.call('tasks_cancel', { id: 1 });
  await world.call('memory_write', { uri: CAR, content: 'Blue' });
  await open(page, `memory?uri=${CAR}`);
  await press(page, 'Rename');
  await fillIn(page, { Name: 'garage/saab' });
  await expire(world, page);
  await signInAgain(page);
  await press(page.getByRole('dialog', { name: 'Rename or move' }), 'Rename');
  await shown(page).toMatch(/garage.*saab.md/s);

  // This view is read once only, and that reading is refused.
  await expire(world, page);
  await open(page, 'memory/new');
  await signInAgain(page);
  await fillIn(page, { Name: 'notes/tea' });
  expect(await page.locator('.failure:not(:empty)').count()).toBe(0);

  await expire(world, page);
  await press(cover(page), 'Sign out');
  await shown(page).toContain('Sign in to Hubbub');
});
