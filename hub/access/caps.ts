// What keeps one group from filling the queue or spending all night. The source that meets a cap pauses itself.
import type { Directory } from '../directory/directory.ts';
import { DAY_MS, HOUR_MS, type Clock } from '../runtime/clock.ts';
import type { Post } from '../outbound/messenger.ts';
import type { Tasks } from '../queue/tasks.ts';

export const CAPS = { schedules: 200, waitingTasks: 100, unattendedTurnsAnHour: 90 };

interface CapParts {
  tasks: Tasks;
  post: Post;
  directory: Directory;
  clock: Clock;
}

export class Caps {
  readonly #parts: CapParts;

  constructor(parts: CapParts) {
    this.#parts = parts;
  }

  /** Why the group can take no further task now, or `undefined` if it can. */
  refuseTask(groupId: string, { unattended }: { unattended: boolean }): string | undefined {
    const { tasks, clock } = this.#parts;
    if (tasks.open(groupId).length >= CAPS.waitingTasks)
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
    const { post, directory } = this.#parts;
    const reason = `The group ${groupId} has reached its cap of ${cap}.`;
    post.notifyOnce(
      `cap:${groupId}:${cap}`,
      DAY_MS,
      directory.ownerChat(),
      `${reason} What went over it was paused or refused.`,
    );
    return reason;
  }
}
