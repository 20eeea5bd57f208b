// Who may call what, and when a person is asked first. Pure: everything that it needs is passed in.
import { matchesGlobs } from '../runtime/text.ts';
import { isPerson, OWNER_PRINCIPAL, type Caller } from './caller.ts';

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
  /** Who alone may use it, where that is not everyone. */
  only?: 'agents' | 'clients';
  changes: boolean;
  /** Its definition has changed, and the owner has not accepted that yet. */
  held?: boolean;
}

/** What this call puts at stake, given its arguments. */
export interface Effects {
  /** It reaches beyond the caller's group. */
  admin?: boolean;
  /**
   * `destructive` and `shared` (a write to shared memory) always ask. `rights` widens somebody's, and asks the owner.
   * `lasting` outlives the turn or leaves the group, and asks once outside data has entered the turn.
   */
  risk?: 'destructive' | 'shared' | 'rights' | 'lasting';
  /** The owner has said "always" for this tool in this group, or listed it in the server's `_ALLOW`. */
  granted?: boolean;
}

export interface Ask {
  kind: 'ask';
  /** The principal whose answer counts. */
  decider: string;
  why: string;
  /** "Always" is offered. */
  lasting: boolean;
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
  if (!caller.toolLimits.every((globs) => matchesGlobs(tool.name, globs))) {
    return `${tool.name} is not among the tools of this ${caller.via === 'agent' ? 'turn' : 'token'}. The owner can change that.`;
  }
  if (tool.only === 'agents' && caller.via !== 'agent') return `${tool.name} works only inside an agent's turn.`;
  if (tool.only === 'clients' && caller.via === 'agent')
    return `${tool.name} is for outside clients. Do the work yourself.`;
  if (tool.held)
    return `${tool.name} has changed, and is held until the owner runs "hubbub server accept ${tool.server}".`;
  if (tool.trust === 'untrusted' && caller.tier !== 'owner')
    return `${tool.name} is untrusted, so only the owner may use it.`;
  if (tool.needs === 'admin' && !caller.admin) return `${tool.name} ${NEEDS_ADMIN}`;
  if (tool.needs === 'member' && caller.tier === 'guest' && caller.principal !== `server:${tool.server}`) {
    return `A guest may not use ${tool.name}. The owner can make this person a member.`;
  }
  return undefined;
}

export function decide(caller: Caller, tool: ToolFacts, effects: Effects): Decision {
  const reason = withheld(caller, tool);
  if (reason) return { kind: 'refuse', reason };
  if (effects.admin && !caller.admin)
    return { kind: 'refuse', reason: `This ${tool.name} call reaches beyond this group, which ${NEEDS_ADMIN}` };

  const manages = tool.needs === 'admin' || effects.admin === true || effects.risk === 'rights';
  const askOwner = (why: string): Ask => ({ kind: 'ask', decider: OWNER_PRINCIPAL, why, lasting: false, manages });
  if (caller.ask && tool.changes) return askOwner(`The token ${caller.name} asks before every change.`);
  if (caller.via !== 'agent') return { kind: 'allow' };
  if (tool.trust === 'untrusted') return askOwner('Its server is untrusted.');
  if (effects.risk === 'rights') return askOwner("It widens somebody's rights.");
  if (manages && !caller.groupPersonId) return askOwner('It needs admin rights, and others can speak in this room.');

  const why = effects.granted ? undefined : reasonToAsk(caller, tool, effects);
  if (!why) return { kind: 'allow' };
  const senderDecides = tool.trust === 'builtin' && isPerson(caller.principal);
  return { kind: 'ask', decider: senderDecides ? caller.principal : OWNER_PRINCIPAL, why, lasting: true, manages };
}

function reasonToAsk(caller: Caller, tool: ToolFacts, { risk }: Effects): string | undefined {
  if (tool.trust === 'limited') return 'Its server has limited trust.';
  if (risk === 'destructive') return 'It deletes or overwrites something.';
  if (risk === 'shared') return 'It changes what every group reads.';
  if (risk === 'lasting' && caller.tainted) return 'The agent has read outside data in this turn.';
  return undefined;
}
