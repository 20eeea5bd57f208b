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

const unmatched = (filter: () => Record<string, string>) => async (world: World) => {
  const { text } = await world.call('admin_audit', filter());
  if (text !== 'No calls.') throw new Error(`The audit filter gave: ${text}`);
};

const READINGS: Record<string, (world: World) => Promise<unknown>> = {
  'newest page of the audit log': (world) => world.call('admin_audit'),
  'audit filter that matches nothing': unmatched(() => ({ tool: 'nothing' })),
  'the same, by caller': unmatched(() => ({ caller: 'token:9' })),
  'the same, by date': unmatched(() => ({ from: '2020-01-01', to: '2020-12-31' })),
  // A new word each time, since the search before it is in the log.
  'the same, by text': unmatched(() => ({ text: `ordinary ${randomUUID().slice(-12)}` })),
  'the same, by a tool and an outcome that are both common': unmatched(() => ({ tool: 'web_fetch', state: 'ok' })),
  "dashboard's chart": (world) => world.call('admin_activity'),
  '`/metrics`': async ({ url }) =>
    (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${OWNER_TOKEN}` } })).text(),
};

export async function fullStore(): Promise<Row[]> {
  await using opened = new AsyncDisposableStack();
  // The lite harness, since OpenCode's own time would hide the store's.
  const [full, empty] = [await startInstant('lite', opened), await startInstant('lite', opened)];
  await full.stop();
  fill(full);
  await full.start();
  // The first filter indexes the log, which a hub in use does a day at a time.
  await full.call('admin_audit', { tool: 'nothing' });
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
  return rows;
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
