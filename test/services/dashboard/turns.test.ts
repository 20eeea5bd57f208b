import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { DAY_MS } from '../../../hub/runtime/clock.ts';
import { calling, NEVER, obey } from '../../fakes/model.ts';
import { CAR } from '../../support/busy-world.ts';
import { startWorld } from '../../support/start.ts';
import { click, expectFits, NOON, open, PHONE, press, shoot, shown, signedIn, withBrowser } from './browser.ts';

withBrowser();

const rows = (page: Page) => expect.poll(() => page.locator('td:first-child a').allInnerTexts());

test('a request is one row and one story, with what its tools returned and what it cost', async () => {
  const env = { AI_PRICE_INPUT: '1000', AI_PRICE_OUTPUT: '1000', DAILY_BUDGET: '50' };
  const world = await startWorld({ startAt: NOON, env });
  await world.call('memory_write', { uri: CAR, content: 'The car is blue.' });
  const steps = [
    { call: 'memory_read', args: { uri: CAR } },
    { call: 'memory_delete', args: { uri: CAR } },
  ];
  world.model.script = ({ results }) => steps[results.length]!;
  await world.say('Forget the car');
  const page = await signedIn(world, 'turns', PHONE);
  await shown(page).toMatch(/Forget the car.*needs an answer/s);
  world.model.script = () => ({ text: 'It is gone.' });
  await world.say('yes');
  await world.settled();
  const cost = `$${(await world.call('status_usage')).data.cost.toFixed(2)}`;
  expect(cost).not.toBe('$0.00');
  await shown(page).toContain(cost);
  await rows(page).toEqual(['Forget the car']);
  await expect.poll(() => page.locator('td .badge').innerText()).toBe('done');
  await expectFits(page);

  for (const task of [1, 2]) {
    await open(page, `turns/${task}`);
    await shown(page).toMatch(
      /you in Telegram.*Forget the car.*memory_read.*Returned.*The car is blue.*Approved by you.*Continued in Task 2.*memory_delete.*It is gone/s,
    );
    expect(await page.locator('.facts').innerText()).toContain(cost);
  }
  await expectFits(page);
  await open(page, 'overview');
  await shown(page).toContain(`${cost} of $50.00`);
  expect(await page.locator('.tile', { hasText: 'Cost today' }).innerText()).toContain(cost);
});

test('turns are found by words, group, kind, state and day, and a background task is followed and stopped', async () => {
  const world = await startWorld({ startAt: NOON });
  await world.call('groups_register', { chat: 'tg:-100', name: 'Семья' });
  await world.say('Where is the Étui?');
  await world.settled();
  world.clock.advance(DAY_MS);
  await world.say('hubbub dinner', { chat: -100 });
  world.model.script = (request) => (request.said.includes('CALL') ? obey(request) : NEVER);
  const start = calling('tasks_start', { prompt: 'Compare bicycles' });
  await world.say(`${start}\nSAY On it`);
  const page = await signedIn(world, 'turns');
  await shown(page).toMatch(/Compare bicycles\s+background task.*running.*dinner\s+Семья/s);
  await shoot(page, 'turns');

  const search = async (fill: () => Promise<unknown>, found: unknown[]) => {
    await fill();
    await press(page, 'Search');
    await rows(page).toEqual(found);
    await click(page.getByRole('link', { name: 'Clear' }));
    await rows(page).toHaveLength(4);
  };
  await search(() => page.getByLabel('Words').fill('éTUI'), ['Where is the Étui?']);
  await search(() => page.getByLabel('Words').fill('said: hubbub'), ['hubbub dinner']);
  await search(() => page.getByLabel('Group').selectOption('Семья'), ['hubbub dinner']);
  await search(() => page.getByLabel('Kind').selectOption('background task'), ['Compare bicycles']);
  await search(() => page.getByLabel('State').selectOption('running'), ['Compare bicycles']);
  await search(() => page.getByLabel('To', { exact: true }).fill('2027-03-01'), ['Where is the Étui?']);

  await open(page, 'turns?text=zebra');
  await shown(page).toContain('No turn matches');
  await world.say(`${calling('tasks_list', {})}\nSAY A zebra`);
  await press(page, 'Search');
  await rows(page).toHaveLength(1);

  await open(page, 'turns?state=lost');
  await shown(page).toMatch(/Check what you entered. state must be one of [^.]*\.$/);

  await open(page, 'chat');
  await shown(page).toContain('In the background: Compare bicycles');
  await open(page, 'turns/3');
  await click(page.getByRole('link', { name: 'Task 4' }));
  await press(page, 'Stop');
  await shown(page).toMatch(/stopped.*background task/s);
  await expect.poll(() => world.hub.tasks.open()).toEqual([]);
});
