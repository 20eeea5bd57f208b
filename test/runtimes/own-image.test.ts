// An image of the owner's own, whose agent has none of the protocol's optional parts.
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { shippedImage } from '../../hub/config/images.ts';
import { calling } from '../fakes/model.ts';
import { sessionRules } from '../support/session-rules.ts';
import { startWorld } from '../support/start.ts';
import { turnRules } from '../support/turn-rules.ts';
import { ROOT } from '../support/world.ts';
import { RuntimeEngine } from './engine.ts';

const engine = new RuntimeEngine();
const settings = { ...engine.settings, AGENT_IMAGE: 'bare' };
const start = (env: Record<string, string> = {}, ownProcess?: boolean) =>
  startWorld({ harness: 'acp', ownProcess, env: { ...settings, ...env } });

async function build(name: string, entrypoint: string[]) {
  const folder = join(engine.folder, name);
  mkdirSync(folder);
  copyFileSync(join(ROOT, 'test/fakes/bare-agent.js'), join(folder, 'agent.mjs'));
  const lines = [`FROM ${shippedImage('base')}`, 'COPY agent.mjs /opt/', `ENTRYPOINT ${JSON.stringify(entrypoint)}`];
  writeFileSync(join(folder, 'Dockerfile'), lines.join('\n'));
  await engine.docker('build', '-t', name, folder);
}

beforeAll(async () => {
  await engine.open('base');
  await build('bare', ['node', '/opt/agent.mjs']);
});
afterAll(() => engine.close());

turnRules('acp', settings);
sessionRules(start);

test('it is told pinned notes once, and of a file that it cannot take, and is sent no deferred tool', async () => {
  const world = await start();
  await world.call('memory_write', { uri: 'memory://user/profile.md', content: 'Rides a green bike.' });
  await world.say('hello');
  world.telegram.writeFile({ name: 'dot.png', mime: 'image/png', bytes: 'x' });
  await world.hear();
  expect(world.model.last.everything.match(/Rides a green bike/g)).toHaveLength(1);
  expect(world.model.last.prompt).toContain('cannot open the images');
  expect(world.model.last.tools).toContain('memory_list');
  expect(world.model.last.tools).not.toContain('groups_update');
});

test('a tool of its own labels the session, though it tells the hub of none', async () => {
  const world = await start();
  world.hub.shellMarks.set('main');
  const isOutside = () => world.hub.sessions.ofGroup('main')[0]!.outside;
  await world.say(calling('memory_list'));
  expect(isOutside()).toBe(false);
  await world.say(calling('run', { command: 'ls' }));
  expect(isOutside()).toBe(true);
});

test.for([
  ['ends', 'sleep 5; echo No module named acp >&2; exit 3', /exit code 3 while starting: No module named acp/],
  ['floods', 'head -c 40000000 /dev/zero; cat', /printed a line of over 32 MiB/],
  ['newer', `read; echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":2}}'; cat`, /does not speak version 1/],
] as const)('the sender hears what is wrong with an image that %s', async ([name, script, cause]) => {
  await build(name, ['bash', '-c', script]);
  expect(await (await start({ AGENT_IMAGE: name })).say('hello')).toMatch(cause);
});
