// The hub against a real Synapse, with matrix-nio as the person.
import { cpSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MatrixChannel } from '../../hub/channels/matrix/index.ts';
import { calling, NEVER, obey } from '../fakes/model.ts';
import { startMatrix } from '../support/matrix-person.ts';
import { serve } from '../support/serve.ts';
import { createWorld } from '../support/start.ts';
import type { Account } from '../support/synapse.ts';
import { until } from '../support/until.ts';
import type { World, WorldOptions } from '../support/world.ts';

const { synapse, ann } = await startMatrix();

const text = (body: string) => ({ msgtype: 'm.text', body });
const bodies = (room: string, bot: Account) => ann.seen(room, bot).map(({ content }) => content.body);

/** Ann owns the hub, which is not started yet. */
async function createHub(options: WorldOptions = {}) {
  const bot = await synapse.register('hub');
  const env = { OWNER: `mx:${ann.account.id}`, MATRIX_HOMESERVER_URL: synapse.url, MATRIX_ACCESS_TOKEN: bot.token };
  return { bot, world: await createWorld({ ...options, env: { ...env, ...options.env } }) };
}

async function connectHub(world: World) {
  const from = world.output.length;
  await world.start();
  await until(() => world.output.includes('Matrix is connected', from));
}

async function startChat({ encrypted = false, ...options }: WorldOptions & { encrypted?: boolean } = {}) {
  const { world, bot } = await createHub(options);
  await connectHub(world);
  const room = await ann.createRoom([bot], { encrypted });
  const ask = async (body: string, expected: string, more = {}) => {
    await ann.write(room, body, more);
    return ann.hear(room, bot, expected);
  };
  return { world, bot, room, ask };
}

const healthOf = (world: World) => world.hub.channels.get('mx')!.health();

test('a plain room and an encrypted one go on across a SIGKILL, and every message is answered once', async () => {
  const { world, bot, room: plain } = await startChat({ ownProcess: true });
  const secret = await ann.createRoom([bot], { encrypted: true });
  // Both rooms are one conversation, where a second message would steer the first. So only one is open at a time.
  for (const room of [plain, secret]) {
    await ann.write(room, 'before');
    await ann.hear(room, bot, 'You said: before');
  }

  world.model.script = () => NEVER;
  await ann.write(secret, 'in the middle');
  await until(() => world.model.last.said.includes('in the middle'));
  await world.stop('SIGKILL');
  world.model.script = obey;
  await world.start();
  await ann.hear(secret, bot, 'in the middle');

  const sayWhileDown = async (room: string, words: string) => {
    await world.stop('SIGKILL');
    await ann.write(room, `SAY ${words}`);
    await world.start();
    await ann.hear(room, bot, words);
  };
  await sayWhileDown(plain, 'no key');
  await sayWhileDown(secret, 'old key');
  await ann.newRoomKey(secret);
  await sayWhileDown(secret, 'new key');

  expect(bodies(plain, bot)).toEqual(['You said: before', 'no key']);
  expect(bodies(secret, bot)).toEqual(['You said: before', 'You said: in the middle', 'old key', 'new key']);
  const { chunk } = await bot.api('GET', `/rooms/${secret}/messages?dir=b&limit=100`);
  expect(chunk.filter(({ type }: any) => type === 'm.room.message')).toEqual([]);
  const folder = join(world.dataDir, 'channels/mx');
  expect(readdirSync(folder).map((file) => statSync(join(folder, file)).mode & 0o777)).toContain(0o600);
});

test('a message whose key comes after it is answered, even with a restart between the two', async () => {
  const { world, bot, room, ask } = await startChat({ encrypted: true });
  await ask('first', 'first');
  await ann.newRoomKey(room);
  await ann.holdKeys();
  const early = await ann.write(room, 'early');
  await until(() => world.hub.inbox.cursor('mx')?.includes(early));
  await world.stop();
  await ann.releaseKeys();
  await world.start();
  await ann.hear(room, bot, 'early');
  expect(bodies(room, bot)).toEqual(['You said: first', 'You said: early']);
});

describe('an upgraded room', () => {
  const upgrade = async (room: string): Promise<string> =>
    (await ann.account.api('POST', `/rooms/${room}/upgrade`, { new_version: '11' })).replacement_room;
  const invite = (room: string, bot: Account) => ann.account.api('POST', `/rooms/${room}/invite`, { user_id: bot.id });
  const reminder = calling('tasks_schedule', {
    prompt: 'Bins',
    schedule_type: 'once',
    schedule_value: '1h',
    fixed_text: true,
  });

  test('keeps its group and its schedules, also when the hub is invited only after a restart', async () => {
    const { world, bot } = await startChat();
    const room = await ann.createRoom([bot, await synapse.register('ben')]);
    await ann.write(room, '!register family');
    await ann.hear(room, bot, 'family');
    const root = await ann.write(room, 'a thread');
    await ann.write(room, `hubbub ${reminder}`, { 'm.relates_to': { rel_type: 'm.thread', event_id: root } });
    await ann.hear(room, bot, 'tasks_schedule');
    const next = await upgrade(room);
    await until(() => world.output.includes(`Invite the hub to mx:${next}`));
    await world.restart();
    await invite(next, bot);
    await until(async () => (await world.call('groups_list')).text.includes(next));
    world.clock.advance(3_600_000);
    expect((await ann.hear(next, bot, 'Bins')).content['m.relates_to']).toBeUndefined();
  });

  test('that was a private chat gets what was due there', async () => {
    const { world, bot, room, ask } = await startChat();
    await ask(reminder, 'tasks_schedule');
    const next = await upgrade(room);
    await invite(next, bot);
    await until(() => world.hub.schedules.get(1)?.chat === `mx:${next}`);
    world.clock.advance(3_600_000);
    expect((await ann.hear(next, bot, 'Bins')).content.body).toBe('Bins');
  });

  test('is not followed to a room that does not name it as its predecessor', async () => {
    const { world, bot, room, ask } = await startChat();
    await ask(reminder, 'tasks_schedule');
    const other = await ann.createRoom([bot]);
    await ann.account.api('PUT', `/rooms/${room}/state/m.room.tombstone`, { body: 'Moved', replacement_room: other });
    await ask('SAY still here', 'still here');
    expect(world.hub.schedules.get(1)?.chat).toBe(`mx:${room}`);
  });
});

test('a card names its reactions and is marked once closed, and no checklist or reaction makes an app fetch', async () => {
  const { world, bot, room, ask } = await startChat();
  await ask('hello', 'hello');
  const [channel, chat] = [world.hub.channels.get('mx')!, `mx:${room}`];
  const buttons = ['yes', 'task', 'reading', 'always', 'no'].map((label) => ({ label, data: `#1 ${label}` }));
  const [part] = channel.render(chat, { note: 'May I?', buttons });
  const id = await part!({ key: 'card', resent: false, signal: new AbortController().signal });
  await ann.hear(room, bot, '👍 yes, ⏳ task, 📖 reading, ♾ always, 👎 no');
  await channel.clearButtons!(chat, id);
  const mark = await until(() => ann.seen(room, bot, 'm.reaction')[0]);
  expect(mark.content['m.relates_to']).toMatchObject({ event_id: id, key: '🔒' });
  await expect(channel.react!(chat, id, 'mxc://example.org/secret')).rejects.toThrow('has to be an emoji');
  const activity = channel.activity!(chat, 1);
  activity.checklist!('☐ Open https://example.org/secret');
  await activity.end();
  expect((await ann.hear(room, bot, 'Open https[:]//')).content.formatted_body).toContain(
    '<code>https://example.org/secret</code>',
  );
});

describe('history', () => {
  test("at the first start a room's history is not answered, nor is what waited behind an invitation", async () => {
    const { world, bot } = await createHub();
    const [joined, invited] = [await ann.createRoom([bot]), await ann.createRoom([bot])];
    await bot.api('POST', `/join/${joined}`, {});
    for (const room of [joined, invited]) await ann.write(room, 'old');
    await connectHub(world);
    for (const room of [joined, invited]) {
      await ann.write(room, 'new');
      await ann.hear(room, bot, 'new');
      expect(bodies(room, bot)).toEqual(['You said: new']);
    }
  });

  test('in a room that it is invited to, the hub reads from its invitation on', async () => {
    const { world, bot } = await startChat();
    await world.stop();
    const room = await ann.createRoom([]);
    await ann.write(room, 'before the invitation');
    await ann.account.api('POST', `/rooms/${room}/invite`, { user_id: bot.id });
    await ann.write(room, 'after the invitation');
    for (let count = 0; count < 55; count++) await ann.account.put(room, {}, 'org.example.filler');
    await world.start();
    await ann.hear(room, bot, 'after the invitation');
    expect(bodies(room, bot)).toEqual(['You said: after the invitation']);
  });

  test('a message sent while the hub is down is answered, even behind more events than a sync holds', async () => {
    const { world, bot, room, ask } = await startChat();
    await ask('first', 'first');
    await world.stop();
    await ann.write(room, 'buried');
    for (let count = 0; count < 55; count++) await ann.account.put(room, {}, 'org.example.filler');
    await world.start();
    await ann.hear(room, bot, 'buried');
    expect(bodies(room, bot)).toEqual(['You said: first', 'You said: buried']);
  });
});

describe('who is let in', () => {
  test("a stranger's invitation is not joined, and a notice is not answered", async () => {
    const { world, bot, room, ask } = await startChat();
    const theirs = await (await synapse.register('stranger')).createRoom([bot]);
    await until(() => world.output.includes(`invited the hub to mx:${theirs}`));
    await ann.send(room, { msgtype: 'm.notice', body: 'build passed' });
    await ask('hello', 'hello');
    expect(bodies(room, bot)).toEqual(['You said: hello']);
    expect(await bot.isIn(theirs)).toBe(false);
  });

  test('while a code is open the hub visits strangers, and stays only where somebody pairs', async () => {
    const { world, bot, room, ask } = await startChat({ env: { OWNER: '' } });
    const theirs = await (await synapse.register('stranger')).createRoom([bot]);
    await until(() => bot.isIn(theirs));
    await ask(`!pair ${/\/pair (\w+)/.exec(world.output)![1]}`, 'you are the owner');
    await until(async () => !(await bot.isIn(theirs)));
    expect(await bot.isIn(room)).toBe(true);

    const bob = await synapse.register('bob');
    const code = world.hub.pairing.invite({ name: 'Bob', tier: 'member' });
    await bob.put(await bob.createRoom([bot]), text(`/pair ${code}`));
    await ann.hear(room, bot, 'has paired as Bob');
  });

  test('a chat stops being private as soon as a third person is invited', async () => {
    const { world, bot, room, ask } = await startChat();
    await ask('hello', 'You said: hello');
    expect(world.hub.directory.groupOf(`mx:${room}`)?.id).toBe('main');
    await ann.account.api('POST', `/rooms/${room}/invite`, { user_id: (await synapse.register('bob')).id });
    await ann.hear(room, bot, 'is not registered');
    expect(world.hub.directory.groupOf(`mx:${room}`)).toBeUndefined();
    await ann.write(room, 'what do you know of me?');
    await ask('!chatid', ann.account.id);
    expect(world.model.requests).toHaveLength(1);
  });
});

describe('a private message', () => {
  const OWNER = `tg:42,mx:${ann.account.id}`;

  /** A way to Synapse on which, once it is `deaf`, no sync is answered. */
  async function startProxy() {
    const proxy = await serve(async ({ url = '', method, headers: { authorization = '' } }, response, body) => {
      const request = { method, headers: { authorization }, body: body.length > 0 ? String(body) : undefined };
      const answer = await fetch(synapse.url + url, request);
      if (!(link.deaf && url.includes('/sync'))) response.writeHead(answer.status).end(await answer.text());
    });
    onTestFinished(() => proxy.close().then(() => {}));
    const link = { url: proxy.url, deaf: false };
    return link;
  }

  test.each([false, true])(
    'goes to another chat if a third person is invited, before any sync says so (encrypted: %s)',
    async (encrypted) => {
      const proxy = await startProxy();
      const { world, bot, room, ask } = await startChat({
        encrypted,
        env: { OWNER, MATRIX_HOMESERVER_URL: proxy.url },
      });
      await ask('hello', 'You said: hello');
      proxy.deaf = true;
      await ann.account.api('POST', `/rooms/${room}/invite`, { user_id: (await synapse.register('bob')).id });
      await world.call('messaging_send', { text: 'the safe opens with 1234', to: `mx:${room}` });
      await until(() => bodies(room, bot).length > 1);
      expect(bodies(room, bot)[1]).toContain('no longer private');
      expect(await world.hear()).toBe('the safe opens with 1234');
    },
  );

  test('goes to another chat if its person has left the room', async () => {
    const { world, room, ask } = await startChat({ env: { OWNER } });
    await ask('hello', 'You said: hello');
    await ann.account.api('POST', `/rooms/${room}/leave`, {});
    await world.call('messaging_send', { text: 'water the plants', to: `mx:${room}` });
    expect(await world.hear()).toBe('water the plants');
    expect(world.hub.directory.groupOf(`mx:${room}`)).toBeUndefined();
  });
});

describe('talking', () => {
  test('someone who is removed from a room loses its notes', async () => {
    const bob = await synapse.register('bob');
    const { world, bot } = await startChat({ env: { IDENTITY_BOB: `mx:${bob.id}` } });
    const room = await ann.createRoom([bot, bob]);
    await world.call('groups_register', { chat: `mx:${room}`, name: 'family' });
    await bob.api('POST', `/rooms/${room}/join`, {});
    await until(() => bot.isIn(room));
    await bob.put(room, text('hello all'));
    const rooms = () => world.hub.directory.members.roomsOf('bob');
    const isIn = () =>
      world.hub.channels.get('mx')!.hasMember!(`mx:${room}`, `mx:${bob.id}`, AbortSignal.timeout(10_000));
    await until(() => rooms().includes('family'));
    expect(await isIn()).toBe(true);
    await ann.account.api('POST', `/rooms/${room}/kick`, { user_id: bob.id });
    await until(() => rooms().length === 0);
    expect(await isIn()).toBe(false);
  });

  test('in a room the hub answers a mention and a reply, in the thread that they came from', async () => {
    const { world, bot } = await startChat();
    const room = await ann.createRoom([bot, await synapse.register('bob')], { encrypted: true, name: 'family' });
    await ann.hear(room, bot, '/register family');
    await ann.write(room, '!register family');
    await until(() => world.hub.directory.groupOf(`mx:${room}`));
    const root = await ann.write(room, 'only talk');
    const thread = { rel_type: 'm.thread', event_id: root };
    await ann.write(room, 'Bot: SAY **hi** @room', { 'm.mentions': { user_ids: [bot.id] }, 'm.relates_to': thread });
    const answer = await ann.hear(room, bot, '**hi**');
    expect(answer.content).toMatchObject({
      formatted_body: '<p><strong>hi</strong> @room</p>',
      'm.relates_to': thread,
    });
    expect(answer.content['m.mentions']).toEqual({});

    await ann.write(room, 'SAY replied', { 'm.relates_to': { 'm.in_reply_to': { event_id: answer.event_id } } });
    expect((await ann.hear(room, bot, 'replied')).content['m.relates_to']).toBeUndefined();
    expect(world.model.last.prompt).toContain('**hi**');
    expect(world.model.requests).toHaveLength(2);
  });

  test('an encrypted file and an edit reach the model', async () => {
    const { world, bot, room } = await startChat({ encrypted: true });
    const file = { name: 'list.txt', mime: 'text/plain', bytes: Buffer.from('oats and plums') };
    await ann.sendFile(room, 'SAY read', file, true);
    await ann.hear(room, bot, 'read');
    expect(world.model.last.everything).toContain('oats and plums');

    const edit = { rel_type: 'm.replace', event_id: await ann.write(room, 'SAY tpyo') };
    await ann.hear(room, bot, 'tpyo');
    await ann.write(room, '* SAY mended', { 'm.new_content': text('SAY mended'), 'm.relates_to': edit });
    await ann.hear(room, bot, 'mended');
    expect(world.model.last.prompt).toContain('(edited) SAY mended');
  });

  test('speech arrives as a voice message, and a video with its measures', async () => {
    const { world, bot, room, ask } = await startChat();
    await ask('hello', 'hello');
    const stored = { path: import.meta.filename, durationMs: 1500 };
    const files = [
      { ...stored, name: 'voice.ogg', mime: 'audio/ogg', voice: { waveform: [0, 255] } },
      { ...stored, name: 'clip.mp4', mime: 'video/mp4', width: 64, height: 48 },
    ];
    const contents = [];
    for (const file of files) {
      const [part] = world.hub.channels.get('mx')!.render(`mx:${room}`, { file });
      const id = await part!({ key: file.name, resent: false, signal: new AbortController().signal });
      contents.push((await bot.api('GET', `/rooms/${room}/event/${id}`)).content);
    }
    expect(contents).toMatchObject([
      { msgtype: 'm.audio', 'org.matrix.msc3245.voice': {}, 'org.matrix.msc1767.audio': { waveform: [0, 1020] } },
      { msgtype: 'm.video', info: { duration: 1500, w: 64, h: 48 } },
    ]);
  });

  test('a thumbs-up on the question approves the call', async () => {
    const { world, bot, room, ask } = await startChat({ encrypted: true });
    const question = await ask(
      calling('memory_write', { uri: 'memory://shared/a.md', content: 'tea' }),
      'memory_write',
    );
    const reaction = { rel_type: 'm.annotation', event_id: question.event_id, key: '👍🏽' };
    world.model.script = () => ({ text: 'It is written.' });
    await ann.send(room, { 'm.relates_to': reaction }, 'm.reaction');
    await ann.hear(room, bot, 'It is written.');
    expect((await world.call('memory_read', { uri: 'memory://shared/a.md' })).text).toContain('tea');
  });

  test('a running turn shows typing and one checklist that is edited, and the hub can react', async () => {
    const { world, bot, room, ask } = await startChat({ encrypted: true });
    const { event_id: messageId } = await ask('hello', 'hello');
    const typing = async () => {
      const filter = JSON.stringify({ room: { rooms: [room] }, unique: crypto.randomUUID() });
      const { rooms } = await ann.account.api('GET', `/sync?filter=${encodeURIComponent(filter)}`);
      return rooms.join[room].ephemeral.events.flatMap(({ content }: any) => content.user_ids ?? []);
    };
    await expect.poll(typing).toEqual([]);
    const channel = world.hub.channels.get('mx')!;
    const activity = channel.activity!(`mx:${room}`, 1);
    await expect.poll(typing).toEqual([bot.id]);
    activity.checklist!('☐ one');
    const first = await ann.hear(room, bot, '☐ one');
    activity.checklist!('☑ one');
    await activity.end();
    expect((await ann.hear(room, bot, '☑ one')).content).toMatchObject({
      'm.new_content': { body: '☑ one' },
      'm.relates_to': { rel_type: 'm.replace', event_id: first.event_id },
    });

    await channel.react!(`mx:${room}`, messageId, '🎉');
    const { content } = await until(() => ann.seen(room, bot, 'm.reaction')[0]);
    expect(content['m.relates_to']).toMatchObject({ event_id: messageId, key: '🎉' });
  });

  test('an answer larger than an event arrives whole, encrypted too', async () => {
    const { world, bot, room, ask } = await startChat({ encrypted: true });
    const lines = Array.from({ length: 4500 }, (_, index) => `<行${index}>`);
    world.model.script = () => ({ text: `\`\`\`\n${lines.join('\n')}\n\`\`\`` });
    await ask('go', '行4499');
    expect(
      bodies(room, bot)
        .join('\n')
        .match(/<行\d+>/g),
    ).toEqual(lines);
  });
});

describe('what goes wrong is said', () => {
  test('a message that cannot be decrypted is said in the room and in status, until one can be', async () => {
    const { world, bot, room, ask } = await startChat({ encrypted: true });
    await ask('hello', 'hello');
    const { chunk } = await bot.api('GET', `/rooms/${room}/messages?dir=b`);
    const { content } = chunk.find(({ sender, type }: any) => sender !== bot.id && type === 'm.room.encrypted');
    await ann.account.put(room, { ...content, session_id: 'a-key-that-was-never-shared' }, 'm.room.encrypted');
    await until(() => (world.clock.advance(100), healthOf(world).state === 'degraded'));
    await ann.hear(room, bot, 'could not decrypt');
    expect((await world.call('status_overview')).text).toContain('could not be decrypted');
    await ask('again', 'You said: again');
    expect(healthOf(world).state).toBe('ok');
  });

  test('a session whose keys the hub does not hold is left as it is, and plain rooms go on', async () => {
    const { world, bot, ask } = await startChat();
    const published = () => bot.api('POST', '/keys/query', { device_keys: { [bot.id]: [] } });
    const before = await published();
    expect(Object.keys(before.device_keys[bot.id][bot.deviceId].signatures[bot.id])).toHaveLength(2);
    await world.stop();
    rmSync(join(world.dataDir, 'channels'), { recursive: true });
    await world.start();
    await ask('hello', 'You said: hello');
    expect(healthOf(world)).toMatchObject({ state: 'degraded', detail: expect.stringContaining('Log in anew') });
    expect(await published()).toEqual(before);
  });

  test('keys restored from an older backup go on, although the homeserver has newer ones', async () => {
    const { world, bot, room, ask } = await startChat({ encrypted: true });
    const [folder, backup] = [join(world.dataDir, 'channels'), join(world.folder, 'backup')];
    const claim = { one_time_keys: { [bot.id]: { [bot.deviceId]: 'signed_curve25519' } } };
    const refill = async () => {
      await ann.account.api('POST', '/keys/claim', claim);
      await until(async () => {
        await ann.account.put(room, {}, 'org.example.filler');
        return (await bot.api('POST', '/keys/upload', {})).one_time_key_counts.signed_curve25519 >= 50;
      });
    };
    cpSync(folder, backup, { recursive: true });
    await refill();
    await world.stop();
    cpSync(backup, folder, { recursive: true });
    await connectHub(world);
    await refill();
    expect((await ask('hello', 'You said: hello')).decrypted).toBe(true);
  });

  test('a file that is too large is said, in both directions', async () => {
    const { world, bot, room, ask } = await startChat();
    await ask('hello', 'hello');
    const channel = world.hub.channels.get('mx')!;
    const attempt = { key: 'large', resent: false, signal: new AbortController().signal };
    const path = join(world.folder, 'large');
    // Synapse answers a smaller excess with 413, and at this size drops the connection.
    writeFileSync(path, Buffer.alloc(15 * 2 ** 20));
    await channel.render(`mx:${room}`, { file: { path, name: 'large.bin', mime: 'application/zip' } })[0]!(attempt);
    await ann.hear(room, bot, 'I could not send large.bin');

    const sent = await ann.sendFile(room, 'a', { name: 'a', mime: 'text/plain', bytes: Buffer.alloc(11) }, false);
    const ref = JSON.stringify((await bot.api('GET', `/rooms/${room}/event/${sent}`)).content);
    await expect(channel.download!(ref, { ...attempt, maxBytes: 10 })).rejects.toThrow('over the limit');
  });

  test('a check names the setting that is wrong', async () => {
    const { id, token } = await synapse.register('hub');
    const check = (homeserverUrl: string, accessToken: string) =>
      new MatrixChannel({ homeserverUrl, accessToken }).check(new AbortController().signal);
    expect(await check(synapse.url, token)).toMatchObject({ state: 'ok', detail: id });
    expect((await check(synapse.url, 'wrong')).detail).toContain('MATRIX_ACCESS_TOKEN');
    expect((await check(`${synapse.url}/elsewhere`, token)).detail).toContain('MATRIX_HOMESERVER_URL');
  });
});
