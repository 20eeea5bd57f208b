import { expect, onTestFinished, test } from 'vitest';
import { loadSettings } from '../hub/config/settings.ts';
import { checkSearch } from '../servers/web/search.ts';
import { startKeylessSearch } from './fakes/keyless-search.ts';
import { json, serve } from './support/serve.ts';
import { createWorld, startWorld } from './support/start.ts';

/** SearXNG and Brave Search in one. The title of its one result is the query. */
async function searchService() {
  const paths: string[] = [];
  const { url, close } = await serve(({ url: path, headers }, response) => {
    const { pathname, searchParams } = new URL(path!, 'http://search.test');
    paths.push(pathname);
    const q = searchParams.get('q') ?? '';
    const found = { title: q, url: 'https://site.test/' };
    if (pathname === '/search' && searchParams.get('format') === 'json') {
      if (!q) return json(response, 400, { error: 'No query' });
      if (/(^|\s)!!/.test(q)) return response.writeHead(302, { location: '/another-site' }).end();
      if (q === 'blocked') return json(response, 200, { results: [], unresponsive_engines: [['google', 'CAPTCHA']] });
      return json(response, 200, { results: [{ ...found, content: 'Text' }], unresponsive_engines: [] });
    }
    if (pathname === '/res/v1/web/search' && headers['x-subscription-token'] === 'brave-key') {
      if (!q || q.length > 400 || q.split(/\s+/).length > 50) return json(response, 422, { type: 'ErrorResponse' });
      return json(response, 200, { web: { results: [{ ...found, description: 'Text' }] } });
    }
    return response.writeHead(403).end('Forbidden');
  });
  onTestFinished(() => close().then(() => {}));
  return { url, paths };
}

async function searching(kind: 'SearXNG' | 'Brave') {
  const { url, paths } = await searchService();
  const world = await startWorld({
    env: kind === 'SearXNG' ? { SEARCH_URL: url } : { BRAVE_BASE_URL: url, BRAVE_API_KEY: 'brave-key' },
  });
  return { paths, search: (query: string) => world.call('web_search', { query }) };
}

test.for(['SearXNG', 'Brave'] as const)('a search goes to %s, however long it is', async (kind) => {
  const { search } = await searching(kind);
  expect((await search('a&b=c')).text).toBe('a&b=c\nhttps://site.test/\nText');
  for (const query of ['a '.repeat(60), 'a'.repeat(500)]) expect((await search(query)).data.results).toHaveLength(1);
});

test.for(['parallel', 'exa'] as const)('%s needs no key, and a used-up allowance is no empty result', async (kind) => {
  const service = await startKeylessSearch(kind);
  const world = await startWorld({ env: { SEARCH_PROVIDER: kind, SEARCH_MCP_URL: service.url } });
  const search = (query: string) => world.call('web_search', { query });
  expect(service.requests).toBe(0);
  expect((await search('tea')).data.results).toEqual([
    { title: 'tea', url: 'https://site.test/0', snippet: 'Green --- tea' },
    { title: '', url: 'https://site.test/1', snippet: 'Green --- tea' },
  ]);
  expect((await search('a '.repeat(3000))).data.results).toHaveLength(2);
  expect(await search('nothing')).toMatchObject({ isError: false, data: { results: [] } });
  service.usedUp = true;
  expect(await search('tea')).toMatchObject({ isError: true, text: expect.stringMatching(/used up.*setup search/) });
});

test('only SEARCH_PROVIDER turns on a service without a key, and it decides between several', async () => {
  const { env, folder: cwd } = await createWorld();
  const chosen = (more: object) => loadSettings({ environment: { ...env, ...more }, cwd }).web.search?.kind;
  const both = { SEARCH_URL: 'http://search.test', BRAVE_API_KEY: 'brave-key' };
  expect(chosen({ SEARCH_MCP_URL: 'http://search.test' })).toBeUndefined();
  expect(chosen(both)).toBe('searxng');
  for (const kind of ['brave', 'exa']) expect(chosen({ ...both, SEARCH_PROVIDER: kind })).toBe(kind);
  expect(() => chosen({ SEARCH_PROVIDER: 'brave' })).toThrow('brave needs BRAVE_API_KEY');
});

test('a query cannot have SearXNG send the hub to another site', async () => {
  const { search, paths } = await searching('SearXNG');
  for (const query of ['!!w tea', 'tea !!!', '!!']) expect((await search(query)).isError).toBe(false);
  expect(new Set(paths)).toEqual(new Set(['/search']));
});

test('engines that are blocked are not taken for an empty result', async () => {
  const { search } = await searching('SearXNG');
  expect(await search('blocked')).toMatchObject({ isError: true, text: expect.stringContaining('google: CAPTCHA') });
});

test.for(['SEARCH_URL', 'CLOAKBROWSER_MANAGER_URL', 'OPENVIKING_URL'])(
  'a password in %s, which the error of every call would quote, is refused at the start',
  async (name) => {
    const { env, folder } = await createWorld({ env: { [name]: 'http://ann:tulip@service.test' } });
    expect(() => loadSettings({ environment: env, cwd: folder })).toThrow(/^(?!.*tulip).*name and password/s);
  },
);

test('a refusal names the mend, in the result, the status and the check', async () => {
  const world = await startWorld({ env: { SEARCH_URL: `${(await searchService()).url}/closed` } });
  expect((await world.call('web_search', { query: 'a' })).text).toContain('search.formats');
  expect((await world.call('status_overview')).text).toContain('search.formats');
  expect((await checkSearch(loadSettings({ environment: world.env, cwd: world.folder }).web)).state).toBe('degraded');
});
