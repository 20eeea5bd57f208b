// Nothing that was acknowledged is lost, and nothing is done twice.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { fingerprintOf } from '../hub/access/journal.ts';
import { calling, NEVER, obey } from './fakes/model.ts';
import { Refused } from './fakes/telegram.ts';
import { createWorld, startWorld } from './support/start.ts';
import { until } from './support/until.ts';

test('a message that was acknowledged before a kill is answered after it, and so is an answer that was being sent', async () => {
  const world = await startWorld({ ownProcess: true });
  world.model.script = () => NEVER;
  world.telegram.write('hello');
  await until(() => world.telegram.pending.length === 0 && world.model.requests.length === 1);
  await world.stop('SIGKILL');

  world.model.script = obey;
  world.telegram.intercept = (method) => method === 'sendMessage' && NEVER;
  await world.start();
  await until(() => world.telegram.calls.some(({ method }) => method === 'sendMessage'));
  await world.stop('SIGKILL');

  world.telegram.intercept = () => {};
  await world.start();
  expect(await world.hear()).toBe('You said: hello\n(resent)');
  expect(world.model.requests).toHaveLength(2);
});

test('a task that brings the hub down three times is set aside, its sender is told, and the owner can retry it', async () => {
  const world = await startWorld();
  world.model.script = () => NEVER;
  world.telegram.write('poison');
  for (let crashes = 1; crashes <= 3; crashes++) {
    await until(() => world.model.requests.length === crashes);
    await world.stop();
    // As a killed hub leaves it.
    using database = new DatabaseSync(join(world.dataDir, 'hubbub.db'));
    database.exec(`UPDATE tasks SET state = 'running'`);
    await world.start();
  }
  expect(await world.hear()).toMatch(/^I tried this 3 times and have set it aside as task 1/);
  expect(await world.say('/status')).toContain('1 set aside');
  world.model.script = obey;
  await world.call('admin_retry', { task: 1 });
  expect(await world.hear()).toBe('You said: poison');
});

test('a call that was under way in a crash is reported as unknown, and does not run again', async () => {
  const world = await startWorld();
  const args = { uri: 'memory://user/a.md', content: 'x' };
  world.model.script = () => NEVER;
  world.telegram.write(`${calling('memory_write', args)}\n${calling('memory_write', args)}`);
  const { caller } = await until(() => world.model.requests.length > 0 && world.hub.sessions.turns()[0]);
  world.hub.journal.add(
    { caller, tool: 'memory_write', args, changes: true, subject: args.uri, run: 1 },
    { state: 'started' },
  );
  expect(world.hub.journal.ofTask(1)[0]?.fingerprint).toBe(
    fingerprintOf('memory_write', { content: 'x', uri: args.uri }),
  );
  world.model.script = obey;
  await world.restart();
  expect(await world.hear()).toMatch(
    /Outcome unknown.*Outcome unknown.*\n\? memory_write memory:\/\/user\/a.md: outcome unknown$/s,
  );
  expect((await world.call('memory_read', { uri: args.uri })).isError).toBe(true);
});

test('a call that is meant twice in one turn runs twice', async () => {
  const world = await startWorld();
  const ping = calling('messaging_send', { text: 'ping' });
  await world.say(`${ping}\n${ping}\nSAY pong`);
  await world.settled();
  expect(world.telegram.texts()).toEqual(['ping', 'ping', 'pong']);
});

test('an event that is delivered again starts no second turn', async () => {
  const world = await startWorld();
  const update = world.telegram.write('once');
  await world.settled();
  await world.restart();
  world.telegram.redeliver(update);
  world.telegram.write('twice');
  await world.settled();
  expect(world.telegram.texts()).toEqual(['You said: once', 'You said: twice']);
});

test("status shows the oldest waiting task's age", async () => {
  const world = await startWorld();
  world.model.script = () => NEVER;
  world.telegram.write('one');
  await until(() => world.model.requests.length === 1);
  world.telegram.write('two');
  await until(() => world.hub.tasks.open().length === 2);
  world.clock.advance(180_000);
  expect(await world.say('/status')).toMatch(/1 running, 1 waiting \(the oldest for 3m/);
});

test('groups run side by side up to MAX_AGENTS, and a busy group does not get ahead of one that waits', async () => {
  const world = await startWorld({ env: { MAX_AGENTS: '2', IDENTITY_ANN: 'tg:1', IDENTITY_BEN: 'tg:2' } });
  const gates = new Map<string, () => void>();
  world.model.script = (request) => new Promise((resolve) => gates.set(request.said, () => resolve(obey(request))));
  world.telegram.write('owner 1');
  world.telegram.write('ann', { from: 1 });
  await until(() => gates.size === 2);
  await world.say('/new');
  world.telegram.write('owner 2');
  await until(() => world.hub.tasks.open().length === 3);
  world.telegram.write('ben', { from: 2 });
  await until(() => world.hub.tasks.open().length === 4);
  gates.get('owner 1')!();
  await until(() => gates.size === 3);
  expect([...gates.keys()].at(-1)).toBe('ben');
});

test('a send that was refused can be retried by the owner', async () => {
  const world = await startWorld();
  world.telegram.intercept = (method) => {
    if (method === 'sendMessage') throw new Refused(403, 'Forbidden: bot was blocked by the user');
  };
  world.telegram.write('hello');
  await world.settled();
  const [send] = (await world.call('admin_queue')).data.sends;
  expect(send).toMatchObject({ state: 'failed', error: expect.stringContaining('blocked') });
  world.telegram.intercept = () => {};
  await world.call('admin_retry', { send: send.id });
  expect(await world.hear()).toBe('You said: hello');
});

test('the data folder is private, and a second hub, a port in use and a newer database are each refused', async () => {
  const world = await startWorld();
  const modes = ['.', 'hubbub.db', 'hubbub.db-wal'].map((name) => statSync(join(world.dataDir, name)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);

  const other = await createWorld({ env: { DATA_DIR: world.dataDir } });
  await expect(other.start()).rejects.toThrow(/Another hub is already running on .*DATA_DIR/);
  Object.assign(other.env, { DATA_DIR: other.dataDir, HUB_PORT: new URL(world.url).port });
  await expect(other.start()).rejects.toThrow(/Port \d+ on 127.0.0.1 is in use.*HUB_PORT/);

  world.hub.store.run('PRAGMA user_version = 999');
  await expect(world.restart()).rejects.toThrow(/newer release.*format 999.*Upgrade/);
});
