// A running turn: its rights, its budget and what it has learnt. A token calls tools and models only through one.
import { z } from 'zod';
import { labelsOf, type Caller } from '../access/caller.ts';
import { mayLeak, type Labels } from '../access/flow.ts';
import type { Call } from '../access/journal.ts';
import type { Asking } from '../approvals/questions.ts';
import type { Log } from '../runtime/log.ts';
import { shorten } from '../runtime/text.ts';
import { Checklist } from './checklist.ts';
import type { AgentSession } from './session.ts';

/** Why a turn ended before its agent had answered. */
export type Ending =
  | { kind: 'parked'; asking: Asking; steps: ToolStep[]; answer?: string }
  | { kind: 'stopped' }
  | { kind: 'shutdown' }
  /** `reason` is a sentence for the chat. A turn is `exhausted` when its time or its steps are used up. */
  | { kind: 'failed' | 'provider-down' | 'exhausted'; reason: string };

/** A call with its result, as the model saw it. */
export const toolStep = z.object({ tool: z.string(), args: z.record(z.string(), z.unknown()), result: z.string() });
export type ToolStep = z.infer<typeof toolStep>;

/** A step may make several calls at once. */
const TOOL_CALLS_A_STEP = 4;
/** About what a large model's context holds. Past it, the oldest results give way. */
const LEARNT_CHARS = 500_000;
const GIVEN_WAY = '[This result no longer fits. Make the call again if you need it.]';

/** Why an answer stops short: at the token limit, or because the provider broke it off. */
export type Cut = 'limit' | 'provider';

/** How a harness follows its agent's model calls, which tell more surely than the agent what it has read and will do. */
export interface ModelWatcher {
  /** A request is about to go to the model, and waits for this. */
  onRequest(body: string): Promise<void> | void;
  /** The model has called a tool that is not the hub's. The agent has not been given that call yet. */
  onOwnTool(): void;
  /** The model's answer stops short. The agent has not seen that yet. */
  onCut(cut: Cut): void;
}

export interface TurnStart {
  session: AgentSession;
  caller: Caller & { taskId: number; chat: string };
  run: number;
  /** As `provider/model`. */
  model: string;
  /** What its cost is booked to: a task's source, or `memory`. */
  source?: string;
  maxSteps: number;
  /** Changing calls of the task's earlier runs. Each answers one repeat of itself. */
  earlierCalls: Call[];
  /** What was learnt by the turns that this one goes on from. */
  steps?: ToolStep[];
  /** Why it may call no tool, if all that is left for it is to answer. */
  noTools?: string;
  /** Whether its person has written something that the model has not read yet. */
  isSteered?: () => boolean;
  /** A schedule's run goes on after a call that has to wait, and delivers what it can without it. */
  goesOn?: boolean;
  /** Stores the session's new labels. */
  onLabel(added: Partial<Labels>): void;
  /** Is given the whole checklist whenever it changes. */
  onChecklist?: (text: string) => void;
  log: Log;
}

export class Turn {
  readonly session: AgentSession;
  readonly caller: TurnStart['caller'];
  readonly run: number;
  readonly model: string;
  readonly source?: string;
  readonly log: Log;
  readonly checklist: Checklist;
  readonly steps: ToolStep[];
  readonly noTools?: string;
  /** Set once the turn has been ended from outside its agent. */
  ending?: Ending;
  /** The approval that it will park with once it has answered. */
  deferred?: Asking;
  watcher?: ModelWatcher;
  /** Is called before the first outside data reaches its agent. */
  onOutside?: () => void;
  linksFollowed = 0;
  readonly #start: TurnStart;
  readonly #unrepeated: Call[];
  readonly #controller = new AbortController();
  #spent = { model: 0, tool: 0 };
  #callsInFlight = 0;
  #parking?: Asking;

  constructor(start: TurnStart) {
    this.#start = start;
    this.session = start.session;
    this.caller = start.caller;
    this.run = start.run;
    this.model = start.model;
    this.source = start.source;
    this.log = start.log;
    this.steps = [...(start.steps ?? [])];
    this.noTools = start.noTools;
    this.checklist = new Checklist((text) => this.signal.aborted || start.onChecklist?.(text));
    this.#unrepeated = [...start.earlierCalls];
  }

  /** Aborts when the turn is over, for whatever reason. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get steered(): boolean {
    return this.#start.isSteered?.() ?? false;
  }

  /** The first ending counts. Without one, the agent has answered. */
  end(ending?: Ending): void {
    if (this.signal.aborted) return;
    this.ending = ending;
    this.#controller.abort(new Error('The turn has ended.'));
  }

  /** Ends the turn with a question, once the calls that are under way have their results. It takes no new call. */
  park(asking: Asking): boolean {
    if (this.#parking || this.deferred) return false;
    if (this.#start.goesOn && asking.call) this.deferred = asking;
    else this.#parking = asking;
    this.#parkIfQuiet();
    return true;
  }

  /** Does a tool call's `work`, which parking waits for. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#callsInFlight++;
    try {
      return await work();
    } finally {
      this.#callsInFlight--;
      this.#parkIfQuiet();
    }
  }

  /** Counts a call against the turn's budget, and ends a turn that is over it. Returns whether the call may go on. */
  spend(kind: 'model' | 'tool'): boolean {
    if (this.#parking) return false;
    const limit = this.#start.maxSteps * (kind === 'tool' ? TOOL_CALLS_A_STEP : 1);
    if (++this.#spent[kind] > limit) {
      const reason = `I stopped this turn after ${limit} ${kind} calls without an answer. Ask for less at once, or raise AGENT_MAX_STEPS.`;
      this.end({ kind: 'exhausted', reason });
    }
    return !this.signal.aborted;
  }

  /** A steer is a request too, and gets the budget of one. */
  renewBudget(): void {
    this.#spent = { model: 0, tool: 0 };
    this.linksFollowed = 0;
  }

  /** Only a session that could leak has its links counted. */
  followLink(): void {
    if (mayLeak(labelsOf(this.caller))) this.linksFollowed++;
  }

  learn(step: ToolStep): void {
    this.steps.push({ ...step, result: shorten(step.result, LEARNT_CHARS) });
    let room = LEARNT_CHARS;
    for (const each of this.steps.toReversed()) if ((room -= each.result.length) < 0) each.result = GIVEN_WAY;
  }

  /** To be called before such text reaches the model. */
  label({ outside = false, private: isPrivate = false }: Partial<Labels>): void {
    const { caller } = this;
    if ((outside && !caller.tainted) || (isPrivate && !caller.private))
      this.#start.onLabel({ outside, private: isPrivate });
    const first = outside && !caller.tainted;
    caller.tainted ||= outside;
    caller.private ||= isPrivate;
    if (first) this.onOutside?.();
  }

  /** Labels the session for outside data that is not public either, such as a file or a message. */
  taint(): void {
    this.label({ outside: true, private: true });
  }

  /** The earlier call that this one repeats. It is given out once, so that a call meant twice still runs twice. */
  takeEarlier(fingerprint: string): Call | undefined {
    const index = this.#unrepeated.findIndex((call) => call.fingerprint === fingerprint);
    // Nobody knows whether an unfinished call took effect, so no repeat of it is ever safe.
    if (index < 0 || this.#unrepeated[index]?.state === 'started') return this.#unrepeated[index];
    return this.#unrepeated.splice(index, 1)[0];
  }

  #parkIfQuiet(): void {
    if (this.#parking && this.#callsInFlight === 0)
      this.end({ kind: 'parked', asking: this.#parking, steps: this.steps });
  }
}
