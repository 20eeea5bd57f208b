import { describe, expect, onTestFinished, test } from 'vitest';
import { Speech } from '../hub/inbound/speech.ts';
import type { Place } from './fakes/telegram.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { json, serve } from './support/serve.ts';
import { startWorld } from './support/start.ts';
import { until } from './support/until.ts';
import type { World } from './support/world.ts';

describe('a voice note', () => {
  /** A service that hears the text which a file holds. */
  async function startService(before: () => unknown = () => {}) {
    const forms: FormData[] = [];
    const service = await serve(async ({ url, headers }, response, body) => {
      if (url === '/health') return json(response, 200, { status: 'ok' });
      if (url !== '/v1/audio/transcriptions') return json(response, 404, {});
      const form = await new Response(body, { headers: { 'content-type': headers['content-type']! } }).formData();
      forms.push(form);
      if (!/\.(flac|mp3|mp4|mpeg|mpga|m4a|ogg|wav|webm)$/.test((form.get('file') as File).name))
        return json(response, 400, { error: { message: 'Invalid file format.' } });
      await before();
      json(response, 200, { text: await (form.get('file') as File).text() });
    });
    onTestFinished(() => service.close().then(() => {}));
    return { ...service, forms };
  }
  const speak = ({ telegram }: World, words: string, place: Place = {}) =>
    telegram.write(undefined, { ...place, extra: { voice: telegram.upload(words) } });

  test('is echoed and then handled as text, trigger word included', async () => {
    const { url, forms } = await startService();
    const world = await startWorld({ env: { ...FAMILY, STT_URL: `${url}/v1`, STT_MODEL: 'tiny' } });
    speak(world, 'Just talk.', { chat: ROOM });
    speak(world, 'Hubbub, hello.', { chat: ROOM });
    await world.settled();
    expect(world.telegram.texts(ROOM)).toEqual(['🎤 Just talk.', '🎤 Hubbub, hello.', 'You said: Hubbub, hello.']);
    expect(forms[0]?.get('model')).toBe('tiny');
  });

  test('with no extension in its name is given one that the service takes', async () => {
    const world = await startWorld({ env: { STT_URL: (await startService()).url } });
    const attachments = [{ name: 'Voice message', mime: 'audio/ogg; codecs=opus', voice: true, base64: btoa('Hi') }];
    const from = { chat: 'tg:42', account: 'tg:42', name: 'O', private: true };
    await world.hub.intake.submit({ kind: 'message', key: '1', messageId: '1', ...from, text: '', attachments });
    expect(await world.hear()).toBe('🎤 Hi');
  });

  test('holds up no other chat, and keeps its place in its own', async () => {
    const heard = Promise.withResolvers<void>();
    const { url, forms } = await startService(() => heard.promise);
    const world = await startWorld({ env: { ...FAMILY, STT_URL: url } });
    speak(world, 'first');
    world.telegram.write('second');
    await until(() => forms.length > 0);
    expect(await world.say('hubbub hi', { chat: ROOM })).toBe('You said: hubbub hi');
    heard.resolve();
    await world.settled();
    expect(world.telegram.texts().join('\n')).toMatch(/^🎤 first\nYou said: first[^]*second$/);
  });

  test('without words, or without the service, gets a message that says so and no turn', async () => {
    const service = await startService();
    const world = await startWorld({ env: { STT_URL: service.url } });
    speak(world, ' ');
    expect(await world.hear()).toContain('I heard no words');
    await service.close();
    speak(world, 'hello');
    expect(await world.hear()).toMatch(/could not transcribe.*STT_URL.*send it as text/);
    expect(world.model.requests).toEqual([]);
  });

  test('that cannot be heard in a room is mentioned once to each sender, not every time', async () => {
    const world = await startWorld({ env: FAMILY });
    for (const from of [42, 42, 99]) speak(world, 'family talk', { chat: ROOM, from });
    await world.settled();
    expect(world.telegram.texts(ROOM)).toEqual(Array(2).fill(expect.stringContaining('could not transcribe')));
  });

  test('is not given to another program that happens to have the usual port', async () => {
    const { url, forms } = await startService();
    const speech = new Speech({ url, guessed: true, model: 'any' });
    const heard = speech.transcribe(async () => new File(['private'], 'voice.ogg'), new AbortController().signal);
    await expect(heard).rejects.toThrow('no speech-to-text service');
    expect(forms).toEqual([]);
  });
});
