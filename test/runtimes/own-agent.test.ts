// The small agent of docs/own-agent.md, built from that page.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { calling, MODEL_KEY } from '../fakes/model.ts';
import { buildSmallAgent, PAGE, SMALL_AGENT } from '../services/docker/small-agent.ts';
import { withRepo } from '../support/repo-world.ts';
import { sessionRules } from '../support/session-rules.ts';
import { startWorld } from '../support/start.ts';
import { turnRules } from '../support/turn-rules.ts';
import { RuntimeEngine } from './engine.ts';

const NOTE = 'memory://user/notes/a.md';
const engine = new RuntimeEngine();
const placed = { ...engine.settings, AGENT_IMAGE_ACP: SMALL_AGENT };

beforeAll(async () => {
  await engine.open('base');
  await buildSmallAgent(engine);
});
afterAll(() => engine.close());

const start = (env: Record<string, string> = {}, ownProcess?: boolean) =>
  startWorld({ harness: 'acp', ownProcess, env: { ...placed, ...env } });

turnRules('acp', placed);
sessionRules(start);

test('it answers a message with a tool call and an approval, and knows the pinned notes', async () => {
  const world = await start();
  await world.call('memory_write', { uri: 'memory://user/profile.md', content: 'Rides a green bike.' });
  await world.call('memory_write', { uri: NOTE, content: 'QZ-7731' });
  const calls = [calling('memory_read', { uri: NOTE }), calling('memory_delete', { uri: NOTE })];
  expect(await world.say(calls.join('\n'))).toMatch(/^Approval #1/);
  world.model.script = ({ everything }) => ({ text: `It said ${/QZ-\d+/.exec(everything)?.[0]}.` });
  expect(await world.say('yes')).toBe(`It said QZ-7731.\n\n✓ memory_delete ${NOTE}`);
  expect(world.model.last.everything).toContain('Rides a green bike.');
});

test('the contract is as the page says, and holds no key', async () => {
  const env = { ...placed, REPO_SITE_REF: 'v1', MODEL_FALLBACK: 'anthropic/spare' };
  const { world, host } = await withRepo(
    { ...env, ANTHROPIC_API_KEY: MODEL_KEY, ANTHROPIC_BASE_URL: 'http://127.0.0.1:1' },
    'acp',
  );
  await world.say('hello');
  const [container] = await engine.list('ps', 'hubbub.role=agent');
  const read = (...command: string[]) => engine.docker('exec', container!, ...command);
  const contract = JSON.parse(await read('cat', '/contract/agent.json'));
  expect(contract).toMatchObject({
    version: 1,
    models: [
      { provider: 'local', id: 'test-model', protocol: 'chat', default: true },
      { provider: 'anthropic', id: 'spare', protocol: 'messages', default: false },
    ],
    repositories: [{ name: 'site', url: host.url, ref: 'v1', path: '/workspace/site' }],
  });
  expect(await read('cat', '/workspace/site/README.md')).toBe('Helo, world');
  const keys = [contract, contract.models[0], contract.repositories[0]].flatMap(Object.keys);
  expect(keys.filter((key) => !PAGE.includes(`\`${key}\``))).toEqual([]);
  expect(await read('sh', '-c', 'cat /contract/*')).not.toMatch(new RegExp(`${MODEL_KEY}|glpat`));
});
