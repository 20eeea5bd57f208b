// Who may call what, and when a person is asked first. Pure: everything that it needs is passed in.
import { isExcluded } from '../runtime/text.ts';
import { isAmongTools, isPerson, labelsOf, mayPropose, OWNER_PRINCIPAL, type Caller } from './caller.ts';
import { isGrantable, reasonsFor, unapproved, type Effect, type FlowFacts } from './flow.ts';

export type Trust = 'builtin' | 'trusted' | 'limited' | 'untrusted';

/** What holds for every call of a tool. */
export interface ToolFacts {
  /** With its server's prefix. */
  name: string;
  server: string;
  trust: Trust;
  /** Its server is offered to the caller's group. */
  offered: boolean;
  /** The last two mark the `admin` server: `person` is anyone's own chat command, `operator` the owner's alone. */
  needs: 'guest' | 'member' | 'admin' | 'person' | 'operator';
  /** It needs admin rights, but a member's agent may put a call to the owner. Its result goes to that member. */
  proposable?: boolean;
  /** Who alone may use it, where that is not everyone. */
  only?: 'agents' | 'clients';
  /** Another tool whose work it can do. A list that excludes that one excludes it too. */
  excludedWith?: string;
  changes: boolean;
  /** Its definition has changed, and the owner has not accepted that yet. */
  held?: boolean;
}

/** What holds for this call, given its arguments. */
export interface CallFacts extends Partial<Omit<FlowFacts, 'labels'>> {
  /** It reaches beyond the caller's group. */
  admin?: boolean;
  /** If it asks, the sender's yes is not enough. */
  ownerDecides?: boolean;
}

export interface Ask {
  kind: 'ask';
  /** The principal whose answer counts. */
  decider: string;
  why: string;
  /** The effects that the answer may grant for later calls. Empty where it is asked every time. */
  grantable: Effect[];
  /** The call manages the hub, so the answer cannot come by email. */
  manages: boolean;
}
export type Decision = { kind: 'allow' } | { kind: 'refuse'; reason: string } | Ask;

const NEEDS_ADMIN = "needs the owner, in the owner's private chat or an admin room, and never works by email.";

/** Why the caller may neither see nor call the tool, or `undefined` if they may. */
export function withheld(caller: Caller, tool: ToolFacts): string | undefined {
  if (tool.needs === 'operator' || tool.needs === 'person') {
    const allowed = caller.operator || (tool.needs === 'person' && caller.via === 'command');
    return allowed ? undefined : `${tool.name} is for the owner's own terminal and dashboard.`;
  }
  if (!tool.offered) return `${tool.name} is not offered to this group. The owner can change that.`;
  const { name, excludedWith = name } = tool;
  if (!isAmongTools(caller, name) || isExcluded(excludedWith, caller.toolLimits.flat())) {
    return `${tool.name} is not among the tools of this ${caller.via === 'agent' ? 'turn' : 'token'}. The owner can change that.`;
  }
  if (tool.only === 'agents' && caller.via !== 'agent') return `${tool.name} works only inside an agent's turn.`;
  if (tool.only === 'clients' && caller.via === 'agent')
    return `${tool.name} is for outside clients. Do the work yourself.`;
  if (tool.held)
    return `${tool.name} has changed, and is held until the owner runs "hubbub server accept ${tool.server}".`;
  if (tool.trust === 'untrusted' && caller.tier !== 'owner')
    return `${tool.name} is untrusted, so only the owner may use it.`;
  if (tool.needs === 'admin' && !caller.admin && !(tool.proposable && mayPropose(caller)))
    return `${tool.name} ${NEEDS_ADMIN}`;
  if (tool.needs === 'member' && caller.tier === 'guest' && caller.principal !== `server:${tool.server}`) {
    return `A guest may not use ${tool.name}. The owner can make this person a member.`;
  }
  return undefined;
}

export function decide(caller: Caller, tool: ToolFacts, call: CallFacts): Decision {
  const reason = withheld(caller, tool);
  if (reason) return { kind: 'refuse', reason };
  if (call.admin && !caller.admin && !(tool.changes && mayPropose(caller)))
    return { kind: 'refuse', reason: `This ${tool.name} call reaches beyond this group, which ${NEEDS_ADMIN}` };

  const { effects = [], grants = [], linksFollowed = 0 } = call;
  const widens = effects.some(({ kind }) => kind === 'rights');
  const manages = tool.needs === 'admin' || call.admin === true || widens;
  const askOwner = (why: string): Ask => ({ kind: 'ask', decider: OWNER_PRINCIPAL, why, grantable: [], manages });
  if (caller.ask && tool.changes) return askOwner(`The token ${caller.name} asks before every change.`);
  if (caller.via !== 'agent') return { kind: 'allow' };
  if (tool.trust === 'untrusted') return askOwner('Its server is untrusted.');
  const open = unapproved({ labels: labelsOf(caller), effects, grants, linksFollowed });
  if (widens) return askOwner(reasonsFor(open));
  if (manages && !caller.admin) return askOwner(`A member may not do this alone. ${reasonsFor(open)}`.trim());
  if (manages && !caller.groupPersonId) return askOwner('It needs admin rights, and others can speak in this room.');
  if (open.length === 0) return { kind: 'allow' };

  const senderDecides = tool.trust === 'builtin' && isPerson(caller.principal) && !call.ownerDecides;
  const decider = senderDecides ? caller.principal : OWNER_PRINCIPAL;
  return { kind: 'ask', decider, why: reasonsFor(open), grantable: open.every(isGrantable) ? open : [], manages };
}
