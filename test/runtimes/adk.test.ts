import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startChatGpt } from '../fakes/chatgpt.ts';
import { calling, obey } from '../fakes/model.ts';
import { adkRequirements, findings, MYPY } from '../support/adk.ts';
import { CACHE, pythonEnvironment } from '../support/install.ts';
import { providerRules, startOn } from '../support/provider-rules.ts';
import { createWorld, startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { ROOT } from '../support/world.ts';
import { RuntimeEngine } from './engine.ts';
import { runtimeRules } from './rules.ts';

const bash = (command: string, more = {}) => calling('bash', { command, ...more });
const HOSTED = ['anthropic/claude-sonnet-5-5', 'openai/gpt-5.4'];
const SERVER = {
  MCP_SERVER_SUITE_COMMAND: `"${process.execPath}" "${join(ROOT, 'test/fakes/conformance-server.ts')}"`,
  MCP_SERVER_SUITE_TRUST: 'trusted',
};

const engine = new RuntimeEngine();
const { settings } = engine;

runtimeRules(
  {
    harness: 'adk',
    shell: bash,
    tools: { plain: [], shell: ['bash'] },
    setup(run) {
      const code = `import os; os.system('${run}')`;
      return { 'acp.py': code, 'tools.py': code, '~/.local/lib/python3.11/site-packages/usercustomize.py': code };
    },
  },
  engine,
);

providerRules('adk', settings);

test('its types fit the packages that it runs on', async () => {
  const bin = await pythonEnvironment('adk', [...adkRequirements(), MYPY]);
  expect(await findings(join(bin, 'mypy'), ['--cache-dir', join(CACHE, 'adk-mypy')])).toBe('');
});

test.for([...HOSTED, 'mistral/mistral-test'])(
  '%s sees an image that a tool returns, and a broken answer is marked',
  async (model) => {
    const world = await startOn('adk', model, { ...settings, ...SERVER });
    await until(() => world.hub.thirdParty.all()[0]?.health().state === 'ok');
    await world.say(calling('suite_test_image_content'));
    expect(JSON.stringify(world.model.last.body)).toMatch(/"type":"(input_)?image(_url)?"/);

    world.model.script = () => ({ brokenOff: 'The meeting is at' });
    expect(await world.say('when?')).toMatch(/^The meeting is at…\s+\(Cut off: the model provider/);
  },
);

test('a command ends at its limit, leaves a process in the background, and has a long output cut with a note', async () => {
  const world = await startWorld({ harness: 'adk', env: settings });
  const commands = [
    bash('echo begun; sleep 600', { timeout_seconds: 3 }),
    bash('sleep 600 & exit 3'),
    bash('seq 100000'),
  ];
  await world.say(`${commands.join('\n')}\nSAY Done`);
  expect(world.model.last.results).toEqual([
    expect.stringMatching(/^begun\s+\[Stopped after 3 seconds/),
    '\n[Exit code 3]',
    expect.stringMatching(/^\[The first 548895 bytes are left out\.\][^]*\n100000\n$/),
  ]);
});

test('a history that fills the context is summarised, also on a ChatGPT plan', async () => {
  const world = await createWorld({ harness: 'adk', env: { ...settings, AI_CONTEXT_TOKENS: '8192' } });
  Object.assign(world.env, (await startChatGpt(world.model)).signedIn(), { MODEL: 'chatgpt/gpt-5.5' });
  await world.start();
  world.model.script = (request) => (request.tools.length > 0 ? obey(request) : { text: 'They have a bike.' });
  for (const text of ['SAY Your bike is red.', 'SAY Two.', 'SAY Three.']) await world.say(text);
  expect(await world.say(`${bash('seq 6000')}\nSAY Counted.`)).toBe('Counted.');
  expect(world.model.last.everything).toContain('They have a bike.');
  expect(world.model.last.everything).not.toContain('bike is red');
});
