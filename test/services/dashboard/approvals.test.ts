import { expect, test } from 'vitest';
import { calling, obey } from '../../fakes/model.ts';
import { CAR } from '../../support/busy-world.ts';
import { startWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import { open, press, shown, signedIn, withBrowser } from './browser.ts';

withBrowser();

test('an approval appears by itself, and approving it runs the call', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: CAR, content: 'The car is blue.' });
  const page = await signedIn(world, 'approvals');
  await world.say(calling('memory_delete', { uri: CAR }));
  await shown(page).toContain(CAR);
  await press(page, 'Approve');
  await shown(page).toContain('Nothing waits');
  expect(await world.hear()).toContain('✓ memory_delete');
  await open(page, 'turns/1');
  await shown(page).toMatch(/Message from.*Model.*Approval #1.*yes.*Continued in Task 2/s);
});

test('a click on a choice that is a number answers with that number', async () => {
  const world = await startWorld();
  await world.say(calling('messaging_ask', { question: 'How many?', choices: ['2', '4', '6'] }));
  const page = await signedIn(world, 'approvals');
  await page.getByRole('button', { name: '4', exact: true }).click();
  await expect.poll(() => world.hub.questions.get(1)?.answer).toBe('4');
});

test('a half-typed answer outlives a live update, and an idle page makes no calls', async () => {
  const world = await startWorld();
  await world.say(calling('messaging_ask', { question: 'Which day?' }));
  const page = await signedIn(world, 'approvals');
  await page.getByLabel('Your answer').fill('Fri');
  world.hub.questions.add({ decider: 'person:owner', text: 'Which hour?' }, { groupId: 'main', chat: 'tg:42' });
  await shown(page).toContain('Which hour?');
  await page.keyboard.type('day');
  await page.keyboard.press('Enter');
  await expect.poll(() => world.hub.questions.get(1)?.answer).toBe('Friday');
  await world.settled();

  let lastCall = Date.now();
  page.on('request', () => (lastCall = Date.now()));
  await open(page, 'turns/999');
  await shown(page).toContain('There is no task 999');
  await until(() => Date.now() - lastCall > 2500, 'the page to rest', 15_000);
});

test('a set-aside task and a refused send are retried from the queue', async () => {
  const world = await startWorld();
  const page = await signedIn(world, 'queue');
  world.model.script = () => ({ status: 401, error: 'Bad key' });
  await world.say('hello');
  await shown(page).toContain('Task 1');
  world.model.script = obey;
  await press(page, 'Retry');
  expect(await world.hear()).toBe('You said: hello');

  const { store, outbox } = world.hub;
  store.transaction(() => outbox.update(outbox.add('tg:42', { text: 'Late' }), { state: 'failed', error: 'Blocked' }));
  await shown(page).toContain('Blocked');
  await press(page, 'Send again');
  expect(await world.hear()).toBe('Late');
  await shown(page).toContain('Everything has been sent');
});
