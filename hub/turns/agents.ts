// One turn, from its briefing to its outcome, on whichever harness the group uses.
import type { Journal } from '../access/journal.ts';
import type { Ending, Turn, Turns } from '../sessions/turn.ts';
import type { AgentSettings, HarnessName } from '../config/agents.ts';
import type { Group } from '../directory/groups.ts';
import type { Model } from '../models/models.ts';
import type { Task, Tasks } from '../queue/tasks.ts';
import { unlessAborted } from '../runtime/abort.ts';
import { Alarm, type Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Health } from '../runtime/health.ts';
import type { Log } from '../runtime/log.ts';
import { formatDuration } from '../runtime/time.ts';
import type { ContextBuilder } from './context.ts';
import type { Harness } from '../harnesses/harness.ts';
import { withoutReasoning } from '../harnesses/reasoning.ts';

export type Outcome =
  | Ending
  /** `restarted` is why the group's agent was replaced first. */
  | { kind: 'answered'; text: string; restarted?: string }
  /** The agent broke, so another attempt may do better. */
  | { kind: 'crashed'; reason: string };

/** Each harness is loaded when a turn first needs it. */
export type HarnessLoaders = Partial<Record<HarnessName, () => Promise<Harness>>>;

export interface TurnRequest {
  task: Task;
  caller: Turn['caller'];
  group: Group;
  model: Model;
  models: Model[];
  /** Aborts with an `Ending` as its reason. */
  signal: AbortSignal;
  onDraft: (text: string) => void;
  onChecklist: (text: string) => void;
  log: Log;
}

interface AgentDeps {
  settings: AgentSettings;
  harnesses: HarnessLoaders;
  contextBuilder: ContextBuilder;
  turns: Turns;
  tasks: Tasks;
  journal: Journal;
  clock: Clock;
}

export class Agents {
  readonly #deps: AgentDeps;
  readonly #loading = new Map<HarnessName, Promise<Harness>>();
  readonly #loaded = new Set<Harness>();
  /** By model, why its last turn failed. An idle hub makes no call to find out more. */
  readonly #lastFailures = new Map<string, string>();

  constructor(deps: AgentDeps) {
    this.#deps = deps;
  }

  async runTurn(request: TurnRequest): Promise<Outcome> {
    const outcome = await this.#run(request);
    if ('reason' in outcome) this.#lastFailures.set(request.model.name, outcome.reason);
    else if (outcome.kind === 'answered' || outcome.kind === 'parked') this.#lastFailures.delete(request.model.name);
    return outcome;
  }

  async #run(request: TurnRequest): Promise<Outcome> {
    const { task, caller, group, model, models, signal, onDraft, onChecklist, log } = request;
    const { settings, contextBuilder, turns, tasks, journal, clock } = this.#deps;
    const earlierCalls = journal.madeBefore(task.id, task.runs);
    const onTaint = (): void => tasks.taint(task.id);
    const turn = turns.begin({
      caller,
      run: task.runs,
      model: model.name,
      maxSteps: settings.maxSteps,
      earlierCalls,
      onTaint,
      onChecklist,
      log,
    });
    const interrupt = (): void => turn.end(signal.reason);
    signal.addEventListener('abort', interrupt);
    if (signal.aborted) interrupt();
    const late = `This took longer than ${formatDuration(settings.turnTimeoutMs)} and timed out, so I stopped. Ask again, or raise AGENT_TIMEOUT.`;
    const deadline = new Alarm(clock, () => turn.end({ kind: 'failed', reason: late }));
    let restarted: string | undefined;
    try {
      const cutOff = earlierCalls.filter(({ run }) => run !== 0);
      // A briefing can take minutes, when a file's workspace needs an image that is still being built.
      const [harness, briefing] = await unlessAborted(
        Promise.all([this.#harness(group.harness ?? settings.harness), contextBuilder.brief(turn, task, cutOff)]),
        turn.signal,
      );
      turn.signal.throwIfAborted();
      const text = await harness.run({
        ...briefing,
        turn,
        group,
        conversationId: task.conversationId,
        model,
        models,
        onReady: () => deadline.set(clock.now() + settings.turnTimeoutMs),
        onRestart: (cause) => (restarted = cause),
        onDraft: (draft) => turn.signal.aborted || onDraft(withoutReasoning(draft)),
      });
      turn.checklist.answered();
      return turn.ending ?? { kind: 'answered', text: withoutReasoning(text), restarted };
    } catch (error) {
      return turn.ending ?? { kind: error instanceof Refusal ? 'failed' : 'crashed', reason: describeError(error) };
    } finally {
      deadline.set(undefined);
      signal.removeEventListener('abort', interrupt);
      turn.end();
    }
  }

  health(): Health[] {
    const failing = [...this.#lastFailures].map(([name, reason]): Health => ({
      name,
      state: 'degraded',
      detail: `its last turn failed. ${reason}`,
    }));
    return [...failing, ...[...this.#loaded].flatMap((harness) => harness.health())];
  }

  async release(groupId: string): Promise<void> {
    await Promise.all([...this.#loaded].map((harness) => harness.release(groupId)));
  }

  async close(): Promise<void> {
    await Promise.all([...this.#loaded].map((harness) => harness.close()));
  }

  async #harness(name: HarnessName): Promise<Harness> {
    const loading = this.#loading.get(name) ?? this.#deps.harnesses[name]?.();
    if (!loading) throw new Refusal(`This hub has no ${name} harness. Set AGENT_HARNESS=opencode.`);
    this.#loading.set(name, loading);
    const harness = await loading;
    this.#loaded.add(harness);
    return harness;
  }
}
