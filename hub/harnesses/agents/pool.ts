// The agents that are up: started on demand, kept warm, and stopped when idle or when another needs the room.
import type { AgentSettings } from '../../config/agents.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import type { Clock } from '../../runtime/clock.ts';

export interface Pooled {
  gone: Promise<unknown>;
  stop(): Promise<void>;
}

export interface Need {
  groupId: string;
  /** What an agent is started with. A group's idle agents with any other configuration are outdated. */
  configuration: string;
  /**
   * For an agent that serves one turn at a time, and only a turn that this describes as it did the end of the last one.
   * A shell can read any token in its sandbox and leave a process behind, so there it describes rights and labels.
   */
  clearance?: () => string;
}

/** An agent that is up. The pools of all harnesses keep theirs in one set, since `maxAgents` bounds them together. */
export interface Seat {
  groupId: string;
  configuration: string;
  turns: number;
  idleSince: number;
  stop(): Promise<void>;
}

interface Slot<Agent> extends Seat {
  clearance?: string;
  agent: Promise<Agent>;
  cancelTimeout?: () => void;
}

/** No turn waits for room. While more are at work than `maxAgents`, none is kept warm. */
export class Pool<Agent extends Pooled> {
  readonly #settings: AgentSettings;
  readonly #clock: Clock;
  readonly #seats: Set<Seat>;
  readonly #slots = new Set<Slot<Agent>>();
  /** By group, its last start or stop. They take turns, since a group's agents share files. */
  readonly #changing = new Map<string, Promise<unknown>>();

  constructor(settings: AgentSettings, clock: Clock, seats: Set<Seat>) {
    this.#seats = seats;
    this.#settings = settings;
    this.#clock = clock;
  }

  async use<T>(
    need: Need,
    start: () => Promise<Agent>,
    work: (agent: Agent) => Promise<T>,
    signal: AbortSignal,
  ): Promise<T> {
    const clearance = need.clearance?.();
    const fits = (slot: Slot<Agent>): boolean =>
      slot.configuration === need.configuration && slot.clearance === clearance && !(clearance && slot.turns > 0);
    const slot = this.#of(need.groupId).find(fits) ?? this.#start(need, start);
    slot.cancelTimeout?.();
    slot.turns++;
    try {
      return await work(await unlessAborted(slot.agent, signal));
    } finally {
      slot.clearance = need.clearance?.();
      if (--slot.turns === 0 && this.#slots.has(slot)) this.#rest(slot);
    }
  }

  agentsOf(groupId: string): Promise<Agent>[] {
    return this.#of(groupId).map(({ agent }) => agent);
  }

  list(): { groupId: string; idle: boolean }[] {
    return [...this.#slots].map(({ groupId, turns }) => ({ groupId, idle: turns === 0 }));
  }

  /** Stops the group's agents that run no turn, and returns whether it had any. */
  stopIdle(groupId: string): boolean {
    const idle = this.#of(groupId).filter(({ turns }) => turns === 0);
    for (const slot of idle) void this.#stop(slot);
    return idle.length > 0;
  }

  /** Stops the group's agents and does `work` before another starts. While any runs a turn, it does neither. */
  async withoutAgents(groupId: string, work: () => Promise<void>): Promise<void> {
    const seats = [...this.#seats].filter((seat) => seat.groupId === groupId);
    if (seats.some(({ turns }) => turns > 0)) return;
    const stopped = Promise.all(seats.map((seat) => seat.stop()));
    await this.#inTurn(groupId, () => stopped.then(work));
  }

  async stop(groupId: string): Promise<void> {
    for (const slot of this.#of(groupId)) void this.#stop(slot);
    await this.#changing.get(groupId);
  }

  async close(): Promise<void> {
    const groupIds = new Set([...this.#changing.keys(), ...this.list().map(({ groupId }) => groupId)]);
    await Promise.all([...groupIds].map((groupId) => this.stop(groupId)));
  }

  #of(groupId: string): Slot<Agent>[] {
    return [...this.#slots].filter((slot) => slot.groupId === groupId);
  }

  #start({ groupId, configuration, clearance }: Need, start: () => Promise<Agent>): Slot<Agent> {
    for (const seat of this.#seats)
      if (seat.groupId === groupId && seat.turns === 0 && seat.configuration !== configuration) void seat.stop();
    const room = this.#shrinkTo(this.#settings.maxAgents - 1);
    const agent = this.#inTurn(groupId, () => room.then(start));
    const stop = (): Promise<void> => this.#stop(slot);
    const slot = { groupId, configuration, clearance: clearance?.(), agent, turns: 0, idleSince: 0, stop };
    this.#slots.add(slot);
    this.#seats.add(slot);
    void agent.then(({ gone }) => gone.then(stop), stop);
    return slot;
  }

  #rest(slot: Slot<Agent>): void {
    slot.idleSince = this.#clock.now();
    slot.cancelTimeout = this.#clock.at(slot.idleSince + this.#settings.idleTimeoutMs, () => void this.#stop(slot));
    void this.#shrinkTo(this.#settings.maxAgents);
  }

  /** Stops those that have been idle for longest. */
  #shrinkTo(size: number): Promise<unknown> {
    const idle = [...this.#seats].filter(({ turns }) => turns === 0).toSorted((a, b) => a.idleSince - b.idleSince);
    return Promise.all(idle.slice(0, Math.max(0, this.#seats.size - size)).map((seat) => seat.stop()));
  }

  async #stop(slot: Slot<Agent>): Promise<void> {
    if (!this.#slots.delete(slot)) return;
    this.#seats.delete(slot);
    slot.cancelTimeout?.();
    // One that failed to start has told its turns, and has nothing to stop.
    await this.#inTurn(slot.groupId, () => slot.agent.then((agent) => agent.stop()).catch(() => {}));
  }

  #inTurn<T>(groupId: string, change: () => Promise<T>): Promise<T> {
    const changed = Promise.resolve(this.#changing.get(groupId)).then(change);
    const over: Promise<unknown> = changed
      .catch(() => {})
      .then(() => this.#changing.get(groupId) === over && this.#changing.delete(groupId));
    this.#changing.set(groupId, over);
    return changed;
  }
}
