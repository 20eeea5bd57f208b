// The turns that are running. A group's token can call tools and models only while its group has one.
import type { Log } from '../runtime/log.ts';
import type { Caller } from '../access/caller.ts';
import { Checklist } from './checklist.ts';
import type { Call } from '../access/journal.ts';
import type { Asking } from '../approvals/questions.ts';

/** Why a turn ended before its agent had answered. */
export type Ending =
  | { kind: 'parked'; asking: Asking }
  | { kind: 'stopped' }
  | { kind: 'shutdown' }
  /** `reason` is a sentence for the chat. */
  | { kind: 'failed' | 'provider-down'; reason: string };

/** A step may make several calls at once. */
const TOOL_CALLS_A_STEP = 4;

export interface TurnStart {
  caller: Caller & { taskId: number; chat: string };
  run: number;
  /** As `provider/model`. */
  model: string;
  maxSteps: number;
  /** Changing calls of the task's earlier runs. Each answers one repeat of itself. */
  earlierCalls: Call[];
  /** Stores that outside data has entered the task. */
  onTaint(): void;
  /** Is given the whole checklist whenever it changes. */
  onChecklist?: (text: string) => void;
  log: Log;
}

export class Turn {
  readonly caller: TurnStart['caller'];
  readonly run: number;
  readonly model: string;
  readonly log: Log;
  readonly checklist: Checklist;
  /** Set once the turn has been ended from outside its agent. */
  ending?: Ending;
  readonly #start: TurnStart;
  readonly #unrepeated: Call[];
  readonly #controller = new AbortController();
  readonly #spent = { model: 0, tool: 0 };

  constructor(start: TurnStart) {
    this.#start = start;
    this.caller = start.caller;
    this.run = start.run;
    this.model = start.model;
    this.log = start.log;
    this.checklist = new Checklist((text) => this.signal.aborted || start.onChecklist?.(text));
    this.#unrepeated = [...start.earlierCalls];
  }

  /** Aborts when the turn is over, for whatever reason. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** The first ending counts. Without one, the agent has answered. */
  end(ending?: Ending): void {
    if (this.signal.aborted) return;
    this.ending = ending;
    this.#controller.abort(new Error('The turn has ended.'));
  }

  /** Counts a call against the turn's budget, and ends a turn that is over it. Returns whether the call may go on. */
  spend(kind: 'model' | 'tool'): boolean {
    const limit = this.#start.maxSteps * (kind === 'tool' ? TOOL_CALLS_A_STEP : 1);
    if (++this.#spent[kind] > limit) {
      const reason = `I stopped this turn after ${limit} ${kind} calls without an answer. Ask for less at once, or raise AGENT_MAX_STEPS.`;
      this.end({ kind: 'failed', reason });
    }
    return !this.signal.aborted;
  }

  taint(): void {
    if (!this.caller.tainted) this.#start.onTaint();
    this.caller.tainted = true;
  }

  /** The earlier call that this one repeats. It is given out once, so that a call meant twice still runs twice. */
  takeEarlier(fingerprint: string): Call | undefined {
    const index = this.#unrepeated.findIndex((call) => call.fingerprint === fingerprint);
    // Nobody knows whether an unfinished call took effect, so no repeat of it is ever safe.
    if (index < 0 || this.#unrepeated[index]?.state === 'started') return this.#unrepeated[index];
    return this.#unrepeated.splice(index, 1)[0];
  }
}

export class Turns {
  readonly #byGroup = new Map<string, Turn>();

  begin(start: TurnStart): Turn {
    const turn = new Turn(start);
    this.#byGroup.set(start.caller.groupId, turn);
    turn.signal.addEventListener('abort', () => this.#byGroup.delete(start.caller.groupId));
    return turn;
  }

  of(groupId: string): Turn | undefined {
    return this.#byGroup.get(groupId);
  }

  all(): Turn[] {
    return [...this.#byGroup.values()];
  }
}
