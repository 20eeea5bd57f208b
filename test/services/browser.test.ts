// The browser with a real Chromium. WEB_ONLY_ALLOWED_HOSTS keeps it from looking up or reaching anything else.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { loadSettings } from '../../hub/config/settings.ts';
import { checkBrowser } from '../../servers/browser/check.ts';
import { CLOAK_TOKEN, startCloak } from '../fakes/cloak.ts';
import { calling, obey, type Script } from '../fakes/model.ts';
import { debianPackages } from '../support/install.ts';
import { descendants, isAlive } from '../support/processes.ts';
import { serve } from '../support/serve.ts';
import { createWorld, startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';

beforeAll(() => debianPackages('chromium'), 600_000);

const refOf = (page: string, name: string) => new RegExp(`"${name}".*\\[ref=(\\w+)`).exec(page)?.[1];
const chromiums = (pid = process.pid) => descendants(pid).filter(({ command }) => command.includes('chromium'));

/** A site with a login, and beside it a port that is not listed and counts its connections. */
async function startSite() {
  const unlisted = { connections: 0, host: '' };
  const other = createServer((socket) => void (unlisted.connections++, socket.destroy()));
  await once(other.listen(0, '127.0.0.1'), 'listening');
  unlisted.host = `127.0.0.1:${(other.address() as AddressInfo).port}`;
  const pages: Record<string, string> = {
    '/reaches': `<img src="http://${unlisted.host}/image"><iframe src="http://${unlisted.host}/frame"></iframe><script>
      const socket = new Promise((done) => (new WebSocket('ws://${unlisted.host}').onclose = done));
      Promise.allSettled([socket, fetch('http://${unlisted.host}'), fetch('/away')]).then(() => document.body.append('All tried'));
      </script>`,
    '/late': `<input type="file" id="picker" hidden>
      <button onclick="setTimeout(() => (picker.click(), document.body.append('Picking')), 1500)">Upload</button>`,
    '/controls': `<select aria-label="Size" onchange="out.append('Size ' + this.value)"><option>S<option>L</select>
      <button onclick="out.append(' Sure ' + confirm('Really?'))">Order</button><input type="file" aria-label="Upload">
      <a href="/" target="_blank">Account</a><p id="out"></p><script>onkeydown = (e) => out.append(' Key ' + e.key)</script>`,
  };
  const site = await serve(({ url = '', headers }, response, body) => {
    if (url === '/away') return response.writeHead(302, { location: `http://${unlisted.host}/` }).end();
    if (body.toString() === 'password=sesame')
      return response.writeHead(303, { location: '/', 'set-cookie': 'session=1; HttpOnly' }).end();
    const home = headers.cookie
      ? '<h1>Welcome back</h1>'
      : '<form method="post"><input name="password" aria-label="Password"><button>Log in</button></form>';
    return response.writeHead(200, { 'content-type': 'text/html' }).end(pages[url] ?? home);
  });
  onTestFinished(async () => {
    other.close();
    await site.close();
  });
  return { url: site.url, unlisted, env: { WEB_ALLOWED_HOSTS: site.url, WEB_ONLY_ALLOWED_HOSTS: 'true' } };
}

test('an OpenCode turn logs in and is still logged in after SIGKILL and a restart, while another group is not', async () => {
  const { url, env } = await startSite();
  const world = await startWorld({ harness: 'opencode', ownProcess: true, env });
  const logsIn: Script = ({ results }) => {
    const page = results.at(-1) ?? '';
    const steps = [
      { call: 'browser_open', args: { url } },
      { call: 'browser_type', args: { ref: refOf(page, 'Password'), text: 'sesame' } },
    ];
    return steps[results.length] ?? { text: page };
  };
  /** OpenCode and Chromium both start cold, so each gets a wait of its own. Resolves with the page that was opened. */
  const opens = async (text: string, place = {}) => {
    const before = world.model.requests.length;
    world.telegram.write(text, place);
    await until(() => world.model.requests.length > before);
    return until(() => world.model.requests.slice(before).find(({ results }) => results[0])?.results[0]);
  };
  world.model.script = logsIn;
  await opens(`log in at ${url}`);
  expect(await world.hear()).toContain('fill the textbox "Password"');
  // The tools that act on a page join the prompt once one is open.
  expect(world.model.requests.map(({ tools }) => tools.includes('hub_browser_click'))).toEqual([false, true]);
  world.model.script = ({ everything, results: [page] }) =>
    page ? { text: page } : { call: 'browser_click', args: { ref: refOf(everything, 'Log in') } };
  expect(await world.say('yes')).toMatch(/Welcome back.*✓ browser_click/s);
  const running = chromiums(world.process!.pid);
  expect(running.length).toBeGreaterThan(1);

  await world.stop('SIGKILL');
  await until(() => !running.some(({ pid }) => isAlive(pid)));
  await world.start();
  world.model.script = obey;
  const look = (place = {}) => opens(calling('browser_open', { url }), place);
  expect(await look()).toContain('Welcome back');

  await world.call('groups_set_tier', { person: 'tg:7', tier: 'member', name: 'Member' });
  await world.call('groups_update', { group: 'Member', browser: true });
  expect(await look({ from: 7 })).toContain('Log in');
});

test('nothing that a page requests reaches a host that is not listed', async () => {
  const { url, env, unlisted } = await startSite();
  const world = await startWorld({ env });
  await world.call('browser_open', { url: `${url}/reaches` });
  await until(async () => (await world.call('browser_read')).text.includes('All tried'));
  const redirected = await world.call('browser_open', { url: `${url}/away` });
  expect(redirected).toMatchObject({ isError: true, text: expect.stringContaining(`${unlisted.host} is refused`) });
  expect(unlisted.connections).toBe(0);
});

test('forms, dialogs, tabs and screenshots work, and an idle browser leaves no process', async () => {
  const { url, env } = await startSite();
  const world = await startWorld({ env });
  const { text: page } = await world.call('browser_open', { url: `${url}/controls` });
  const act = async (name: string, args: Record<string, unknown>) => (await world.call(`browser_${name}`, args)).text;
  expect(await act('select', { ref: refOf(page, 'Size'), option: 'L' })).toContain('Size L');
  expect(await act('click', { ref: refOf(page, 'Order') })).toMatch(/Really\?.*browser_dialog/);
  expect(await act('dialog', { accept: true })).toContain('Sure true');
  await act('click', { ref: refOf(page, 'Upload') });
  expect(await act('press', { key: 'Escape' })).toContain('Key Escape');
  expect(await act('click', { ref: 'e999' })).toMatch(/e999 not found/);
  await act('click', { ref: refOf(page, 'Account') });
  await until(async () => (await act('read', { tab: 1 })).includes('Log in'));

  // A file chooser may also open after the click's call has ended.
  await act('click', { ref: refOf(await act('open', { url: `${url}/late` }), 'Upload') });
  await expect.poll(() => act('read', {})).toContain('Picking');

  await world.say('hello');
  const image = await (await world.connect()).callTool({ name: 'browser_screenshot' });
  expect(image.content.at(-1)).toMatchObject({ type: 'image', mimeType: 'image/jpeg' });
  expect(image.structuredContent).toBeUndefined();
  await act('screenshot', { send: true });
  expect((await world.telegram.next()).file?.bytes.toString('hex', 0, 3)).toBe('ffd8ff');

  const running = chromiums();
  world.clock.advance(5 * 60_000);
  await until(() => !running.some(({ pid }) => isAlive(pid)));
  expect(await act('open', { url })).toContain('Log in');
  expect(await checkBrowser(loadSettings({ environment: world.env, cwd: world.folder }))).toMatchObject({
    state: 'ok',
  });
});

test('with CloakBrowser-Manager a profile is made once, filtered, and stopped when idle', async () => {
  const { url, env, unlisted } = await startSite();
  const world = await createWorld({ env });
  const cloak = await startCloak(world.folder);
  onTestFinished(cloak.close);
  Object.assign(world.env, { CLOAKBROWSER_MANAGER_URL: cloak.url, CLOAKBROWSER_AUTH_TOKEN: 'wrong-token' });
  await world.start();
  expect((await world.call('browser_open', { url })).text).toContain('Check CLOAKBROWSER_AUTH_TOKEN');
  world.env.CLOAKBROWSER_AUTH_TOKEN = CLOAK_TOKEN;
  await world.restart();

  expect((await world.call('browser_open', { url })).text).toContain('Log in');
  expect((await world.call('browser_open', { url: `${url}/away` })).text).toContain(`${unlisted.host} is refused`);
  expect(unlisted.connections).toBe(0);
  world.clock.advance(5 * 60_000);
  await until(() => !cloak.profiles[0]!.running);
  expect((await world.call('browser_open', { url })).text).toContain('Log in');
  expect(cloak.profiles.map(({ name }) => name)).toEqual(['hubbub-main']);
});

test('an error of typing, which the audit log keeps, does not quote what was typed', async () => {
  const { url, env } = await startSite();
  const world = await startWorld({ env });
  const ref = refOf((await world.call('browser_open', { url })).text, 'Log in');
  const { text } = await world.call('browser_type', { ref, text: 'sesame' });
  expect(text).toContain('- fill');
  expect(text).not.toContain('sesame');
});

test('pages open in the sandbox and never as root, and a Chromium that can have no sandbox is refused', async () => {
  const { url, env } = await startSite();
  const world = await startWorld({ env });
  expect((await world.call('browser_open', { url })).text).toContain('Log in');
  const renderers = chromiums().filter(({ command }) => command.includes('--type=renderer'));
  expect(renderers.map(({ command }) => command).join()).not.toContain('--no-sandbox');
  // Chromium starts spare renderers, which enter the sandbox a moment later, and ends those that it is done with.
  const confinements = () =>
    renderers.filter(({ pid }) => isAlive(pid)).map(({ pid }) => readFileSync(`/proc/${pid}/status`, 'utf8'));
  await expect
    .poll(() => new Set(confinements().map((status) => /^Uid:\t[1-9].*^Seccomp:\t2/ms.test(status))))
    .toEqual(new Set([true]));

  // Root in a container may not make namespaces.
  const prefix = ['setpriv', '--bounding-set', '-sys_admin'];
  const contained = await startWorld({ env, ownProcess: true, prefix });
  expect(await contained.call('browser_open', { url })).toMatchObject({
    isError: true,
    text: expect.stringMatching(/no page without its sandbox.*COMPOSE_PROFILES=browser/),
  });
});
