// A hub with something in it for every view of the dashboard.
import { onTestFinished } from 'vitest';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { NEVER, type Step } from '../fakes/model.ts';
import { json, serve } from './serve.ts';
import { startWorld } from './start.ts';

export const CAR = 'memory://user/notes/car.md';

/** An MCP server with one tool, whose description a test can change. */
export async function weatherServer() {
  const tool = { name: 'forecast', description: 'The forecast for a town.', inputSchema: { type: 'object' } };
  const server = await serve((request, response, body) => {
    if (request.method !== 'POST') return json(response, 405, {});
    const { id, method } = JSON.parse(body.toString());
    if (id === undefined) return void response.writeHead(202).end();
    const result = {
      initialize: {
        protocolVersion: '2025-06-18',
        capabilities: { tools: {} },
        serverInfo: { name: 'w', version: '1' },
      },
      'tools/list': { tools: [tool] },
    }[method as string];
    json(response, 200, { jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'No' } }) });
  });
  onTestFinished(async () => {
    await server.close();
  });
  return { tool, env: { MCP_SERVER_WEATHER_URL: `${server.url}/mcp` } };
}

/** Two weeks of made-up use. They end at the last noon, so that no day ends and no briefing is due during a test. */
export async function busyWorld() {
  const env = {
    INITIAL_GROUP_JID: 'tg:-100',
    INITIAL_GROUP_FOLDER: 'family',
    AI_PRICE_INPUT: '3',
    AI_PRICE_OUTPUT: '15',
    ...(await weatherServer()).env,
  };
  const lastNoon = Date.now() - ((Date.now() - DAY_MS / 2) % DAY_MS);
  const world = await startWorld({ env, startAt: new Date(lastNoon).toISOString() });
  const { usage, journal, rights } = world.hub;
  const owner = rights.ofBearer({ kind: 'owner', id: 'owner' })!;
  world.clock.advance(-13 * DAY_MS);
  for (let day = 0; day < 14; day++) {
    for (const [index, groupId] of ['main', 'family', 'workshop'].entries()) {
      const calls = Math.round((3 + ((day * (5 + 2 * index) + 3 * index) % 11) + day / 2) * (3 - index));
      const tokens = { inputTokens: calls * (1500 + 230 * (day % 4)), cachedTokens: 0, outputTokens: calls * 90 };
      const cost = (3 * tokens.inputTokens + 15 * tokens.outputTokens) / 1e6;
      usage.record({
        at: world.clock.now(),
        groupId,
        taskId: 0,
        model: 'demo',
        status: 200,
        durationMs: 1,
        cost,
        ...tokens,
      });
      const call = { caller: { ...owner, groupId }, tool: 'memory_search', args: { query: 'car' }, changes: false };
      for (let made = 0; made < calls; made++) journal.add(call, { state: 'ok', durationMs: 3 });
    }
    if (day < 13) world.clock.advance(DAY_MS);
  }
  await world.call('memory_write', { uri: 'memory://user/profile.md', content: 'Prefers short answers.' });
  await world.call('admin_token_create', { name: 'laptop', tools: ['memory_*', 'tasks_list'], expires: '30d' });
  const briefing = { prompt: 'Send the morning briefing', schedule_type: 'cron', schedule_value: '0 8 * * 1-5' };
  const turns: [string, ...Step[]][] = [
    [
      'Remember that the car is due for its service in March',
      { call: 'memory_write', args: { uri: CAR, content: 'The car is due for its service in March.' } },
      { text: 'Noted.' },
    ],
    ['Send me a briefing every weekday at eight', { call: 'tasks_schedule', args: briefing }, { text: 'It is set.' }],
    ['When is the car service?', { call: 'memory_search', args: { query: 'car service' } }, { text: 'In March.' }],
    ['Summarise this week', { status: 401, error: 'Bad key' }],
    ['Forget the note about the car', { call: 'memory_delete', args: { uri: CAR } }],
  ];
  for (const [request, ...steps] of turns) {
    world.model.script = ({ results }) => steps[results.length] ?? NEVER;
    await world.say(request);
  }
  await world.settled();
  return world;
}
