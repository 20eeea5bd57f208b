// Who is calling, and with what rights. A caller is always made by the hub, from a token or a task.
import { z } from 'zod';
import { OWNER_ID, TIERS } from '../directory/people.ts';
import { matchesGlobs } from '../runtime/text.ts';
import type { Labels } from './flow.ts';

export const callerSchema = z.object({
  /** An `agent` is a model in a turn; a `client` has a token; a `command` was typed in a chat. */
  via: z.enum(['agent', 'client', 'command']),
  /** `person:ann`, `account:tg:55` (a newcomer in a room), `token:3`, `hook:2` or `server:name` (its event). */
  principal: z.string(),
  name: z.string(),
  tier: z.enum(TIERS),
  groupId: z.string(),
  /** Whose personal group this is. Unset in a room. */
  groupPersonId: z.string().optional(),
  /** The ids of the rooms that it reaches: those of a person who is in their own personal group. */
  rooms: z.array(z.string()).optional(),
  /** May manage the hub, and reach beyond the group. */
  admin: z.boolean(),
  /** The owner in person, at the terminal, the dashboard or a chat command: may use the `admin` server. */
  operator: z.boolean(),
  /** Lists of globs, such as the group's and a token's. A tool must fit each list. */
  toolLimits: z.array(z.array(z.string())),
  /** Each changing call waits for the owner's yes. */
  ask: z.boolean(),
  byEmail: z.boolean(),
  /** Its session's labels: it holds outside data, and it holds what is not public. */
  tainted: z.boolean(),
  private: z.boolean(),
  /** Where the turn or the command came from. */
  chat: z.string().optional(),
  taskId: z.number().optional(),
});
export type Caller = z.infer<typeof callerSchema>;

/** The key in `_meta` under which a trusted server is told who is calling. */
export const CALLER_META_KEY = 'hubbub/caller';

export const personPrincipal = (personId: string): string => `person:${personId}`;
export const OWNER_PRINCIPAL = personPrincipal(OWNER_ID);

export function labelsOf(caller: Caller): Labels {
  return { outside: caller.tainted, private: caller.private };
}

/** Whether the tool is on each of the caller's lists. */
export function isAmongTools({ toolLimits }: Pick<Caller, 'toolLimits'>, name: string): boolean {
  return toolLimits.every((globs) => matchesGlobs(name, globs));
}

/** Whether a change that takes admin rights is put to the owner, and not refused. */
export function mayPropose({ via, tier, byEmail }: Caller): boolean {
  return via === 'agent' && tier === 'member' && !byEmail;
}

/** Whether a person stands behind the principal, who can be asked. */
export function isPerson(principal: string): boolean {
  return /^(person|account):/.test(principal);
}
