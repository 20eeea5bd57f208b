// What a web page, a search service and a manager of browsers can answer.
import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { json } from '../../support/serve.ts';
import { cappedHub } from './capped-hub.ts';
import { expectCutOff, MIB, times } from './flood.ts';

const { world, source, refusal, restart } = await cappedHub();
Object.assign(world.env, {
  WEB_ALLOWED_HOSTS: new URL(source.url).host,
  WEB_ONLY_ALLOWED_HOSTS: 'true',
  WEB_TIMEOUT: '10m',
  SEARCH_URL: source.url,
  CLOAKBROWSER_MANAGER_URL: source.url,
});

const TEXT = { 'content-type': 'text/plain' };
const HTML = { 'content-type': 'text/html' };

async function expectStartOnly() {
  const { text, data } = await world.call('web_fetch', { url: source.url });
  expect(text.slice(0, 300)).toContain('only its first 5 MiB');
  expect(data.content.length).toBeLessThanOrEqual(12_000);
  expect(data.pages).toBeLessThanOrEqual(Math.ceil((5 * MIB) / 6000));
}

test.for([
  ['text', TEXT, 'x'],
  ['HTML', HTML, `<p>${'Some words. '.repeat(1000)}</p>`],
  ['gzip', { ...TEXT, 'content-encoding': 'gzip' }, gzipSync(Buffer.alloc(16 * MIB, 'x'))],
] as const)('a fetch reads 5 MiB of endless %s, and shows 12,000 characters', async ([, headers, piece]) => {
  source.handle = source.flooding(headers, { piece });
  await expectStartOnly();
  await expectCutOff(source, 5);
});

test('a fetch unpacks 5 MiB of a Brotli bomb', async () => {
  const bomb = brotliCompressSync(Buffer.alloc(600 * MIB, 'x'), { params: { [constants.BROTLI_PARAM_QUALITY]: 0 } });
  source.handle = (_, response) => response.writeHead(200, { ...TEXT, 'content-encoding': 'br' }).end(bomb);
  await expectStartOnly();
});

test.for([
  ['16 MiB of text', 20],
  ['768 MB of memory', 5000],
] as const)('a page whose links grow past %s is refused', async ([, links]) => {
  const page = `<base href="/${'x'.repeat(MIB)}/">${'<a href="a">a</a>'.repeat(links)}`;
  source.handle = (_, response) => response.writeHead(200, HTML).end(page);
  expect(await refusal('web_fetch', { url: source.url })).toContain('too complex to be converted within 768 MB');
});

test('a fetch follows 10 redirects', async () => {
  let requests = 0;
  source.handle = (_, response) => response.writeHead(302, { location: `/${++requests}` }).end();
  expect(await refusal('web_fetch', { url: source.url })).toContain('more than 10 times');
  expect(requests).toBe(11);
});

test('a search gives 8 results', async () => {
  const results = times(5000, (index) => ({ url: `https://example.org/${index}`, content: 'x'.repeat(1000) }));
  source.handle = (_, response) => json(response, 200, { results });
  expect((await world.call('web_search', { query: 'a' })).data.results).toHaveLength(8);
});

test.for([
  ['the search service', 'web_search', { query: 'a' }],
  ['CloakBrowser-Manager', 'browser_read', {}],
] as const)('an answer of over 8 MiB from %s is refused', async ([, tool, args]) => {
  source.handle = source.flooding({});
  expect(await refusal(tool, args)).toContain('over 8 MiB');
  await expectCutOff(source, 8);
});

test('WEB_TIMEOUT ends the conversion of a page that is nested a million deep', async () => {
  world.env.WEB_TIMEOUT = '2s';
  await restart();
  const page = '<div>'.repeat(MIB);
  source.handle = (_, response) => response.writeHead(200, HTML).end(page);
  expect(await refusal('web_fetch', { url: source.url })).toContain('2s');
});
