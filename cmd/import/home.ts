// What another agent's home holds, in the hub's words. A reader fills it, and knows nothing of this hub's state.
import { z } from 'zod';
import { timeZone } from '../../hub/config/values.ts';
import { parseAccount, parseChat } from '../../hub/runtime/address.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Timing } from '../../hub/schedules/recurrence.ts';
import type { Values } from '../setup/interview.ts';

export interface Note {
  /** Its path in the old home. */
  from: string;
  text: string;
  /** What it was to the old agent, if that had it in every prompt. */
  role?: 'persona' | 'rules' | 'profile' | 'memory';
}

export interface Job {
  id: string;
  name: string;
  prompt: string;
  timing: Timing;
  /** A chat, or an account for its private chat. Unset, it is the owner's chat. */
  to?: string;
  /** Its own model, as `provider/model`. */
  model?: string;
  isolated: boolean;
  enabled: boolean;
  /** How it differs here. */
  caveats: string[];
}

/** Variables that belong together: if the hub has another value for one of them, none is written. */
export interface Setting {
  label: string;
  values?: Values;
  secrets?: Values;
  /** Variables with which the hub has this already, in another way. */
  rivals?: string[];
}

export class Home {
  readonly notes: Note[] = [];
  /** Folders. Of two skills with one name, the first wins. */
  readonly skills: string[] = [];
  readonly jobs: Job[] = [];
  readonly settings: Setting[] = [];
  readonly people: { account: string; name?: string; owner: boolean }[] = [];
  /** It names an owner, or a sender whose account is not carried. So a lone account in `people` may be a friend's. */
  ownerMayBeOther = false;
  readonly rooms: { chat: string; alwaysRespond: boolean }[] = [];
  /** What cannot be carried, each with its reason. */
  readonly left: string[] = [];

  /** One thing that cannot be read is left behind, and stops nothing else. */
  attempt(what: string, read: () => void): void {
    try {
      read();
    } catch (error) {
      this.left.push(`${what}: ${reasonOf(error)}`);
    }
  }

  addPerson(channel: string, id: string, { name, owner = false }: { name?: string; owner?: boolean } = {}): void {
    const account = parseAccount(`${channel}:${id.trim().replace(/^(telegram|tg|discord|matrix|user):/i, '')}`);
    if (account) this.people.push({ account, name, owner });
    else if (id === '*') this.left.push(`Anyone could write on ${channel}: Hubbub answers only people whom it knows.`);
    else {
      this.ownerMayBeOther = true;
      this.left.push(`The sender ${id} on ${channel}: that is no id on a channel that is carried. Invite them anew.`);
    }
  }
}

export function reasonOf(error: unknown): string {
  const [issue] = error instanceof z.ZodError ? error.issues : [];
  return issue ? `"${issue.path.join('.')}" cannot be read (${issue.message}).` : describeError(error);
}

/** An id, which people write with and without quotes. A number too long to be exact would name somebody else. */
export const anyId = z.union([
  z.string(),
  z.number().transform((id) => (Number.isSafeInteger(id) ? `${id}` : `≈${id}`)),
]);

/** Where a job's answer goes. `target` is as both programs write it, such as `42`, `channel:9` or `-100:topic:7`. */
export function destination(channel: string, target: string): Pick<Job, 'to' | 'caveats'> {
  const bare = target.replace(/^((telegram|tg|discord|matrix|group|channel|room|user):)+/i, '');
  const address = `${channel}:${channel === 'telegram' ? bare.replace(/:(topic:)?/, '/') : bare}`;
  const to = parseChat(address) ?? parseAccount(address);
  return to ? { to, caveats: [] } : { caveats: [`It wrote to ${channel} ${target}, which Hubbub cannot reach.`] };
}

export const UNDELIVERED = 'Its answers were not sent anywhere, and here they are.';

export const RUNS_CODE = 'It runs a command or a script, and a schedule here is a prompt.';

/** An empty `TZ` means UTC, which Node calls unknown. */
export function machineZone(): string {
  return timeZone.safeParse(new Intl.DateTimeFormat().resolvedOptions().timeZone).data ?? 'UTC';
}
