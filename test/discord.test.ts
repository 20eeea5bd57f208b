import { expect, onTestFinished, test } from 'vitest';
import { DiscordChannel } from '../hub/channels/discord/index.ts';
import { toParts } from '../hub/channels/discord/markup.ts';
import { fromMarkdown, plain } from '../hub/channels/styled-text.ts';
import {
  BOT,
  BOT_ROLE,
  DIRECT,
  DISCORD_TOKEN,
  FakeDiscord,
  GUILD,
  OTHER_ROOM,
  ROOM,
  THREAD,
  VIEW_CHANNEL,
} from './fakes/discord.ts';
import { calling } from './fakes/model.ts';
import { channelContract } from './support/channel-contract.ts';
import { until } from './support/until.ts';
import { World } from './support/world.ts';

const channelFor = (discord: FakeDiscord, token = DISCORD_TOKEN) =>
  new DiscordChannel({ token, apiRoot: discord.env.DISCORD_API_ROOT });
const shown = (content: string) => content.replace(/\\(.)|[*`]+/g, '$1');

channelContract('Discord', async () => {
  const discord = await FakeDiscord.start();
  const channel = () => channelFor(discord);
  return {
    channel,
    account: 'dc:99',
    chat: `dc:${DIRECT}`,
    idempotent: true,
    write: (text, file) => discord.write(text, { file }),
    received: () => discord.sent.map(({ content, file }) => ({ text: shown(content), file })),
    goAway: () => discord.goAway(),
    comeBack: () => (discord.away = false),
    close: () => discord.close(),
  };
});

async function setUp(env: Record<string, string> = {}, before?: (discord: FakeDiscord) => unknown) {
  const discord = await FakeDiscord.start();
  before?.(discord);
  const world = await World.create({ env: { ...discord.env, OWNER: 'dc:99', ...env } });
  onTestFinished(async () => {
    await world.close();
    await discord.close();
  });
  await world.start();
  const channel = world.hub.channels.get('dc')!;
  await until(() => channel.health().state !== 'starting');
  return { discord, world, channel };
}

test('someone is in a room while they are in its server and may view its channel', async () => {
  const discord = await FakeDiscord.start();
  onTestFinished(() => discord.close().then(() => {}));
  const channel = channelFor(discord);
  const allow = (id: string) => ({ id, allow: VIEW_CHANNEL, deny: '0' });
  const deny = (id: string) => ({ id, allow: '0', deny: VIEW_CHANNEL });
  const isIn = (roles: string[] | undefined, ...overwrites: FakeDiscord['overwrites']) => {
    if (roles) discord.members.set('7', roles);
    discord.overwrites = overwrites;
    return channel.hasMember(`dc:${ROOM}`, 'dc:7', AbortSignal.timeout(5000));
  };
  expect(await isIn(undefined)).toBe(false);
  expect(await isIn([])).toBe(true);
  expect(await isIn([], deny(GUILD), allow('3'))).toBe(false);
  expect(await isIn(['3'], deny(GUILD), allow('3'))).toBe(true);
  expect(await isIn(['3'], allow('3'), deny('7'))).toBe(false);
  expect(await isIn(['4'], deny(GUILD))).toBe(true);
});

test('a mention is answered in its thread and pings nobody; other channels and users are not heard', async () => {
  const env = { INITIAL_GROUP_JID: `dc:${ROOM}`, DISCORD_CHANNEL_ID: ROOM, DISCORD_ALLOWED_USERS: '99' };
  const { discord, world } = await setUp(env);
  discord.write(`<@${BOT.id}> SAY elsewhere`, { channel: OTHER_ROOM });
  discord.write(`<@${BOT.id}> SAY unlisted`, { channel: ROOM, from: '7' });
  discord.write(`<@${BOT.id}> SAY @everyone`, { channel: THREAD });
  const reply = { channel_id: THREAD, content: '@everyone', allowed_mentions: { parse: [] }, flags: 4 };
  expect(await discord.next()).toMatchObject(reply);
  await world.settled();
  expect(discord.sent).toHaveLength(1);
});

test('what was written while the hub was down is answered, and history from before its first start is not', async () => {
  const old = (discord: FakeDiscord) => discord.write(`<@${BOT.id}> SAY history`, { channel: ROOM });
  const { discord, world } = await setUp({ INITIAL_GROUP_JID: `dc:${ROOM}` }, old);
  discord.write('SAY hello');
  expect((await discord.next()).content).toBe('hello');
  await world.stop();
  discord.write('SAY private');
  for (let count = 0; count < 101; count++) discord.write('talk', { channel: ROOM });
  discord.write(`<@${BOT.id}> SAY room`, { channel: ROOM });
  await world.start();
  expect(new Set([(await discord.next()).content, (await discord.next()).content])).toEqual(
    new Set(['private', 'room']),
  );
});

test("a mention of the bot's own role is a mention of the bot, and that of another role is not", async () => {
  const { discord, world } = await setUp({ INITIAL_GROUP_JID: `dc:${ROOM}` });
  discord.write('<@&3> SAY others', { channel: THREAD });
  discord.write(`<@&${BOT_ROLE}> hello`, { channel: ROOM });
  expect((await discord.next()).content).toBe('You said: hello');
  await world.settled();
  expect(discord.sent).toHaveLength(1);
});

test("a server's history from before the bot was invited is not fetched", async () => {
  const { discord, world } = await setUp({ INITIAL_GROUP_JID: `dc:${ROOM}` });
  await world.stop();
  discord.write(`<@${BOT.id}> SAY history`, { channel: THREAD });
  const invitedAt = Date.now() + 1;
  await until(() => Date.now() > invitedAt);
  discord.joinedAt = new Date(invitedAt);
  discord.write(`<@${BOT.id}> SAY welcome`, { channel: THREAD });
  await world.start();
  expect((await discord.next()).content).toBe('welcome');
  expect(world.model.last.everything).not.toContain('SAY history');
});

test('a rate limit is waited out, and a file that is too large is named in the chat', async () => {
  const { discord, channel } = await setUp();
  Object.assign(discord, { limited: 1, maxFileBytes: 10 });
  const file = { path: import.meta.filename, name: 'big.txt', mime: 'text/plain' };
  const { signal } = new AbortController();
  for (const [index, part] of channel.render(`dc:${DIRECT}`, { text: 'Here.', file }).entries())
    await part({ key: String(index), resent: false, signal });
  expect(discord.sent.map(({ content }) => content)).toEqual(['Here.', expect.stringMatching(/big.txt.*too large/)]);
});

test('speech is a voice message, or a plain file where the bot may send none', async () => {
  const { discord, channel } = await setUp();
  const spoken = { voice: { waveform: [0, 255] }, durationMs: 1500 };
  const file = { path: import.meta.filename, name: 'voice.ogg', mime: 'audio/ogg', ...spoken };
  for (const allowed of [true, false]) {
    discord.maySendVoice = allowed;
    const [part] = channel.render(`dc:${DIRECT}`, { file });
    await part!({ key: String(allowed), resent: false, signal: new AbortController().signal });
  }
  expect(discord.sent).toMatchObject([
    { flags: 1 << 13, attachments: [{ duration_secs: 1.5, waveform: 'AP8=' }] },
    { flags: 1 << 2, file: { name: 'voice.ogg' } },
  ]);
});

test('the sender is told of a file whose link has expired, and of a message with nothing readable, such as a sticker', async () => {
  const { discord } = await setUp();
  discord.linksExpired = true;
  discord.write('', { file: { name: 'a.txt', mime: 'text/plain', bytes: Buffer.from('a') } });
  expect((await discord.next()).content).toContain('has expired');
  discord.write('');
  expect((await discord.next()).content).toContain('I cannot read that kind of message');
});

test("a link's address arrives, however long it is", () => {
  const address = `https://example.org/${'a'.repeat(1600)}`;
  expect(toParts(fromMarkdown(`[here](${address})`)).join('')).toContain(address);
});

test('a button approves a call, and an edit reaches the agent', async () => {
  const { discord, world } = await setUp();
  const uri = 'memory://user/notes/car.md';
  await world.call('memory_write', { uri, content: 'blue' });
  const request = discord.write(calling('memory_delete', { uri }));
  discord.press(await discord.next(), 0);
  expect((await discord.next()).content).toContain(`Deleted ${uri}`);
  expect(discord.requests).toContainEqual(expect.stringMatching(/^POST \/interactions\/\d+\/press\/callback$/));
  discord.edit(request, 'SAY changed');
  expect((await discord.next()).content).toBe('changed');
});

test('a card carries five buttons, which can be taken off, and its addresses get no preview', async () => {
  const { discord, channel } = await setUp();
  const buttons = ['yes', 'task', 'reading', 'always', 'no'].map((label) => ({ label, data: `#1 ${label}` }));
  const [part] = channel.render(`dc:${DIRECT}`, { note: 'Open (https://example.org/a_(b)?k=1)?', buttons });
  const id = await part!({ key: 'card', resent: false, signal: new AbortController().signal });
  expect(discord.sent[0].components[0].components).toHaveLength(5);
  await channel.clearButtons!(`dc:${DIRECT}`, id);
  expect(discord.sent).toMatchObject([
    { content: 'Open (<https://example.org/a_(b)?k=1>)?', components: [], flags: 4 },
  ]);
  await expect(channel.clearButtons!(`dc:${DIRECT}`, '404')).resolves.toBeUndefined();
});

test('a paste that comes in two messages gets one answer', async () => {
  const { discord, world } = await setUp();
  world.model.script = ({ said }) => ({ text: `${said.length} characters` });
  discord.write('a'.repeat(2000));
  await until(() => world.hub.inbox.chats().length);
  discord.write('b'.repeat(100));
  expect((await discord.next()).content).toBe('2100 characters');
  expect(world.model.requests).toHaveLength(1);
});

test('a turn shows typing and one checklist that changes in place, and the hub can react', async () => {
  const { discord, channel } = await setUp();
  const activity = channel.activity!(`dc:${DIRECT}`, 1);
  activity.checklist!('☐ one');
  const { id } = await discord.next();
  await until(() => discord.requests.includes(`POST /channels/${DIRECT}/typing`));
  activity.checklist!('☑ one');
  await activity.end();
  await channel.react!(`dc:${DIRECT}`, id, '👍');
  expect(discord.sent).toMatchObject([{ content: '☑ one' }]);
  expect(discord.requests).toContain(`PUT /channels/${DIRECT}/messages/${id}/reactions/👍/@me`);
});

test('a missing Message Content intent and a wrong token are named as the cause', async () => {
  const { discord, channel } = await setUp({}, (fake) => (fake.hasContentIntent = false));
  const { signal } = new AbortController();
  const named = { state: 'down', detail: expect.stringContaining('Message Content intent') };
  expect([channel.health(), await channel.check!(signal)]).toMatchObject([named, named]);
  expect((await channelFor(discord, 'wrong').check(signal)).detail).toContain('DISCORD_TOKEN was rejected');
});

test('marks are written anew, and escapes never push a part over the limit', () => {
  expect(toParts(fromMarkdown('**a** b_c <@5> https://example.org/a_b'))).toEqual([
    '**a** b\\_c \\<@5> <https://example.org/a_b>',
  ]);
  const parts = toParts(plain('*'.repeat(5000)));
  expect(Math.max(...parts.map((part) => part.length))).toBeLessThan(2000);
  expect(parts.join('')).toBe('\\*'.repeat(5000));
});
