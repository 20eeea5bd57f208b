import { expect, test } from 'vitest';
import { demandLogin } from '../../fakes/mcp-login.ts';
import { fakeRegistry } from '../../fakes/mcp-registry.ts';
import { FakeMcpServer } from '../../fakes/mcp-server.ts';
import { calling } from '../../fakes/model.ts';
import { weatherServer } from '../../support/busy-world.ts';
import { startWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import { MARKUP, PHONE, press, pressAndConfirm, shoot, shown, signedIn, withBrowser } from './browser.ts';
import { fillIn, fits, follow, SCREENS } from './screens.ts';

withBrowser();

test.for(SCREENS)('a changed tool is shown on a $screen by the words that differ, and accepted', async ({ device }) => {
  const weather = await weatherServer();
  const properties = Object.fromEntries(['town', 'day', 'hour', 'unit'].map((name) => [name, { type: 'string' }]));
  Object.assign(weather.tool.inputSchema, { properties });
  const world = await startWorld({ env: weather.env });
  await until(() => world.hub.catalog.find('weather_forecast'));
  weather.tool.description = `The forecast for a town.\u200b${MARKUP}`;
  properties.unit = { type: 'number' };
  await world.restart();
  const page = await signedIn(world, 'servers', device);
  await shown(page).toContain('unchanged lines');
  expect(await page.locator('del').allInnerTexts()).toEqual(['string']);
  expect(await page.locator('ins').allInnerTexts()).toEqual([`\\u{200b}${MARKUP}`, 'number']);
  await fits(page, 'changed-server');
  await press(page, 'Accept changes');
  await expect.poll(() => world.hub.catalog.find('weather_forecast')?.tool.held).toBe(false);
});

test('a hosted server is added by its address on a phone, and logged in to', async () => {
  const fake = await FakeMcpServer.start('look');
  demandLogin(fake);
  const world = await startWorld();
  const page = await signedIn(world, 'servers/new', PHONE);
  await page.getByLabel('Kind').selectOption('url');
  await fillIn(page, { 'Short name': 'tracker', URL: fake.url });
  await press(page, 'Preview');
  await shown(page).toContain('This goes into .env');
  await fits(page, 'new-server');
  await press(page, 'Add server');
  await shown(page).toContain('It wants a login');
  // The browser leaves for the server's own page.
  page.removeAllListeners('request');
  await page.getByRole('button', { name: 'Log in' }).click();
  await shown(page).toMatch(/You are logged in to tracker.*tracker_look/s);
  expect(page.url()).toBe(`${world.url}/#/servers`);
});

test('a server is previewed, added with its secret and removed, and one from chat gets its secret on a page of its own', async () => {
  const fake = await FakeMcpServer.start('look');
  fake.intercept = ({ headers }, response) =>
    headers.authorization !== 'Bearer s3cret' && response.writeHead(401).end();
  const remotes = [
    {
      type: 'streamable-http',
      url: fake.url,
      headers: [{ name: 'Authorization', isSecret: true, isRequired: true, description: MARKUP }],
    },
  ];
  const registry = await fakeRegistry({ name: 'org.example/tracker', version: '1.0.0', remotes });
  const world = await startWorld({ env: { MCP_REGISTRY_URL: registry.url } });
  const page = await signedIn(world, 'servers');
  await follow(page, 'Add a server');
  await page.getByLabel('Search the registry').fill('tracker');
  await press(page, 'Search');
  await follow(page, 'org.example/tracker');
  await shown(page).not.toContain('public registry');
  await fillIn(page, { 'Short name': 'tracker' });
  await press(page, 'Preview');
  await shown(page).toContain(`MCP_SERVER_TRACKER_URL=${fake.url}`);
  await shown(page).toContain(MARKUP);
  await fillIn(page, { Authorization: 's3cret' });
  await fits(page, 'new-server');
  await press(page, 'Add server');
  await shown(page).toContain('tracker_look');
  await pressAndConfirm(page, 'Remove');
  await shown(page).toContain('No third-party servers');

  await world.say(calling('servers_add', { name: 'tracker', registry: 'org.example/tracker' }));
  await page.goto(/http:\S+/.exec(await world.say('yes'))![0]);
  await page.getByLabel(`Authorization ${MARKUP}`).fill('Bearer s3cret');
  await shoot(page, 'secrets');
  await press(page, 'Add server');
  await shown(page).toContain('The server tracker is added, with 1 tool.');
  expect((await world.call('tracker_look')).text).toBe('ran look');
});
