// A 1 MB answer streamed through the model proxy, against a bare relay.
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { serve } from '../test/support/serve.ts';
import { until } from '../test/support/until.ts';
import { ROOT, World } from '../test/support/world.ts';
import { freePort, interleaved, startServer, type Row } from './measure.ts';

const event = (data: object) => `data: ${JSON.stringify(data)}\n\n`;
const PIECE = event({ choices: [{ index: 0, delta: { content: 'a few words of an answer ' } }] }).repeat(50);
const BODY = JSON.stringify({
  model: 'test-model',
  stream: true,
  messages: [{ role: 'user', content: 'x'.repeat(12_000) }],
});

export async function modelProxy(): Promise<Row[]> {
  await using opened = new AsyncDisposableStack();
  let turnIsOpen = false;
  const provider = await serve(async (_, response, body) => {
    // The agent's own request is never answered, which keeps a turn open for its token.
    if (body.toString() !== BODY) return void (turnIsOpen = true);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (let bytes = 0; bytes < 1e6; bytes += PIECE.length)
      await new Promise((sent) => response.write(PIECE, () => setImmediate(sent)));
    response.end(event({ choices: [], usage: { prompt_tokens: 1, completion_tokens: 1 } }));
  });
  opened.adopt(provider, () => provider.close().then(() => {}));
  const env = { AI_PROVIDER_URL: provider.url, AGENT_MAX_STEPS: '10000' };
  const world = opened.adopt(await World.create({ harness: 'opencode', ownProcess: true, env }), (each) =>
    each.close(),
  );
  await world.start();
  world.telegram.write('hold');
  await until(() => turnIsOpen);
  const { token } = JSON.parse(readFileSync(join(world.dataDir, 'agents/main/secrets.json'), 'utf8'));
  const relay = `http://127.0.0.1:${await freePort()}`;
  opened.use(
    await startServer([join(ROOT, 'bench/bare-server.js'), new URL(relay).port, provider.url], relay, {
      probe: { method: 'POST', body: BODY },
    }),
  );

  const streamMs = (base: string, till: 'data' | 'end') => () =>
    new Promise<number>((resolve, reject) => {
      const start = performance.now();
      const sent = request(
        `${base}/v1/chat/completions`,
        { method: 'POST', headers: { authorization: `Bearer ${token}` } },
        (response) => {
          let ms = 0;
          response.once(till, () => (ms = performance.now() - start)).resume();
          response.on('close', () =>
            response.statusCode === 200 ? resolve(ms) : reject(new Error(`Status ${response.statusCode}`)),
          );
        },
      );
      sent.on('error', reject).end(BODY);
    });
  const rows: Row[] = [];
  for (const [measure, till] of [
    ['model proxy, first byte', 'data'],
    ['model proxy, 1 MB streamed', 'end'],
  ] as const) {
    const ms = await interleaved(
      301,
      { hub: streamMs(`${world.url}/llm/local`, till), other: streamMs(relay, till) },
      100,
    );
    rows.push({ measure, against: 'a bare relay', ...ms, unit: 'ms', target: { atMost: 1.3 } });
  }
  return rows;
}
