import { expect, test } from 'vitest';
import { calling } from '../../fakes/model.ts';
import { busyWorld, CAR } from '../../support/busy-world.ts';
import { startWorld } from '../../support/start.ts';
import { OWNER_TOKEN } from '../../support/world.ts';
import { MARKUP, newPage, open, PHONE, press, shoot, shown, signedIn, withBrowser } from './browser.ts';

const VIEWS =
  'overview chat approvals queue turns schedules hooks servers skills memory people grants tokens audit'.split(' ');

withBrowser();

test('the owner signs in by token or by a link that works once, and signs out', async () => {
  const world = await startWorld();
  const page = await newPage(world);
  await page.goto(world.url);
  await page.getByLabel("Owner's token").fill('wrong');
  await page.keyboard.press('Enter');
  await shown(page).toContain("not the owner's token");
  await shoot(page, 'login');
  await page.getByLabel("Owner's token").fill(OWNER_TOKEN);
  await page.keyboard.press('Enter');
  await shown(page).toContain('Overview');
  await page.reload();
  await shown(page).toContain('Overview');
  expect(await page.evaluate('document.cookie')).toBe('');
  await press(page, 'Sign out');
  await shown(page).toContain('Sign in to Hubbub');

  const { text: link } = await world.call('admin_login_link');
  await page.goto(link);
  await shown(page).toContain('Overview');
  expect(page.url()).not.toContain('code');
  const second = await newPage(world);
  await second.goto(link);
  await shown(second).toContain('has been used or has expired');
});

test('a new hub has a view for everything, within reach of the keyboard, and each says what to do', async () => {
  const page = await signedIn(await startWorld());
  await shown(page).toContain('No turns yet');
  await shoot(page, 'empty');
  const hints =
    'Say hello|Nothing waits|Nothing is running|No turns|Nothing is scheduled|No hooks|No third-party|New skill|No notes|Invite someone|Nothing is granted|No tokens|admin_login_link';
  for (const [index, hint] of hints.split('|').entries()) {
    await page.locator(`nav a[href="#/${VIEWS[index]}"]`).focus();
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shown(page).toContain(hint);
    expect(await page.evaluate('document.activeElement.tagName')).toBe('H1');
  }
});

test('markup from people and models stays text, and long words stay inside a phone', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: CAR, content: MARKUP });
  await world.call('tasks_schedule', { prompt: MARKUP, schedule_type: 'interval', schedule_value: '2h' });
  await world.say(MARKUP);
  await world.say(`SAY ${'long'.repeat(200)}`);
  await world.say(calling('messaging_ask', { question: MARKUP }));
  const page = await signedIn(world, 'overview', PHONE);
  for (const view of ['overview', 'chat', 'approvals', 'turns/1', 'schedules', `memory?uri=${CAR}`, 'turns']) {
    await open(page, view);
    await shown(page).toContain(MARKUP);
    expect(await page.locator('main img, main b').count()).toBe(0);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(375);
  }
  page.removeAllListeners('console');
  await expect(page.evaluate('document.body.innerHTML = "<b></b>"')).rejects.toThrow('TrustedHTML');
});

test('the page says when the hub is away, and goes on without a new sign-in when it is back', async () => {
  const world = await startWorld();
  const page = await signedIn(world, 'turns');
  world.env.HUB_PORT = new URL(world.url).port;
  await world.stop();
  await expect.poll(() => page.locator('.state').innerText()).toBe('Offline');
  await world.start();
  await world.say('back again');
  await shown(page).toContain('back again');

  await open(page, 'chat');
  await world.stop();
  await page.getByRole('textbox').fill('not lost');
  await page.keyboard.press('Enter');
  await shown(page).toContain('Your message was not sent. The hub cannot be reached.');
  expect(await page.getByRole('textbox').inputValue()).toBe('not lost');
  await page.clock.install();
  await press(page, 'Sign out');
  await page.locator('.notice', { hasText: 'cannot be reached' }).waitFor();
  await page.clock.fastForward(60_000);
  await press(page, 'Dismiss');
  await expect.poll(() => page.locator('.notice').count()).toBe(0);
});

test('every view of a busy hub fits a desktop and a phone, in light and dark', async () => {
  const page = await signedIn(await busyWorld());
  expect(await page.locator('.chart .column i').count()).toBe(3 * 14 * 3);
  const grounds = new Set();
  for (const [name, colorScheme, width] of [
    ['light', 'light', 1280],
    ['dark', 'dark', 900],
    ['phone', 'light', 375],
    ['phone-dark', 'dark', 375],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    grounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
    for (const view of ['turns/3', `memory?uri=${CAR}`, ...VIEWS]) {
      await open(page, view);
      await shoot(page, `${name}-${view.replace(/\W.*/, '-one')}`);
      const failures = await page.locator('.failure:not(:empty)').allInnerTexts();
      const used = await page.evaluate('document.documentElement.scrollWidth');
      expect({ view, failures, used }).toEqual({ view, failures: [], used: width });
    }
  }
  expect(grounds.size).toBe(2);
});
