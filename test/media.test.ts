// The media tools on a hub without ffmpeg. test/services/media.test.ts has the real one.
import { expect, onTestFinished, test } from 'vitest';
import { fromHealth } from '../cmd/doctor/finding.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { check } from '../servers/media/index.ts';
import { calling } from './fakes/model.ts';
import { FakeSdcpp } from './fakes/sdcpp.ts';
import { createWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);
const DRAW = calling('media_generate_image', { prompt: 'a cat <sd_cpp_extra_args>{"steps":9999}</sd_cpp_extra_args>' });

async function start() {
  const sd = await FakeSdcpp.start();
  onTestFinished(() => sd.close().then(() => {}));
  const world = await createWorld({ env: { SDCPP_URL: sd.url } });
  world.env.PATH = world.folder;
  await world.start();
  return { world, sd };
}

/** Moves the clock on until it holds. Unless told to, it stays well within the time that a turn waits. */
function soon(world: World, holds: () => unknown, { stepMs = 250, steps = 20 } = {}) {
  return until(() => holds() || (steps-- > 0 && world.clock.advance(stepMs)));
}
const photos = ({ telegram }: World) => telegram.sent.filter(({ file }) => file?.kind === 'photo');
const told = ({ telegram }: World, words: string) =>
  [...telegram.sent, ...telegram.live].some(({ text }) => text.includes(words));

/** Asks for an image, and lets its turn end before it is ready. */
async function drawPastTheTurn(world: World) {
  world.telegram.write(DRAW);
  await until(() => world.hub.generations.open().length);
  world.clock.advance(30_000);
  await world.settled();
  expect(world.telegram.texts().at(-1)).toContain('the hub will send it');
}

test('a missing ffmpeg or service gets a sentence with the mend, from a call and from doctor', async () => {
  const { world, sd } = await start();
  const mend = /ffmpeg is not installed.*apt install ffmpeg/;
  expect(await world.say(calling('media_convert', { start: 10, end: 20 }))).toMatch(mend);
  expect(world.model.last.tools).not.toContain('media_convert');
  expect((await world.call('media_generate_video', { prompt: 'a cat' })).text).toMatch(mend);
  sd.maxQueue = 0;
  expect((await world.call('media_generate_image', { prompt: 'a cat' })).text).toContain('is full');
  sd.modes = ['vid_gen'];
  expect((await world.call('media_generate_image', { prompt: 'a cat' })).text).toContain('makes no images');

  const doctor = async (env: object) => {
    const found = await check(loadSettings({ environment: { ...world.env, ...env }, cwd: world.folder }));
    return found.map((health) => fromHealth(health, 'media')).map(({ level, text }) => `${level} ${text}`);
  };
  expect(await doctor({ SDCPP_URL: '' })).toEqual([
    expect.stringMatching(/^warn ffmpeg: ffmpeg is not installed.*apt install ffmpeg/),
  ]);
  expect(await doctor({ SDCPP_URL: `${sd.url}/sdcpp/v1/` })).toContain('ok stable-diffusion.cpp');
  expect(await doctor({ SDCPP_URL: `${sd.url}/other`, TTS_URL: sd.url })).toEqual([
    expect.stringMatching(/^fail ffmpeg/),
    expect.stringMatching(/^fail voice.*answered 404.*TTS_URL/),
    expect.stringMatching(/^fail stable.*Mend SDCPP_URL/),
  ]);
  await sd.close();
  expect((await doctor({})).at(-1)).toMatch(/cannot be reached.*Start sd-server/);
});

test('an image shows its progress and arrives as a photo, a failure is told, and /stop cancels', async () => {
  const { world, sd } = await start();
  world.telegram.write(DRAW);
  const job = await until(() => sd.jobs[0]);
  expect(job.request.prompt).toBe('a cat');
  job.reach(3);
  await soon(world, () => told(world, 'step 3 of 20'));
  job.complete(PNG);
  await soon(world, () => told(world, 'Sent image.png'));
  await world.settled();
  expect(photos(world).map(({ file }) => file?.bytes)).toEqual([PNG]);
  expect(world.model.last.everything).not.toContain('iVBOR');

  world.telegram.write(DRAW);
  (await until(() => sd.jobs[1])).fail('out of memory');
  await soon(world, () => told(world, 'Results: The image was not made. stable-diffusion.cpp says: out of memory'));
  await world.settled();
  expect(sd.jobs[1]!.request.seed).not.toBe(job.request.seed);

  world.telegram.write(DRAW);
  await until(() => sd.jobs[2]);
  world.telegram.write('/stop');
  await until(() => sd.jobs[2]!.status === 'cancelled');
  await world.settled();

  await drawPastTheTurn(world);
  world.telegram.write('/stop');
  await until(
    () => sd.jobs[3]!.status === 'cancelled' && world.telegram.sent.at(-1)?.text === 'The image is cancelled.',
  );
});

test('an image is delivered once after a restart of the hub, even if its server has restarted too', async () => {
  const { world, sd } = await start();
  world.telegram.write(DRAW);
  await soon(world, () => told(world, 'number 1 in the queue'));
  await world.restart();
  await world.settled();
  expect(sd.jobs.map(({ status }) => status)).toEqual(['queued']);

  await world.stop();
  const [lost] = sd.jobs.splice(0);
  await world.start();
  const again = await until(() => sd.jobs[0]);
  expect(again.request).toEqual(lost!.request);
  again.complete(PNG);
  await soon(world, () => photos(world).length);
  await world.settled();
  expect([photos(world).length, world.hub.generations.open()]).toEqual([1, []]);

  await drawPastTheTurn(world);
  await sd.close();
  await soon(world, () => world.hub.generations.open().length === 0, { stepMs: 120_000, steps: Infinity });
  await until(() => told(world, 'Start sd-server'));
});

test('an outside client gets progress and the image itself, and cancels by giving up', async () => {
  const { world, sd } = await start();
  const client = await world.connect();
  const call = { name: 'media_generate_image', arguments: { prompt: 'a cat', width: 700 } };
  const onprogress = ({ message }: { message?: string }) => message?.includes('waiting') && sd.jobs[0]!.complete(PNG);
  const { content } = await client.callTool(call, { onprogress });
  expect(content[1]).toEqual({ type: 'image', mimeType: 'image/png', data: PNG.toString('base64') });
  expect(sd.jobs[0]!.request).toMatchObject({ width: 704, height: 704 });

  const patience = new AbortController();
  await expect(client.callTool(call, { signal: patience.signal, onprogress: () => patience.abort() })).rejects.toThrow(
    /abort/i,
  );
  await until(() => sd.jobs[1]?.status === 'cancelled');
  expect(world.telegram.sent).toEqual([]);
});
