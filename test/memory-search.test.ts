// What a search finds, and in what order. The real model is in test/services/embedding.test.ts.
import { expect, test } from 'vitest';
import { readSettings } from '../hub/config/settings.ts';
import { MINUTE_MS } from '../hub/runtime/clock.ts';
import { checkEmbedding } from '../servers/memory/embedding/check.ts';
import { fakeEmbeddings } from './fakes/embeddings.ts';
import { calling } from './fakes/model.ts';
import { byHand, CAR, closeConversation, embedded, FORWARDED, found } from './support/memory.ts';
import { serve } from './support/serve.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';

const GP = 'memory://user/gp.md';
const CONVERSATION = expect.stringContaining('/conversations/');

test("a note is found by its meaning, also unasked and in a long list, and never from another's chat", async () => {
  const endpoint = await fakeEmbeddings();
  const world = await startWorld({ env: { ...endpoint.env, IDENTITY_MEMBER: 'tg:7' } });
  const list = Array.from({ length: 20 }, (_, n) => `- Box number ${n} is up in the loft.\n`).join('');
  await world.call('memory_write', { uri: GP, content: 'Our GP is in Elm Street.' });
  await world.call('memory_write', { uri: CAR, content: `${list}- The Saab is parked on level B7.\n` });
  await embedded(world);
  expect(await found(world, 'doctor')).toEqual([GP]);
  await world.say('Where is the vehicle?');
  expect(world.model.last.prompt).toContain('level B7');
  expect(world.model.last.prompt).not.toContain('Elm Street');
  await world.say('Who is the doctor?', { from: 7 });
  expect(world.model.last.everything).not.toContain('Elm Street');

  endpoint.texts = [];
  await world.call('memory_edit', { uri: CAR, old_text: 'B7', new_text: 'C2' });
  await embedded(world);
  expect(endpoint.texts.filter((text) => text !== 'anything')).toEqual(['car: - The Saab is parked on level C2.']);

  world.env.EMBEDDING_MODEL = 'other';
  await world.restart();
  await expect.poll(() => found(world, 'doctor')).toEqual([GP]);
});

test('a turn waits for no vectors, and a model that fails is named in the status and tried again', async () => {
  const endpoint = await fakeEmbeddings();
  const held = Promise.withResolvers<void>();
  endpoint.held = held.promise;
  const world = await startWorld({ env: endpoint.env });
  await world.call('memory_write', { uri: GP, content: 'Our GP is in Elm Street.' });
  await until(() => endpoint.texts.length > 0);
  await world.say('Which street?');
  expect(world.model.last.prompt).toContain('Elm Street');
  expect((await world.call('memory_search', { query: 'doctor' })).text).toContain('1 note can be found by exact words');

  endpoint.down = true;
  held.resolve();
  await until(() => world.output.includes('Search is by words alone'));
  expect(await world.say('/status')).toContain('answered 503');
  endpoint.down = false;
  world.clock.advance(MINUTE_MS);
  await embedded(world);
  expect(await found(world, 'doctor')).toEqual([GP]);
  expect(await world.say('/status')).not.toContain('words alone');
});

test('a turn does not wait for a large index to be built', async () => {
  const world = await startWorld();
  for (let n = 0; n < 3000; n += 500) byHand(world, `shared/a${n}.md`, `${'word '.repeat(200)}\n`.repeat(501));
  byHand(world, 'users/owner/car.md', 'The car is parked on level B7.');
  await world.say('parking?');
  expect(world.model.last.prompt).not.toContain('B7');
  expect(await found(world, 'parking')).toHaveLength(1);
});

test('a model with the wrong hash is not used, and doctor says when search is by words', async () => {
  const hub = await serve(({ method }, response) => response.writeHead(method === 'HEAD' ? 403 : 200).end('{}'));
  const world = await startWorld({ env: { EMBEDDING_MODEL: '', HF_ENDPOINT: hub.url } });
  await world.call('memory_write', { uri: GP, content: 'Our GP is in Elm Street.' });
  await until(() => world.output.includes('does not have the expected hash'));
  expect(await found(world, 'street')).toEqual([GP]);
  const doctor = async (env = {}) => {
    const settings = readSettings({ environment: { ...world.env, ...env }, cwd: world.folder });
    return settings.problems[0] ?? (await checkEmbedding(settings, AbortSignal.timeout(MINUTE_MS))).detail;
  };
  expect(await doctor()).toMatch(/by words alone.*403.*HF_ENDPOINT/);
  expect(await doctor({ EMBEDDING_MODEL: 'off' })).toContain('by words alone');
  expect(await doctor({ EMBEDDING_MODEL: 'nomic-embed-text' })).toContain('set EMBEDDING_URL too');
  await hub.close();
});

test('search by words works in scripts without spaces, and in those whose marks are vowels or may be left out', async () => {
  const world = await startWorld();
  const notes = [
    ['หนังสือเดินทางของฉันอยู่ในลิ้นชัก', 'ลิ้นชักไหน'],
    ['ຂ້ອຍມັກກິນເຂົ້າໜຽວ', 'ກິນຫຍັງ'],
    ['ខ្ញុំចូលចិត្តញ៉ាំកាហ្វេ', 'កាហ្វេ'],
    ['ကျွန်တော်ကျောင်းသွားမယ်', 'ကျောင်း'],
    ['मेरा काम दिल्ली में है', 'काम'],
    ['कीमा फ्रिज में है', 'कीमा'],
    ['Ο γιατρός μου', 'ΓΙΑΤΡΟΣ'],
    ['Ёлка в подвале', 'елка'],
    ['مَدْرَسَة قريبة', 'مدرسة'],
    ['여권은 서랍에 있다', '여권'],
    ['차는 지하 주차장', '차가 어디'],
    ['コーヒーが好きです', 'ｺｰﾋｰ'],
    ['ﾊﾟｽﾎﾟｰﾄ', 'パスポート'],
    ['番号は１２３４', '1234'],
    ['Mieszkam w Łodzi', 'lodzi'],
    ['In der Hauptstrasse', 'Hauptstraße'],
    ['Hos Bjørn', 'bjorn'],
    ['Le médecin', 'MEDECIN'],
    ['I ❤️tulips', 'tulip'],
  ] as const;
  for (const [at, [content]] of notes.entries()) byHand(world, `shared/${at}.md`, content);
  for (const [snippet, query] of notes)
    expect((await world.call('memory_search', { query })).data.results).toMatchObject([{ snippet }]);
});

test("notes go before conversations, the hub's own lines are not searched, and both tools page", async () => {
  const world = await startWorld();
  await world.say('walrus, walrus, walrus?');
  world.telegram.write(`${calling('memory_write', { uri: CAR, content: 'green' })}\nSAY Noted`);
  expect(await world.hear()).toContain('✓');
  expect(await world.say(calling('memory_write', { uri: 'memory://shared/a.md', content: 'x' }))).toContain('Approval');
  await closeConversation(world);
  expect(await found(world, 'approval why ask answer')).toEqual([]);
  expect((await world.call('memory_search', { query: 'noted' })).text).toMatch(/you: Noted$/m);

  for (let n = 0; n < 210; n++)
    byHand(world, `shared/${n}.md`, `${n < 12 ? 'walrus' : 'seal'} ${'and more '.repeat(40)}`);
  const [first, second, third] = await Promise.all(
    [1, 2, 3].map((page) => world.call('memory_search', { query: 'walrus', page })),
  );
  const uris = [first!, second!].flatMap(({ data }) => data.results.map(({ uri }: { uri: string }) => uri));
  expect([new Set(uris).size, uris.at(-1)]).toEqual([13, CONVERSATION]);
  expect(first!.text).toContain('[13 results, page 1 of 2. Call memory_search with page 2 for more.]');
  expect(third).toMatchObject({ isError: true, text: expect.stringContaining('no page 3') });
  const { data } = await world.call('memory_list', { page: 2 });
  expect([data.total, data.notes.length, data.notes.at(-1).uri]).toEqual([212, 12, CONVERSATION]);
});

test("a search makes later calls ask only when it quotes a conversation's outside data", async () => {
  const world = await startWorld();
  byHand(world, 'users/owner/tusks.md', 'Tusks are long.');
  await world.say('My walrus is grey.\nSAY Nice');
  await world.say('Buy tusks and timeshares.\nSAY No', FORWARDED);
  const afterSearching = async (query: string) => {
    await closeConversation(world);
    const pin = calling('memory_write', { uri: 'memory://user/profile.md', content: 'x' });
    return world.say(`${calling('memory_search', { query })}\n${pin}`);
  };
  expect(await afterSearching('walrus')).toMatch(/grey[^]*✓/);
  const stray = await afterSearching('tusks');
  expect(stray).toContain('✓');
  expect(stray).not.toContain('timeshares');
  expect(await afterSearching('buy timeshares')).toContain('I have read outside data');
});
