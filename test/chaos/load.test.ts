import { readdirSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { inParallel, openSession } from '../support/bare-client.ts';
import { referencePrograms } from '../support/reference-servers.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { OWNER_TOKEN } from '../support/world.ts';
import { members, scaled } from './scale.ts';

test('50 chats that send 20 messages each at once are all answered, and a noisy chat starves none', async () => {
  const chats = Array.from({ length: 50 }, (_, index) => 100 + index);
  const world = await startWorld({ harness: 'lite', env: members(chats) });
  let noisy = true;
  // The owner writes again in every turn of theirs, so their group always has work waiting.
  // A message that comes during a turn steers it, and shares its answer. So the model notes what it has read.
  const read = new Set<string>();
  world.model.script = ({ said, everything }) => {
    for (const word of everything.match(/\d+#\d+/g) ?? []) read.add(word);
    if (noisy && said.includes('noise')) world.telegram.write('noise');
    return { text: said };
  };
  for (let line = 0; line < 200; line++) world.telegram.write('noise');
  for (let line = 0; line < 20; line++) for (const from of chats) world.telegram.write(`${from}#${line}`, { from });
  await until(() => chats.every((chat) => world.telegram.texts(chat).some((text) => text.endsWith(`${chat}#19`))));
  noisy = false;
  for (const chat of chats)
    expect([...read].filter((word) => word.startsWith(`${chat}#`))).toEqual(
      Array.from({ length: 20 }, (_, line) => `${chat}#${line}`),
    );
  expect(world.telegram.texts().length).toBeGreaterThan(1);
});

test('after many tool calls and client sessions the heap, file descriptors and timers are back at their base', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const server = `"${process.execPath}" "${(await referencePrograms())('server-everything')}"`;
  const world = await startWorld({
    env: { MCP_SERVER_EVERYTHING_COMMAND: server, TELEGRAM_BOT_TOKEN: '', LOG_LEVEL: 'warn' },
  });
  await until(() => world.hub.catalog.find('everything_echo'));
  const open = () => openSession(`${world.url}/mcp`, OWNER_TOKEN);

  const load = async (calls: number, sessions: number) => {
    const session = await open();
    await inParallel(calls, 16, (n) =>
      n % 4 ? session.call('everything_echo', { message: `${n}` }) : session.call('tasks_list', {}),
    );
    await session.close();
    // Half of the clients say goodbye. The others are abandoned, and expire.
    await inParallel(sessions, 1, async (n) => {
      const each = await open();
      await each.call('tasks_list', {});
      await each.close({ abandon: n % 2 === 0 });
      if (n % 50 === 0) world.clock.advance(25 * 3_600_000);
    });
    world.clock.advance(25 * 3_600_000);
  };
  const measure = () => {
    collect();
    const timers = process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
    return { heapMb: process.memoryUsage().heapUsed / 1e6, descriptors: readdirSync('/dev/fd').length, timers };
  };

  // The base is taken warm, with the code compiled and the caches filled.
  await load(5000, 100);
  const base = measure();
  await load(scaled(200_000), scaled(5000));
  await expect.poll(() => measure().descriptors, { interval: 500 }).toBeLessThanOrEqual(base.descriptors);
  // `expect.poll` holds a timer of its own while it looks.
  await until(() => measure().timers <= base.timers, `the timers to be back at ${base.timers}`);
  await expect.poll(() => measure().heapMb, { interval: 500 }).toBeLessThan(base.heapMb + 3);
  console.log(
    `${scaled(200_000)} calls, ${scaled(5000)} sessions: base ${JSON.stringify(base)}, after ${JSON.stringify(measure())}`,
  );
});
