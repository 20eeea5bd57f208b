// How the real OpenCode is started, confined, replaced and ended.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { calling, MODEL_KEY, NEVER, obey } from '../fakes/model.ts';
import { BOT_TOKEN } from '../fakes/telegram.ts';
import { descendants, isAlive } from '../support/processes.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { OWNER_TOKEN, type World } from '../support/world.ts';

const CAR = 'memory://user/notes/car.md';

const agentOf = (world: World) =>
  descendants(world.process?.pid ?? process.pid).find(({ command }) => command.includes('opencode serve'));

test('after SIGKILL in a turn no child is left, the reply arrives, and a finished call does not run twice', async () => {
  const world = await startWorld({ harness: 'opencode', ownProcess: true });
  const request = `${calling('messaging_send', { text: 'Working on it' })}\nSAY Finished`;
  world.model.script = (asked) => (asked.results.length > 0 ? NEVER : obey(asked));
  expect(await world.say(request)).toBe('Working on it');
  await until(() => world.model.requests.length === 2);
  await until(async () => (await world.call('admin_queue')).data.sends.length === 0);
  const children = descendants(world.process!.pid!);
  expect(agentOf(world)).toBeDefined();

  await world.stop('SIGKILL');
  await until(() => !children.some(({ pid }) => isAlive(pid)));
  world.model.script = obey;
  await world.start();

  expect(await world.hear()).toBe('Finished');
  expect(world.model.last.prompt).toContain('messaging_send {"text":"Working on it"}: ok');
  expect(world.model.last.results).toEqual(['Sent to tg:42.']);
  expect(world.telegram.texts()).toEqual(['Working on it', 'Finished']);

  const last = descendants(world.process!.pid!);
  expect(await world.stop('SIGTERM')).toBe(0);
  await until(() => !last.some(({ pid }) => isAlive(pid)));
});

test('the agent holds no secret, shell or file tool, and its prompt starts the same in every turn', async () => {
  const world = await startWorld({
    harness: 'opencode',
    env: { TZ: 'Asia/Tokyo', LOG_LEVEL: 'debug' },
    startAt: '2027-03-01T00:00Z',
  });
  await world.say('hello', { name: 'Olga' });
  await world.say('hello again');

  const [first, second] = world.model.requests;
  expect(world.model.requests).toHaveLength(2);
  expect(first!.bytes).toBeLessThan(16_000);
  expect(first!.tools.filter((name) => !/^hub_|_mcp_resource/.test(name) || name.includes('admin'))).toEqual([]);
  expect(first!.prompt).toMatch(
    /Monday 2027-03-01 09:0\d \(Asia\/Tokyo\).*Telegram.*from="Olga" account="tg:42" tier="owner"/s,
  );
  expect(second!.body.tools).toEqual(first!.body.tools);
  expect(second!.entries.slice(0, first!.entries.length)).toEqual(first!.entries);

  const folder = join(world.dataDir, 'agents');
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const held = files.map((file) => readFileSync(join(file.parentPath, file.name), 'latin1'));
  if (process.platform === 'linux') held.push(readFileSync(`/proc/${agentOf(world)!.pid}/environ`, 'latin1'));
  const { token } = JSON.parse(readFileSync(join(folder, 'main/secrets.json'), 'utf8'));
  expect(held.join()).toContain(token);
  for (const secret of [MODEL_KEY, BOT_TOKEN, OWNER_TOKEN]) expect(held.join() + world.output).not.toContain(secret);
  expect(world.output + readFileSync(join(folder, 'main/agent.json'), 'utf8')).not.toContain(token);
});

test('an agent that dies or goes idle is started again, and a lost session is seeded from the transcript', async () => {
  const world = await startWorld({ harness: 'opencode', env: { IDLE_TIMEOUT: '10m' } });
  await world.say('my bike is red');
  world.model.script = () => NEVER;
  world.telegram.write('second');
  await until(() => world.model.last.said === 'second');
  world.model.script = obey;
  process.kill(agentOf(world)!.pid, 'SIGKILL');
  expect(await world.hear()).toMatch(
    /^You said: second\n\nThe agent had to be started again: its process ended with signal SIGKILL/,
  );
  expect(world.model.last.everything).toContain('my bike is red');

  world.clock.advance(10 * 60_000);
  await until(() => !agentOf(world));
  rmSync(join(world.dataDir, 'agents'), { recursive: true, maxRetries: 5 });
  await world.say('third');
  expect(world.model.last.prompt).toMatch(/<earlier.*my bike is red.*<\/earlier>/s);
});

test('an agent whose image is outdated is replaced at no cost to the task, and the sender hears why', async () => {
  const world = await startWorld({ harness: 'opencode' });
  await world.say('first');
  const { pid } = agentOf(world)!;
  Object.assign(world.hub.sandbox, { prepare: async () => 'a newer image' });
  expect(await world.say('second')).toBe(
    'You said: second\n\nThe agent had to be started again: its image was updated.',
  );
  expect(world.hub.tasks.get(2)).toMatchObject({ runs: 1, failures: 0 });
  expect(agentOf(world)!.pid).not.toBe(pid);
  expect(await world.say('third')).toBe('You said: third');
});

test('a turn that is stopped, times out, loops, parks or is refused leaves the same agent fit for the next', async () => {
  const world = await startWorld({ harness: 'opencode', env: { AGENT_MAX_STEPS: '5', AGENT_TIMEOUT: '5m' } });
  await world.say(`${calling('memory_write', { uri: CAR, content: 'green' })}\nSAY First answer`);
  const { pid } = agentOf(world)!;
  const hang = async (text: string) => {
    world.model.script = () => NEVER;
    world.telegram.write(text);
    await until(() => world.model.last.said === text);
  };

  await hang('one');
  expect(await world.say('/stop')).toBe('Stopped 1 task.');
  await hang('two');
  world.clock.advance(5 * 60_000);
  expect(await world.hear()).toMatch(/^This took longer than 5m/);
  world.model.script = () => ({ call: 'memory_list' });
  expect(await world.say('three')).toMatch(/^I stopped this turn after 5 model calls/);
  world.model.script = obey;
  expect(await world.say(calling('memory_delete', { uri: CAR }))).toMatch(/^Approval #1/);
  expect(await world.say('yes')).toBe(`You said: Deleted ${CAR}.\n\n✓ memory_delete ${CAR}`);
  world.model.script = () => ({ status: 400, error: 'This request is not to my taste' });
  expect(await world.say('four')).toContain('not to my taste');
  world.model.script = obey;
  expect(await world.say('SAY <think>private</think>')).toMatch(/^The model ended its turn without an answer/);
  await world.call('messaging_send', { text: 'Sent from outside' });
  await world.hear();
  expect(await world.say('five')).toBe('You said: five');
  expect(world.model.last.prompt).toContain('Sent from outside');
  expect(agentOf(world)!.pid).toBe(pid);
});

test('a turn that is stopped while its new agent still loads the model does not spoil the next', async () => {
  const world = await startWorld({ harness: 'opencode' });
  world.model.script = (request) => (request.said === 'first' ? NEVER : obey(request));
  world.telegram.write('first');
  const turn = await until(() => world.hub.sessions.turns().find(({ session }) => session.cursor));
  turn.end({ kind: 'stopped' });
  await world.settled();
  expect(await world.say('second')).toBe('You said: second');
});
