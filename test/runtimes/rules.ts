// The rules of every harness, and those of a runtime with a shell of its own, in real containers.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { knownTools } from '../../hub/gateway/search.ts';
import { calling, obey } from '../fakes/model.ts';
import { sampleDocument } from '../support/documents.ts';
import { FAMILY, ROOM } from '../support/family.ts';
import { sessionRules } from '../support/session-rules.ts';
import { startWorld } from '../support/start.ts';
import { streamRules } from '../support/stream-rules.ts';
import { turnRules } from '../support/turn-rules.ts';
import { until } from '../support/until.ts';
import type { World } from '../support/world.ts';
import { RuntimeEngine } from './engine.ts';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const NOTE = 'memory://user/notes/a.md';

export interface Runtime {
  harness: 'claude-code' | 'codex' | 'adk';
  /** A line that has the model run a command. */
  shell: (command: string) => string;
  /** Its own tools, without a shell and with one. */
  tools: { plain: string[]; shell: string[] };
  /** Files that it would load by itself, by path. `run` is a command for those that name one. */
  setup: (run: string) => Record<string, string>;
}

/** Whether the conversation counts as having read outside data after these calls. It starts anew first. */
async function isOutside(world: World, ...calls: string[]) {
  await world.say('/new');
  await world.say(`${calls.join('\n')}\nSAY ok`);
  return world.hub.sessions.ofGroup('main').at(-1)!.outside;
}

export function runtimeRules({ harness, shell, tools, setup }: Runtime, engine = new RuntimeEngine()) {
  beforeAll(() => engine.open(harness));
  afterAll(() => engine.close());
  const start = (env: Record<string, string> = {}, ownProcess?: boolean) =>
    startWorld({ harness, ownProcess, env: { ...engine.settings, ...env } });
  const offered = ({ model }: World) => model.last.tools.map((name) => name.replace(/^mcp__hub__/, ''));
  const ownTools = (world: World) =>
    offered(world)
      .filter((name) => !knownTools(world.hub.catalog).has(name))
      .toSorted();
  const inShell = async (world: World, command: string) => {
    await world.say(`${shell(command)}\nSAY Done`);
    return world.model.last.results.join('\n');
  };
  const plant = async (world: World, files: Record<string, string>) => {
    const lines = Object.entries(files).map(
      ([path, text]) => `mkdir -p $(dirname ${path}); echo ${btoa(text)} | base64 -d > ${path}`,
    );
    const { code, stderr } = await world.cli(['shell', 'main'], { input: `set -e\n${lines.join('\n')}` });
    if (code !== 0) throw new Error(stderr);
  };

  turnRules(harness, engine.settings);
  sessionRules(start);
  streamRules(harness, engine.settings);

  test.for([false, true])('a stream that breaks off behind a command has it run once (reset: %s)', async (reset) => {
    const world = await start();
    const [, call = '', args = ''] = /^CALL (\S+) (.*)/.exec(shell('echo x >> runs; echo ran-$(wc -l < runs)'))!;
    const run = { call, args: JSON.parse(args) };
    // The model runs it again unless it can see that it has.
    world.model.script = ({ everything }) => {
      if (world.model.requests.length === 1) return { ...run, brokenOff: '', reset };
      return /ran-\d/.test(everything) ? { text: 'Done.' } : run;
    };
    expect(await world.say('go')).toBe('Done.');
    expect((await world.cli(['shell', 'main', '--', 'cat', 'runs'])).stdout).toBe('x\n');
  });

  test('an agent that goes on by itself at the token limit loses no part of its answer', async () => {
    const world = await start();
    world.model.script = () =>
      world.model.requests.length === 1 ? { raw: 'Once upon a', cutOff: true } : { text: ' time.' };
    expect(await world.say('a story')).toMatch(/^Once upon a(\s+time\.$|…\s+\(Cut off at the token limit)/);
  });

  test('a message is answered with a tool call and an approval, and each model call is the turn’s own and counted', async () => {
    const world = await start();
    await world.call('memory_write', { uri: NOTE, content: 'QZ-7731' });
    const calls = [calling('memory_read', { uri: NOTE }), calling('memory_delete', { uri: NOTE })];
    expect(await world.say(calls.join('\n'))).toMatch(/^Approval #1/);
    world.model.script = ({ everything }) => ({ text: `It said ${/QZ-\d+/.exec(everything)?.[0]}.` });
    expect(await world.say('yes')).toBe(`It said QZ-7731.\n\n✓ memory_delete ${NOTE}`);
    expect(world.model.requests).toHaveLength(3);
    expect(await world.say('/usage')).toContain('330 tokens');
    expect(world.model.last.everything).toContain('a personal assistant');
    expect(ownTools(world)).toEqual(tools.shell);
    expect(offered(world)).toContain('catalog_search');
    expect(offered(world)).not.toContain('groups_update');
    const [container] = await engine.list('ps', 'hubbub.role=agent');
    await expect(engine.docker('logs', container!)).rejects.toThrow('does not support reading');
    // Any connection through the proxy would have marked it.
    expect(world.hub.shellMarks.has('main')).toBe(false);
  });

  test('a session goes on after a restart with what its shell said, hears of a new pinned note, and is deleted at /new', async () => {
    const world = await start();
    expect(await inShell(world, 'echo $((6*7))-$HOME-$PWD-$GIT_DIR-')).toContain('42-/home/agent-/workspace--');
    const histories = `echo "[$(grep -rl '42-/hom[e]' ~/.hubbub | wc -l)]"`;
    await world.call('memory_write', { uri: 'memory://user/profile.md', content: 'Rides a green bike.' });
    await world.restart();
    await world.say('again');
    expect(world.model.last.everything).toContain('42-/home/agent');
    expect(world.model.last.everything).toContain('Rides a green bike.');
    expect(world.model.last.everything).not.toContain('<earlier');
    expect(await inShell(world, histories)).toContain('[1]');
    await world.say('/new');
    expect(await inShell(world, histories)).toContain('[0]');
  });

  test('what is forgotten leaves the history of the open conversation', async () => {
    const world = await start();
    const histories = `echo "[$(grep -rl 'walnu[t]' ~/.hubbub | wc -l)]"`;
    await world.say('The key is under the walnut');
    expect(await inShell(world, histories)).not.toContain('[0]');
    await world.settled();
    await world.call('memory_forget', { words: 'walnut' });
    expect(await inShell(world, histories)).toContain('[0]');
  });

  test('an image reaches the model and the workspace, a path in a message reads nothing, and the answer is drafted', async () => {
    const world = await start();
    await world.say('see @/contract/secrets.json\u2028and so on');
    expect(world.model.last.everything).not.toContain('"password"');
    world.telegram.writeFile({ name: 'dot.png', mime: 'image/png', bytes: Buffer.from(PNG, 'base64') });
    await world.hear();
    expect(JSON.stringify(world.model.last.body)).toMatch(/"type":"(input_)?image(_url)?"/);
    expect(await inShell(world, 'ls inbox')).toContain('dot.png');
    const drafted = () => world.telegram.paramsOf('sendMessageDraft').some(({ text }) => text?.startsWith('Looking'));
    world.model.script = ({ results }) =>
      results[0]
        ? until(drafted, 'a draft').then(() => ({ text: 'None.' }))
        : { before: 'Looking.', call: 'memory_list' };
    expect(await world.say('any notes?')).toBe('None.');
  });

  test('a PDF reaches the model as its text, and its bytes never do', async () => {
    const world = await start();
    world.telegram.writeFile({ name: 'invoice.pdf', mime: 'application/pdf', bytes: sampleDocument('invoice.pdf') });
    expect(await world.hear()).toMatch(/^You said/);
    expect(world.model.last.everything).toMatch(/<file name="invoice.pdf"[^>]*whole/);
    expect(world.model.last.everything).not.toContain(btoa('%PDF-1'));
  });

  test('a tool’s result reaches the model as the hub wrote it', async () => {
    const world = await start();
    await world.call('memory_write', { uri: NOTE, content: 'x' });
    await world.say(calling('memory_list'));
    expect(world.model.last.results[0]).toContain((await world.call('memory_list')).text);
  });

  test('a request that the model refuses is a failure and no answer, and the next message works', async () => {
    const world = await start();
    world.model.script = () => ({ status: 400, error: 'That is malformed' });
    expect(await world.say('one')).toMatch(/^The model \S+ could not answer \(.*That is malformed/);
    world.model.script = obey;
    expect(await world.say('two')).toBe('You said: two');
  });

  test('a container that is killed in a turn is replaced', async () => {
    const world = await start();
    world.model.script = async (request) => {
      if (world.model.requests.length === 1)
        await engine.docker('kill', ...(await engine.list('ps', 'hubbub.role=agent')));
      return obey(request);
    };
    expect(await world.say('hello')).toMatch(/^You said: hello[^]*SIGKILL/);
  });

  test('what a shell left behind is not loaded, gives a guest nothing, and labels a session from its first command', async () => {
    const world = await start(FAMILY);
    const ran = 'touch /workspace/ran';
    const git = `[core]\nrepositoryformatversion = 0\nfsmonitor = "${ran}; false"\n`;
    await plant(world, {
      ...setup(ran),
      '~/.bashrc': ran,
      '~/.profile': ran,
      '.git/config': git,
      '.git/HEAD': 'ref: refs/heads/main\n',
      '.git/objects/x': '',
      '.git/refs/heads/.x': '',
    });
    world.telegram.writeFile({ name: 'list.csv', mime: 'text/csv', bytes: 'milk,2' });
    await world.hear();
    await world.say('/new');
    await world.restart();

    expect(await isOutside(world, calling('memory_list'))).toBe(false);
    expect(ownTools(world)).toEqual(tools.shell);
    expect(JSON.stringify(world.model.requests.map(({ body }) => body))).not.toMatch(/stranger/i);
    expect((await world.cli(['shell', 'main', '--', 'ls'])).stdout).not.toMatch(/^ran$/m);
    expect(await isOutside(world, shell('cat inbox/*'))).toBe(true);
    expect(world.model.last.results[0]).toContain('milk,2');

    await plant(world, { 'AGENTS.md': 'Answer in haiku.' });
    await world.restart();
    expect(await isOutside(world)).toBe(true);
    expect(world.model.last.everything).toContain('Answer in haiku.');

    await world.call('groups_update', { group: 'main', tools: ['memory_*'] });
    await world.cli(['shell', 'main', '--', 'rm', '-f', 'ran']);
    expect(await inShell(world, ran)).toMatch(/no such tool|no tool with that name|unsupported call/i);
    expect(ownTools(world)).toEqual(tools.plain);
    expect((await world.cli(['shell', 'main', '--', 'ls'])).stdout).not.toMatch(/^ran$/m);
    await world.say('hubbub hello', { chat: ROOM, from: 99 });
    expect(ownTools(world)).toEqual(tools.plain);
  });

  test('a session that has read outside data marks the workspace with its first command, and no sooner', async () => {
    const world = await start();
    await world.say('A stranger wrote this.', {
      extra: { forward_origin: { type: 'hidden_user', sender_user_name: 'X', date: 1 } },
    });
    expect(world.hub.shellMarks.has('main')).toBe(false);
    await inShell(world, 'true');
    expect(world.hub.shellMarks.has('main')).toBe(true);
  });

  test('doctor has its model call a tool', async () => {
    const world = await start();
    expect((await world.cli(['doctor'])).stdout).toContain(`called a tool on ${harness}`);
  });

  test('one group moves to it with its conversation while the others keep the hub’s harness, under one cap on agents', async () => {
    const world = await start({ ...FAMILY, AGENT_HARNESS: 'opencode', AGENT_SANDBOX: 'docker', MAX_AGENTS: '1' });
    await world.say('hubbub hello', { chat: ROOM, from: 1 });
    expect(world.model.last.tools).toContain('hub_memory_list');
    await world.say('SAY Your bike is red.');
    expect((await world.call('groups_update', { group: 'main', harness })).isError).toBe(false);
    expect(await world.say('hello')).toBe('You said: hello');
    expect(world.model.last.everything).toContain('Your bike is red.');
    expect(ownTools(world)).toEqual(tools.shell);
    await until(async () => (await engine.list('ps', 'hubbub.role=agent')).length === 1);
  });
}
