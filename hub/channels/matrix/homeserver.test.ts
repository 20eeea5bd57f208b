import { Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { json, serve } from '../../../test/support/serve.ts';
import { Homeserver } from './homeserver.ts';
import { newEvents } from './timeline.ts';

async function homeserverThat(answer: Parameters<typeof serve>[0]) {
  const { url, close } = await serve(answer);
  onTestFinished(() => close().then(() => {}));
  return new Homeserver({ homeserverUrl: url, accessToken: 'token' });
}

function* endless() {
  for (;;) yield Buffer.alloc(2 ** 16, ' ');
}

test.each([
  [200, 'over 32 MiB'],
  [500, 'answered 500'],
])('an answer with status %i that never ends is given up', async (status, words) => {
  const homeserver = await homeserverThat(
    (_, response) => void Readable.from(endless()).pipe(response.writeHead(status)),
  );
  await expect(homeserver.identity()).rejects.toThrow(words);
});

test('a homeserver cannot make the hub wait for days', async () => {
  const homeserver = await homeserverThat((_, response) => json(response, 429, { retry_after_ms: 1e12 }));
  await expect(homeserver.identity()).rejects.toMatchObject({ retryAfterMs: 600_000 });
});

test('a history without end is cut, and that is reported', async () => {
  let pages = 0;
  const homeserver = await homeserverThat((_, response) => json(response, 200, { chunk: [], end: `t${++pages}` }));
  const gap = { events: [], limited: true, prev_batch: 't0' };
  expect(await newEvents(homeserver, '!a', gap, { me: '@hub:a', since: 's', firstAt: 0 })).toEqual({
    events: [],
    cut: true,
  });
});
