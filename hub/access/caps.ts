// What keeps one group from filling the queue or spending all night. The source that meets a cap waits, or refuses.
import type { Directory } from '../directory/directory.ts';
import { DAY_MS, HOUR_MS, type Clock } from '../runtime/clock.ts';
import type { Messenger } from '../outbound/messenger.ts';
import type { Tasks } from '../queue/tasks.ts';

export const CAPS = { schedules: 200, waitingTasks: 100, unattendedTurnsAnHour: 90 };

interface CapDeps {
  tasks: Tasks;
  messenger: Messenger;
  directory: Directory;
  clock: Clock;
}

export class Caps {
  readonly #deps: CapDeps;

  constructor(deps: CapDeps) {
    this.#deps = deps;
  }

  /** Why the group can take no further task now, or `undefined` if it can. */
  refuseTask(groupId: string, { unattended }: { unattended: boolean }): string | undefined {
    const { tasks, clock } = this.#deps;
    if (tasks.countOpen(groupId) >= CAPS.waitingTasks)
      return this.#reached(groupId, `${CAPS.waitingTasks} waiting tasks`);
    if (unattended && tasks.countUnattended(groupId, clock.now() - HOUR_MS) >= CAPS.unattendedTurnsAnHour) {
      return this.#reached(groupId, `${CAPS.unattendedTurnsAnHour} unattended turns an hour`);
    }
    return undefined;
  }

  /** Why a group that has this many schedules can have no more, or `undefined` if it can. */
  refuseSchedule(groupId: string, schedules: number): string | undefined {
    return schedules >= CAPS.schedules ? this.#reached(groupId, `${CAPS.schedules} schedules`) : undefined;
  }

  #reached(groupId: string, cap: string): string {
    const { messenger, directory } = this.#deps;
    const reason = `The group ${directory.groups.nameOf(groupId)} has reached its cap of ${cap}.`;
    messenger.notifyOnce(
      `cap:${groupId}:${cap}`,
      DAY_MS,
      directory.ownerChat(),
      `${reason} Schedules and events wait until there is room, and other work is refused.`,
    );
    return reason;
  }
}
