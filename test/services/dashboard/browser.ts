// The dashboard in a real Chromium. With DASHBOARD_SHOTS set to a folder, screenshots are saved there.
import { join } from 'node:path';
import { chromium, type Browser, type BrowserContextOptions, type Locator, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { debianPackages } from '../../support/install.ts';
import type { World } from '../../support/world.ts';

export const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
export const PHONE = { viewport: { width: 375, height: 700 }, hasTouch: true, isMobile: true };
/** For a test that counts what happened today, or has a schedule that must not run meanwhile. */
export const NOON = '2027-03-01T12:00:00Z';

let browser: Browser;

/** Each test file calls this once. */
export function withBrowser() {
  beforeAll(async () => {
    await debianPackages('chromium', 'fonts-liberation');
    browser = await chromium.launch({ executablePath: '/usr/bin/chromium' });
  });
  afterAll(() => browser.close());
}

/** A page whose script errors, breaches of its policy and requests to anywhere but the hub fail the test. */
export async function newPage(world: World, device: BrowserContextOptions = {}) {
  const context = await browser.newContext({
    viewport: { width: 1280, height: 900 },
    locale: 'en-GB',
    timezoneId: 'UTC',
    ...device,
  });
  const page = await context.newPage();
  const problems: string[] = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && problems.push(line.text()));
  page.on(
    'request',
    (request) =>
      request
        .url()
        .replace(/^blob:/, '')
        .startsWith(world.url) || problems.push(request.url()),
  );
  page.setDefaultTimeout(60_000);
  onTestFinished(async () => {
    await context.close();
    expect(problems).toEqual([]);
  });
  return page;
}

export async function signedIn(world: World, view = 'overview', device?: BrowserContextOptions) {
  const page = await newPage(world, device);
  await page.goto((await world.call('admin_login_link')).text);
  await page.getByText('Live', { exact: true }).waitFor();
  await open(page, view);
  return page;
}

/** Resolves once the view has been read. Until the page has heard of the new address, it still shows the old view. */
export async function open(page: Page, view: string) {
  await page.evaluate(`new Promise((heard) => {
    const before = location.hash;
    addEventListener('hashchange', () => heard(), { once: true });
    location.hash = ${JSON.stringify(`#/${view}`)};
    if (location.hash === before) heard();
  })`);
  await page.locator(`nav a[aria-current][href="#/${view.split(/[/?]/)[0]}"]`).waitFor();
  await expect.poll(() => page.locator('[aria-busy]').count()).toBe(0);
}

export const shown = (page: Page) => expect.poll(() => page.locator('main').innerText());

/** Takes the pointer away afterwards: the rows under a pointer keep their places, and a button that comes under it waits. */
export async function click(target: Locator) {
  await target.click();
  await target.page().mouse.move(0, 0);
}

export const press = (within: Page | Locator, name: string) => click(within.getByRole('button', { name, exact: true }));

/** Presses a button that asks first, and says yes. */
export async function pressAndConfirm(within: Page | Locator, name: string) {
  await press(within, name);
  await press(within.locator('dialog').page().getByRole('dialog').last(), name);
}

/** The page's waits of over half a second never end, so that a second tap is a quick one on any machine. */
export async function holdTimers(page: Page) {
  await page.evaluate(`{
    const set = setTimeout;
    window.setTimeout = (work, ms) => (ms > 500 ? 0 : set(work, ms));
    0;
  }`);
}

/** Nothing is wider than the screen. A phone would widen its window to fit, so the width is the device's. */
export async function expectFits(page: Page) {
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(page.viewportSize()!.width);
}

export async function shoot(page: Page, name: string, { fullPage = false } = {}) {
  const folder = process.env.DASHBOARD_SHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage });
}
