// The tools that bring people in and set their tiers.
import { z } from 'zod';
import type { Directory } from '../../hub/directory/directory.ts';
import { CODE_LIFE_MS, type Pairing } from '../../hub/directory/pairing.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { parseAccount } from '../../hub/runtime/address.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import type { Store } from '../../hub/store/store.ts';
import { nameInput } from './rooms.ts';

export interface PeopleDeps {
  store: Store;
  directory: Directory;
  pairing: Pairing;
}

const tier = z.enum(['member', 'guest']);

export function peopleTools(deps: PeopleDeps): BuiltinTool[] {
  return [invite(deps), setTier(deps)];
}

function invite({ directory, pairing }: PeopleDeps): BuiltinTool {
  return tool({
    name: 'invite',
    description: 'Make a pairing code for a new person, or for another account of a known one ("owner" for the owner).',
    input: z.object({ name: nameInput, tier: tier.optional() }),
    needs: 'admin',
    effect: 'changes',
    assess({ name, tier: asked }, caller) {
      if (!caller.groupPersonId) throw new Refusal('Anyone in this room could use the code. Ask for it in private.');
      const known = directory.people.find(name);
      // The owner would approve what reads like a guest's code, and get one with a known person's rights.
      if (caller.via === 'agent' && known && asked && asked !== known.tier) {
        throw new Refusal(
          `${name} is already known, as ${known.tier}. Leave out "tier" for another account of theirs, or pick another name.`,
        );
      }
      return {
        effects: [{ kind: 'rights' }],
        subject: name,
        summary: known ? `Let another account in as ${known.name}` : `Invite ${name}`,
      };
    },
    run({ name, tier: newTier = 'member' }) {
      const known = directory.people.find(name);
      const code = pairing.invite(known ? { personId: known.id } : { name, tier: newTier });
      const whom = known ? `another account of ${known.name}` : `the new ${newTier} ${name}`;
      return {
        text: `For ${whom}: send the bot "/pair ${code}" within ${formatDuration(CODE_LIFE_MS)}. It works once.`,
        data: { code },
      };
    },
  });
}

function setTier({ store, directory: { people } }: PeopleDeps): BuiltinTool {
  return tool({
    name: 'set_tier',
    description: "Set a person's tier. An unknown account, such as tg:42, becomes a new person.",
    input: z.object({ person: z.string().describe('Name or account'), tier, name: nameInput.optional() }),
    needs: 'admin',
    effect: 'changes',
    assess(input) {
      const account = parseAccount(input.person);
      const known = people.find(account ?? input.person);
      if (!known && !account)
        throw new Refusal(`Nobody is called ${input.person}. Give an account such as tg:42, or see groups_list.`);
      return {
        effects:
          !known || input.tier === 'member' ? [{ kind: 'rights' }] : [{ kind: 'lasts', destination: known.groupId }],
        summary: `Make ${known?.name ?? account} a ${input.tier}`,
        subject: `${known?.name ?? account}: ${input.tier}`,
      };
    },
    run(input) {
      const account = parseAccount(input.person) ?? input.person;
      const known = people.find(account);
      const person = store.transaction(() => {
        if (known) people.setTier(known, input.tier);
        const found = known ?? people.create(input.name ?? account.replace(':', ' '), input.tier);
        if (!known) people.addAccount(found.id, account);
        return found;
      });
      return {
        text: `${person.name} is a ${input.tier}.`,
        data: { id: person.id, name: person.name, tier: input.tier },
      };
    },
  });
}
