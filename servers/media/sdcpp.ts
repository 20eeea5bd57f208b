// The job API of stable-diffusion.cpp's server.
import { z } from 'zod';
import type { Generation } from '../../hub/queue/generations.ts';
import { MINUTE_MS, SECOND_MS } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { readUpTo } from '../../hub/runtime/fetched.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { oneLine, parseJson } from '../../hub/runtime/text.ts';

export type Kind = Generation['kind'];

const MODES = { image: 'img_gen', video: 'vid_gen' } as const;
/** A clip comes as base64 in JSON, and as AVI each of its frames is a JPEG. */
const MAX_ANSWER_BYTES = 256 * 2 ** 20;
const CANCEL_MS = 10 * SECOND_MS;

const byMode = <T extends z.ZodType>(value: T) => z.record(z.string(), value).default({});
const defaults = z.object({
  width: z.number().optional(),
  height: z.number().optional(),
  fps: z.number().optional(),
  video_frames: z.number().optional(),
});
const capabilities = z.object({
  supported_modes: z.array(z.string()),
  defaults_by_mode: byMode(defaults),
  output_formats_by_mode: byMode(z.array(z.string())),
  features_by_mode: byMode(z.record(z.string(), z.unknown())),
});
const submitted = z.object({ id: z.string().regex(/^[\w-]+$/) });
const encoded = z.object({ b64_json: z.string().optional() });
const job = z.object({
  status: z.enum(['queued', 'generating', 'completed', 'failed', 'cancelled']),
  queue_position: z.number().optional(),
  preview: z.object({ step: z.number(), total_steps: z.number().optional() }).nullish(),
  result: encoded.extend({ images: z.array(encoded).optional() }).nullish(),
  error: z.object({ message: z.string() }).nullish(),
});
export type Job = z.infer<typeof job>;
const complaint = z.object({ error: z.string() });

/** What the loaded model does in one mode. */
export interface Mode {
  defaults: z.infer<typeof defaults>;
  formats: string[];
  features: Record<string, unknown>;
}

/** The server gave no answer, and may later. */
export class Unreachable extends Refusal {}

export class Sdcpp {
  readonly #url: string;

  constructor(url: string) {
    this.#url = url;
  }

  async check(): Promise<Health> {
    const name = 'stable-diffusion.cpp';
    try {
      const modes = this.#read(capabilities, await this.#ask('capabilities', AbortSignal.timeout(10 * SECOND_MS)));
      if (modes.supported_modes.length > 0) return { name, state: 'ok' };
      return { name, state: 'degraded', detail: 'It has no model loaded. Start sd-server with one.' };
    } catch (error) {
      return { name, state: 'down', detail: describeError(error) };
    }
  }

  async mode(kind: Kind, signal: AbortSignal): Promise<Mode> {
    const all = this.#read(capabilities, await this.#ask('capabilities', signal));
    const mode = MODES[kind];
    if (!all.supported_modes.includes(mode))
      throw new Refusal(
        `The model in stable-diffusion.cpp makes no ${kind}s. The owner can start sd-server with one that does.`,
      );
    return {
      defaults: all.defaults_by_mode[mode] ?? {},
      formats: all.output_formats_by_mode[mode] ?? [],
      features: all.features_by_mode[mode] ?? {},
    };
  }

  /** Resolves with the job's id. It is never broken off, since a job whose id is unknown cannot be cancelled. */
  async submit(kind: Kind, request: object): Promise<string> {
    return this.#read(submitted, await this.#ask(MODES[kind], undefined, request)).id;
  }

  /** `undefined` once the server has forgotten it: at a restart, or ten minutes after its end. */
  async job(id: string, signal: AbortSignal): Promise<Job | undefined> {
    const answer = await this.#ask(`jobs/${id}`, signal);
    return answer.status === 404 || answer.status === 410 ? undefined : this.#read(job, answer);
  }

  /** Not every version can stop a job that has begun. Its result is then never fetched. */
  async cancel(id: string): Promise<void> {
    await this.#ask(`jobs/${id}/cancel`, AbortSignal.timeout(CANCEL_MS), {}).catch(() => {});
  }

  async #ask(path: string, signal?: AbortSignal, body?: object): Promise<{ status: number; value: unknown }> {
    const post = body && {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    };
    const inTime = AbortSignal.any([AbortSignal.timeout(2 * MINUTE_MS), ...(signal ? [signal] : [])]);
    try {
      const response = await fetch(`${this.#url}/sdcpp/v1/${path}`, { ...post, signal: inTime });
      // As from a proxy in front of it.
      if (response.status > 500) throw new Error(`status ${response.status}`);
      const bytes = await readUpTo(response, MAX_ANSWER_BYTES);
      if (!bytes) throw new Refusal('The result is too large. Ask for a smaller or shorter one.');
      return { status: response.status, value: parseJson(String(bytes)) };
    } catch (error) {
      if (error instanceof Refusal) throw error;
      throw new Unreachable(
        `stable-diffusion.cpp at ${this.#url} cannot be reached (${describeError(error)}). Start sd-server, or mend SDCPP_URL.`,
      );
    }
  }

  #read<T>(shape: z.ZodType<T>, { status, value }: { status: number; value: unknown }): T {
    if (status === 429) throw new Refusal('The queue of stable-diffusion.cpp is full. Try again later.');
    const why = status >= 400 && status !== 404 ? complaint.safeParse(value).data?.error : undefined;
    if (why)
      throw new Refusal(
        `stable-diffusion.cpp refused it (${oneLine(why, 200)}). Try other arguments, such as a smaller size.`,
      );
    const { data } = shape.safeParse(value);
    if (data !== undefined && status < 300) return data;
    throw new Refusal(
      `${this.#url} answered ${status}, and not as stable-diffusion.cpp does. Mend SDCPP_URL, or update sd-server to one with /sdcpp/v1.`,
    );
  }
}
