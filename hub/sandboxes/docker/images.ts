// An agent's image is built from agent/ when it is missing or older than those sources. Other images are pulled.
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { imageVariable, NO_OWN_IMAGE, shippedImage, type Runtime, type ShippedImage } from '../../config/images.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Log } from '../../runtime/log.ts';
import { oneLine } from '../../runtime/text.ts';
import { unlessStatus, type Engine } from './engine.ts';
import { recipeOf, type Recipe } from './recipes.ts';

/** `NAME DIGEST`. An image that someone has built on top of ours inherits it, but has another name. */
const SOURCE_LABEL = 'hubbub.built-from';
/** Inherited too, and so it tells what such an image runs. */
const RUNTIME_LABEL = 'hubbub.runtime';
/** Every turn begins with a look at the image, so an engine that has gone silent fails the turn and does not hang it. */
const ANSWER_MS = 30_000;

const progressLine = z.object({
  stream: z.string().optional(),
  errorDetail: z.object({ message: z.string().optional() }).optional(),
  /** Docker has deprecated this one. */
  error: z.string().optional(),
});

interface ImageDeps {
  engine: Engine;
  log: Pick<Log, 'info' | 'debug'>;
  closing: AbortSignal;
  /** What a runtime's image is built on. */
  base?: AgentImage;
}

export class Images {
  readonly #deps: ImageDeps;
  readonly #images = new Map<Runtime, AgentImage>();
  readonly #closing = new AbortController();

  constructor(engine: Engine, log: ImageDeps['log']) {
    const deps = { engine, log, closing: this.#closing.signal };
    this.#deps = { ...deps, base: new AgentImage('base', shippedImage('base'), deps) };
  }

  /** The one that the settings name. */
  of(runtime: Runtime): AgentImage {
    const name = this.#deps.engine.settings.images[runtime];
    if (!name) throw new Refusal(NO_OWN_IMAGE);
    const image = this.#images.get(runtime) ?? this.named(runtime, name);
    this.#images.set(runtime, image);
    return image;
  }

  named(kind: Runtime | ShippedImage, name: string): AgentImage {
    return new AgentImage(kind, name, { ...this.#deps, base: kind === 'base' ? undefined : this.#deps.base });
  }

  close(): void {
    this.#closing.abort();
  }
}

export class AgentImage {
  readonly name: string;
  /** Set while the image is being made. */
  progress?: string;
  /** Why the last attempt to make it failed. */
  failure?: string;
  readonly #kind: Runtime | ShippedImage;
  /** Unset for the owner's own agent. */
  readonly #recipe?: Recipe;
  readonly #deps: ImageDeps;
  readonly #watchers = new Set<(progress: string) => void>();
  #looking?: Promise<string>;

  constructor(kind: Runtime | ShippedImage, name: string, deps: ImageDeps) {
    this.name = name;
    this.#kind = kind;
    this.#recipe = kind === 'acp' ? undefined : recipeOf(kind);
    this.#deps = deps;
  }

  /** The id of the image as it is now, made first if need be. */
  async id(onProgress: (progress: string) => void = () => {}): Promise<string> {
    this.#watchers.add(onProgress);
    if (this.progress) onProgress(this.progress);
    this.#looking ??= this.#ensure().finally(() => (this.#looking = this.progress = undefined));
    return this.#looking.finally(() => this.#watchers.delete(onProgress));
  }

  /** Its id, or `undefined` if it has to be made first. Refuses one that the hub cannot make or use. */
  async current(): Promise<string | undefined> {
    const [{ name }, kind] = [this, this.#kind];
    const inspecting = this.#deps.engine.docker.getImage(name).inspect().catch(unlessStatus(404));
    const image = await unlessAborted(inspecting, AbortSignal.timeout(ANSWER_MS));
    if (!image && kind === 'claude-code' && !this.#isPulled() && !(await this.#hasEarlierVersion())) {
      const command = `hubbub image build ${kind}${name === shippedImage(kind) ? '' : ` --tag ${name}`}`;
      throw new Refusal(`Claude Code is proprietary, so the owner builds its image: run "${command}".`);
    }
    if (!image && kind === 'acp' && !this.#isPulled())
      throw new Refusal(`The engine has no image ${name}. Build it, or mend ${imageVariable(kind)}.`);
    const { [SOURCE_LABEL]: source, [RUNTIME_LABEL]: runs = 'base' } = image?.Config.Labels ?? {};
    if (kind !== 'acp' && kind !== 'base' && runs !== 'base' && runs !== kind)
      throw new Refusal(`The image ${name} runs ${runs}, not ${kind}. Mend AGENT_IMAGE or ${imageVariable(kind)}.`);
    const outdated = this.#recipe && source?.startsWith(`${name} `) && source !== `${name} ${this.#recipe.digest}`;
    return outdated ? undefined : image?.Id;
  }

  /** Builds it, whatever is there. */
  async build(): Promise<void> {
    if (!this.#recipe) throw new Error('it has no recipe');
    const { engine, log, closing, base } = this.#deps;
    const { context, files, args, digest } = this.#recipe;
    await base?.id((progress) => this.#show(progress));
    const labels = { [SOURCE_LABEL]: `${this.name} ${digest}`, [RUNTIME_LABEL]: this.#kind };
    const stream = await engine.docker.buildImage(
      { context, src: [...files] },
      { t: this.name, buildargs: args, labels, forcerm: true, abortSignal: closing },
    );
    await follow(stream, (line) => {
      const [, step, steps] = /^Step (\d+)\/(\d+)/.exec(line) ?? [];
      if (step) this.#tell(`Building the ${this.#title()}, once: step ${step} of ${steps}.`);
      log.debug('system', `Build: ${line}`);
    });
  }

  /** A shipped image has the hub's version in its name. One of before an upgrade shows that the owner has accepted its terms. */
  async #hasEarlierVersion(): Promise<boolean> {
    if (this.#kind === 'acp' || this.name !== shippedImage(this.#kind)) return false;
    const filters = { reference: [this.name.replace(/:.*/, '')], label: [`${RUNTIME_LABEL}=${this.#kind}`] };
    const listing = this.#deps.engine.docker.listImages({ filters });
    return (await unlessAborted(listing, AbortSignal.timeout(ANSWER_MS))).length > 0;
  }

  #isPulled(): boolean {
    return this.name.includes('/');
  }

  #title(): string {
    return this.#kind === 'base' ? 'base image' : 'agent image';
  }

  async #ensure(): Promise<string> {
    this.failure = undefined;
    try {
      return (await this.current()) ?? (await this.#make());
    } catch (error) {
      if (error instanceof Refusal) this.failure = error.message;
      throw error;
    }
  }

  async #make(): Promise<string> {
    const { engine, log } = this.#deps;
    const verb = this.#isPulled() ? 'Pulling' : 'Building';
    this.#tell(`${verb} the ${this.#title()} ${this.name}. This takes a few minutes, once.`);
    try {
      if (this.#isPulled()) await pullImage(engine, this.name);
      // A registry's copy may be outdated too, and would be pulled again for every turn.
      if (!this.#isPulled() || !(await this.current())) await this.build();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      throw new Refusal(
        `The agent image could not be built (${describeError(error)}). Check the engine's internet access and disk, or set AGENT_SANDBOX=process.`,
      );
    }
    if (this.#kind !== 'base') log.info('system', `The agent image ${this.name} is ready`);
    return (await engine.docker.getImage(this.name).inspect()).Id;
  }

  #tell(progress: string): void {
    this.#deps.log.info('system', progress);
    this.#show(progress);
  }

  #show(progress: string): void {
    this.progress = progress;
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
