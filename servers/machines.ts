// What `ssh` and `sql` share: which host or database a call means, and how little an answer to its card covers.
import { hash } from 'node:crypto';
import type { Caller } from '../hub/access/caller.ts';
import type { Named } from '../hub/config/families.ts';
import { isAmong, type Group, type Groups } from '../hub/directory/groups.ts';
import type { Assessment } from '../hub/gateway/upstream.ts';
import { describeError, Refusal } from '../hub/runtime/errors.ts';
import type { Health } from '../hub/runtime/health.ts';
import { oneLine } from '../hub/runtime/text.ts';

/** The hosts or the databases. A group learns nothing of those that it was not given. */
export class Machines<T extends Named> {
  readonly #noun: string;
  readonly #all: T[];
  readonly #groups: Groups;

  constructor(noun: string, all: T[], groups: Groups) {
    this.#noun = noun;
    this.#all = all;
    this.#groups = groups;
  }

  offeredTo(group: Group): boolean {
    return this.#all.some(({ groups }) => isAmong(group, groups));
  }

  of({ groupId }: Caller): T[] {
    const group = this.#groups.get(groupId);
    return this.#all.filter(({ groups }) => group && isAmong(group, groups));
  }

  /** The one with this name, or without a name the first. */
  pick(name: string | undefined, caller: Caller): T {
    const offered = this.of(caller);
    const found = name ? offered.find((each) => each.name === name.trim().toLowerCase()) : offered[0];
    if (found) return found;
    const names = offered.map((each) => each.name).join(', ') || 'none';
    throw new Refusal(`This group has no ${this.#noun} called "${oneLine(name ?? '', 60)}". It has: ${names}.`);
  }

  /** The destination for a schedule's grant, which is written like `nas: df -h`. */
  destinationNamed(written: string, caller: Caller): string {
    const [, name, text] = /^([^\s:]+):?\s+(.+)$/s.exec(written) ?? [];
    if (text) return destinationOf(this.pick(name, caller), text);
    throw new Refusal(`In "allow", write the tool, the ${this.#noun} and the exact text to run: "tool name: text".`);
  }
}

/** A card, and a grant, for this very command or statement on this very machine. The machine is the owner's, who decides. */
export function operating(machine: Named, text: string): Assessment {
  return { effects: [{ kind: 'operates', destination: destinationOf(machine, text) }], ownerDecides: true };
}

/** A text that a card's line could not show as it is gets a hash. */
function destinationOf({ name }: Named, text: string): string {
  const shown = oneLine(text, 200);
  if (shown === text && !text.includes('…')) return `${name}: ${text}`;
  return `${name}: ${oneLine(text, 60)} (exactly as shown… ${hash('sha256', text, 'base64url').slice(0, 22)})`;
}

/** The settings may have changed between a card and its answer. */
export function refuseIfMoved(plan: unknown, place: string): void {
  if (plan !== undefined && plan !== place)
    throw new Refusal(`This call would now go to ${place}, which its card did not show. Make it again.`);
}

/** For `doctor`: each is well unless `tryOut` throws. It may resolve with a remark. */
export function checkEach<T extends Named>(
  all: T[],
  tryOut: (machine: T) => Promise<string | void>,
): Promise<Health[]> {
  return Promise.all(
    all.map((machine) =>
      tryOut(machine).then(
        (remark): Health => ({ name: remark ? `${machine.name} (${remark})` : machine.name, state: 'ok' }),
        (error: unknown): Health => ({ name: machine.name, state: 'down', detail: describeError(error) }),
      ),
    ),
  );
}
