// How labels pass between a group's workspace and the turns of one of its agents. An agent is exposed once anything
// from the workspace or the home folder can have been read or run in it: from its start, or, if it was started guarded,
// from the first use of its own tools. A turn is `outside` whenever its agent is exposed and its group's shell is marked.
import type { ShellMarks } from '../../sandboxes/marks.ts';
import type { Turn } from '../../sessions/turn.ts';

export class Exposure {
  readonly #marks: ShellMarks;
  #exposed: boolean;

  constructor(marks: ShellMarks, exposed: boolean) {
    this.#marks = marks;
    this.#exposed = exposed;
  }

  /** The agent's token may act for the turn only within `work`. */
  async during<T>(turn: Turn, work: () => Promise<T>): Promise<T> {
    const label = (): void => this.#label(turn);
    label();
    this.#marks.on('marked', label);
    return work().finally(() => this.#marks.off('marked', label));
  }

  /** The turn is about to use the shell, a file or the network. */
  use(turn: Turn): void {
    this.#exposed = true;
    if (turn.caller.tainted) this.#marks.set(turn.caller.groupId);
    turn.label({ private: true });
    this.#label(turn);
  }

  #label(turn: Turn): void {
    if (this.#exposed && this.#marks.has(turn.caller.groupId)) turn.taint();
  }
}
