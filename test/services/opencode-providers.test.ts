import { pipeline } from 'node:stream/promises';
import { expect, onTestFinished, test } from 'vitest';
import { textOf } from '../../hub/gateway/upstream.ts';
import { obey } from '../fakes/model.ts';
import { PHOTO, providerRules } from '../support/provider-rules.ts';
import { serve } from '../support/serve.ts';
import { startWorld } from '../support/start.ts';
import { streamRules } from '../support/stream-rules.ts';

providerRules('opencode');
streamRules('opencode');

test('a photo that the model refuses is said to be the cause, and does not fail the next turn too', async () => {
  const world = await startWorld({ harness: 'opencode' });
  for (const refusal of [
    { status: 500, error: 'image input is not supported - hint: you may need to provide the mmproj' },
    { status: 404, error: 'No endpoints found that support image input' },
    { status: 403, error: 'This model requires moderation on OpenRouter. Your input was flagged' },
  ]) {
    world.model.script = (request) => (JSON.stringify(request.body).includes('data:image') ? refusal : obey(request));
    world.telegram.writeFile(PHOTO, 'what is it?');
    const said = await world.hear();
    expect(await world.say('never mind')).toBe('You said: never mind');
    expect(said).toContain(refusal.error);
    expect(said).not.toMatch(/is down|does not know|key/);
  }
});

test('an answer in 15,000 pieces arrives whole, one without end is ended, and the agent goes on', async () => {
  const event = (delta: object, finish_reason?: string) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
  let pieces = 1;
  function* stream() {
    for (let sent = 0; sent < pieces; sent++) yield event({ content: 'word '.repeat(pieces === Infinity ? 400 : 1) });
    yield `${event({}, 'stop')}data: [DONE]\n\n`;
  }
  const provider = await serve((_, response) =>
    pipeline(stream, response.writeHead(200, { 'content-type': 'text/event-stream' })),
  );
  onTestFinished(() => provider.close().then(() => {}));
  const world = await startWorld({ harness: 'opencode', env: { AI_PROVIDER_URL: provider.url } });
  const owner = await world.connect();
  const ask = async (count: number) => {
    pieces = count;
    return textOf(await owner.callTool({ name: 'admin_say', arguments: { text: 'go on' } }, { timeout: 280_000 }));
  };
  expect(await ask(15_000)).toBe('word '.repeat(15_000).trim());
  expect(await ask(Infinity)).toContain('had not ended after 32 MiB');
  expect(await ask(1)).toBe('word');
});
