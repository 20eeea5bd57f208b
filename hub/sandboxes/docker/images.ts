// The agents' image is built from agent/ when it is missing or older than those sources. Other images are pulled.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { unlessAborted } from '../../runtime/abort.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Log } from '../../runtime/log.ts';
import { PACKAGE_ROOT } from '../../runtime/package.ts';
import { oneLine } from '../../runtime/text.ts';
import { unlessStatus, type Engine } from './engine.ts';

const CONTEXT = join(PACKAGE_ROOT, 'agent');
/** `NAME DIGEST`. An image that someone has built on top of ours inherits it, but has another name. */
const SOURCE_LABEL = 'hubbub.built-from';
/** Every turn begins with a look at the image, so an engine that has gone silent fails the turn and does not hang it. */
const ANSWER_MS = 30_000;

const progressLine = z.object({
  stream: z.string().optional(),
  errorDetail: z.object({ message: z.string().optional() }).optional(),
  /** Docker has deprecated this one. */
  error: z.string().optional(),
});

export class AgentImage {
  /** Set while the image is being made. */
  progress?: string;
  /** Why the last attempt to make it failed. */
  failure?: string;
  readonly #engine: Engine;
  readonly #log: Log;
  readonly #files = readdirSync(CONTEXT)
    .filter((name) => /^Dockerfile$|(?<!\.test)\.ts$/.test(name))
    .toSorted();
  readonly #source: string;
  readonly #watchers = new Set<(progress: string) => void>();
  readonly #closing = new AbortController();
  #looking?: Promise<string>;

  constructor(engine: Engine, log: Log) {
    this.#engine = engine;
    this.#log = log;
    const digest = this.#files.reduce(
      (sum, name) => sum.update(readFileSync(join(CONTEXT, name))),
      createHash('sha256'),
    );
    this.#source = `${engine.settings.image} ${digest.digest('hex')}`;
  }

  /** The id of the image as it is now, made first if need be. */
  async id(onProgress: (progress: string) => void = () => {}): Promise<string> {
    this.#watchers.add(onProgress);
    if (this.progress) onProgress(this.progress);
    this.#looking ??= this.#ensure().finally(() => (this.#looking = this.progress = undefined));
    return this.#looking.finally(() => this.#watchers.delete(onProgress));
  }

  /** Its id, or `undefined` if it has to be made first. */
  async current(): Promise<string | undefined> {
    const { docker, settings } = this.#engine;
    const inspecting = docker.getImage(settings.image).inspect().catch(unlessStatus(404));
    const image = await unlessAborted(inspecting, AbortSignal.timeout(ANSWER_MS));
    const source = image?.Config.Labels?.[SOURCE_LABEL];
    return source?.startsWith(`${settings.image} `) && source !== this.#source ? undefined : image?.Id;
  }

  close(): void {
    this.#closing.abort();
  }

  async #ensure(): Promise<string> {
    const { docker, settings } = this.#engine;
    this.failure = undefined;
    const found = await this.current();
    if (found) return found;
    const pulled = settings.image.includes('/');
    this.#tell(`${pulled ? 'Pulling' : 'Building'} the agent image ${settings.image}. This takes a few minutes, once.`);
    try {
      await (pulled ? pullImage(this.#engine, settings.image) : this.#build());
    } catch (error) {
      this.failure = pulled
        ? describeError(error)
        : `The agent image could not be built (${describeError(error)}). Check the engine's internet access and disk, or set AGENT_SANDBOX=process.`;
      throw new Refusal(this.failure);
    }
    this.#log.info('system', `The agent image ${settings.image} is ready`);
    return (await docker.getImage(settings.image).inspect()).Id;
  }

  async #build(): Promise<void> {
    const { docker, settings } = this.#engine;
    const stream = await docker.buildImage(
      { context: CONTEXT, src: [...this.#files] },
      { t: settings.image, labels: { [SOURCE_LABEL]: this.#source }, forcerm: true, abortSignal: this.#closing.signal },
    );
    await follow(stream, (line) => {
      const [, step, steps] = /^Step (\d+)\/(\d+)/.exec(line) ?? [];
      if (step) this.#tell(`Building the agent image, once: step ${step} of ${steps}.`);
      this.#log.debug('system', `Build: ${line}`);
    });
  }

  #tell(progress: string): void {
    this.progress = progress;
    this.#log.info('system', progress);
    for (const watcher of this.#watchers) watcher(progress);
  }
}

export async function pullImage({ docker }: Engine, name: string): Promise<void> {
  try {
    await follow(await docker.pull(name), () => {});
  } catch (error) {
    throw new Refusal(
      `The image ${name} could not be pulled (${oneLine(describeError(error), 300)}). Check its name, or run "docker pull" for it yourself.`,
    );
  }
}

/** A build or a pull answers 200, and reports a failure in its stream. */
async function follow(input: NodeJS.ReadableStream, onLine: (line: string) => void): Promise<void> {
  let lastWords = '';
  for await (const json of createInterface({ input })) {
    const { stream = '', errorDetail, error = errorDetail?.message } = progressLine.parse(JSON.parse(json || '{}'));
    if (error) throw new Error([oneLine(error, 200), oneLine(lastWords, 200)].filter(Boolean).join('; '));
    if (stream.trim()) onLine(stream.trim());
    if (!/^\s*(--->|Removing|$)/.test(stream)) lastWords = stream;
  }
}
