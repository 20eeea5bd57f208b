import { expect, test } from 'vitest';
import { NEVER } from '../../fakes/model.ts';
import { startWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import { press, shown, signedIn, withBrowser } from './browser.ts';

withBrowser();

test('the chat answers, shows commands and reminders, and stops a turn', async () => {
  const world = await startWorld();
  const page = await signedIn(world, 'chat');
  const say = async (text: string) => {
    await page.getByLabel('Message').fill(text);
    await page.keyboard.press('Enter');
  };
  await say('hello');
  await shown(page).toContain('You said: hello');
  await say('/model');
  await shown(page).toContain('The model here is');
  await world.call('messaging_send', { text: 'Water the plants', to: 'local:main' });
  await shown(page).toContain('Water the plants');
  expect(await page.getByText('You said: hello').count()).toBe(1);
  const plan = { call: 'messaging_plan', args: { steps: ['Think it over', 'Answer'] } };
  world.model.script = ({ results }) => (results.length > 0 ? NEVER : plan);
  await say('take your time');
  await shown(page).toContain('Think it over');
  await press(page, 'Stop');
  await until(() => world.hub.tasks.get(2)?.state === 'stopped');
});
