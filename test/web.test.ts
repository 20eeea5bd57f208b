import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { calling } from './fakes/model.ts';
import { serve, type Handler } from './support/serve.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';

async function site(handler: Handler) {
  const { url, close } = await serve(handler);
  onTestFinished(async () => {
    await close();
  });
  return url;
}

async function reading(handler: Handler) {
  const url = await site(handler);
  const world = await startWorld({ env: { WEB_ALLOWED_HOSTS: url } });
  return { url, world, read: (path: string, page?: number) => world.call('web_fetch', { url: url + path, page }) };
}

test('an article reaches an agent as Markdown without its clutter, marked as outside data', async () => {
  const html = `<!doctype html><html><head><meta charset="latin1"><title>Café</title></head><body><nav><a href="/x">Menu</a></nav>
    <article><h2>Beans</h2><p>${'Roast them slowly, and stir often. '.repeat(30)}<a href="more">More</a></p>
    <script>tracker()</script></article></body></html>`;
  const { url, world } = await reading((_, response) =>
    response
      .writeHead(200, { 'content-type': 'text/html', 'content-encoding': 'gzip' })
      .end(gzipSync(Buffer.from(html, 'latin1'))),
  );
  await world.say(`${calling('web_fetch', { url })}\nSAY Read`);
  const [result] = world.model.last.results;
  expect(result).toMatch(/^<outside-data.*Café.*## Beans.*<\/outside-data>$/s);
  expect(result).toContain(`[More](${url}/more)`);
  expect(result).not.toMatch(/Menu|tracker/);
});

test('a fragment with a table keeps its rows', async () => {
  const { read } = await reading((_, response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end('<table><tr><td>Tea</td><td>3</td></tr></table>'),
  );
  expect((await read('/')).data.content).toBe('| Tea | 3 |');
});

test('long text comes in pages that lose nothing, and a page that unpacks without end is cut', async () => {
  const text = 'a line 🙂\n'.repeat(2000);
  const { read } = await reading(({ url }, response) =>
    response
      .writeHead(200, { 'content-encoding': 'gzip' })
      .end(gzipSync(url === '/huge' ? Buffer.alloc(2e7, 'a') : text)),
  );
  const [first, second] = [await read('/'), await read('/', 2)];
  expect(first.text).toContain('Call web_fetch with page 2');
  expect(first.data.content + second.data.content).toBe(text);
  expect((await read('/', 3)).text).toContain('It has 2 pages');
  expect((await read('/huge')).data).toMatchObject({ truncated: true, pages: 437 });
});

test('a host that is not listed is never reached, directly or by a redirect', async () => {
  let requests = 0;
  const other = await site((_, response) => response.end(String(++requests)));
  const targets: Record<string, string> = { '/away': other, '/file': 'file:///notes.txt', '/loop': '/loop' };
  const { world, read } = await reading(({ url }, response) =>
    response.writeHead(302, { location: targets[url!] }).end(),
  );
  expect((await world.call('web_fetch', { url: other })).text).toContain('local or private');
  expect((await world.call('browser_open', { url: other })).text).toContain('local or private');
  expect((await read('/away')).text).toContain('local or private');
  expect((await read('/file')).text).toContain('not a web address');
  expect((await read('/loop')).text).toContain('more than 10 times');
  expect(requests).toBe(0);
});

test('a redirect to an address in UTF-8 is followed as a browser does', async () => {
  const { read } = await reading(({ url }, response) =>
    url === '/'
      ? response.writeHead(302, { location: Buffer.from('/café').toString('latin1') }).end()
      : response.end(url),
  );
  expect((await read('/')).data.content).toBe('/caf%C3%A9');
});

test('a missing, binary or stalling page is an error that says so', async () => {
  let stalling = false;
  const { world, read } = await reading(({ url }, response) => {
    if (url !== '/slow') return response.writeHead(url === '/gone' ? 404 : 200, { 'content-type': 'image/png' }).end();
    stalling = true;
    return response.write('a');
  });
  expect(await read('/gone')).toMatchObject({ isError: true, text: expect.stringContaining('404') });
  expect((await read('/image')).text).toContain('is image/png');
  const slow = read('/slow');
  await until(() => stalling);
  world.clock.advance(30_000);
  expect((await slow).text).toContain('took longer than 30s');
});

test('a guest has the web but never the browser, and AGENT_NETWORK=none withholds both', async () => {
  const world = await startWorld();
  const offered = async (from: number) => {
    await world.say('hello', { from });
    return world.model.last.tools.filter((name) => /^(web_fetch|browser_open|workspace)/.test(name));
  };
  expect(await offered(42)).toEqual(['web_fetch', 'browser_open']);
  await world.call('groups_set_tier', { person: 'tg:7', tier: 'guest', name: 'Guest' });
  expect((await world.call('groups_update', { group: 'Guest', browser: true })).isError).toBe(false);
  expect(await offered(7)).toEqual(['web_fetch']);
  world.env.AGENT_NETWORK = 'none';
  await world.restart();
  expect(await offered(42)).toEqual([]);
});

test('a missing browser is an error that says how to get one', async () => {
  const world = await startWorld({ env: { BROWSER_PATH: 'no-such-browser' } });
  expect((await world.call('browser_read')).text).toContain('Point it at Chromium or Chrome');
  expect((await world.call('status_overview')).text).toContain('BROWSER_PATH');
});

test("a deleted group's browser leaves the status", async () => {
  const world = await startWorld({ env: { BROWSER_PATH: 'no-such-browser' } });
  await world.call('groups_set_tier', { person: 'tg:7', tier: 'member', name: 'Member' });
  await world.call('groups_update', { group: 'Member', browser: true });
  expect(await world.say(calling('browser_read'), { from: 7 })).toContain('BROWSER_PATH');
  await world.call('groups_delete', { group: 'Member' });
  expect((await world.call('status_overview')).text).not.toContain('BROWSER_PATH');
});

test('what is typed into the browser is in neither the log nor the audit log', async () => {
  const world = await startWorld({ env: { BROWSER_PATH: 'no-such-browser' } });
  const args = { ref: 'e5', text: 'tulip-4711' };
  world.model.script = ({ results }) => (results.length > 0 ? { text: 'Done' } : { call: 'browser_type', args });
  await world.say('log in');
  await world.call('browser_type', { ...args, ref: 5 });
  const audit = (await world.call('admin_audit', { tool: 'browser_type' })).text;
  expect(audit.match(/"text":"\[secret]"/g)).toHaveLength(2);
  expect(audit).toContain('e5');
  expect(world.output + audit).not.toContain('tulip');
});
