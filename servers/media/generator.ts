// Follows each generation to its end. One for a chat is stored, so it outlasts its turn and a restart of the hub.
import type { Activity } from '../../hub/channels/channel.ts';
import type { ToolContext, ToolOutput } from '../../hub/gateway/builtin.ts';
import type { Generation } from '../../hub/queue/generations.ts';
import type { Task } from '../../hub/queue/tasks.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { platformOf } from '../../hub/runtime/address.ts';
import { MINUTE_MS, SECOND_MS, sleep, waitAtMost } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { handOver, type MadeFile } from '../made-file.ts';
import type { GenerateInput } from './arguments.ts';
import { converted, transcoded } from './convert.ts';
import type { MediaDeps } from './deps.ts';
import { requestFor } from './generation-request.ts';
import { Sdcpp, Unreachable, type Job, type Kind } from './sdcpp.ts';

/** After this the turn goes on, so that the chat is free while a clip takes its hour. */
const TURN_WAITS_MS = 30 * SECOND_MS;
const POLL_MS = { first: 100, most: 2 * SECOND_MS };
const MAX_OUTAGE_MS = 15 * MINUTE_MS;
/** A job that the server loses more often may be what crashes it. */
const MAX_RESUBMITS = 1;
const MAX_OPEN_A_GROUP = 4;
const CANCELLED = new Refusal('It was cancelled.');

type Order = Pick<Generation, 'kind' | 'request' | 'job'> & { chat?: string };

interface Listener {
  /** Aborted with `CANCELLED`, it cancels the job. For any other reason the job goes on. */
  signal: AbortSignal;
  progress(text: string): void;
  resubmitted?(job: string): void;
}

interface Watch {
  controller: AbortController;
  /** Its call still waits, and will tell the model of a failure. */
  awaited: boolean;
  outcome?: ToolOutput | Refusal;
}

export class Generator {
  readonly #deps: MediaDeps;
  readonly #sdcpp: Sdcpp;
  readonly #watches = new Map<number, { watch: Watch; done: Promise<void> }>();
  #closed = false;

  constructor(deps: MediaDeps, url: string) {
    this.#deps = deps;
    this.#sdcpp = new Sdcpp(url);
    const { generations, tasks } = deps;
    generations.on('cancelled', (id) => this.#watches.get(id)?.watch.controller.abort(CANCELLED));
    tasks.on('ended', (task) => this.#cancelIfStopped(task));
    for (const generation of generations.open()) void this.#watch(generation, false).done;
  }

  async generate(kind: Kind, input: GenerateInput, context: ToolContext): Promise<ToolOutput> {
    const { generations, tasks, clock } = this.#deps;
    const { caller, signal } = context;
    const { chat, groupId, taskId } = caller;
    if (generations.open(groupId).length >= MAX_OPEN_A_GROUP)
      throw new Refusal(`${MAX_OPEN_A_GROUP} images or clips are under way. Wait for them, or cancel them with /stop.`);
    const mode = await this.#sdcpp.mode(kind, signal);
    const image = input.image
      ? await converted(this.#deps, { source: input.image, format: 'png' }, context)
      : undefined;
    const request = requestFor(kind, input, mode, image);
    const order = { kind, request, job: await this.#sdcpp.submit(kind, request) };
    this.#deps.usage.recordUnpriced(`sdcpp/${kind}`, caller, context.turn?.source);
    if (chat === undefined) return this.#forClient(order, context);

    const { watch, done } = this.#watch(generations.add({ ...order, groupId, chat, taskId }), true);
    this.#cancelIfStopped(tasks.get(taskId ?? 0));
    await unlessAborted(waitAtMost(clock, TURN_WAITS_MS, done), signal).finally(() => (watch.awaited = false));
    if (watch.outcome instanceof Refusal) throw watch.outcome;
    const text = `The ${kind} is being made, and the hub will send it to the chat. Do not call again. /stop cancels it.`;
    return watch.outcome ?? { text, data: { pending: true } };
  }

  /** The jobs go on at their server, and the next start takes them up. */
  async close(): Promise<void> {
    this.#closed = true;
    const all = [...this.#watches.values()];
    for (const { watch } of all) watch.controller.abort();
    await Promise.all(all.map(({ done }) => done));
  }

  /** There is no chat to deliver to later, so the call stays open, and giving it up cancels the job. */
  async #forClient(order: Order, { caller, signal, progress }: ToolContext): Promise<ToolOutput> {
    const controller = new AbortController();
    const cancel = (): void => controller.abort(CANCELLED);
    signal.addEventListener('abort', cancel);
    if (signal.aborted) cancel();
    return handOver(this.#deps, caller, await this.#result(order, { signal: controller.signal, progress }));
  }

  #cancelIfStopped(task: Task | undefined): void {
    const { generations } = this.#deps;
    if (task?.state !== 'stopped') return;
    for (const { id, taskId } of generations.open(task.groupId)) if (taskId === task.id) generations.cancel(id);
  }

  #watch(generation: Generation, awaited: boolean): { watch: Watch; done: Promise<void> } {
    const watch = { controller: new AbortController(), awaited };
    if (this.#closed) watch.controller.abort();
    const done = this.#deliver(generation, watch)
      // The row is still there, as on a full disk, so the next start tries again.
      .catch((error: unknown) => this.#deps.log.error('output', `A generation is held up: ${describeError(error)}`))
      .finally(() => this.#watches.delete(generation.id));
    this.#watches.set(generation.id, { watch, done });
    return { watch, done };
  }

  async #deliver(generation: Generation, watch: Watch): Promise<void> {
    const { store, generations, messenger, channels, tasks } = this.#deps;
    const { id, kind, taskId } = generation;
    const { signal } = watch.controller;
    const watched = !tasks.get(taskId ?? 0)?.unattended;
    let activity: Activity | undefined;
    const progress = (text: string): void => {
      const chat = watched ? this.#chatOf(generation) : undefined;
      if (chat) activity ??= channels.get(platformOf(chat))?.activity?.(chat, taskId ?? 0);
      activity?.checklist?.(text);
    };
    /** At most one ending is told, and none once it is cancelled. */
    const end = <T>(tell: (chat: string) => T): T | undefined =>
      store.transaction(() => {
        const chat = this.#chatOf(generation);
        return generations.remove(id) && chat ? tell(chat) : undefined;
      });
    try {
      const file = await this.#result(generation, {
        signal,
        progress,
        resubmitted: (job) => generations.setJob(id, job),
      });
      watch.outcome = end((chat) => handOver(this.#deps, { chat, taskId }, file));
      activity?.checklist?.(`The ${kind} is ready.`);
    } catch (error) {
      if (signal.aborted && signal.reason !== CANCELLED) return;
      const why = describeError(signal.aborted ? CANCELLED : error);
      watch.outcome = new Refusal(`The ${kind} was not made. ${why}`);
      const note = watch.outcome.message;
      end((chat) => watch.awaited || messenger.send(chat, { note }, { taskId }));
      activity?.checklist?.(`The ${kind} was not made.`);
    } finally {
      await activity?.end();
    }
  }

  /** Its chat may have passed to another group since, as when somebody joins a private one. */
  #chatOf({ chat, groupId }: Generation): string | undefined {
    const { directory } = this.#deps;
    return directory.groupOf(chat)?.id === groupId ? chat : directory.homeOf(groupId);
  }

  async #result(order: Order, listener: Listener): Promise<MadeFile> {
    const { result } = await this.#completed(order, listener);
    const bytes = Buffer.from(result?.images?.[0]?.b64_json ?? result?.b64_json ?? '', 'base64');
    if (bytes.length === 0) throw new Refusal('stable-diffusion.cpp gave an empty result. Its log tells why.');
    if (order.kind === 'image') return { name: 'image.png', mime: 'image/png', bytes };
    return transcoded(
      this.#deps,
      { name: 'clip', bytes },
      { format: 'mp4', chat: order.chat, signal: listener.signal },
    );
  }

  async #completed({ kind, request, job: first }: Order, listener: Listener): Promise<Job> {
    const { clock } = this.#deps;
    const { signal } = listener;
    const startedAt = clock.now();
    let [id, reachedAt, resubmits] = [first, startedAt, 0];
    for (let waitMs = POLL_MS.first; !signal.aborted; waitMs = Math.min(2 * waitMs, POLL_MS.most)) {
      try {
        const job = await this.#sdcpp.job(id, signal);
        reachedAt = clock.now();
        if (job?.status === 'completed') return job;
        if (job?.status === 'failed' || job?.status === 'cancelled')
          throw new Refusal(
            `stable-diffusion.cpp says: ${oneLine(job.error?.message ?? job.status, 200)}. Its log tells more.`,
          );
        if (job) listener.progress(progressOf(kind, job, reachedAt - startedAt));
        else if (resubmits >= MAX_RESUBMITS)
          throw new Refusal(
            'stable-diffusion.cpp has lost the job twice. It may run out of memory: try a smaller size.',
          );
        else {
          id = await this.#sdcpp.submit(kind, request);
          resubmits++;
          listener.resubmitted?.(id);
        }
      } catch (error) {
        if (!signal.aborted && !(error instanceof Unreachable && clock.now() - reachedAt < MAX_OUTAGE_MS)) throw error;
      }
      await sleep(clock, waitMs, signal);
    }
    if (signal.reason === CANCELLED) await this.#sdcpp.cancel(id);
    throw signal.reason;
  }
}

function progressOf(kind: Kind, { status, queue_position: place, preview }: Job, elapsedMs: number): string {
  if (status === 'queued') return `The ${kind} is waiting${place ? `, as number ${place} in the queue` : ''}.`;
  const step = preview?.total_steps ? `, step ${preview.step} of ${preview.total_steps}` : '';
  const minutes = elapsedMs >= MINUTE_MS ? `, ${Math.floor(elapsedMs / MINUTE_MS)} min so far` : '';
  return `Making the ${kind}${step}${minutes}.`;
}
