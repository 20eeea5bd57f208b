import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { calling, NEVER, obey } from '../../fakes/model.ts';
import { CAR } from '../../support/busy-world.ts';
import { startWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import type { World } from '../../support/world.ts';
import { expectFits, MARKUP, NOON, open, PHONE, press, shoot, shown, signedIn, withBrowser } from './browser.ts';

const DOT = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

withBrowser();

const box = (page: Page) => page.getByRole('textbox', { name: 'Message' });
const bubbles = (page: Page) => page.getByRole('log').locator('.bubble > :first-child').allInnerTexts();

async function say(page: Page, text: string) {
  await box(page).fill(text);
  await page.keyboard.press('Enter');
}

/** A reply shows as a draft while its turn runs, and the messages move when the turn's line and draft go. */
async function turnEnded(world: World, page: Page) {
  await world.settled();
  await expect.poll(() => page.locator('.under-way li, .draft').count()).toBe(0);
}

test('replies, commands and reminders keep their order, older ones are read on, and a draft is kept', async () => {
  const world = await startWorld({ startAt: NOON });
  for (let number = 1; number <= 60; number++) world.hub.messenger.send('local:main', { text: `Old ${number}` });
  world.hub.messenger.send('local:main', { text: 'Old 60' });
  const page = await signedIn(world, 'chat');
  await say(page, 'hello');
  await shown(page).toContain('You said: hello');
  await turnEnded(world, page);
  await say(page, '/chatid');
  await shown(page).toContain('Your account');
  await world.call('messaging_send', { text: 'Water the plants', to: 'local:main' });
  await shown(page).toContain('Water the plants');
  const newest = [
    'Old 60',
    'Old 60',
    'hello',
    'You said: hello',
    expect.stringContaining('Chat: '),
    'Water the plants',
  ];
  expect((await bubbles(page)).slice(-6)).toEqual(newest);
  await until(() => world.hub.outbox.unread().length === 0);

  await box(page).fill('half a thought');
  await open(page, 'overview');
  await shown(page).toMatch(/tokens, 2 tool calls/);
  await open(page, 'chat');
  expect(await box(page).inputValue()).toBe('half a thought');
  await page.reload();
  await shown(page).toContain('Water the plants');
  expect(await box(page).inputValue()).toBe('half a thought');
  expect((await bubbles(page)).slice(-6)).toEqual(newest);

  const oldest = page.getByText((await bubbles(page))[0]!, { exact: true });
  // The reader scrolls up, and the log is drawn again before it has heard of that.
  const top = await page.evaluate(`(async () => {
    const log = document.querySelector('.log');
    log.addEventListener('scroll', (event) => event.stopImmediatePropagation(), { capture: true, once: true });
    log.scrollTop = 0;
    await (await import('/assets/data.js')).refresh();
    return log.scrollTop;
  })()`);
  expect(top).toBe(0);
  const before = await oldest.boundingBox();
  await press(page, 'Older messages');
  await expect.poll(async () => (await bubbles(page)).length).toBe(65);
  expect((await bubbles(page)).slice(0, 2)).toEqual(['Old 1', 'Old 2']);
  expect((await oldest.boundingBox())!.y).toBeCloseTo(before!.y, -1);
});

test('a hung turn outlives a reload and eight more messages, and Stop ends that turn and nothing else', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: CAR, content: 'Blue' });
  await world.say(calling('memory_delete', { uri: CAR }));
  const page = await signedIn(world, 'chat', PHONE);
  const plan = { call: 'messaging_plan', args: { steps: ['Think it over', 'Answer'] } };
  world.model.script = ({ results }) => (results.length > 0 ? NEVER : plan);
  await say(page, 'take your time');
  await shown(page).toContain('Think it over');
  await until(() => world.model.last.results.length > 0);
  for (let number = 1; number <= 8; number++) await say(page, `more ${number}`);
  await shown(page).toContain('8 messages waiting');
  await page.reload();
  await shown(page).toMatch(/more 8.*not read yet.*Think it over.*Working…/s);
  await expectFits(page);
  await shoot(page, 'phone-chat-running');

  world.model.script = ({ everything }) => ({ text: `Read ${new Set(everything.match(/more \d/g)).size}` });
  await page.getByRole('button', { name: 'Stop' }).tap();
  await shown(page).toMatch(/take your time\s+You.*stopped.*Read 8/s);
  await turnEnded(world, page);
  expect(world.hub.questions.get(1)?.state).toBe('open');

  world.model.script = () => NEVER;
  await say(page, 'again');
  await until(() => world.model.last.said.includes('again'));
  await shown(page).toMatch(/again.*Working…/s);
  world.hub.local.activity('local:main', world.hub.tasks.open()[0]!.id).draft!('So **far**');
  await expect.poll(() => page.locator('.draft strong').allInnerTexts()).toEqual(['far']);
  await say(page, 'never mind');
  await page.getByRole('button', { name: 'Cancel' }).tap();
  await shown(page).toMatch(/never mind\s+You.*stopped/s);
  expect(world.hub.tasks.open()).toMatchObject([{ state: 'running' }]);
});

test("a model's Markdown is drawn, and its HTML, images and odd links stay inert", async () => {
  const world = await startWorld();
  const page = await signedIn(world, 'chat', PHONE);
  const text = [
    '## Plan',
    'It is **sunny** &amp; `1 < 2`, see [the forecast](https://weather.example/today) or https://example.org/a?b&c.',
    '3. Pack\n   - [x] boots\n7. Leave',
    `| Day | High | Note |\n| --- | --: | --- |\n| Monday | 21 | ${'wide'.repeat(30)} |`,
    '```js\nconst a = "<b>";\n```',
    '> Quoted',
    MARKUP,
    '![leak](https://images.example/?secret) [run](javascript:alert(1)) [run](java&#115;cript:alert(1)) [here](#/tokens)',
  ].join('\n\n');
  world.model.script = () => ({ text });
  await say(page, '**as typed**');
  await shown(page).toContain('Quoted');
  await world.settled();
  const reply = page.getByRole('log').locator('.markdown');
  const texts = (selector: string) => reply.locator(selector).allInnerTexts();
  await expect
    .poll(() => texts('h3, strong, td:nth-child(2), pre'))
    .toEqual(['Plan', 'sunny', '21', 'const a = "<b>";']);
  expect(await texts('ol[start="3"] ul li')).toEqual(['☑ boots']);
  expect(await texts('ol > li[value="7"]')).toEqual(['Leave']);
  expect(await reply.innerText()).toContain('sunny & 1 < 2, see the forecast (weather.example) or');
  expect(await reply.innerText()).toContain(MARKUP);
  expect(await reply.locator('img, b').count()).toBe(0);
  expect(await Promise.all((await reply.locator('a').all()).map((link) => link.getAttribute('href')))).toEqual([
    'https://weather.example/today',
    'https://example.org/a?b&c',
    'https://images.example/?secret',
  ]);
  expect((await bubbles(page))[0]).toBe('**as typed**');
  await expectFits(page);
  await shoot(page, 'phone-chat-markdown');

  for (const depth of [1000, 20_000]) {
    await world.call('messaging_send', { text: `${'>'.repeat(depth)}${depth} deep`, to: 'local:main' });
    await shown(page).toContain(`>>${depth} deep`);
  }
});

test('files go both ways within a limit, and none opens as a page', async () => {
  const world = await startWorld();
  const page = await signedIn(world, 'chat');
  const picker = page.locator('input[type=file]');
  const file = (name: string, buffer: Buffer) => ({ name, mimeType: 'application/octet-stream', buffer });
  await page.evaluate(`{
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(21 * 2 ** 20)], 'huge.bin'));
    document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
  }`);
  await shown(page).toContain('huge.bin cannot be attached: a message takes 20 MB of files, and this would be 21 MB.');
  const large = Buffer.alloc(5 * 2 ** 20, 'äb');
  await picker.setInputFiles([
    file('large.bin', large),
    file('wrong.txt', Buffer.from('x')),
    file('list.txt', Buffer.from('quinces')),
  ]);
  await press(page, 'Remove wrong.txt');
  await shoot(page, 'chat-attached');
  await press(page, 'Send');
  await shown(page).toContain('You said');
  expect(world.model.last.everything).toContain('list.txt');
  expect(world.model.last.everything).not.toContain('wrong.txt');

  const script = '<script>document.title = "ran"</script>';
  await world.call('messaging_send_file', { name: 'page.html', content: script, to: 'local:main' });
  await world.call('messaging_send_file', { name: 'drawing.svg', content: `<svg>${script}</svg>`, to: 'local:main' });
  await world.call('messaging_send_file', { name: 'dot.png', base64: DOT, caption: 'A dot', to: 'local:main' });
  await expect
    .poll(() => page.evaluate('[...document.querySelectorAll(".log img")].map((img) => [img.alt, img.naturalWidth])'))
    .toEqual([['dot.png', 1]]);
  await turnEnded(world, page);
  await page.evaluate(`{
    const create = URL.createObjectURL;
    URL.createObjectURL = (blob) => ((window.types ??= []).push(blob.type), create(blob));
  }`);
  for (const [name, bytes] of [
    ['page.html', Buffer.from(script)],
    ['large.bin', large],
  ] as const) {
    const [download] = await Promise.all([page.waitForEvent('download'), press(page, `Download ${name}`)]);
    expect([download.suggestedFilename(), readFileSync(await download.path()).equals(bytes)]).toEqual([name, true]);
  }
  expect(await page.evaluate('types')).toEqual(['application/octet-stream', 'application/octet-stream']);
  await shoot(page, 'chat-files');
});

test('choices and approvals are buttons in the chat, which then says what was decided', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: CAR, content: 'Blue' });
  const page = await signedIn(world, 'chat');
  await say(page, calling('messaging_ask', { question: 'How **many**?', choices: ['2', '4', '6'] }));
  await shown(page).toContain('Question #1');
  await turnEnded(world, page);
  await press(page, '4');
  await shown(page).toMatch(/How many\?\s+Answered by you: 4.*You said: 4/s);
  await turnEnded(world, page);
  world.model.script = (request) => (request.said.includes('CALL') ? obey(request) : { text: 'It is gone.' });
  await say(page, calling('memory_delete', { uri: CAR }));
  await shown(page).toContain('Approval #2');
  await turnEnded(world, page);
  await shoot(page, 'chat-approval');
  await press(page, 'Approve');
  await shown(page).toContain('✓ memory_delete');
  await page.reload();
  await shown(page).toMatch(/Answered by you: 4.*Approved by you.*It is gone/s);
  expect(await page.getByRole('log').getByRole('button').count()).toBe(0);
  await shoot(page, 'chat-decided');
});
