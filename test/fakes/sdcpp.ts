// The job API of stable-diffusion.cpp's server, after its examples/server/api.md. A test moves each job on.
import type { ServerResponse } from 'node:http';
import { json, serve } from '../support/serve.ts';

const SHARED = { prompt: 'string', negative_prompt: 'string', width: 'int', height: 'int', seed: 'int' };
const COMMON = { ...SHARED, strength: 'number', init_image: 'image', output_format: 'string', preview: 'string' };
const FIELDS: Record<string, Record<string, string>> = {
  img_gen: { ...COMMON, batch_count: 'int' },
  vid_gen: { ...COMMON, video_frames: 'int', fps: 'int' },
};
/** It is built without WebM. */
const FORMATS: Record<string, string[]> = { img_gen: ['png', 'jpeg'], vid_gen: ['webp', 'avi'] };
const FITS: Record<string, (value: any) => boolean> = {
  string: (value) => typeof value === 'string',
  number: (value) => typeof value === 'number',
  int: Number.isInteger,
  image: (value) => /^(iVBOR|\/9j\/)/.test(value),
};

export class FakeJob {
  status = 'queued';
  result: object | null = null;
  error: object | null = null;
  preview?: object;
  readonly id: string;
  readonly kind: string;
  readonly request: any;

  constructor(id: string, kind: string, request: unknown) {
    this.id = id;
    this.kind = kind;
    this.request = request;
  }

  reach(step: number) {
    this.status = 'generating';
    if (this.request.preview) this.preview = { pass: 0, step, total_steps: 20, b64_json: '' };
  }

  complete(bytes: Buffer) {
    const [b64_json, { output_format }] = [bytes.toString('base64'), this.request];
    this.status = 'completed';
    this.result = { output_format, ...(this.kind === 'img_gen' ? { images: [{ index: 0, b64_json }] } : { b64_json }) };
  }

  fail(message: string, status = 'failed') {
    this.status = status;
    this.error = { code: status === 'failed' ? 'generation_failed' : status, message };
  }
}

export class FakeSdcpp {
  url = '';
  close = async (): Promise<unknown> => undefined;
  modes = ['img_gen', 'vid_gen'];
  maxQueue = 64;
  /** Emptied, it has restarted. */
  jobs: FakeJob[] = [];
  #made = 0;

  static async start() {
    const fake = new FakeSdcpp();
    const handle = (route: string, response: ServerResponse, body: Buffer) =>
      json(response, ...fake.#answer(route, body));
    return Object.assign(
      fake,
      await serve(({ method, url }, response, body) => handle(`${method} ${url}`, response, body)),
    );
  }

  #answer(route: string, body: Buffer): [number, object] {
    if (route === 'GET /sdcpp/v1/capabilities') return [200, this.#capabilities()];
    const [, kind] = /^POST \/sdcpp\/v1\/(img_gen|vid_gen)$/.exec(route) ?? [];
    if (kind) return this.#submit(kind, JSON.parse(String(body)));
    const [, polled, cancelled] =
      /^GET \/sdcpp\/v1\/jobs\/([\w-]+)$|^POST \/sdcpp\/v1\/jobs\/([\w-]+)\/cancel$/.exec(route) ?? [];
    const job = this.jobs.find(({ id }) => id === (polled ?? cancelled));
    if (!job) return [404, { error: 'job not found' }];
    if (cancelled && !job.result && !job.error) job.fail('job cancelled by client', 'cancelled');
    const { id, status, result, error, preview } = job;
    const queue_position = this.jobs.filter((each) => each.status === 'queued').indexOf(job) + 1;
    return [200, { id, kind: job.kind, status, queue_position, result, error, preview }];
  }

  #submit(kind: string, request: Record<string, any>): [number, object] {
    if (!this.modes.includes(kind)) return [400, { error: `loaded model does not support ${kind}` }];
    const fits = Object.entries(request).every(([name, value]) => FITS[FIELDS[kind]![name] ?? '']?.(value));
    if (!fits || !request.prompt) return [400, { error: 'invalid generation parameters' }];
    if (!FORMATS[kind]!.includes(request.output_format ?? (kind === 'img_gen' ? 'png' : 'webm')))
      return [400, { error: 'invalid output_format' }];
    if (this.jobs.filter(({ result, error }) => !result && !error).length >= this.maxQueue)
      return [429, { error: 'job queue is full' }];
    const id = `job_${++this.#made}`;
    this.jobs.push(new FakeJob(id, kind, request));
    return [202, { id, kind, status: 'queued', poll_url: `/sdcpp/v1/jobs/${id}` }];
  }

  #capabilities() {
    const byMode = (value: (mode: string) => unknown) =>
      Object.fromEntries(this.modes.map((mode) => [mode, value(mode)]));
    return {
      supported_modes: this.modes,
      defaults_by_mode: byMode((mode) => ({
        width: 512,
        height: 512,
        seed: 42,
        ...(mode === 'vid_gen' && { video_frames: 1, fps: 16 }),
      })),
      output_formats_by_mode: byMode((mode) => FORMATS[mode]),
      features_by_mode: byMode(() => ({
        init_image: true,
        cancel_queued: true,
        cancel_generating: true,
        preview: true,
      })),
    };
  }
}
