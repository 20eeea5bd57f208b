// Turns a principal into a caller, from the directory as it is now. Nothing stores rights, so nothing outlives them.
import type { Directory } from '../directory/directory.ts';
import { MAIN_GROUP, type Group } from '../directory/groups.ts';
import { TIERS, type Tier } from '../directory/people.ts';
import { OWNER_PRINCIPAL, personPrincipal, type Caller } from './caller.ts';
import { BODY_TOOL, type Hooks } from './hooks.ts';
import type { Bearer, Tokens } from './tokens.ts';

type Origin = Pick<Caller, 'via' | 'principal' | 'groupId'> &
  Partial<Pick<Caller, 'byEmail' | 'tainted' | 'private' | 'chat' | 'taskId'>>;

interface Identity {
  name: string;
  tier: Tier;
  tools?: string[];
  ask?: boolean;
}

/** The most that a hook or a client that signed in can be. */
export const belowAdmin = (tier: Tier): Tier => (tier === 'owner' ? 'member' : tier);

export class Rights {
  readonly #directory: Directory;
  readonly #tokens: Tokens;
  readonly #hooks: Hooks;

  constructor(directory: Directory, tokens: Tokens, hooks: Hooks) {
    this.#directory = directory;
    this.#tokens = tokens;
    this.#hooks = hooks;
  }

  principalOf(account: string): string {
    const person = this.#directory.people.withAccount(account);
    return person ? personPrincipal(person.id) : `account:${account}`;
  }

  /** The lesser of the principal's rights and the group's. `undefined` when either is gone. */
  caller(origin: Origin): Caller | undefined {
    const { via, principal, groupId, byEmail = false, tainted = false, chat, taskId } = origin;
    const group = this.#directory.groups.get(groupId);
    const identity = group && this.#identity(principal, group);
    if (!group || !identity) return undefined;
    // The owner keeps their tier in a member's group, where only their own schedules and tokens bring them.
    const groupTier =
      group.personId && this.#directory.people.get(group.personId)?.tier === 'guest' ? 'guest' : 'owner';
    const tier = TIERS.find((each) => each === identity.tier || each === groupTier) ?? 'guest';
    const admin = tier === 'owner' && group.isAdmin && !byEmail;
    // A group's list of tools binds its agent. It does not lock people out of their own commands and clients.
    const limits = [via === 'agent' ? group.tools : undefined, identity.tools];
    const atHome = principal === personPrincipal(group.personId ?? '') && tier !== 'guest' && !byEmail;
    return {
      via,
      principal,
      name: identity.name,
      tier,
      groupId,
      groupPersonId: group.personId,
      rooms: atHome && group.personId ? this.#directory.members.roomsOf(group.personId) : undefined,
      admin,
      operator: admin && via !== 'agent' && principal === OWNER_PRINCIPAL,
      toolLimits: limits.filter((globs) => globs !== undefined),
      ask: identity.ask ?? false,
      byEmail,
      tainted,
      private: origin.private ?? false,
      chat,
      taskId,
    };
  }

  /** A token's own rights. For an agent these are the most that a turn in its group can have, and serve only for listing. */
  ofBearer(bearer: Bearer): Caller | undefined {
    if (bearer.kind === 'owner') return this.caller({ via: 'client', principal: OWNER_PRINCIPAL, groupId: MAIN_GROUP });
    if (bearer.kind === 'named') {
      const token = this.#tokens.get(bearer.tokenId);
      return token && this.caller({ via: 'client', principal: `token:${token.id}`, groupId: token.groupId });
    }
    const personId = this.#directory.groups.get(bearer.groupId)?.personId;
    const principal = personId ? personPrincipal(personId) : OWNER_PRINCIPAL;
    return this.caller({ via: 'agent', principal, groupId: bearer.groupId });
  }

  #identity(principal: string, group: Group): Identity | undefined {
    const { people } = this.#directory;
    const [, kind, id = ''] = /^(\w+):(.*)$/s.exec(principal) ?? [];
    switch (kind) {
      case 'person':
        return people.accountsOf(id).length > 0 ? people.get(id) : undefined;
      case 'account':
        return group.personId ? undefined : (people.withAccount(id) ?? { name: id, tier: group.newcomerTier });
      case 'token': {
        const token = this.#tokens.get(Number(id));
        return token && { ...token, tier: token.client ? belowAdmin('owner') : 'owner' };
      }
      case 'hook': {
        const hook = this.#hooks.get(Number(id));
        const maker = hook && this.#identity(hook.principal, group);
        if (!maker) return undefined;
        // A stranger's words drive it, so it never manages the hub.
        const tier = belowAdmin(maker.tier);
        return { name: `the hook ${hook.name}`, tier, tools: [...hook.tools, BODY_TOOL], ask: maker.ask };
      }
      case 'server':
        return { name: id, tier: 'guest' };
      default:
        return undefined;
    }
  }
}
