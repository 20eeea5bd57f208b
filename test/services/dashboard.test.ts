// The dashboard in a real Chromium. With DASHBOARD_SHOTS set to a folder, each view's screenshots are saved there.
import { join } from 'node:path';
import { chromium, type Browser, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { fakeRegistry } from '../fakes/mcp-registry.ts';
import { FakeMcpServer } from '../fakes/mcp-server.ts';
import { calling, NEVER, obey } from '../fakes/model.ts';
import { busyWorld, CAR, weatherServer } from '../support/busy-world.ts';
import { debianPackages } from '../support/install.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { OWNER_TOKEN, type World } from '../support/world.ts';

const VIEWS = 'overview chat approvals queue turns schedules servers memory people tokens audit'.split(' ');
const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

let browser: Browser;
beforeAll(async () => {
  await debianPackages('chromium', 'fonts-liberation');
  browser = await chromium.launch({ executablePath: '/usr/bin/chromium' });
});
afterAll(() => browser.close());

/** A page whose script errors, breaches of its policy and requests to anywhere but the hub fail the test. */
async function newPage(world: World) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, locale: 'en-GB' });
  const page = await context.newPage();
  const problems: string[] = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && problems.push(line.text()));
  page.on('request', (request) => request.url().startsWith(world.url) || problems.push(request.url()));
  page.on('dialog', (dialog) => void dialog.accept());
  onTestFinished(async () => {
    await context.close();
    expect(problems).toEqual([]);
  });
  return page;
}

async function signedIn(world: World, view = 'overview') {
  const page = await newPage(world);
  await page.goto((await world.call('admin_login_link')).text);
  await page.getByText('Live', { exact: true }).waitFor();
  await open(page, view);
  return page;
}

async function open(page: Page, view: string) {
  await page.goto(`${page.url().split('#')[0]}#/${view}`);
  await page.locator(`nav a[aria-current][href="#/${view.split(/[/?]/)[0]}"]`).waitFor();
  await expect.poll(() => page.locator('[aria-busy]').count()).toBe(0);
}

const shown = (page: Page) => expect.poll(() => page.locator('main').innerText(), { timeout: 20_000 });
const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();

async function shoot(page: Page, name: string) {
  const folder = process.env.DASHBOARD_SHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`) });
}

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
    'Say hello|Nothing waits|Nothing is running|No turns|Nothing is scheduled|No third-party|No notes|Invite someone|No tokens|admin_login_link';
  for (const [index, hint] of hints.split('|').entries()) {
    await page.locator(`nav a[href="#/${VIEWS[index]}"]`).focus();
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shown(page).toContain(hint);
    expect(await page.evaluate('document.activeElement.tagName')).toBe('H1');
  }
});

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

test('schedules, tokens, invitations and memory are managed from the page', async () => {
  const world = await startWorld();
  await world.call('tasks_schedule', { prompt: 'Stretch', schedule_type: 'interval', schedule_value: '2h' });
  await world.call('memory_write', { uri: CAR, content: 'The car is blue.' });
  const page = await signedIn(world, 'schedules');
  await shown(page).toContain('in 2 hours');
  await press(page, 'Pause');
  await shown(page).toContain('paused');
  await press(page, 'Cancel');
  await shown(page).toContain('Nothing is scheduled');

  await open(page, 'tokens');
  await page.getByLabel('Name').fill('laptop');
  await page.getByLabel('Tools').fill('memory_*, tasks_list');
  await press(page, 'Create token');
  const token = await page.locator('.secret').innerText();
  expect(world.hub.tokens.identify(token)?.kind).toBe('named');
  await press(page, 'Revoke');
  await shown(page).toContain('No tokens yet');
  expect(world.hub.tokens.identify(token)).toBeUndefined();

  await open(page, 'people');
  await page.getByLabel('Name').fill('Visitor');
  await press(page, 'Make a pairing code');
  await shown(page).toContain('/pair ');
  await world.call('groups_set_tier', { person: 'tg:7', tier: 'guest', name: 'Neighbour' });
  await press(page, 'Make member');
  await expect.poll(() => world.hub.directory.people.find('Neighbour')?.tier).toBe('member');
  await page
    .getByRole('row', { name: /Neighbour/ })
    .getByRole('button', { name: 'Add an account' })
    .click();
  await shown(page).toContain('For another account of Neighbour');
  await page
    .getByRole('row', { name: /Neighbour/ })
    .getByRole('button', { name: 'Unpair' })
    .click();
  await shown(page).not.toContain('tg:7');

  await open(page, 'memory');
  await page.getByLabel('Search memory').fill('blue');
  await page.keyboard.press('Enter');
  await shown(page).toContain('Matches');
  await page.getByRole('link', { name: 'user/notes/car.md' }).click();
  await shown(page).toContain('Saved by person:owner');

  await open(page, 'audit');
  await page.getByLabel('Tool').fill('token');
  await press(page, 'Filter');
  await expect
    .poll(() => page.locator('summary code').allInnerTexts())
    .toEqual(['admin_token_revoke', 'admin_token_create']);
});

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

test('markup from people and models stays text, and long words stay inside a phone', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: CAR, content: MARKUP });
  await world.call('tasks_schedule', { prompt: MARKUP, schedule_type: 'interval', schedule_value: '2h' });
  await world.say(MARKUP);
  await world.say(`SAY ${'long'.repeat(200)}`);
  await world.say(calling('messaging_ask', { question: MARKUP }));
  const page = await signedIn(world);
  await page.setViewportSize({ width: 375, height: 700 });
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
  await page.getByLabel('Message').fill('not lost');
  await page.keyboard.press('Enter');
  await page.locator('.notice', { hasText: 'cannot be reached' }).waitFor();
  expect(await page.getByLabel('Message').inputValue()).toBe('not lost');
});

test('every view of a busy hub fits a desktop and a phone, in light and dark', async () => {
  const page = await signedIn(await busyWorld());
  expect(await page.locator('.chart .column i').count()).toBe(2 * 14 * 3);
  const grounds = new Set();
  for (const [name, colorScheme, width] of [
    ['light', 'light', 1280],
    ['dark', 'dark', 900],
    ['phone', 'light', 375],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    grounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
    for (const view of ['turns/3', `memory?uri=${CAR}`, ...VIEWS]) {
      await open(page, view);
      await shoot(page, `${name}-${view.replace(/\W.*/, '-one')}`);
      const failures = await page.locator('.failure').allInnerTexts();
      const used = await page.evaluate('document.documentElement.scrollWidth');
      expect({ view, failures, used }).toEqual({ view, failures: [], used: width });
    }
  }
  expect(grounds.size).toBe(2);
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
  await press(page, 'Remove');
  await shown(page).toContain('No third-party servers');

  await world.say(calling('servers_add', { name: 'tracker', registry: 'org.example/tracker' }));
  await page.goto(/http:\S+/.exec(await world.say('yes'))![0]);
  await page.getByLabel(`Authorization ${MARKUP}`).fill('Bearer s3cret');
  await shoot(page, 'secrets');
  await press(page, 'Add server');
  await shown(page).toContain('The server tracker is added, with 1 tool.');
  expect((await world.call('tracker_look')).text).toBe('ran look');
});
