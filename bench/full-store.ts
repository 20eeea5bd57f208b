// A hub with a million messages, tasks and calls from the last two weeks, against an empty one.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { DAY_MS } from '../hub/runtime/clock.ts';
import { OWNER_TOKEN, type World } from '../test/support/world.ts';
import { interleaved, timed, type Row } from './measure.ts';
import { startInstant, turnMs } from './turns.ts';

const ROWS = 1_000_000;
const SPAN_MS = 14 * DAY_MS;

const UNMATCHED: Record<string, () => Record<string, string>> = {
  tool: () => ({ tool: 'nothing' }),
  caller: () => ({ caller: 'token:9' }),
  date: () => ({ from: '2020-01-01', to: '2020-12-31' }),
  // A new word each time, since the search before it is in the log.
  words: () => ({ text: `ordinary ${randomUUID().slice(-12)}` }),
  'a tool and an outcome that are both common': () => ({ tool: 'web_fetch', state: 'ok' }),
};

async function filterMs(world: World, filter: Record<string, string>): Promise<number> {
  return timed(async () => {
    const { text } = await world.call('admin_audit', filter);
    if (text !== 'No calls.') throw new Error(`The audit filter gave: ${text}`);
  });
}

const READINGS: Record<string, (world: World) => Promise<unknown>> = {
  'newest page of the audit log': (world) => world.call('admin_audit'),
  "dashboard's chart": (world) => world.call('admin_activity'),
  '`/metrics`': async ({ url }) =>
    (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${OWNER_TOKEN}` } })).text(),
};

export async function fullStore(): Promise<Row[]> {
  await using opened = new AsyncDisposableStack();
  // The lite harness, since OpenCode's own time would hide the store's.
  const [full, empty] = [await startInstant('lite', opened), await startInstant('lite', opened)];
  await full.stop();
  const fillMs = await timed(async () => fill(full));
  await full.start();
  // A hub in use does this a day at a time.
  const indexMs = await filterMs(full, { tool: 'nothing' });
  const compare = async (measure: string, ms: (world: World) => Promise<number>): Promise<Row> => ({
    measure,
    against: 'an empty store',
    unit: 'ms',
    ...(await interleaved(101, { hub: () => ms(full), other: () => ms(empty) }, 20)),
  });
  const turn = await compare('`lite` turn with 1,000,000 messages, tasks and audit rows', turnMs);
  const rows: Row[] = [{ ...turn, target: { atMost: 1.2 } }];
  for (const [name, read] of Object.entries(READINGS))
    rows.push(await compare(`the same store: ${name}`, (world) => timed(() => read(world))));
  for (const [name, filter] of Object.entries(UNMATCHED)) {
    const measure = `the same store: audit filter that matches nothing, by ${name}`;
    rows.push({ ...(await compare(measure, (world) => filterMs(world, filter()))), target: { atMost: 2 } });
  }
  const first = 'the same store: first audit filter, which indexes all of the log';
  return [...rows, { measure: first, against: 'filling the store', unit: 'ms', hub: indexMs, other: fillMs }];
}

function fill({ dataDir }: World) {
  using database = new DatabaseSync(join(dataDir, 'hubbub.db'));
  const each = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${ROWS})`;
  const at = `${Date.now() - SPAN_MS} + i * ${SPAN_MS} / ${ROWS}`;
  database.exec(`
    ${each} INSERT INTO tasks (kind, group_id, conversation_id, chat, principal, state, due_at, created_at, ended_at)
      SELECT 'message', 'main', -i / 100, 'tg:42', 'person:owner', 'done', ${at}, ${at}, ${at} FROM n;
    ${each} INSERT INTO messages (conversation_id, group_id, chat, role, text, task_id, at)
      SELECT -i / 100, 'main', 'tg:42', 'person', 'an ordinary message of an ordinary length, number ' || i, i, ${at} FROM n;
    ${each} INSERT INTO calls (at, group_id, principal, via, task_id, tool, args, changes, state)
      SELECT ${at}, 'main', 'person:owner', 'agent', i, iif(i % 10, 'memory_search', 'web_fetch'),
        json_object('query', 'an ordinary question, number ' || i), 0, iif(i % 10, 'ok', 'error') FROM n`);
}
