// The agents that are up: started on demand, kept warm, and stopped when idle or when another needs the room.
import type { AgentSettings } from '../../config/agents.ts';
import type { Clock } from '../../runtime/clock.ts';

export interface Pooled {
  gone: Promise<unknown>;
  stop(): Promise<void>;
}

interface Slot<Agent> {
  /** What it was started with. A group whose configuration has changed gets a new agent. */
  configuration: string;
  agent: Promise<Agent>;
  /** Set while no turn uses it. */
  idle?: { since: number; cancel: () => void };
}

/** The worker runs one turn a group and at most `maxAgents` turns, so a full pool always has an idle agent. */
export class Pool<Agent extends Pooled> {
  readonly #settings: AgentSettings;
  readonly #clock: Clock;
  readonly #slots = new Map<string, Slot<Agent>>();
  /** Agents on their way out. A group's next agent waits for its last, since they share files. */
  readonly #stopping = new Map<string, Promise<void>>();

  constructor(settings: AgentSettings, clock: Clock) {
    this.#settings = settings;
    this.#clock = clock;
  }

  async use<T>(
    groupId: string,
    configuration: string,
    start: () => Promise<Agent>,
    work: (agent: Agent) => Promise<T>,
  ): Promise<T> {
    const warm = this.#slots.get(groupId);
    const slot = warm?.configuration === configuration ? warm : this.#start(groupId, configuration, start);
    slot.idle?.cancel();
    slot.idle = undefined;
    try {
      return await work(await slot.agent);
    } finally {
      if (this.#slots.get(groupId) === slot) {
        const since = this.#clock.now();
        slot.idle = {
          since,
          cancel: this.#clock.at(since + this.#settings.idleTimeoutMs, () => void this.stop(groupId)),
        };
      }
    }
  }

  has(groupId: string): boolean {
    return this.#slots.has(groupId);
  }

  list(): { groupId: string; idle: boolean }[] {
    return [...this.#slots].map(([groupId, slot]) => ({ groupId, idle: slot.idle !== undefined }));
  }

  async stop(groupId: string): Promise<void> {
    const slot = this.#slots.get(groupId);
    if (slot) {
      this.#slots.delete(groupId);
      slot.idle?.cancel();
      // One that failed to start has told its turn, and has nothing to stop.
      const stopped = slot.agent.then((agent) => agent.stop()).catch(() => {});
      this.#stopping.set(groupId, stopped);
      void stopped.then(() => this.#stopping.get(groupId) === stopped && this.#stopping.delete(groupId));
    }
    await this.#stopping.get(groupId);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#slots.keys(), ...this.#stopping.keys()].map((groupId) => this.stop(groupId)));
  }

  #start(groupId: string, configuration: string, start: () => Promise<Agent>): Slot<Agent> {
    const room = [this.stop(groupId)];
    if (this.#slots.size >= this.#settings.maxAgents) {
      const idle = [...this.#slots].flatMap(([id, slot]) => (slot.idle ? [{ id, since: slot.idle.since }] : []));
      const longestIdle = idle.toSorted((a, b) => a.since - b.since)[0];
      if (longestIdle) room.push(this.stop(longestIdle.id));
    }
    const slot = { configuration, agent: Promise.all(room).then(start) };
    this.#slots.set(groupId, slot);
    const forget = (): unknown => this.#slots.get(groupId) === slot && this.stop(groupId);
    void slot.agent.then(({ gone }) => gone.then(forget), forget);
    return slot;
  }
}
