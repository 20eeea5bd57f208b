// How labels pass between a group's workspace and the turns of one of its agents. An agent is exposed once anything
// from the workspace or the home folder can have been read or run in it: from its start, or, if it was started guarded,
// from the first use of its own tools. A turn is `outside` whenever its agent is exposed and its group's shell is marked.
// No agent loads another session's history by itself, so marked histories label only a turn that uses those tools.
import type { ShellMarks } from '../../sandboxes/marks.ts';
import type { Turn } from '../../sessions/turn.ts';

interface Start {
  exposed: boolean;
  /** It keeps its history in the home folder, where the group's shells can read it. */
  sharesHistory: boolean;
}

export class Exposure {
  readonly #marks: ShellMarks;
  readonly #sharesHistory: boolean;
  readonly #users = new WeakSet<Turn>();
  #exposed: boolean;

  constructor(marks: ShellMarks, { exposed, sharesHistory }: Start) {
    this.#marks = marks;
    this.#exposed = exposed;
    this.#sharesHistory = sharesHistory;
  }

  /** The agent's token may act for the turn only within `work`. */
  async during<T>(turn: Turn, work: () => Promise<T>): Promise<T> {
    if (this.#sharesHistory) {
      turn.onOutside = () => this.#marks.setHistory(turn.caller.groupId);
      if (turn.caller.tainted) turn.onOutside();
    }
    const label = (): void => this.#label(turn);
    label();
    this.#marks.on('marked', label);
    return work().finally(() => this.#marks.off('marked', label));
  }

  /** The turn is about to use the shell, a file or the network. */
  use(turn: Turn): void {
    this.#exposed = true;
    this.#users.add(turn);
    turn.label({ private: true });
    this.#label(turn);
    if (turn.caller.tainted) this.#marks.set(turn.caller.groupId);
  }

  #label(turn: Turn): void {
    const { groupId } = turn.caller;
    if (this.#exposed && this.#marks.has(groupId)) turn.taint();
    else if (this.#users.has(turn) && this.#marks.hasHistory(groupId)) turn.taint();
  }
}
