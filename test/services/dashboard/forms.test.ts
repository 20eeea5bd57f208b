import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { calling } from '../../fakes/model.ts';
import { CAR } from '../../support/busy-world.ts';
import { serve } from '../../support/serve.ts';
import { skillText, tarOf } from '../../support/skills.ts';
import { startWorld } from '../../support/start.ts';
import { MARKUP, open, press, pressAndConfirm, shown, signedIn, withBrowser } from './browser.ts';
import { copied, fillIn, fits, follow, noticed, SCREENS } from './screens.ts';

withBrowser();

describe.for(SCREENS)('on a $screen', ({ device }) => {
  test("a schedule is made and edited with its timing in words, and another person's text stays theirs", async () => {
    const world = await startWorld({ env: { TZ: 'Europe/Berlin', IDENTITY_ANN: 'tg:7' } });
    const own = { prompt: 'Medlars', schedule_type: 'cron', schedule_value: '*/20 9-17 * * *' };
    await world.say(calling('tasks_schedule', own), { from: 7 });
    const page = await signedIn(world, 'schedules/new', device);
    await fillIn(page, { 'What to do': 'Send the briefing', At: '07:30' });
    for (const day of ['Sat', 'Sun']) await page.getByLabel(day, { exact: true }).uncheck();
    await shown(page).toContain('At 07:30, Monday through Friday (Europe/Berlin)');
    await page.getByText('Model and permissions').click();
    await fillIn(page, { 'Allowed without asking': 'web_fetch example.org' });
    await fits(page, 'schedule-new');
    await press(page, 'Save schedule');
    await shown(page).toMatch(/Send the briefing.*At 07:30, Monday through Friday.*Europe\/Berlin.*\(private\)/s);
    await fits(page, 'schedules');

    await follow(page, 'Edit');
    await fillIn(page, { 'What to do': 'Send a short briefing' });
    await page.getByLabel('Time zone').selectOption('Asia/Tokyo');
    await page.getByRole('combobox', { name: 'Runs' }).selectOption('once');
    await fillIn(page, { 'Date and time': '2020-01-01T09:00' });
    await shown(page).toContain('is in the past');
    await fillIn(page, { 'Date and time': '2099-01-01T09:00' });
    await press(page, 'Save schedule');
    await shown(page).toMatch(/short briefing.*1 January 2099 at 09:00.*Asia\/Tokyo/s);
    expect(world.hub.schedules.get(2)?.nextRunAt).toBe(Date.parse('2099-01-01T00:00Z'));

    await open(page, 'schedules/1');
    await shown(page).toMatch(/private to ann.*Every 20 minutes/is);
    await fillIn(page, { Expression: '0 9 1 * *' });
    await press(page, 'Save schedule');
    await shown(page).toContain('on day 1 of the month');
    expect(world.hub.schedules.get(1)?.prompt).toBe('Medlars');
    const row = page.getByRole('row', { name: /private/ });
    await press(row, 'Pause');
    await shown(page).toContain('paused');
    await pressAndConfirm(row, 'Delete');
    await shown(page).not.toContain('(private)');

    await open(page, 'grants');
    await shown(page).toMatch(/web_fetch.*example.org.*one schedule.*by you/s);
    await fits(page, 'grants');
    await press(page, 'Withdraw');
    await shown(page).toContain('Nothing is granted');
  });

  test('a note follows changes, an edit overwrites nothing unseen, and what is deleted comes back', async () => {
    const world = await startWorld();
    const text = async (uri = CAR) => (await world.call('memory_read', { uri })).text;
    const page = await signedIn(world, 'memory', device);
    await follow(page, 'New note');
    await fillIn(page, { Name: 'notes/car' });
    await page.getByLabel('Text').fill('The car is blue.\nIt is a Saab.');
    await fits(page, 'note-new');
    await press(page, 'Save note');
    await shown(page).toContain('Saved by you');
    writeFileSync(join(world.dataDir, 'memory/users/owner/notes/car.md'), 'The car is green.\nIt is a Saab.');
    await shown(page).toMatch(/green.*edited in its file/s);
    await fits(page, 'note');

    await press(page, 'Edit');
    await page.getByLabel('Text').fill('The car is sold.');
    await open(page, 'memory');
    await fits(page, 'memory');
    await world.call('memory_write', { uri: CAR, content: 'The car is red.\nIt is a Saab.' });
    for (const name of ['Your notes', 'notes/', 'car.md']) await follow(page, name);
    await shown(page).toContain('has been changed since you began');
    expect(await page.locator('.diff :is(del, ins)').allInnerTexts()).toEqual(['green', 'red']);
    await press(page, 'Save');
    await shown(page).toContain('nothing was done');
    await fits(page, 'note-conflict');
    expect(await text()).toContain('red');
    await press(page, 'Save mine over it');
    await expect.poll(() => text()).toBe('The car is sold.');

    await press(page, 'Earlier versions');
    await page.locator('dialog ins', { hasText: 'red' }).waitFor();
    await fits(page, 'note-versions');
    await press(page, 'Restore');
    await expect.poll(() => text()).toContain('red');
    await press(page, 'Rename');
    await fillIn(page, { Name: 'garage/saab' });
    await press(page.getByRole('dialog'), 'Rename');
    await shown(page).toMatch(/garage.*saab.md/s);
    await press(page, 'Delete');
    await shown(page).toContain('No notes here');
    await follow(page, 'Trash');
    await shown(page).toContain('Your notes / garage/saab.md');
    await fits(page, 'trash');
    await press(page, 'Restore');
    await shown(page).toContain('The trash is empty');
    await open(page, 'memory');
    await page.getByLabel('Search memory').fill('saab');
    await page.keyboard.press('Enter');
    await shown(page).toMatch(/Matches.*garage\/saab.md/s);
  });

  test('people are invited and removed, and a room is registered and set up, all by name', async () => {
    const world = await startWorld();
    const { groups, people } = world.hub.directory;
    const page = await signedIn(world, 'people/invite', device);
    await fillIn(page, { Name: '明美' });
    await fits(page, 'invite');
    await press(page, 'Invite');
    expect(await world.say(await copied(page, 'pairing message'), { from: 7 })).toContain('Welcome, 明美');
    await follow(page, 'Done');

    await follow(page, 'Register a room');
    await fillIn(page, { Name: '家族', Chat: 'tg:7' });
    await press(page, 'Register');
    await shown(page).toContain('is a private chat, not a room. Invite that person instead.');
    await fillIn(page, { Chat: 'tg:-100' });
    await press(page, 'Register');
    await noticed(page, 'Registered 家族');
    await press(page, 'Dismiss');
    const { code } = (await world.call('groups_invite', { name: 'Bob' })).data;
    await shown(page).toMatch(/Open invitations.*Bob/s);
    await fits(page, 'people');
    await press(page, 'Withdraw');
    await shown(page).not.toContain('Bob');
    expect(await world.say(`/pair ${code}`, { from: 8 })).toContain('wrong or has expired');

    await page.getByRole('row', { name: /家族/ }).getByRole('link').click();
    await fillIn(page, { 'Tokens a day': '5000', Tools: 'memory_*, web_*' });
    await world.call('groups_update', { group: '家族', trigger: 'Hub' });
    await page.getByLabel('Answer every message').check();
    await fits(page, 'room');
    await press(page, 'Save settings');
    await shown(page).toMatch(/Rooms.*every message/s);
    expect(groups.find('家族')).toMatchObject({ dailyTokens: 5000, tools: ['memory_*', 'web_*'], trigger: 'Hub' });

    await page.getByRole('row', { name: /明美/ }).getByRole('link').click();
    await pressAndConfirm(page, 'Make guest');
    await pressAndConfirm(page, 'Add an account');
    await shown(page).toMatch(/guest.*\/pair /s);
    await fits(page, 'person');
    await pressAndConfirm(page, 'Unpair');
    await shown(page).toContain('No account is paired');
    await pressAndConfirm(page, 'Remove person');
    await shown(page).toMatch(/^People and rooms(?!.*(明美|g-2))/s);
    expect(people.find('明美')).toBeUndefined();
  });

  test('a read-only token is made and copied, and the audit log finds its calls by name after it is revoked', async () => {
    const world = await startWorld({ startAt: '2027-03-01T12:00:00Z' });
    const page = await signedIn(world, 'tokens/new', device);
    await fillIn(page, { Name: 'laptop' });
    for (const server of ['memory', 'tasks']) await page.getByLabel(server, { exact: true }).check();
    await shown(page).toMatch(/It gets \d tools.*tasks_list.*memory_search/s);
    await fits(page, 'token-new');
    await press(page, 'Create token');
    const client = await world.connect(await copied(page, 'token'));
    expect(await copied(page, 'address')).toBe(`${world.url}/mcp`);
    await fits(page, 'token-made');
    await client.callTool({ name: 'memory_search', arguments: { query: 'quince' } });
    await client.callTool({ name: 'memory_write', arguments: { uri: CAR, content: MARKUP } });
    await follow(page, 'Done');
    await page.getByText(/^\d tools$/).click();
    await fits(page, 'tokens');
    await pressAndConfirm(page, 'Revoke');
    await shown(page).toContain('No tokens yet');

    await open(page, 'audit');
    const listed = () => expect.poll(() => page.locator('summary code').allInnerTexts(), { timeout: 20_000 });
    await page.getByLabel('Caller').selectOption({ label: 'token laptop (revoked)' });
    await press(page, 'Filter');
    await listed().toEqual(['memory_write', 'memory_search']);
    await shown(page).toMatch(/memory_write.*refused.*token laptop \(revoked\)/s);
    await fits(page, 'audit');
    await fillIn(page, { Words: 'quin', 'First day': '2027-03-01' });
    await press(page, 'Filter');
    await listed().toEqual(['memory_search']);
    await fillIn(page, { 'First day': '2027-03-02' });
    await press(page, 'Filter');
    await shown(page).toContain('Loosen the filter');
  });

  test('a hook is made, used and deleted; a skill is written, and another is read before it is installed', async () => {
    let archive = gzipSync(await tarOf({ 'jam/SKILL.md': skillText('jam', MARKUP) }));
    const source = await serve((_, response) => response.end(archive));
    onTestFinished(() => source.close().then(() => {}));
    const world = await startWorld({ env: { WEB_ALLOWED_HOSTS: new URL(source.url).host } });
    const page = await signedIn(world, 'hooks/new', device);
    await fillIn(page, { Name: 'builds', 'What to do with each delivery': 'Tell me', 'Its tools': 'nonesuch' });
    await press(page, 'Create hook');
    await shown(page).toContain('There is no tool nonesuch');
    await fits(page, 'hook-new');
    await fillIn(page, { 'Its tools': 'memory_search' });
    await press(page, 'Create hook');
    const url = await copied(page, 'address');
    expect((await fetch(url, { method: 'POST', body: 'failed' })).status).toBe(202);
    await follow(page, 'Done');
    await shown(page).toMatch(/builds.*in Telegram.*memory_search/s);
    await fits(page, 'hooks');
    await pressAndConfirm(page, 'Delete');
    await shown(page).toContain('No hooks');
    expect((await fetch(url, { method: 'POST', body: 'failed' })).status).toBe(404);

    await open(page, 'skills/new');
    await fillIn(page, { Name: 'tea', 'When to use it': 'For tea', Instructions: 'Boil.' });
    await press(page, 'Save skill');
    await page
      .getByRole('row', { name: /For tea/ })
      .getByRole('link')
      .click();
    await page.getByLabel('Instructions').fill('Steep.');
    await open(page, 'approvals');
    await world.call('skills_write', { name: 'tea', description: 'For tea', text: 'Simmer.' });
    await open(page, 'skills?name=tea');
    await shown(page).toMatch(/not saved.*lacks these changes.*Simmer/s);
    await fits(page, 'skill');
    await press(page, 'Save skill');
    await expect.poll(async () => (await world.call('skills_read', { name: 'tea' })).text).toBe('Steep.');

    await follow(page, 'Install a skill');
    await fillIn(page, { Source: `${source.url}/jam` });
    await press(page, 'Show it');
    await shown(page).toContain(MARKUP);
    await fits(page, 'skill-install');
    archive = gzipSync(await tarOf({ 'jam/SKILL.md': skillText('jam', 'Stir.') }));
    await press(page, 'Install');
    await shown(page).toContain('has changed since it was shown');
    await press(page, 'Show it');
    await shown(page).toContain('Stir.');
    await press(page, 'Install');
    await pressAndConfirm(page.getByRole('row', { name: /For tea/ }), 'Delete');
    await shown(page).toMatch(/^(?!.*For tea).*jam/s);
    await fits(page, 'skills');
  });
});
