// One attempt at a task, from its rights to its outcome: the approved call if it has one, then a turn, then another if
// the provider is down or a background task has run out of time. `finisher.ts` stores what comes of it.
import type { Journal } from '../access/journal.ts';
import type { Rights } from '../access/rights.ts';
import type { Questions } from '../approvals/questions.ts';
import type { Activity, Channels } from '../channels/channel.ts';
import type { AgentSettings } from '../config/agents.ts';
import { defused, tagged, type Prompts } from '../config/prompts.ts';
import type { Groups } from '../directory/groups.ts';
import type { Catalog } from '../gateway/catalog.ts';
import type { Gateway } from '../gateway/gateway.ts';
import { storedResult } from '../gateway/results.ts';
import { textOf } from '../gateway/upstream.ts';
import type { Harnesses } from '../harnesses/harnesses.ts';
import { withoutReasoning } from '../harnesses/reasoning.ts';
import { withoutProviderWords } from '../models/failures.ts';
import type { Budgets } from '../models/budgets.ts';
import type { Model, Models } from '../models/models.ts';
import type { Task, Tasks } from '../queue/tasks.ts';
import { unlessAborted } from '../runtime/abort.ts';
import { platformOf } from '../runtime/address.ts';
import { Alarm, backoffMs, MINUTE_MS, sleep, type Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Health } from '../runtime/health.ts';
import type { Log } from '../runtime/log.ts';
import { excerpt, oneLine, shorten } from '../runtime/text.ts';
import { formatDuration } from '../runtime/time.ts';
import type { AgentSession } from '../sessions/session.ts';
import type { Sessions } from '../sessions/sessions.ts';
import type { Ending, ToolStep, Turn } from '../sessions/turn.ts';
import type { ContextBuilder, Past } from './context.ts';
import { Steering, type SteeringDeps } from './steering.ts';

const MAX_OUTCOME_CHARS = 40_000;
/** A background task gets this many times a turn's steps. */
const BACKGROUND_STEPS = 4;
/** For a background task's report, once its own time or steps are used up. */
const LAST_WORDS = { timeoutMs: 2 * MINUTE_MS, maxSteps: 3, noTools: 'The time is up. Write your report now.' };

export type Outcome =
  | Ending
  /** `restarted` is why the group's agent was replaced first, and `unfinished` why the answer is only what it had. */
  | { kind: 'answered'; text: string; restarted?: string; unfinished?: string }
  /** The agent broke, so another attempt may do better. */
  | { kind: 'crashed'; reason: string };

interface Attempt {
  task: Task;
  session: AgentSession;
  past?: Past;
  /** The call that was approved, which the task's prompt tells of. */
  approved?: ToolStep;
  limits: { timeoutMs: number; maxSteps: number; noTools?: string };
  activity?: Activity;
  /** Aborts with an `Ending` as its reason. */
  signal: AbortSignal;
}

interface RunnerDeps extends SteeringDeps {
  settings: AgentSettings;
  tasks: Tasks;
  sessions: Sessions;
  groups: Groups;
  rights: Rights;
  questions: Questions;
  journal: Journal;
  catalog: Catalog;
  gateway: Gateway;
  models: Models;
  budgets: Budgets;
  harnesses: Harnesses;
  contextBuilder: ContextBuilder;
  channels: Channels;
  prompts: Prompts;
  clock: Clock;
  log: Log;
}

export class Runner {
  readonly #deps: RunnerDeps;
  /** By model, why its last turn failed. An idle hub makes no call to find out more. */
  readonly #lastFailures = new Map<string, string>();

  constructor(deps: RunnerDeps) {
    this.#deps = deps;
  }

  /** It never rejects. `signal` aborts with an `Ending` as its reason. */
  async run(task: Task, signal: AbortSignal): Promise<Outcome> {
    const { settings, sessions, channels, clock } = this.#deps;
    const background = task.backgroundId !== undefined;
    const limits = background
      ? { timeoutMs: settings.backgroundTimeoutMs, maxSteps: settings.maxSteps * BACKGROUND_STEPS }
      : { timeoutMs: settings.turnTimeoutMs, maxSteps: settings.maxSteps };
    const watched = !task.unattended && !background && task.kind !== 'run';
    let activity: Activity | undefined;
    try {
      activity = watched ? channels.get(platformOf(task.chat))?.activity?.(task.chat, task.id) : undefined;
      // What broke the agent last time may need a moment to pass.
      if (task.result) await sleep(clock, backoffMs(task.failures) / 2, signal);
      const attempt = { task, session: sessions.open(task), past: this.#pastOf(task), limits, activity, signal };
      return await this.#turns(await this.#withApprovedCall(attempt));
    } catch (error) {
      return outcomeOf(error);
    } finally {
      await activity?.end();
    }
  }

  health(): Health[] {
    return [...this.#lastFailures].map(([name, reason]) => {
      return { name, state: 'degraded', detail: `its last turn failed. ${reason}` };
    });
  }

  /** The tasks that parked on the way to this one, and what they had learnt. */
  #pastOf(task: Task): Past | undefined {
    const { tasks, questions, sessions } = this.#deps;
    const parkedBefore = ({ questionId = 0 }: Task): Task | undefined =>
      questionId ? tasks.get(questions.get(questionId)?.taskId ?? 0) : undefined;
    const chain: Task[] = [];
    for (let parked = parkedBefore(task); parked; parked = parkedBefore(parked)) chain.unshift(parked);
    const last = chain.at(-1);
    return last && { tasks: chain, steps: [], ...sessions.learntBy(last.id) };
  }

  /** Makes the call that was approved, unless an earlier attempt did, and puts its outcome into the task's prompt. */
  async #withApprovedCall(attempt: Attempt): Promise<Attempt> {
    const { questions, journal, catalog, gateway, sessions, prompts } = this.#deps;
    const { task, session, signal } = attempt;
    const { call, answer = 'no', decidedBy } = (task.questionId && questions.get(task.questionId)) || {};
    if (!call || answer === 'no' || signal.aborted) return attempt;
    const made = journal.ofTask(task.id).find(({ run }) => run === 0);
    const result = made
      ? storedResult(journal, made)
      : await gateway.callApproved(this.#caller(attempt), call, { signal }, decidedBy);
    const tool = catalog.find(call.tool)?.tool;
    const outside = tool?.outside ?? true;
    sessions.label(session, task.id, { outside, private: !tool?.public });
    const text = `${result.isError ? 'It failed: ' : ''}${excerpt(textOf(result), MAX_OUTCOME_CHARS)}`;
    const outcome = outside ? tagged('outside-data', { from: call.tool }, text) : defused(text);
    const args = defused(shorten(JSON.stringify(call.args), 1000));
    return {
      ...attempt,
      task: { ...task, prompt: prompts.render('approved', { tool: call.tool, args, outcome }) },
      approved: { tool: call.tool, args: call.args, result: outcome },
    };
  }

  /** The task's rights as they are now. */
  #caller({ task, session }: Attempt): Turn['caller'] {
    const { id, principal, groupId, byEmail, chat } = task;
    const labels = { tainted: session.outside, private: session.private };
    const caller = this.#deps.rights.caller({ via: 'agent', principal, groupId, byEmail, ...labels });
    if (!caller)
      throw new Refusal('The person or token that asked for this is no longer known to the hub, so it was not done.');
    return { ...caller, chat, taskId: id };
  }

  async #turns(first: Attempt): Promise<Outcome> {
    const { tasks, groups, models, budgets, log } = this.#deps;
    let attempt = first;
    const group = groups.named(first.task.groupId);
    let [model, fallback] = models.permitted(group, first.task, first.task.model);
    const over = budgets.refusal(group);
    if (over) throw new Refusal(over);
    let { outcome, steps } = await this.#turn(attempt, model);
    if (outcome.kind === 'provider-down' && fallback) {
      log.warn('llm', `${this.#forOwner(first.task, outcome.reason)} Using ${fallback.name}.`, { task: first.task.id });
      attempt = { ...attempt, task: tasks.begin(attempt.task) };
      model = fallback;
      ({ outcome, steps } = await this.#turn(attempt, model));
    }
    if (outcome.kind !== 'exhausted' || attempt.task.backgroundId === undefined) return outcome;
    return this.#lastWords(attempt, model, steps, outcome.reason);
  }

  /** A background task that is cut short reports what it has: in its model's words, or else from the records. */
  async #lastWords(attempt: Attempt, model: Model, steps: ToolStep[], unfinished: string): Promise<Outcome> {
    const { prompts } = this.#deps;
    const { task, session, signal } = attempt;
    const past = { tasks: [...(attempt.past?.tasks ?? []), task], steps, cacheId: session.cursor?.cacheId };
    const reporting: Task = { ...task, kind: 'resume', prompt: prompts.render('deadline') };
    const { outcome } = await this.#turn({ task: reporting, session, past, limits: LAST_WORDS, signal }, model);
    if (outcome.kind === 'answered' && outcome.text) return { ...outcome, unfinished };
    if (signal.aborted) return outcome;
    const lines = steps.slice(-10).map(({ tool, result }) => `- ${tool}: ${oneLine(result, 300)}`);
    return {
      kind: 'failed',
      reason: [unfinished, ...(lines.length > 0 ? ['Its last results:'] : []), ...lines].join('\n'),
    };
  }

  async #turn(attempt: Attempt, model: Model): Promise<{ outcome: Outcome; steps: ToolStep[] }> {
    const { sessions, journal } = this.#deps;
    const { task, session, past, approved, limits, activity, signal } = attempt;
    const earlierCalls = journal.madeBefore(task.id, task.runs);
    const turn = sessions.begin({
      ...limits,
      session,
      caller: this.#caller(attempt),
      run: task.runs,
      model: model.name,
      source: task.source,
      earlierCalls,
      steps: [...(past?.steps ?? []), ...(approved ? [approved] : [])],
      goesOn: task.scheduleId !== undefined,
      isSteered: (): boolean => steering.unread().length > 0,
      onChecklist: (text) => activity?.checklist?.(text),
      log: this.#deps.log.with({ task: task.id }, { withoutContent: this.#deps.groups.isPrivate(task.groupId) }),
    });
    const deadline = new Alarm(this.#deps.clock, () => turn.end({ kind: 'exhausted', reason: tooLate(attempt) }));
    const startClock = (): void => deadline.set(this.#deps.clock.now() + limits.timeoutMs);
    const steering = new Steering(this.#deps, task, turn, startClock);
    const interrupt = (): void => turn.end(signal.reason);
    signal.addEventListener('abort', interrupt);
    if (signal.aborted) interrupt();
    let outcome: Outcome;
    try {
      outcome = await this.#converse(attempt, turn, model, steering, startClock);
    } catch (error) {
      outcome = outcomeOf(error);
    }
    outcome = turn.ending ?? outcome;
    // A model that keeps asking for the call still gets its question put.
    if (outcome.kind === 'exhausted' && turn.deferred)
      outcome = { kind: 'parked', asking: turn.deferred, steps: turn.steps };
    deadline.set(undefined);
    signal.removeEventListener('abort', interrupt);
    turn.end();
    if ('reason' in outcome) this.#lastFailures.set(model.name, this.#forOwner(task, outcome.reason));
    else if (outcome.kind === 'answered' || outcome.kind === 'parked') this.#lastFailures.delete(model.name);
    return { outcome, steps: turn.steps };
  }

  #forOwner({ groupId }: Task, reason: string): string {
    return this.#deps.groups.isPrivate(groupId) ? withoutProviderWords(reason) : reason;
  }

  /** Puts the context together, and has the group's harness run the turn. */
  async #converse(attempt: Attempt, turn: Turn, model: Model, steers: Steering, onReady: () => void): Promise<Outcome> {
    const { settings, groups, tasks, models, harnesses, contextBuilder } = this.#deps;
    const { task, past, activity } = attempt;
    const group = groups.named(task.groupId);
    turn.signal.throwIfAborted();
    steers.joinWaiting();
    // A context can take minutes, when a file's workspace needs an image that is still being built.
    const [harness, context] = await unlessAborted(
      Promise.all([harnesses.load(group.harness ?? settings.harness), contextBuilder.build(turn, task, past)]),
      turn.signal,
    );
    turn.signal.throwIfAborted();
    // With those of its schedules and hooks, so that one agent serves all of a group's turns.
    const others = models.usable(tasks.modelsOf(group.id)).filter((each) => !models.unfit(group, each.name));
    const all = [...models.of(group), ...others, model];
    let restarted: string | undefined;
    const text = await harness.run({
      ...context,
      turn,
      group,
      model,
      models: [...new Map(all.map((each) => [each.name, each])).values()],
      steers,
      onReady,
      onRestart: (cause) => (restarted = cause),
      onDraft: (draft) => turn.signal.aborted || activity?.draft?.(withoutReasoning(draft)),
    });
    turn.checklist.answered();
    const answer = withoutReasoning(text);
    if (turn.deferred) return { kind: 'parked', asking: turn.deferred, steps: turn.steps, answer };
    return { kind: 'answered', text: answer, restarted };
  }
}

function outcomeOf(error: unknown): Outcome {
  return { kind: error instanceof Refusal ? 'failed' : 'crashed', reason: describeError(error) };
}

function tooLate({ task, limits }: Attempt): string {
  const limit = formatDuration(limits.timeoutMs);
  return task.backgroundId === undefined
    ? `This took longer than ${limit} and timed out, so I stopped. Ask again, or raise AGENT_TIMEOUT.`
    : `It was stopped at its deadline of ${limit} (BACKGROUND_TIMEOUT).`;
}
