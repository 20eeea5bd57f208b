// What agent sessions do whatever the harness is. The rules that each harness is held to are in support/session-rules.ts.
import { expect, onTestFinished, test } from 'vitest';
import { HOUR_MS, MINUTE_MS } from '../hub/runtime/clock.ts';
import { calling, NEVER, obey } from './fakes/model.ts';
import { Refused } from './fakes/telegram.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { json, serve } from './support/serve.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

/** A hub whose first model call, and every transcription, last until the test ends them. */
async function slowWorld() {
  const [answer, heard] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  let listening = false;
  const speech = await serve(async (_, response) => {
    listening = true;
    await heard.promise;
    json(response, 200, { text: 'spoken words' });
  });
  onTestFinished(() => speech.close().then(() => {}));
  const world = await startWorld({ env: { STT_URL: speech.url } });
  world.model.script = (request) => answer.promise.then(() => obey(request));
  world.telegram.write('first');
  await until(() => world.model.requests.length === 1);
  world.telegram.write(undefined, { extra: { voice: world.telegram.upload('x') } });
  await until(() => listening);
  return { world, answer: answer.resolve, transcribe: heard.resolve };
}

const untilStored = (world: World, text: string) =>
  until(async () => (await world.call('messaging_history')).text.includes(text), text);

test('a voice note steers', async () => {
  const { world, answer, transcribe } = await slowWorld();
  transcribe();
  await untilStored(world, 'spoken words');
  answer();
  await world.settled();
  expect(world.telegram.texts()).toEqual(['🎤 spoken words', 'You said: spoken words']);
});

test('a steer does not wait behind a transcription, and the voice note that comes too late gets its own turn', async () => {
  const { world, answer, transcribe } = await slowWorld();
  world.telegram.write('typed words');
  await untilStored(world, 'typed words');
  answer();
  expect(await world.hear()).toBe('You said: typed words');
  transcribe();
  await world.settled();
  expect(world.telegram.texts().slice(1)).toEqual(['🎤 spoken words', 'You said: spoken words']);
});

test('/stop does not wait behind a transcription, and covers that voice note too', async () => {
  const { world, answer, transcribe } = await slowWorld();
  expect(await world.say('/stop')).toBe('Stopped 1 task.');
  answer();
  transcribe();
  await world.settled();
  expect(world.telegram.texts().slice(1)).toEqual(['🎤 spoken words', expect.stringContaining('before /stop')]);
  world.telegram.write('hello');
  await world.settled();
  expect(world.model.last.prompt).toContain('spoken words');
});

test('a steer from the terminal reaches a turn that began in Telegram, and both get the answer', async () => {
  const world = await startWorld();
  const gate = Promise.withResolvers<void>();
  world.model.script = (request) => gate.promise.then(() => obey(request));
  world.telegram.write('one');
  await until(() => world.model.requests.length === 1);
  const said = world.call('admin_say', { text: 'two' });
  await untilStored(world, 'two');
  gate.resolve();
  expect([(await said).text, await world.hear()]).toEqual(['You said: two', 'You said: two']);
  expect((await world.call('admin_trace', { task: 2 })).text).toContain('It steered task 1');
});

test('the threads of a room run side by side, and /stop ends only its own', async () => {
  const world = await startWorld({ env: FAMILY });
  const gate = Promise.withResolvers<void>();
  world.model.script = (request) => gate.promise.then(() => obey(request));
  for (const topic of [5, 6]) world.telegram.write(`hubbub in ${topic}`, { chat: ROOM, from: 1, topic });
  await until(() => world.model.requests.length === 2);
  expect(await world.say('/stop', { chat: ROOM, from: 1, topic: 5 })).toBe('Stopped 1 task.');
  gate.resolve();
  expect(await world.hear(ROOM)).toBe('You said: hubbub in 6');
});

test("a background task is its maker's or the owner's to stop, and loses the rights that its maker loses", async () => {
  const world = await startWorld({ env: FAMILY });
  world.model.script = (request) => (request.said === 'toil' ? NEVER : obey(request));
  await world.say(`hubbub ${calling('tasks_start', { prompt: 'toil' })}`, { chat: ROOM, from: 1 });
  expect(await world.say('/stop 2', { chat: ROOM, from: 2 })).toContain("somebody else's");
  expect(await world.say('/stop 2', { from: 2 })).toContain('There is no task 2');
  expect(await world.say('/tasks', { from: 2 })).toBe('Nothing is scheduled.');
  expect(await world.say(`hubbub ${calling('tasks_start', { prompt: 'x' })}`, { chat: ROOM, from: 9 })).toContain(
    'A guest',
  );
  expect(await world.say('/stop 2', { chat: ROOM })).toBe('Stopped task 2.');
  await world.settled();
  expect(await world.say('/stop 2', { chat: ROOM })).toBe('Task 2 has ended already.');
});

test('a background task outlasts a turn, and one whose model never answers is reported from the records', async () => {
  const world = await startWorld();
  await world.call('memory_write', { uri: 'memory://user/a.md', content: 'forty-two' });
  const read = calling('memory_read', { uri: 'memory://user/a.md' });
  world.model.script = (request) => (/forty-two/.test(request.everything) ? NEVER : obey(request));
  await world.say(`${calling('tasks_start', { prompt: read })}\nSAY ok`);
  await until(() => world.model.requests.some(({ results }) => results[0] === 'forty-two'));
  world.clock.advance(HOUR_MS - MINUTE_MS);
  expect(await world.say('/tasks')).toMatch(/running, started 59m/);
  world.clock.advance(MINUTE_MS);
  await until(() => world.model.last.prompt.includes('used up its time'));
  world.clock.advance(2 * MINUTE_MS);
  expect(await world.hear()).toMatch(/^Background task 2 failed\. .*deadline of 1h[^]*memory_read: forty-two$/);
});

test('a call that is under way when another parks the turn is finished first', async () => {
  const page = Promise.withResolvers<void>();
  const site = await serve((_, response) =>
    page.promise.then(() => response.setHeader('content-type', 'text/plain').end('slow news')),
  );
  onTestFinished(() => site.close().then(() => {}));
  const world = await startWorld({ env: { WEB_ALLOWED_HOSTS: '127.0.0.1' } });
  const uri = 'memory://user/a.md';
  await world.call('memory_write', { uri, content: 'x' });
  world.model.script = () => NEVER;
  world.telegram.write(`read ${site.url}`);
  const agent = await world.connect(await world.agentToken());
  const fetched = agent.callTool({ name: 'web_fetch', arguments: { url: site.url } });
  await agent.callTool({ name: 'memory_list', arguments: {} });
  await agent.callTool({ name: 'memory_delete', arguments: { uri } });
  page.resolve();
  await fetched;
  expect(await world.hear()).toMatch(/^Approval #1/);
  world.model.script = obey;
  await world.say('yes');
  expect(world.model.last.everything).toContain('slow news');
});

test('a task that the hub cannot store is set aside and said, and its chat goes on', async () => {
  const world = await startWorld();
  world.hub.store.database.exec(`CREATE TRIGGER bug BEFORE INSERT ON outbox WHEN new.message LIKE '%poison%'
    BEGIN SELECT RAISE(ABORT, 'a bug'); END`);
  expect(await world.say('poison')).toMatch(/inside the hub \(a bug\).*set this aside as task 1/);
  expect(await world.say('SAY fine')).toBe('fine');
  world.hub.store.database.exec('DROP TRIGGER bug');
  await world.call('admin_retry', { task: 1 });
  expect(await world.hear()).toBe('You said: poison');
});

test('a message that the hub cannot render is set aside and said, and its chat goes on', async () => {
  const world = await startWorld();
  const channel = world.hub.channels.get('tg')!;
  const render = channel.render.bind(channel);
  channel.render = (chat, message) => (message.text === 'poison' ? (undefined as any).parts : render(chat, message));
  expect(await world.say('SAY poison')).toMatch(/could not be sent.*set aside as send 1/);
  expect(await world.say('SAY fine')).toBe('fine');
});

test('a message that always fails is set aside, and none is during an outage', async () => {
  const world = await startWorld();
  let outage = true;
  let failures = 0;
  world.telegram.intercept = (method, { text }) => {
    if (method !== 'sendMessage' || !(outage || text.startsWith('poison'))) return;
    failures++;
    throw new Refused(500, 'Internal Server Error');
  };
  const hurry = (done: () => unknown) => until(() => done() || world.clock.advance(MINUTE_MS));
  for (const text of ['first', 'poison', 'last']) await world.call('messaging_send', { text });
  await hurry(() => failures > 30);
  outage = false;
  await hurry(() => world.telegram.texts().includes('last'));
  expect(world.telegram.texts().filter((text) => !/as send 1\b/.test(text))).toEqual([
    'first\n(resent)',
    expect.stringMatching(/keeps failing.*set aside as send 2/),
    'last',
  ]);
  expect((await world.call('admin_queue')).data.sends).toMatchObject([{ id: 2, state: 'failed' }]);
});
