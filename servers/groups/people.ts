// The tools that bring people in, unpair their accounts and set their tiers.
import { z } from 'zod';
import type { Directory } from '../../hub/directory/directory.ts';
import { CODE_LIFE_MS, type Invitee, type Pairing } from '../../hub/directory/pairing.ts';
import type { People, Person } from '../../hub/directory/people.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { PrivateChats } from '../../hub/inbound/private-chats.ts';
import type { Messenger } from '../../hub/outbound/messenger.ts';
import { parseAccount } from '../../hub/runtime/address.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import type { Store } from '../../hub/store/store.ts';
import { nameInput } from './rooms.ts';

export interface PeopleDeps {
  store: Store;
  directory: Directory;
  pairing: Pairing;
  privateChats: PrivateChats;
  messenger: Messenger;
}

const tier = z.enum(['member', 'guest']);

export function peopleTools(deps: PeopleDeps): BuiltinTool[] {
  return [invite(deps), unpair(deps), setTier(deps)];
}

function invite({ directory: { people }, pairing }: PeopleDeps): BuiltinTool {
  const input = z.object({ name: nameInput.optional(), tier: tier.optional(), account_of: z.string().optional() });
  const inviteeOf = ({ name, tier: asked, account_of: known }: z.infer<typeof input>): [Invitee, string] => {
    if (known && !name && !asked) {
      const person = people.find(parseAccount(known) ?? known);
      if (!person) throw new Refusal(`Nobody is called ${known}. groups_list shows the people.`);
      const whom = `another account of ${person.name} (${person.tier}), with all their rights, notes and conversations`;
      return [{ personId: person.id }, whom];
    }
    if (known || !name)
      throw new Refusal('Give "name" for a new person, or "account_of" alone for another account of a known one.');
    refuseTakenName(people, name);
    return [{ name, tier: asked ?? 'member' }, `the new ${asked ?? 'member'} ${name}`];
  };
  return tool({
    name: 'invite',
    description: 'Make a pairing code for a new person, or another account_of a known one.',
    input,
    needs: 'admin',
    proposable: true,
    effect: 'changes',
    assess(given, caller) {
      if (!caller.groupPersonId) throw new Refusal('Anyone in this room could use the code. Ask for it in private.');
      const [invitee, subject] = inviteeOf(given);
      if (!caller.admin && 'personId' in invitee && invitee.personId !== caller.groupPersonId)
        throw new Refusal(
          "The code would open somebody else's notes and conversations. They can ask for it themselves.",
        );
      return { effects: [{ kind: 'rights' }], subject, summary: `Let in ${subject}` };
    },
    run(given) {
      const [invitee, whom] = inviteeOf(given);
      const code = pairing.invite(invitee);
      return {
        text: `For ${whom}: send the bot "/pair ${code}" within ${formatDuration(CODE_LIFE_MS)}. It works once.`,
        data: { code },
      };
    },
  });
}

function refuseTakenName(people: People, name: string): void {
  const namesake = people.find(parseAccount(name) ?? name);
  if (!namesake) return;
  throw new Refusal(
    `${name} is already known, as the ${namesake.tier} "${namesake.name}". Pick another name for a new person, or invite another account of that one.`,
  );
}

function unpair({ directory, pairing, privateChats, messenger }: PeopleDeps): BuiltinTool {
  const holderOf = (written: string): { account: string; person: Person } => {
    const account = parseAccount(written);
    const person = account && directory.people.withAccount(account);
    if (!account || !person) throw new Refusal(`${written} is nobody's account. groups_list shows the accounts.`);
    return { account, person };
  };
  return tool({
    name: 'unpair',
    description: 'Take an account from its person.',
    input: z.object({ account: z.string() }),
    needs: 'admin',
    proposable: true,
    effect: 'destructive',
    assess(input) {
      const { account, person } = holderOf(input.account);
      // No grant covers it, as with any change of who may come in.
      return { effects: [{ kind: 'rights' }], subject: account, summary: `Unpair ${account} from ${person.name}` };
    },
    run(input, { caller }) {
      const { account, person } = holderOf(input.account);
      privateChats.unpair(person, account);
      // Whoever held the account may have made a code with it.
      pairing.withdraw(person.id);
      const home = directory.homeOf(person.groupId);
      if (home && person.groupId !== caller.groupId)
        messenger.notify(home, `The owner has unpaired your account ${account}.`);
      const left = directory.people.accountsOf(person.id);
      return {
        text: `${account} is unpaired. ${person.name} keeps their notes, and has ${left.join(', ') || 'no account'} left.`,
        data: { account, person: person.id, accounts: left },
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
    proposable: true,
    effect: 'changes',
    assess(input) {
      const account = parseAccount(input.person);
      const known = people.find(account ?? input.person);
      if (!known && !account)
        throw new Refusal(`Nobody is called ${input.person}. Give an account such as tg:42, or see groups_list.`);
      if (!known && input.name) refuseTakenName(people, input.name);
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
