import type { Locator, Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { calling, obey } from '../../fakes/model.ts';
import { FAMILY } from '../../support/family.ts';
import { startWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import type { World } from '../../support/world.ts';
import { holdTimers, open, PHONE, press, pressAndConfirm, shoot, shown, signedIn, withBrowser } from './browser.ts';

withBrowser();

async function approvals(world: World, count: number) {
  for (let number = 1; number <= count; number++) {
    const uri = `memory://user/notes/${number}.md`;
    await world.call('memory_write', { uri, content: `Note ${number}` });
    await world.call('admin_say', { text: calling('memory_delete', { uri }) });
  }
  world.model.script = () => ({ text: 'Done' });
}

const states = (world: World, ...ids: number[]) => ids.map((id) => world.hub.questions.get(id)?.state);
const first = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).first();

async function middleOf(button: Locator) {
  await button.click({ trial: true });
  const { x, y, width, height } = (await button.boundingBox())!;
  return [x + width / 2, y + height / 2] as const;
}

/** A double click as slow as one can be: its second half comes when the page has drawn what the first did. */
async function slowDoubleClick(page: Page, name: string, drawn: () => Promise<unknown>) {
  await page.mouse.click(...(await middleOf(first(page, name))));
  await drawn();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

test('a double click, a double tap or a held key approves one call, and no card moves under the pointer', async () => {
  const world = await startWorld();
  await approvals(world, 5);
  const page = await signedIn(world, 'approvals');
  const place = () => page.getByRole('heading', { name: 'Approval #2' }).boundingBox();
  const before = await place();
  await slowDoubleClick(page, 'Approve', () => shown(page).toContain('Approved by you'));
  await page.mouse.down();
  await page.mouse.up();
  expect(await place()).toEqual(before);
  await shoot(page, 'approvals-held');
  await page.mouse.move(0, 0);
  await expect.poll(async () => (await place())!.y).toBeLessThan(before!.y);
  expect(states(world, 1, 2)).toEqual(['answered', 'open']);

  // Answered elsewhere, just as the owner is about to click.
  const target = await middleOf(first(page, 'Approve'));
  await page.mouse.move(...target);
  await world.call('admin_decide', { id: 2, answer: 'no' });
  await shown(page).toContain('Refused by you');
  await page.mouse.click(...target);
  await page.mouse.move(0, 0);
  await shown(page).not.toContain('Approval #2');
  expect(states(world, 3)).toEqual(['open']);

  await first(page, 'Approve').focus();
  await page.keyboard.down('Enter');
  await shown(page).not.toContain('Approval #3');
  await first(page, 'Approve').focus();
  await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');

  const phone = await signedIn(world, 'approvals', PHONE);
  expect(states(world, 3, 4)).toEqual(['answered', 'open']);
  const spot = await middleOf(first(phone, 'Approve'));
  await holdTimers(phone);
  await phone.touchscreen.tap(...spot);
  await phone.locator('[inert]').waitFor();
  await phone.touchscreen.tap(...spot);
  await world.settled();
  expect(states(world, 4, 5)).toEqual(['answered', 'open']);
  expect((await world.call('memory_list')).data.notes).toHaveLength(2);
});

test("another person's question has no buttons, a half-typed answer is kept, and an idle page makes no calls", async () => {
  const world = await startWorld({ env: FAMILY });
  await world.say(calling('messaging_ask', { question: 'Which day?' }));
  const page = await signedIn(world, 'approvals');
  await page.getByLabel('Your answer').fill('Fri');
  await world.say(`hubbub ${calling('messaging_ask', { question: 'Which hour?', choices: ['Noon'] })}`, {
    chat: -100,
    from: 1,
  });
  await shown(page).toMatch(/Which hour\?\s+Only ann can answer this/i);
  expect(await page.locator('main').getByRole('button').allInnerTexts()).toEqual(['Answer']);
  await expect.poll(() => page.locator('nav .count').allTextContents()).toEqual(['1 to look at']);
  await page.keyboard.type('day');
  await page.keyboard.press('Enter');
  await shown(page).toContain('Answered by you: Friday');
  await world.settled();

  let lastCall = Date.now();
  page.on('request', () => (lastCall = Date.now()));
  await open(page, 'turns/999');
  await shown(page).toContain('There is no task 999');
  await until(() => Date.now() - lastCall > 2500, 'the page to rest', 30_000);
});

test('a double click retries one task and pauses one schedule; a failed task is dismissed, and a send made again', async () => {
  const world = await startWorld();
  world.model.script = () => ({ status: 401, error: 'Bad key' });
  for (const text of ['one', 'two']) await world.say(text);
  const page = await signedIn(world, 'queue');
  world.model.script = obey;
  await slowDoubleClick(page, 'Retry', () => page.locator('tr[inert]').waitFor());
  expect(await world.hear()).toContain('two');
  await page.mouse.move(0, 0);
  await expect.poll(() => page.locator('tbody tr').count()).toBe(1);
  expect(world.hub.tasks.get(1)).toMatchObject({ state: 'failed', runs: 1 });
  await press(page, 'Dismiss');
  await shown(page).toContain('No task is set aside');
  await expect.poll(() => page.locator('nav .count').count()).toBe(0);

  const { store, outbox } = world.hub;
  store.transaction(() => outbox.update(outbox.add('tg:42', { text: 'Late' }), { state: 'failed', error: 'Blocked' }));
  await shown(page).toMatch(/Telegram.*Blocked/s);
  await press(page, 'Send again');
  expect(await world.hear()).toBe('Late');
  await world.settled();
  store.transaction(() => outbox.update(outbox.add('tg:42', { text: 'Lost' }), { state: 'failed', error: 'Gone' }));
  await shown(page).toContain('Gone');
  await pressAndConfirm(page, 'Dismiss');
  await shown(page).toContain('Everything has been sent');

  for (const prompt of ['Stretch', 'Drink'])
    await world.call('tasks_schedule', { prompt, schedule_type: 'interval', schedule_value: '2h' });
  await open(page, 'schedules');
  await holdTimers(page);
  const pause = await middleOf(first(page, 'Pause'));
  await page.mouse.click(...pause);
  await page.locator('button:not([data-busy])', { hasText: 'Resume' }).waitFor();
  await page.mouse.click(...pause);
  await open(page, 'turns/1');
  await shown(page).toContain('dismissed');
  expect((await world.call('tasks_list')).data.tasks.map(({ state }: { state: string }) => state).toSorted()).toEqual([
    'active',
    'paused',
  ]);
});
