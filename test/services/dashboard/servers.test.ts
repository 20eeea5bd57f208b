import { expect, test } from 'vitest';
import { fakeRegistry } from '../../fakes/mcp-registry.ts';
import { FakeMcpServer } from '../../fakes/mcp-server.ts';
import { calling } from '../../fakes/model.ts';
import { weatherServer } from '../../support/busy-world.ts';
import { startWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import { MARKUP, press, pressAndConfirm, shoot, shown, signedIn, withBrowser } from './browser.ts';

withBrowser();

test("a server's changed definition is shown as text, and accepted", async () => {
  const weather = await weatherServer();
  const world = await startWorld({ env: weather.env });
  await until(() => world.hub.catalog.find('weather_forecast'));
  weather.tool.description = MARKUP;
  await world.restart();
  const page = await signedIn(world, 'servers');
  await shown(page).toMatch(/limited.*Before: "The forecast for a town.".*<b>bold<\/b>/s);
  await shoot(page, 'changed-server');
  await press(page, 'Accept changes');
  await expect.poll(() => world.hub.catalog.find('weather_forecast')?.tool.held).toBe(false);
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
  await page.getByLabel('Name', { exact: true }).fill('tracker');
  await page.getByLabel('Registry name, command').fill('org.example/tracker');
  await press(page, 'Preview');
  await shown(page).toContain(`MCP_SERVER_TRACKER_URL=${fake.url}`);
  await page.getByLabel(`Authorization ${MARKUP}`).fill('s3cret');
  await shoot(page, 'new-server');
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
