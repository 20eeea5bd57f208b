// What agents can reach and how they reach the hub, on real engines with a network around them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Engine } from '../../../hub/sandboxes/docker/engine.ts';
import { createNetwork } from '../../../hub/sandboxes/docker/networks.ts';
import { calling } from '../../fakes/model.ts';
import { run } from '../../support/install.ts';
import { until } from '../../support/until.ts';
import { ROOT } from '../../support/world.ts';
import { PrivateEngine } from './engine.ts';
import { bash, inShell, depsOf, status, untilBuilt, worldOn } from './hub.ts';

const engine = new PrivateEngine();
/** What lies beyond the engine's machine. It runs no engine. */
const around = new PrivateEngine();

const agents = () => engine.list('ps', 'hubbub.role=agent');

beforeAll(async () => {
  await engine.createNamespace();
  await around.createNamespace();
  await engine.ip(`link add uplink type veth peer name router netns ${around.namespace}`);
  // Both ends are the test's own namespaces. The second range is reserved for examples, and stands for the internet.
  for (const range of ['192.168.77', '203.0.113']) {
    await engine.ip(`address add ${range}.1/24 dev uplink`);
    await around.ip(`address add ${range}.2/24 dev router`);
  }
  await Promise.all([engine.ip('link set uplink up'), around.ip('link set router up')]);
  await engine.start();
});
afterAll(() => Promise.all([engine.close(), around.close()]));

test('AGENT_NETWORK=none cuts the way out, and an idle container is stopped', async () => {
  const world = await worldOn(engine, { IDLE_TIMEOUT: '1s' });
  const outside = status(await around.bringIn(world.model.url, '203.0.113.2'));
  await world.start();
  await untilBuilt(world);
  expect(await inShell(world, outside)).toBe('404');
  await until(async () => (await agents()).length === 0);

  world.env.AGENT_NETWORK = 'none';
  await world.restart();
  expect(await inShell(world, `${outside}; true`)).toBe('000');

  await world.stop();
  const refused = await world.cli(['start'], { env: { HUB_AGENT_URL: 'http://192.168.77.1:7421' } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('AGENT_NETWORK=none cannot be kept') });
});

test('a hundred groups have a network each', async () => {
  const { settings } = depsOf(await worldOn(engine));
  const own = await Engine.open({ socketPath: engine.socket }, settings);
  const gateways = new Set<string>();
  for (let round = 0; round < 25; round++) {
    const four = ['a', 'b', 'c', 'd'].map((letter) => createNetwork(own, 'agent', `${letter}${round}`, true));
    for (const { gateway } of await Promise.all(four)) gateways.add(gateway);
  }
  expect(gateways.size).toBe(100);
  await own.removeLeftovers(['agent']);
  expect(await engine.list('network ls', 'hubbub.role')).toEqual([]);
});

test('a turn runs on an engine on another machine, which publishes no port', async () => {
  const far = new PrivateEngine();
  onTestFinished(() => far.close());
  await far.createNamespace();
  await engine.ip(`link add near type veth peer name far netns ${far.namespace}`);
  for (const command of ['address add 10.99.0.1/24 dev near', 'link set near up']) await engine.ip(command);
  for (const command of ['address add 10.99.0.2/24 dev far', 'link set far up']) await far.ip(command);
  await far.start('--host=tcp://10.99.0.2:2375', '--tls=false');
  const world = await worldOn(engine, { DOCKER_HOST: 'tcp://10.99.0.2:2375' });
  expect((await world.cli(['start'])).stderr).toContain('Set HUB_AGENT_URL');

  world.env.HUB_AGENT_URL = 'http://10.99.0.1:7421';
  await world.start();
  await untilBuilt(world);
  const note = calling('memory_write', { uri: 'memory://user/notes/far.md', content: 'Far away' });
  expect(await world.say(`${bash('echo far > file; cat file')}\n${note}`)).toMatch(/far[^]*✓ memory_write/);
  expect(await far.docker('ps', '--format={{.Label "hubbub.group"}} ports:{{.Ports}}')).toBe('main ports:');
  expect(await agents()).toEqual([]);
});

// Last, since its rules stay.
test('the firewall recipe closes the LAN and the machine, and leaves the internet and the hub', async () => {
  const world = await worldOn(engine, { HUB_AGENT_PORT: '7421' });
  const { url } = world.model;
  const places = [
    engine.bringIn(url, '192.168.77.1'),
    around.bringIn(url, '192.168.77.2'),
    around.bringIn(url, '203.0.113.2'),
  ];
  const visit = (await Promise.all(places)).map((place) => status(place)).join(';');
  await world.start();
  expect(await inShell(world, visit)).toBe('404 404 404');

  const recipe = /```sh\n(agents=[^`]*)```/.exec(readFileSync(join(ROOT, 'docs/security.md'), 'utf8'))![1]!;
  await run('nsenter', [engine.inside[1]!, 'sh', '-ec', recipe], { env: engine.env });
  await world.restart();
  expect(await inShell(world, visit)).toBe('000 000 404');
});
