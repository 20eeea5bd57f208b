// One attempt at a task: its rights as they are now, an approved call if it has one, then a turn.
import type { Journal } from '../access/journal.ts';
import type { Questions } from '../approvals/questions.ts';
import type { Rights } from '../access/rights.ts';
import type { Turn } from '../sessions/turn.ts';
import type { Agents, Outcome } from './agents.ts';
import type { Activity, Channels } from '../channels/channel.ts';
import { defused, tagged, type Prompts } from '../config/prompts.ts';
import type { Groups } from '../directory/groups.ts';
import type { Catalog } from '../gateway/catalog.ts';
import type { Gateway } from '../gateway/gateway.ts';
import { storedResult } from '../gateway/results.ts';
import { textOf } from '../gateway/upstream.ts';
import type { Models } from '../models/models.ts';
import type { Task, Tasks } from '../queue/tasks.ts';
import { platformOf } from '../runtime/address.ts';
import { backoffMs, sleep, type Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { shorten } from '../runtime/text.ts';

const MAX_OUTCOME_CHARS = 40_000;

interface RunnerDeps {
  tasks: Tasks;
  groups: Groups;
  rights: Rights;
  questions: Questions;
  journal: Journal;
  catalog: Catalog;
  gateway: Gateway;
  models: Models;
  agents: Agents;
  channels: Channels;
  prompts: Prompts;
  clock: Clock;
  log: Log;
}

export class TaskRunner {
  readonly #deps: RunnerDeps;

  constructor(deps: RunnerDeps) {
    this.#deps = deps;
  }

  /** It never rejects. `signal` aborts with an `Ending` as its reason. */
  async run(task: Task, signal: AbortSignal): Promise<Outcome> {
    const { channels, clock } = this.#deps;
    const watched = !task.unattended && task.kind !== 'run';
    const activity = watched ? channels.get(platformOf(task.chat))?.activity?.(task.chat, task.id) : undefined;
    try {
      // What broke the agent last time may need a moment to pass.
      if (task.result) await sleep(clock, backoffMs(task.failures) / 2, signal);
      return await this.#turns(this.#withJob(await this.#withApprovedCall(task, signal)), signal, activity);
    } catch (error) {
      return { kind: error instanceof Refusal ? 'failed' : 'crashed', reason: describeError(error) };
    } finally {
      await activity?.end();
    }
  }

  /** A turn with the group's model and, if its provider is down, another with the fallback. */
  async #turns(first: Task, signal: AbortSignal, activity: Activity | undefined): Promise<Outcome> {
    const { tasks, groups, agents } = this.#deps;
    const log = this.#deps.log.with({ task: first.id });
    const group = groups.named(first.groupId);
    const models = this.#deps.models.of(group);
    const over = this.#deps.models.overBudget(group.id);
    if (over) throw new Refusal(over);
    const onDraft = (text: string): void => activity?.draft?.(text);
    const onChecklist = (text: string): void => activity?.checklist?.(text);
    const [model, fallback] = models;
    const request = { group, models, signal, onDraft, onChecklist, log };
    const outcome = await agents.runTurn({ ...request, task: first, caller: this.#caller(first), model });
    if (outcome.kind !== 'provider-down' || !fallback) return outcome;
    log.warn('llm', `${outcome.reason} Using ${fallback.name}.`);
    const task = tasks.begin(first);
    return agents.runTurn({ ...request, task, caller: this.#caller(task), model: fallback });
  }

  #caller({ id, principal, groupId, byEmail, chat }: Task): Turn['caller'] {
    const tainted = this.#deps.tasks.get(id)?.tainted;
    const caller = this.#deps.rights.caller({ via: 'agent', principal, groupId, byEmail, tainted });
    if (!caller)
      throw new Refusal('The person or token that asked for this is no longer known to the hub, so it was not done.');
    return { ...caller, chat, taskId: id };
  }

  /** The prompt of a schedule, an event or a client's job is in no transcript, so a resumed turn gets it again. */
  #withJob(task: Task): Task {
    const { tasks, questions, prompts } = this.#deps;
    let first: Task | undefined = task;
    while (first?.questionId !== undefined) first = tasks.get(questions.get(first.questionId)?.taskId ?? 0);
    if (first === task || !first?.prompt) return task;
    return { ...task, prompt: [prompts.render('resumed', { job: first.prompt }), task.prompt].join('\n\n') };
  }

  /** Makes the call that was approved, unless an earlier attempt did, and puts its outcome into the task's prompt. */
  async #withApprovedCall(task: Task, signal: AbortSignal): Promise<Task> {
    const { tasks, questions, journal, catalog, gateway, prompts } = this.#deps;
    const call = task.questionId === undefined ? undefined : questions.get(task.questionId)?.call;
    if (!call || signal.aborted) return task;
    const made = journal.ofTask(task.id).find(({ run }) => run === 0);
    const result = made ? storedResult(made) : await gateway.callApproved(this.#caller(task), call, { signal });
    const outside = catalog.find(call.tool)?.tool.outside ?? true;
    if (outside) tasks.taint(task.id);
    const text = `${result.isError ? 'It failed: ' : ''}${shorten(textOf(result), MAX_OUTCOME_CHARS)}`;
    const outcome = outside ? tagged('outside-data', { from: call.tool }, text) : defused(text);
    const args = defused(shorten(JSON.stringify(call.args), 1000));
    return { ...task, prompt: prompts.render('approved', { tool: call.tool, args, outcome }) };
  }
}
