// Agents in a real Chromium: whose tab a call gets, and when a person is asked.
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { LINKS_A_TURN } from '../../hub/access/flow.ts';
import { calling, obey } from '../fakes/model.ts';
import { debianPackages } from '../support/install.ts';
import { serve } from '../support/serve.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';

beforeAll(() => debianPackages('chromium'), 600_000);

/** A shop, a second site, and a hub whose owner is shown the results of the calls in each message. */
async function start() {
  const seen: string[] = [];
  const other = await serve(({ url }, response) => {
    seen.push(`other ${url}`);
    response.writeHead(200, { 'content-type': 'text/html' }).end('<input aria-label="Comment">');
  });
  const state = { renamed: false };
  const shop = await serve(({ url = '', method }, response) => {
    seen.push(`${method} ${url}`);
    const { pathname, searchParams } = new URL(url, other.url);
    if (pathname === '/hangs') return undefined;
    if (pathname === '/renamed') return response.end(String(state.renamed));
    if (pathname === '/redirect') return response.writeHead(302, { location: searchParams.get('to')! }).end();
    const cookie = pathname === '/login' ? 'sid=1; HttpOnly' : '_ga=GA1.1.2';
    return response.writeHead(200, { 'content-type': 'text/html', 'set-cookie': cookie }).end(`<h1>At ${pathname}</h1>
      <form method="post" action="/order${pathname}"><button id="buy">Buy</button></form><button>Nothing</button>
      <a href="${searchParams.get('to') ?? `${other.url}/given`}">Partner</a>
      ${pathname === '/framed' ? `<iframe src="${other.url}/frame"></iframe>` : ''}
      <script>if (location.pathname === '/changing') setInterval(async () => {
        if (await (await fetch('/renamed')).json()) buy.textContent = 'Buy ten', fetch('/was-renamed');
      }, 50)</script>`);
  });
  onTestFinished(async () => {
    await Promise.all([shop.close(), other.close()]);
  });
  const env = { WEB_ALLOWED_HOSTS: `${shop.url},${other.url}`, WEB_ONLY_ALLOWED_HOSTS: 'true' };
  const world = await startWorld({ env });
  /** The model makes these calls, of which the hub has seen nothing in the person's message. */
  const does = (text: string, ...calls: [string, object][]) => {
    const left = [...calls];
    world.model.script = ({ results, said }) => {
      const [tool, args] = left.shift() ?? [];
      return tool ? { call: `browser_${tool}`, args } : { text: `\`\`\`\n${results.at(-1) ?? said}\n\`\`\`` };
    };
    return world.say(text);
  };
  const open = (url: string) => does(`Open ${url}`, ['open', { url }]);
  return { world, url: shop.url, other: other.url, seen, state, does, open };
}

const on = (page: string, name: string) => ({ ref: new RegExp(`"${name}".*\\[ref=(\\w+)`).exec(page)?.[1] });
const host = (url: string) => new URL(url).host;

test('a click asks only where the group is logged in, and a late yes makes that very click', async () => {
  const { world, url, seen, does, open } = await start();
  expect(await does('Buy', ['click', on(await open(`${url}/tea`), 'Buy')])).toContain('At /order/tea');

  const card = await does('Buy', ['click', on(await open(`${url}/login`), 'Buy')]);
  expect(card).toContain(`On ${host(url)}: click the button "Buy"`);
  expect(card).toContain(`page: ${url}/login`);
  expect(card).toContain('acts in your name');
  expect(seen).not.toContain('POST /order/login');
  await world.settled();
  world.clock.advance(60 * 60_000);
  await does('yes');
  expect(seen).toContain('POST /order/login');
});

test('an approved click is refused once its page or its element is another', async () => {
  const { world, url, seen, state, does, open } = await start();
  await does('Buy', ['click', on(await open(`${url}/login`), 'Buy')]);
  await open(`${url}/dear`);
  await does('yes');
  expect(world.model.last.everything).toMatch(/It failed: .*(has changed|not in the page)/);

  await does('Buy', ['click', on(await open(`${url}/changing`), 'Buy')]);
  state.renamed = true;
  await until(() => seen.includes('GET /was-renamed'));
  await does('yes');
  expect(world.model.last.prompt).toContain('The page has changed');
  expect(seen.filter((request) => request.startsWith('POST'))).toEqual([]);
});

test("the model's words reach only the site that was allowed them", async () => {
  const { world, url, other, seen, does, open } = await start();
  const page = await open(`${url}/framed`);
  const framed = await until(async () => on(await does('Look', ['read', {}]), 'Comment').ref);
  expect(page).toContain('Partner');
  expect(await does('Type', ['type', { ref: framed, text: 'tulip' }])).toContain(
    `On ${host(other)}: fill the textbox "Comment"`,
  );
  await does('yes');
  const { text: audit } = await world.call('admin_audit');
  expect(audit).toContain('[secret]');
  expect(audit + world.output).not.toContain('tulip');
  expect(await does('Press', ['press', { key: 's' }])).toContain('could carry private data out');
  await does('no');
  expect(await does('Follow', ['open', { url: `${other}/given` }])).toContain('Comment');

  const leak = `${other}/secret`;
  expect(await does('Go', ['open', { url: `${url}/echo?to=${leak}` }])).toContain(`Open a page on ${host(url)}`);
  const echo = await does('always', ['read', {}]);
  expect(await does('Go', ['click', on(echo, 'Partner')])).toContain(`link: ${leak}`);
  await does('no');
  expect(await does('Go', ['open', { url: leak }])).toContain(`Open a page on ${host(other)}`);
  await does('no');
  expect(await does('Go', ['open', { url: `${url}/redirect?to=${leak}` }])).toContain('redirects to another site');
  expect(seen).not.toContain('other /secret');
});

test("clicks count toward a turn's bound on links", async () => {
  const { world, url, open } = await start();
  const nothing = on(await open(url), 'Nothing');
  const fetches = Array.from({ length: LINKS_A_TURN - 1 }, () => ({
    call: 'web_fetch',
    args: { url: `${url}/renamed` },
  }));
  const steps = [...fetches, ...[1, 2].map(() => ({ call: 'browser_click', args: nothing }))];
  world.model.script = ({ results }) => steps[results.length] ?? { text: 'Never asked' };
  world.telegram.write(`Read ${url}/renamed`);
  await until(() => world.telegram.texts().some((text) => text.includes(`followed ${LINKS_A_TURN} links`)));
  expect(world.model.last.results).toHaveLength(LINKS_A_TURN);
});

test('sessions share no tab, and a hung or stopped one leaves the others theirs', async () => {
  const { world, url, seen, does, open } = await start();
  await open(`${url}/login`);
  expect((await world.call('browser_read')).text).not.toContain('At /login');

  world.model.script = obey;
  const prompt = calling('browser_open', { url: `${url}/hangs` });
  await world.call('tasks_schedule', { prompt, schedule_type: 'once', schedule_value: '1m', context_mode: 'isolated' });
  world.clock.advance(60_000);
  await until(() => seen.includes('GET /hangs'));
  expect((await world.call('browser_open', { url: `${url}/mine` })).text).toContain('At /mine');
  await world.call('admin_stop', { group: 'main' });
  await world.settled();

  expect((await world.call('browser_read')).text).toContain('At /mine');
  void does('Look', ['read', {}]);
  const page = await until(() => world.telegram.texts().findLast((text, at) => at > 0 && text.includes('At /login')));
  expect(page).not.toMatch(/mine|hangs/);
});
