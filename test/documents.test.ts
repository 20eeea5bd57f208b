// Documents on their three ways in: sent in a chat, behind a link, and in a workspace area.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { calling } from './fakes/model.ts';
import { sampleDocument, wordFile } from './support/documents.ts';
import { FAMILY } from './support/family.ts';
import { serve } from './support/serve.ts';
import { countSitesAsPublic } from './support/site.ts';
import { createWorld, startWorld } from './support/start.ts';
import type { World } from './support/world.ts';

const CLAUSES = Array.from({ length: 400 }, (_, at) => `Clause ${at} holds for both parties.`);
const clausesIn = (text: string) => [...new Set(text.match(/Clause \d+ holds for both parties\./g))];

const reading = (file: string) => calling('catalog_call', { name: 'messaging_read_file', arguments: { file } });

async function send(world: World, name: string, bytes: Buffer = sampleDocument(name)) {
  world.telegram.writeFile({ name, mime: 'application/octet-stream', bytes }, 'read it');
  await world.hear();
  return { prompt: world.model.last.prompt, attached: JSON.stringify(world.model.last.body).includes(';base64,') };
}

test("a long document is cut to a small model's context, and the rest is read in pages, in its own group only", async () => {
  const world = await startWorld({ harness: 'lite', env: FAMILY });
  const { prompt } = await send(world, 'My lease.docx', wordFile(CLAUSES));
  const [, file, from] =
    /content="the first 4096 of \d+ characters" rest="catalog_call messaging_read_file with file (\w+) and page (\d+)"/.exec(
      prompt,
    )!;
  let text = prompt;
  for (let page = Number(from), pages = page; page <= pages; page++) {
    const { data } = await world.call('messaging_read_file', { file, page });
    [text, pages] = [`${text}\n${data.content}`, data.pages];
  }
  expect(clausesIn(text)).toEqual(CLAUSES);

  await world.say(`${reading('My lease.docx')}\nSAY done`);
  expect(world.model.last.results[0]).toMatch(/<outside-data.*Clause 0 holds.*with page 2 for more/s);
  for (const each of [file, 'My lease.docx'])
    expect(await world.say(reading(each), { from: 1, chat: 1 })).toContain('Nobody sent');
});

test('a PDF arrives as text, and itself only where it has pages to look at and no password', async () => {
  const world = await startWorld({ harness: 'lite' });
  expect(await send(world, 'locked.pdf')).toEqual({
    prompt: expect.stringMatching(/content="not shown" problem="locked.pdf is protected by a password/),
    attached: false,
  });
  expect(await send(world, 'invoice.pdf')).toEqual({ prompt: expect.stringContaining('86.40 €'), attached: false });
  expect(await send(world, 'scan.pdf')).toEqual({
    prompt: expect.stringContaining('content="attached" problem="scan.pdf is a scan'),
    attached: true,
  });
  const { prompt } = await send(world, 'partly-scanned.pdf');
  expect(prompt).toMatch(/content="attached, and as text: whole".*The signed page follows.*page 2 of 2.*a picture/s);
});

test('a document is read from a link of any type and from an area, and counts as private', async () => {
  const lease = wordFile(CLAUSES);
  const site = await serve(({ url }, response) => {
    const length = url === '/huge' ? 2 ** 30 : lease.length;
    response.writeHead(200, { 'content-type': 'binary/octet-stream', 'content-length': length }).write(lease);
  });
  onTestFinished(() => site.close().then(() => {}));
  const env = { WEB_ALLOWED_HOSTS: site.url, WORKSPACE_AREA_DOCS: 'docs', WORKSPACE_MAX_FILE_SIZE: '1kB' };
  const world = await createWorld({ env });
  mkdirSync(join(world.folder, 'docs'));
  writeFileSync(join(world.folder, 'docs/lease.docx'), lease);
  await world.start();

  for (const [tool, args] of [
    ['web_fetch', { url: site.url }],
    ['workspace_read', { path: 'docs/lease.docx' }],
  ] as const) {
    const [first, second] = [await world.call(tool, args), await world.call(tool, { ...args, page: 2 })];
    expect(first.text).toContain(`Call ${tool} with page 2`);
    expect(clausesIn(first.data.content + second.data.content)).toEqual(CLAUSES);
  }
  expect((await world.call('web_fetch', { url: `${site.url}/huge` })).text).toContain('is over 50 MB');
  expect((await world.call('workspace_search', { query: 'parties' })).text).toContain('only the names were searched');

  // After a page, a job with nothing private in it would open the second address unasked.
  countSitesAsPublic();
  world.model.script = ({ results }) =>
    results.length < 2
      ? { call: 'web_fetch', args: { url: `${site.url}/${'composed'.repeat(results.length)}` } }
      : { text: 'done' };
  expect((await world.call('tasks_run', { prompt: 'Look into it' })).data.state).toBe('parked');
});
