// The speech service: stt/, or any other with OpenAI's transcription endpoint. It is looked for anew for each voice
// note, so it can start before or after the hub.
import { z } from 'zod';
import type { SpeechSettings } from '../config/speech.ts';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Health } from '../runtime/health.ts';
import { readAnswer } from '../runtime/fetched.ts';
import { oneLine, parseJson } from '../runtime/text.ts';

const HEALTH_MS = 3 * SECOND_MS;
const TRANSCRIBE_MS = 5 * MINUTE_MS;
const NO_SERVICE = 'no speech-to-text service is running; the owner can start the one in stt/ or set STT_URL';

const ownService = z.object({ service: z.literal('hubbub-stt') });
const transcription = z.object({ text: z.string() });
const failure = z.object({ error: z.object({ message: z.string() }) });

export class Speech {
  readonly #settings: SpeechSettings;

  constructor(settings: SpeechSettings) {
    this.#settings = settings;
  }

  /** Its name in the usage. The hub's own service, found on this machine, bills nothing and has none. */
  get billedAs(): string | undefined {
    return this.#settings.guessed ? undefined : `stt/${this.#settings.model}`;
  }

  /** Throws a `Refusal` whose message fits into a sentence for the sender. `audio` is fetched only if it is needed. */
  async transcribe(audio: () => Promise<File>, signal: AbortSignal): Promise<string> {
    const { url, model, key } = this.#settings;
    if (!(await this.isThere(signal))) throw new Refusal(NO_SERVICE);
    const body = new FormData();
    body.set('model', model);
    body.set('file', await audio());
    const late = AbortSignal.timeout(TRANSCRIBE_MS);
    const response = await fetch(`${url}/v1/audio/transcriptions`, {
      method: 'POST',
      headers: key ? { authorization: `Bearer ${key}` } : {},
      body,
      signal: AbortSignal.any([signal, late]),
    }).catch(() => {
      throw new Refusal(late.aborted ? 'the speech-to-text service took more than five minutes' : NO_SERVICE);
    });
    const answer = parseJson(await readAnswer(response));
    const heard = response.ok ? transcription.safeParse(answer).data : undefined;
    if (heard) return heard.text.trim();
    // A refused key may be quoted in the answer.
    const why =
      response.status === 401 ? 'check STT_API_KEY' : (failure.safeParse(answer).data?.error.message ?? 'no text');
    throw new Refusal(`the speech-to-text service answered ${response.status}: ${oneLine(why, 200)}`);
  }

  /** Has a moment of silence transcribed. Resolves with nothing where no service is named and none is running. */
  async check(signal: AbortSignal): Promise<Health | undefined> {
    if (!(await this.isThere(signal))) return undefined;
    try {
      await this.transcribe(async () => silence(), signal);
      return { name: 'speech', state: 'ok' };
    } catch (error) {
      const why = signal.aborted ? 'no answer in time' : describeError(error);
      return {
        name: 'speech',
        state: 'down',
        detail: `${this.#settings.url} failed (${why}). Check STT_URL and STT_MODEL.`,
      };
    }
  }

  /** A service has been named, or the hub's own is running. */
  async isThere(signal: AbortSignal): Promise<boolean> {
    if (!this.#settings.guessed) return true;
    try {
      const either = AbortSignal.any([signal, AbortSignal.timeout(HEALTH_MS)]);
      const response = await fetch(`${this.#settings.url}/health`, { signal: either });
      return ownService.safeParse(parseJson(await readAnswer(response))).success;
    } catch {
      return false;
    }
  }
}

/** One second of it, as a WAV file: mono, 16 bits, 16 kHz. */
function silence(): File {
  const numbers = (...values: number[]): Uint32Array<ArrayBuffer> => Uint32Array.from(values);
  const format = numbers(16, 0x1_0001, 16_000, 32_000, 0x10_0002);
  const parts = ['RIFF', numbers(32_036), 'WAVEfmt ', format, 'data', numbers(32_000), new Uint8Array(32_000)];
  return new File(parts, 'silence.wav', { type: 'audio/wav' });
}
