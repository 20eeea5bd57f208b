// Each test of a form runs on a desktop's screen and on a phone's.
import type { Page } from 'playwright-core';
import { click, expectFits, PHONE, shoot } from './browser.ts';

export const SCREENS = [
  { screen: 'desktop', device: { permissions: ['clipboard-read'] } },
  { screen: 'phone', device: { ...PHONE, permissions: ['clipboard-read'] } },
];

export const follow = (page: Page, name: string) => click(page.locator('main').getByRole('link', { name }).first());

/** By the start of each label, since a text area's first text counts as part of its label. */
export async function fillIn(page: Page, fields: Record<string, string>) {
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(new RegExp(`^${label}`)).fill(value);
}

export async function fits(page: Page, name: string) {
  await page.evaluate('scrollTo(0, 0)');
  await shoot(page, `${name}-${page.viewportSize()!.width}`, { fullPage: true });
  await expectFits(page);
}

export const noticed = (page: Page, text: string) => page.locator('.notice', { hasText: text }).waitFor();

/** Presses a copy button, and reads the clipboard. */
export async function copied(page: Page, what: string) {
  await click(page.getByRole('button', { name: `Copy the ${what}` }));
  await noticed(page, `Copied the ${what}`);
  return String(await page.evaluate('navigator.clipboard.readText()'));
}
