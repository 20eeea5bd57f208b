// How labels pass between a group's workspace and the turns of one of its agents. An agent is exposed once anything
// from the workspace or the home folder can have been read or run in it: from its start, or, if it was started guarded,
// from the first use of its own tools. A turn is `outside` whenever its agent is exposed and its group's shell is marked.
import type { Event } from '@opencode-ai/sdk/v2/client';
import { INSTRUCTIONS_FILE, TOOLS_FILE } from '../../../agent/contract.ts';
import { MCP_NAME } from '../../../agent/opencode/config.ts';
import type { ShellMarks } from '../../sandboxes/marks.ts';
import type { Workspaces } from '../../sandboxes/sandbox.ts';
import type { Turn } from '../../sessions/turn.ts';

const MAX_LOADED_BYTES = 10 * 2 ** 20;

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

/**
 * OpenCode asks before it runs a tool of its own. It does not for a command that runs no program, such as a bare
 * redirection, so the call itself counts too.
 */
export function isUse(event: Event): boolean {
  if (event.type === 'permission.asked') return true;
  const part = event.type === 'message.part.updated' ? event.properties.part : undefined;
  return part?.type === 'tool' && part.tool !== 'invalid' && !part.tool.startsWith(`${MCP_NAME}_`);
}

/** Whether the group has instructions or tools of its own, which a guarded agent would go without. */
export function hasOwnSetup(files: Workspaces, groupId: string, shell: boolean): Promise<boolean> {
  const names = shell ? [INSTRUCTIONS_FILE, TOOLS_FILE] : [INSTRUCTIONS_FILE];
  return Promise.any(names.map((name) => files.read(groupId, name, MAX_LOADED_BYTES))).then(
    () => true,
    () => false,
  );
}
