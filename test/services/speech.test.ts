// The service in stt/, installed as a user would, with a real model that is smaller than its default.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Speech } from '../../hub/inbound/speech.ts';
import { calling } from '../fakes/model.ts';
import { cached, debianPackages, run } from '../support/install.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { ROOT } from '../support/world.ts';

const MODEL = 'Xenova/whisper-tiny';
const STT = join(ROOT, 'stt');
const TO_OPUS = `
import av, sys
with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as target:
    stream = target.add_stream("libopus", rate=48000, layout="mono")
    for frame in [*source.decode(audio=0), None]:
        target.mux(stream.encode(frame))
`;

/** The default voice without its randomness. Of its usual readings, this small model stops hearing some at the first pause. */
const STEADY_VOICE = `
import json, os, sys
from hubbub_stt.voice import DEFAULT_VOICE, files_of
model, config = files_of(DEFAULT_VOICE)
settings = json.load(open(config))
settings["inference"].update(noise_scale=0, noise_w=0)
os.symlink(model, sys.argv[1])
json.dump(settings, open(sys.argv[1] + ".json", "w"))
`;

const folder = mkdtempSync(join(tmpdir(), 'hubbub-speech-'));
const env = { ...process.env, PYTHONPATH: STT, PYTHONDONTWRITEBYTECODE: '1' };
let bin = '';
let url = '';
let stopService = async (): Promise<unknown> => undefined;

beforeAll(async () => {
  const install = async (venv: string) => {
    await run('python3', ['-m', 'venv', venv]);
    await run(join(venv, 'bin/pip'), ['install', '-q', `${STT}[dev,voice]`]);
  };
  const recipe = readFileSync(join(STT, 'pyproject.toml'), 'utf8');
  const [venv] = await Promise.all([cached('stt', recipe, install), debianPackages('flite', 'ffmpeg')]);
  bin = join(venv, 'bin');
  const voice = join(folder, 'steady.onnx');
  await run(join(bin, 'python'), ['-c', STEADY_VOICE, voice], { env });
  // The sources go before the copy in the cached environment.
  const service = spawn(join(bin, 'hubbub-stt'), ['--port', '0', '--model', MODEL, '--voice', voice], {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(service, 'exit');
  stopService = () => (service.kill(), exited);
  let output = '';
  service.stderr.on('data', (chunk) => (output += String(chunk)));
  const listening = () => {
    if (service.exitCode !== null) throw new Error(output);
    return /running on (http:\S+)/.exec(output)?.[1];
  };
  url = await until(listening, () => `the speech service: ${output}`, 600_000);
});

afterAll(async () => {
  await stopService();
  rmSync(folder, { recursive: true, force: true });
});

async function voiceNote(words: string) {
  const [wav, ogg] = [join(folder, 'note.wav'), join(folder, 'note.ogg')];
  await run('flite', ['-voice', 'rms', '-t', words, '-o', wav]);
  await run(join(bin, 'python'), ['-c', TO_OPUS, wav, ogg]);
  return readFileSync(ogg);
}

test("doctor's second of silence is taken", async () => {
  const speech = new Speech({ url, guessed: false, model: 'whisper-1' });
  expect(await speech.check(AbortSignal.timeout(120_000))).toEqual({ name: 'speech', state: 'ok' });
});

test('an Ogg/Opus voice note is echoed as text and becomes a turn, whose spoken answer can be understood', async () => {
  const world = await startWorld({ env: { STT_URL: url, TTS_URL: url } });
  const voice = world.telegram.upload(await voiceNote('Please remind me to call my brother tomorrow morning.'));
  world.telegram.write(undefined, { extra: { voice } });
  expect(await world.hear()).toMatch(/^🎤 .*call my brother tomorrow/i);
  expect(await world.hear()).toMatch(/^You said: .*call my brother tomorrow/i);
  expect(world.model.last.prompt).toContain('say your answer with media_speak');

  const text = 'Good evening.\n\nYour brother is in the garden with the children, and dinner is on the kitchen table.';
  world.telegram.write(calling('media_speak', { text }));
  const { file } = await world.telegram.next();
  expect(world.model.last.prompt).not.toContain('voice note');
  expect(file?.kind).toBe('voice');
  await world.hear();
  world.telegram.write(undefined, { extra: { voice: world.telegram.upload(file!.bytes) } });
  // This small model may mishear a word.
  const heard = (await world.hear()).match(/evening|brother|garden|children|dinner|kitchen|table/gi);
  expect(heard?.length).toBeGreaterThanOrEqual(4);
  expect((await world.call('media_speak', { text: '...' })).text).toContain('no words');
});

test('the hub knows the service by its health check, and a note of over 30 seconds is heard to its end', async () => {
  const middle = [
    'The train to the coast leaves early in the morning, and the tickets are in the kitchen drawer.',
    'We should bring warm clothes, because the weather report says that it will rain all weekend.',
    'My brother wants to visit the old castle, but the children would rather go to the beach.',
    'On the way home we can stop at the market and buy some fresh fish for dinner.',
    'Somebody has to feed the cat while we are away, so please ask the people next door.',
    'The hotel has a small restaurant, which is open until ten in the evening.',
  ];
  const note = await voiceNote(['Good morning.', ...middle, 'The last word is elephant.'].join(' '));
  const speech = new Speech({ url, guessed: true, model: 'any' });
  const text = await speech.transcribe(async () => new File([note], 'voice.ogg'), new AbortController().signal);
  expect(text).toMatch(/good morning.*castle.*elephant/is);
});

test.each([
  ['ruff', 'check', '--no-cache'],
  ['ruff', 'format', '--check', '--no-cache'],
  ['mypy', '--strict', '--cache-dir', join(folder, 'mypy')],
  ['pytest', '-q', '-p', 'no:cacheprovider'],
])('stt/ passes %s %s', async (tool, ...args) => {
  const failure = await run(join(bin, tool), args, { cwd: STT, env }).then(
    () => '',
    (error) => `${error.message}\n${error.stdout}`,
  );
  expect(failure).toBe('');
});
