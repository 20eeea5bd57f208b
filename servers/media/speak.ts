// Speech from the service in stt/, or from any other with OpenAI's speech endpoint.
import { z } from 'zod';
import type { TtsSettings } from '../../hub/config/media.ts';
import type { ToolContext, ToolOutput } from '../../hub/gateway/builtin.ts';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { readUpTo } from '../../hub/runtime/fetched.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { oneLine, parseJson } from '../../hub/runtime/text.ts';
import { handOver } from '../made-file.ts';
import { withinTime } from '../time-limit.ts';
import { transcoded } from './convert.ts';
import type { MediaDeps } from './deps.ts';

const TIMEOUT_MS = 5 * MINUTE_MS;
const MAX_ANSWER_BYTES = 64 * 2 ** 20;
const failure = z.object({ error: z.object({ message: z.string() }) });

export async function speak(
  deps: MediaDeps,
  tts: TtsSettings,
  text: string,
  context: ToolContext,
): Promise<ToolOutput> {
  const { caller, turn, signal } = context;
  const limit = { what: 'Speaking', timeoutMs: TIMEOUT_MS, clock: deps.clock, signal };
  const bytes = await withinTime(limit, (inTime) => synthesize(tts, text, inTime));
  deps.usage.recordUnpriced(`tts/${tts.model ?? 'default'}`, caller, turn?.source);
  const file = await transcoded(deps, { name: 'voice', bytes }, { format: 'ogg', chat: caller.chat, signal });
  return handOver(deps, caller, file);
}

export async function checkVoice(tts: TtsSettings): Promise<Health> {
  try {
    await synthesize(tts, 'Hello.', AbortSignal.timeout(MINUTE_MS));
    return { name: 'voice', state: 'ok' };
  } catch (error) {
    return { name: 'voice', state: 'down', detail: describeError(error) };
  }
}

async function synthesize(
  { url, model, voice, key }: TtsSettings,
  input: string,
  signal: AbortSignal,
): Promise<Buffer> {
  const response = await fetch(`${url}/v1/audio/speech`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(key ? { authorization: `Bearer ${key}` } : {}) },
    // Every such service has WAV, and not every one has Opus.
    body: JSON.stringify({ input, model, voice, response_format: 'wav' }),
    signal,
  }).catch((error: unknown) => {
    throw new Refusal(
      `The speech service at ${url} cannot be reached (${describeError(error)}). Start it, or mend TTS_URL.`,
    );
  });
  const answer = await readUpTo(response, MAX_ANSWER_BYTES);
  const isSound = !/json|html/.test(response.headers.get('content-type') ?? '');
  if (response.ok && isSound && answer?.length) return answer;
  // A refused key may be quoted in the answer.
  if (response.status === 401) throw new Refusal(`The speech service at ${url} refused the key. Check TTS_API_KEY.`);
  const why = failure.safeParse(parseJson(String(answer))).data?.error.message ?? 'no sound';
  throw new Refusal(
    `The speech service at ${url} answered ${response.status} (${oneLine(why, 200)}). Check TTS_URL, TTS_MODEL and TTS_VOICE.`,
  );
}
