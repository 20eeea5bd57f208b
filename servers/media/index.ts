// The tools' definitions, which are always there. What does the work is loaded at the first call.
import { rmSync } from 'node:fs';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { TtsSettings } from '../../hub/config/media.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import type { Health } from '../../hub/runtime/health.ts';
import type { ContextSource } from '../../hub/turns/context.ts';
import type { Server } from '../server.ts';
import { effectOfOpening } from '../web-address.ts';
import { addressIn, convertInput, imageInput, videoInput } from './arguments.ts';
import type { MediaDeps } from './deps.ts';
import { Ffmpeg, scratchRoot } from './ffmpeg.ts';
import type { Generator } from './generator.ts';

export function server(given: Omit<MediaDeps, 'ffmpeg'>): Server {
  const deps = { ...given, ffmpeg: new Ffmpeg(given.settings.hub) };
  const { tts, sdcppUrl } = deps.settings.media;
  let loaded: Promise<Generator> | undefined;
  const generator = sdcppUrl
    ? () => (loaded ??= import('./generator.ts').then(({ Generator }) => new Generator(deps, sdcppUrl)))
    : undefined;
  return {
    name: 'media',
    deferred: true,
    tools: [convert(deps), ...(tts ? [speak(deps, tts)] : []), ...(generator ? generating(deps, generator) : [])],
    context: tts ? [answerByVoice(deps)] : [],
    start() {
      // What a crash has left behind.
      rmSync(scratchRoot(deps.settings.hub), { recursive: true, force: true });
      // A generator takes up what was under way as soon as it is made.
      if (deps.generations.open().length > 0) void generator?.();
    },
    close: async () => (await loaded)?.close(),
  };
}

/** Tries the services that the settings name. Without one, nobody has asked for ffmpeg, so its lack is a warning. */
export async function check(settings: Settings): Promise<Health[]> {
  const { tts, sdcppUrl } = settings.media;
  const ffmpeg = await new Ffmpeg(settings.hub).check();
  if (!tts && !sdcppUrl) return [{ ...ffmpeg, optional: true }];
  const services = await Promise.all([
    tts && import('./speak.ts').then(({ checkVoice }) => checkVoice(tts)),
    sdcppUrl ? import('./sdcpp.ts').then(({ Sdcpp }) => new Sdcpp(sdcppUrl).check()) : undefined,
  ]);
  return [ffmpeg, ...services.filter((health) => health !== undefined)];
}

/** The file shows itself in the chat, so no call is in the change list. */
function assessSource({ addresses, ffmpeg }: MediaDeps, source: string | undefined, caller: Caller): Assessment {
  ffmpeg.require();
  const url = addressIn(source);
  if (!url) return {};
  const effects = [effectOfOpening(url, caller, addresses)];
  return { summary: `Fetch a file from ${url.host}`, target: url.href, effects };
}

function convert(deps: MediaDeps): BuiltinTool {
  return tool({
    name: 'convert',
    description:
      'Trim, resize or transcode a video, audio or image, take a thumbnail (jpg) or extract the audio (mp3). The result is sent to the chat.',
    input: convertInput,
    needs: 'member',
    effect: 'changes',
    outside: true,
    public: true,
    assess: ({ source }, caller) => assessSource(deps, source, caller),
    run: async (input, context) => (await import('./convert.ts')).convert(deps, input, context),
  });
}

function speak(deps: MediaDeps, tts: TtsSettings): BuiltinTool {
  return tool({
    name: 'speak',
    description: 'Say a text aloud. It is sent to the chat as a voice message.',
    input: z.object({ text: z.string().trim().min(1).max(4000) }),
    needs: 'member',
    effect: 'changes',
    public: true,
    assess: (_, caller) => assessSource(deps, undefined, caller),
    run: async ({ text }, context) => (await import('./speak.ts')).speak(deps, tts, text, context),
  });
}

function generating(deps: MediaDeps, generator: () => Promise<Generator>): BuiltinTool[] {
  const shared = { needs: 'member', effect: 'changes', public: true } as const;
  return [
    tool({
      ...shared,
      name: 'generate_image',
      description: 'Draw a picture from a prompt in English, or redraw an image. It is sent to the chat when ready.',
      input: imageInput,
      assess: ({ image }, caller) => (image ? assessSource(deps, image, caller) : {}),
      run: async (input, context) => (await generator()).generate('image', input, context),
    }),
    tool({
      ...shared,
      name: 'generate_video',
      description:
        'Make a short clip from a prompt in English, or animate an image. It is sent to the chat when ready.',
      input: videoInput,
      assess: ({ image }, caller) => assessSource(deps, image, caller),
      run: async (input, context) => (await generator()).generate('video', input, context),
    }),
  ];
}

function answerByVoice({ transcript, prompts, gateway }: MediaDeps): ContextSource {
  return ({ caller }, task) => {
    if (!transcript.ofTask(task.id).some(({ spoken }) => spoken)) return {};
    const maySpeak = gateway.visible(caller).some(({ name }) => name === 'media_speak');
    return maySpeak ? { context: prompts.render('spoken') } : {};
  };
}
