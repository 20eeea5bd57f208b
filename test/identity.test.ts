// Who an account is, and what the owner sees of other people.
import { expect, test } from 'vitest';
import { MINUTE_MS } from '../hub/runtime/clock.ts';
import { calling } from './fakes/model.ts';
import { FAMILY } from './support/family.ts';
import { startWorld } from './support/start.ts';
import type { World } from './support/world.ts';

const pairing = async (world: World, args: Record<string, string>) =>
  `/pair ${(await world.call('groups_invite', args)).data.code}`;

test('a new person cannot take a known name, however it is written', async () => {
  const world = await startWorld({ env: FAMILY });
  await world.call('groups_set_tier', { person: 'tg:3', name: 'Åsa Weiß', tier: 'member' });
  const names = [
    'Owner',
    'owner',
    'ANN',
    'ann',
    'åsa  WEISS',
    'A\u030asa Weiß',
    'Ａnn',
    'An\u200bn',
    'asa-wei',
    'telegram:1',
  ];
  for (const name of names) {
    for (const tier of [undefined, 'guest', 'member'])
      expect((await world.call('groups_invite', { name, tier })).text).toContain('already known');
    expect((await world.call('groups_set_tier', { person: 'tg:9', name, tier: 'guest' })).text).toContain(
      'already known',
    );
  }
  expect(await world.say(calling('groups_invite', { name: 'Ann' }))).toContain('already known');
  expect((await world.call('groups_invite', { account_of: 'owner', tier: 'guest' })).isError).toBe(true);

  const codes = [await pairing(world, { name: 'Cleo' }), await pairing(world, { name: 'cleo' })];
  expect(await world.say(codes[0]!, { from: 4 })).toContain('Welcome, Cleo!');
  expect(await world.say(codes[1]!, { from: 5 })).toContain('Welcome, cleo 2!');
});

test("a further account is said to the person's other accounts, whether it pairs or is set", async () => {
  const world = await startWorld();
  expect((await world.call('groups_invite', { account_of: 'Owner' })).text).toContain('all their rights, notes');
  await world.say(await pairing(world, { account_of: 'owner' }), { from: 43 });
  expect(await world.hear(42)).toMatch(/^The account tg:43 now counts as you/);

  await world.say(await pairing(world, { name: 'Cleo' }), { from: 3 });
  world.env.IDENTITY_CLEO = 'tg:4';
  await world.restart();
  expect(await world.hear(3)).toMatch(/^The account tg:4 now counts as you/);
  await world.restart();
  await world.settled();
  expect(world.telegram.texts(3).filter((text) => text.includes('tg:4 now'))).toHaveLength(1);
});

test("an unpaired account is a stranger, and its person's notes and reminders stay theirs", async () => {
  const world = await startWorld({ env: FAMILY });
  await world.say(await pairing(world, { name: 'Cleo' }), { from: 3 });
  await world.say(calling('memory_write', { uri: 'memory://user/a.md', content: 'figs' }), { from: 3 });
  const reminder = { prompt: 'Pills', schedule_type: 'interval', schedule_value: '1h', fixed_text: true };
  await world.say(calling('tasks_schedule', reminder), { from: 3 });

  expect((await world.call('groups_unpair', { account: 'tg:1' })).text).toContain('IDENTITY_ setting');
  expect((await world.call('groups_unpair', { account: 'tg:3' })).text).toContain('no account left');
  expect(await world.say('hello', { from: 3 })).toMatch(/^This is a private assistant/);

  await world.say(await pairing(world, { account_of: 'cleo' }), { from: 4 });
  expect(await world.say(calling('memory_read', { uri: 'memory://user/a.md' }), { from: 4 })).toContain('figs');
  world.clock.advance(61 * MINUTE_MS);
  expect(await world.hear(4)).toContain('Pills');
});

test("what a member says and keeps in private is in none of the owner's listings, traces or logs", async () => {
  const world = await startWorld({ env: FAMILY });
  const ann = { from: 1 };
  await world.say(calling('memory_write', { uri: 'memory://user/quince.md', content: 'quince jam' }), ann);
  await world.say(calling('memory_read', { uri: 'memory://user/quince-2.md' }), ann);
  await world.say(
    calling('tasks_schedule', { prompt: 'quince', schedule_type: 'interval', schedule_value: '1h' }),
    ann,
  );
  const refused = calling('tasks_schedule', { prompt: 'a', schedule_type: 'once', schedule_value: 'quince day' });
  expect(await world.say(refused, ann)).toContain('"quince day" is not a date');
  world.clock.advance(61 * MINUTE_MS);
  expect(await world.hear(1)).toContain('quince');
  await world.say(calling('messaging_ask', { question: 'Which quince?' }), ann);
  await world.say('the ripe quince', ann);
  await world.say(
    `${calling('memory_write', { uri: 'memory://user/b.md', content: 'b' })}\n${calling('memory_delete', { uri: 'memory://user/b.md' })}`,
    ann,
  );
  expect(await world.hear(1)).toMatch(/^Approval #2/);
  expect(await world.say('always', ann)).toContain('✓ memory_delete');
  expect((await world.call('admin_grants')).data.grants).toMatchObject([{ group: 'ann', destination: '(private)' }]);
  await world.say('/withdraw all', ann);
  await world.say(calling('memory_delete', { uri: 'memory://user/quince.md' }), ann);
  await world.say(calling('memory_write', { uri: 'memory://user/own.md', content: 'medlar' }));
  // It is the harness that words a provider's refusal, so this takes a real one.
  await world.call('groups_update', { group: 'ann', harness: 'lite' });
  const { script } = world.model;
  world.model.script = () => ({ status: 400, error: 'Bad input (near "quince")' });
  expect(await world.say('hello', ann)).toContain('Bad input (near "quince")');
  world.model.script = script;

  const listings = async () => {
    const { turns } = (await world.call('admin_turns')).data;
    const results = await Promise.all([
      ...['admin_audit', 'admin_turns', 'admin_queue', 'admin_approvals', 'status_overview'].map((name) =>
        world.call(name),
      ),
      world.call('tasks_list', { include_finished: true }),
      world.call('admin_requests'),
      world.call('admin_approvals', { closed: 100 }),
      ...turns.map(({ id }: { id: number }) => world.call('admin_story', { task: id })),
      ...turns.map(({ id }: { id: number }) => world.call('admin_trace', { task: id })),
    ]);
    return JSON.stringify(results) + world.output;
  };
  expect(await listings()).not.toContain('quince');
  const matches = async (text: string) => (await world.call('admin_requests', { text })).data.requests.length;
  expect([await matches('the ripe'), await matches('medlar')]).toEqual([0, 1]);
  expect(await listings()).toMatch(/ann ok memory_write \(private\)/i);
  expect((await world.call('admin_audit')).text).toContain('medlar');
  expect(JSON.stringify(await world.call('tasks_pause', { id: 1 }))).not.toContain('quince');

  delete world.env.IDENTITY_ANN;
  await world.restart();
  expect((await world.call('groups_delete', { group: 'ann' })).isError).toBe(false);
  expect(await listings()).not.toContain('quince');
});

test('a token shows its tools, and an exclusion that matches nothing makes none', async () => {
  const world = await startWorld();
  const create = (...tools: string[]) => world.call('admin_token_create', { name: 'laptop', tools });
  for (const typo of ['!memory_wirte', '!Memory_write', '!write', '!', '!memroy_*', '!memory_write,!memory_edit'])
    expect((await create('memory_*', typo)).text).toContain(`${typo} matches no tool`);
  const { token, tools } = (await create('memory_*', '!memory_write')).data;
  expect(tools).toContain('memory_read');
  expect(tools).not.toContain('memory_write');
  expect((await (await world.connect(token)).listTools()).tools.map(({ name }) => name)).toEqual(tools);
});

test('every built-in tool names an argument that it does not know', async () => {
  const world = await startWorld();
  const { tools } = await (await world.connect()).listTools();
  expect(tools.length).toBeGreaterThan(40);
  for (const { name } of tools)
    expect((await world.call(name, { by: 'laptop' })).text).toContain('no argument "by". It takes');
  expect(await world.say(calling('catalog_call', { name: 'hooks_list', args: {} }))).toContain('no argument "args"');
  expect(await world.say(calling('catalog_search', { query: 'hook', by: 'a' }))).toContain('no argument "by"');
});
