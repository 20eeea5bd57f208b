// The files and voice notes that can come with a message.
import { expect, test } from 'vitest';
import type { Handler } from '../../support/serve.ts';
import { until } from '../../support/until.ts';
import { cappedHub } from './capped-hub.ts';
import { expectCutOff, GIB, MIB, times } from './flood.ts';

const { world, source } = await cappedHub();
const { telegram } = world;
Object.assign(world.env, { TELEGRAM_API_ROOT: source.url, STT_URL: source.url });

/** The source stands before Telegram, and takes over the paths that start so. */
function takeOver(start?: string, handle?: Handler) {
  source.handle = (request, response, body) =>
    start && request.url!.startsWith(start)
      ? handle!(request, response, body)
      : response.writeHead(307, { location: telegram.url + request.url }).end();
}
takeOver();

const KINDS = [
  ['a file', 'document'],
  ['a voice note', 'voice'],
] as const;

test.for(KINDS)('%s that is said to be over 20 MB is not fetched', async ([, kind]) => {
  const asked = telegram.paramsOf('getFile').length;
  telegram.write(undefined, { extra: { [kind]: telegram.upload('a', { file_size: GIB }) } });
  expect(await world.hear()).toContain('the limit is 20 MB');
  expect(telegram.paramsOf('getFile')).toHaveLength(asked);
});

test.for(KINDS)('%s that turns out to be over 20 MB is not read on', async ([, kind]) => {
  takeOver('/file/', source.flooding({}));
  telegram.write(undefined, { extra: { [kind]: telegram.upload('a') } });
  expect(await world.hear()).toContain('limit of 20,971,520 bytes');
  await expectCutOff(source, 20);
});

test('an answer of over 8 MiB from the speech service is refused', async () => {
  takeOver('/v1/audio/', source.flooding({}));
  telegram.write(undefined, { extra: { voice: telegram.upload('a') } });
  expect(await world.hear()).toContain('over 8 MiB');
  await expectCutOff(source, 8);
});

test('a request holds 60,000 characters of a text file', async () => {
  takeOver();
  world.model.script = () => ({ text: 'Read.' });
  telegram.writeFile({ name: 'long.txt', mime: 'text/plain', bytes: 'x'.repeat(20 * MIB) });
  expect(await world.hear()).toBe('Read.');
  expect(world.model.last.everything).toContain(`the first 60000 of ${20 * MIB} characters`);
  expect(world.model.last.bytes).toBeLessThan(100_000);
});

test('a request holds 20 MB of images', async () => {
  const release = Promise.withResolvers<void>();
  world.model.script = () => release.promise.then(() => ({ text: 'Seen.' }));
  // While a turn runs, the sender's further messages gather into one steer.
  const before = world.model.requests.length;
  telegram.write('hello');
  await until(() => world.model.requests.length > before);
  for (const [index, mib] of [5, 5, 20, 20, 20, 20].entries())
    telegram.writeFile({ name: `${index}.png`, mime: 'image/png', bytes: Buffer.alloc(mib * MIB) });
  await until(async () => (await world.call('messaging_history', { containing: '5.png' })).data.messages.length > 0);
  release.resolve();

  expect(await world.hear()).toBe('Seen.');
  const shown = [...world.model.last.everything.matchAll(/content="([^"]+)"/g)].map(([, how]) => how);
  expect(shown).toEqual(['attached', 'attached', ...times(4, () => 'not shown')]);
});
