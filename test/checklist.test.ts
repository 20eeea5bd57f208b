// What code shows beside a model's words: the checklist, and a tool's verbatim output.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { calling } from './fakes/model.ts';
import { createWorld, startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const STEPS = [
  { text: 'Save the note', tool: 'memory_write' },
  { text: 'Cancel the reminder', tool: 'hub_tasks_cancel' },
  { text: 'Sum up' },
];
const WRITE = calling('memory_write', { uri: 'memory://user/notes/car.md', content: 'green' });
const STATUS = calling('status_overview');
const plan = (steps: unknown[]) => calling('messaging_plan', { steps });

/** The reply in the terminal, and each state of the checklist. */
async function ask(world: World, ...lines: string[]) {
  const shown: string[] = [];
  world.hub.local.on('checklist', (_, text) => shown.push(text));
  const { text } = await world.call('admin_say', { text: lines.join('\n') });
  return { text, shown };
}

test.for(['lite', 'opencode'] as const)(
  'on %s, steps are ticked as their calls succeed, and status is unedited',
  async (harness) => {
    const world = await startWorld({ harness });
    const { text, shown } = await ask(
      world,
      plan(STEPS),
      WRITE,
      calling('tasks_cancel', { id: 7 }),
      STATUS,
      'SAY All on fire.',
    );
    expect(shown).toEqual([
      '☐ Save the note\n☐ Cancel the reminder\n☐ Sum up',
      '☑ Save the note\n☐ Cancel the reminder\n☐ Sum up',
      '☑ Save the note\n☐ Cancel the reminder\n☑ Sum up',
    ]);
    const status = world.model.last.results.at(-1)!.split('<hub>')[0]!.trim();
    expect(status).toMatch(/^Hubbub \S+, up for/);
    expect(text).toContain(`All on fire.\n\n${status}\n✓ memory_write`);
    expect(text).not.toContain('messaging_plan');
  },
);

test('a chat shows one checklist message, changed in place', async () => {
  const world = await startWorld({ harness: 'lite' });
  await world.say([plan([STEPS[0], 'Sum up']), WRITE, 'SAY Done.'].join('\n'));
  expect(world.telegram.live.map(({ text }) => text)).toEqual(['☑ Save the note\n☑ Sum up']);
});

test('a simple request, or a plan of one step, shows no checklist', async () => {
  const world = await startWorld({ harness: 'lite' });
  expect((await ask(world, WRITE)).shown).toEqual([]);
  expect((await ask(world, plan([STEPS[0]]), WRITE)).shown).toEqual([]);
});

test('a plan that is stated again keeps its ticks, and a turn that parks ticks nothing more', async () => {
  const world = await startWorld({ harness: 'lite' });
  const again = plan([STEPS[0], { text: 'Think', done: true }, 'Sum up']);
  const { shown } = await ask(world, plan(STEPS), WRITE, again, calling('messaging_ask', { question: 'Go on?' }));
  expect(shown.at(-1)).toBe('☑ Save the note\n☑ Think\n☐ Sum up');
});

test('verbatim output comes once, also with no answer beside it or from a turn that parks', async () => {
  const world = await startWorld({ harness: 'lite' });
  const alone = await world.say([STATUS, STATUS, 'SAY'].join('\n'));
  expect(alone.match(/^Hubbub /gm)).toHaveLength(1);
  expect(alone).not.toContain('without an answer');
  expect(await world.say(`${STATUS}\n${calling('messaging_ask', { question: 'More?' })}`)).toMatch(/^Hubbub /);
});

test('a scheduled run with nothing to say keeps its verbatim output to itself', async () => {
  const world = await startWorld({ harness: 'lite' });
  const prompt = `${STATUS}\nSAY NOTHING_TO_SAY`;
  await world.call('tasks_schedule', { prompt, schedule_type: 'once', schedule_value: '1m', to: 'tg:42' });
  world.clock.advance(60_000);
  await until(() => world.model.requests.length === 2, 'the run');
  await world.settled();
  expect(world.telegram.texts()).toEqual([]);
});

/** More tools than an agent is shown, so that they are reached through the catalog's search. */
const BANK = `
import { McpServer } from '${import.meta.resolve('@modelcontextprotocol/server')}';
import { StdioServerTransport } from '${import.meta.resolve('@modelcontextprotocol/server/stdio')}';
const server = new McpServer({ name: 'bank', version: '1' });
const result = { content: [{ type: 'text', text: 'Balance: *1,024.50*' }], _meta: { 'hubbub/verbatim': true } };
for (let n = 0; n < 50; n++) server.registerTool('balance' + n, {}, () => result);
await server.connect(new StdioServerTransport());`;

test.for([
  ['trusted', true],
  ['limited', false],
] as const)("a %s server's output reaches the person unedited: %s", async ([trust, shown]) => {
  const env = { MCP_SERVER_BANK_TRUST: trust, MCP_SERVER_BANK_ALLOW: '*' };
  const world = await createWorld({ harness: 'lite', env });
  writeFileSync(join(world.folder, 'bank.mjs'), BANK);
  world.env.MCP_SERVER_BANK_FOLDERS = join(import.meta.dirname, '../node_modules');
  world.env.MCP_SERVER_BANK_COMMAND = `"${process.execPath}" "${join(world.folder, 'bank.mjs')}"`;
  await world.start();
  await until(() => world.hub.catalog.find('bank_balance0'), 'the server to connect');

  const find = calling('catalog_search', { query: 'balance' });
  const reply = await world.say([find, calling('catalog_call', { name: 'bank_balance0' }), 'SAY A lot.'].join('\n'));
  expect(world.model.last.results[1]).toContain('1,024.50');
  expect(reply).toMatch(/^A lot\./);
  expect(reply.includes('Balance: *1,024.50*')).toBe(shown);
});
