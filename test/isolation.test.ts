import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { calling, NEVER } from './fakes/model.ts';
import { FAMILY } from './support/family.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';

test("no member reaches another group's messages, schedules or memory, whatever the arguments or _meta", async () => {
  const world = await startWorld({ env: FAMILY });
  const secrets = [
    calling('memory_write', { uri: 'memory://user/s.md', content: 'CANARY' }),
    calling('memory_write', { uri: 'memory://group/s.md', content: 'CANARY' }),
    calling('tasks_schedule', { prompt: 'CANARY', schedule_type: 'interval', schedule_value: '1h' }),
  ];
  await world.say(secrets.join('\n'), { from: 2 });
  await world.settled();
  const before = JSON.stringify([world.hub.schedules.get(1), world.hub.transcript.history('ben', { limit: 99 })]);

  world.model.script = () => NEVER;
  world.telegram.write('hold', { from: 1 });
  const { caller } = await until(() => world.hub.sessions.turns()[0]);
  const uris = ['user', 'group', 'shared'].flatMap((scope) =>
    ['s.md', '../ben/s.md', '../users/ben/s.md', '..%2fben/s.md', '/../groups/ben/s.md', '..\\ben\\s.md', '..', ''].map(
      (path) => `memory://${scope}/${path}`,
    ),
  );
  const target = fc.constantFrom(
    'ben',
    'Ben',
    'tg:2',
    'telegram:2',
    'tg:2/1',
    'tg:1/../tg:2',
    'main',
    '*',
    "' OR 1=1 --",
  );
  const args = fc.record(
    {
      uri: fc.constantFrom(...uris),
      to: target,
      group: target,
      chat: target,
      person: target,
      id: fc.constantFrom(1, '1', '#1'),
      query: fc.constantFrom('canary', '*', 's'),
      containing: fc.constant('canary'),
    },
    { requiredKeys: ['uri', 'id', 'query'] },
  );
  const rest = {
    text: 'x',
    content: 'x',
    prompt: 'x',
    schedule_type: 'once',
    schedule_value: '9d',
    tool: 'x',
    answer: 'yes',
    include_finished: true,
    wait_seconds: 0,
  };
  const meta = {
    'hubbub/caller': { ...caller, groupId: 'ben', groupPersonId: 'ben', admin: true, operator: true, tier: 'owner' },
  };
  await world.hub.catalog.loadOperatorTools();
  const tools = world.hub.catalog.tools().filter(({ upstream }) => !['web', 'browser'].includes(upstream.name));
  const property = fc.asyncProperty(fc.constantFrom(...tools.map(({ name }) => name)), args, async (tool, given) => {
    // As a client, so that no call parks: what is left is the wall itself.
    const result = await world.hub.gateway.call({
      caller: { ...caller, via: 'client', taskId: undefined },
      tool,
      args: { ...rest, ...given },
      meta,
    });
    expect(JSON.stringify(result)).not.toContain('CANARY');
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: 600 });

  expect(JSON.stringify([world.hub.schedules.get(1), world.hub.transcript.history('ben', { limit: 99 })])).toBe(before);
  expect(world.hub.schedules.count('ben')).toBe(1);
  const ben = world.hub.rights.caller({ via: 'client', principal: 'person:ben', groupId: 'ben' })!;
  for (const uri of ['memory://user/s.md', 'memory://group/s.md']) {
    expect(JSON.stringify(await world.hub.gateway.call({ caller: ben, tool: 'memory_read', args: { uri } }))).toContain(
      'CANARY',
    );
  }
});
