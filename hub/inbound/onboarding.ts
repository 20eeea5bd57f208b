// People and rooms that the hub does not know yet. Nothing here calls a model.
import type { InboundMessage } from '../channels/channel.ts';
import type { InitialGroup, PeopleSettings } from '../config/people.ts';
import type { Directory } from '../directory/directory.ts';
import type { Group } from '../directory/groups.ts';
import type { Pairing } from '../directory/pairing.ts';
import { OWNER_ID, type Person } from '../directory/people.ts';
import type { Messenger } from '../outbound/messenger.ts';
import { LOCAL_CHAT, platformOf, splitThread } from '../runtime/address.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';

interface Newcomer {
  chat: string;
  account: string;
  title?: string;
}

const HOW_TO_PAIR = 'This hub has no owner yet. Send /pair CODE, with the code that the hub printed when it started.';

interface OnboardingDeps {
  directory: Directory;
  pairing: Pairing;
  messenger: Messenger;
  /** Shows the person at the hub's own terminal something that no log level may hide. */
  announce: (text: string) => void;
  clock: Clock;
  log: Log;
}

export class Onboarding {
  readonly #deps: OnboardingDeps;

  constructor(deps: OnboardingDeps) {
    this.#deps = deps;
  }

  /** Prints a code with which the first account becomes the owner's. */
  inviteOwner(): void {
    const code = this.#deps.pairing.invite({ personId: OWNER_ID });
    this.#deps.announce(`This hub has no owner yet. Within an hour, send the bot: /pair ${code}`);
  }

  /** Registers the room from the settings, unless it is registered already. */
  addInitialRoom({ chat, name = 'room', trigger, isAdmin }: InitialGroup): void {
    const { directory, log } = this.#deps;
    if (directory.groups.roomOf(chat) || !directory.groups.noteInitial(chat)) return;
    try {
      directory.checkRoom(chat);
      directory.groups.create({ name, chat, trigger, isAdmin });
    } catch (error) {
      log.warn('system', `INITIAL_GROUP_JID is ignored. ${describeError(error)}`);
    }
  }

  pair({ chat, account, private: isPrivate }: InboundMessage, code: string): void {
    const { directory, pairing, messenger, clock, log } = this.#deps;
    const known = directory.people.withAccount(account);
    if (known) return void messenger.notify(chat, `This account already belongs to ${known.name}.`);
    if (!code) return void messenger.notify(chat, 'Send it as /pair CODE.');
    const redeemed = pairing.redeem(code, account);
    if (redeemed.kind === 'too-many-guesses')
      return messenger.notifyOnce(`guesses:${account}`, HOUR_MS, chat, 'Too many wrong codes. Try again in an hour.');
    if (redeemed.kind !== 'paired') {
      const waiting = !directory.people.hasOwner();
      if (waiting && !pairing.isInvited(OWNER_ID)) this.inviteOwner();
      return void messenger.notify(
        chat,
        `That code is wrong or has expired. ${waiting ? "The hub's output has the current one." : 'Ask the owner for a new one.'}`,
      );
    }
    const { person } = redeemed;
    if (isPrivate && !directory.groups.roomOf(chat)) directory.people.usedChat(account, chat, clock.now());
    log.info('system', `${account} is paired with ${person.name}`);
    const welcome =
      person.id === OWNER_ID
        ? 'Welcome! This account is paired: you are the owner of this hub.'
        : `Welcome, ${person.name}! You are paired as a ${person.tier} of this hub.`;
    messenger.notify(chat, `${welcome} Write to me whenever you like; /help lists the commands.`);
    this.#announceAccount(person, account);
  }

  /** Takes the people from the settings, and says so where that gives someone who had paired a further account. */
  applySettings(settings: PeopleSettings): void {
    const { people } = this.#deps.directory;
    const named = [...settings.ownerAccounts, ...[...settings.identities.values()].flat()];
    const holders = new Map(named.map((account) => [account, people.withAccount(account)?.id]));
    people.applySettings(settings);
    for (const [account, before] of holders) {
      const person = people.withAccount(account);
      if (!person || person.id === before) continue;
      const hadPaired = people.accountsOf(person.id).some((each) => each !== LOCAL_CHAT && !holders.has(each));
      if (hadPaired) this.#announceAccount(person, account);
    }
  }

  /** A further account reads all that its person can, so each of their other chats hears of it, as does the owner. */
  #announceAccount(person: Person, account: string): void {
    const { directory, messenger } = this.#deps;
    const { people } = directory;
    const skipped = [LOCAL_CHAT, ...people.chatsOfAccount(account)];
    const others = directory.reachableChatsOf(person.id).filter((chat) => !skipped.includes(chat));
    const mend = `If it is not yours, ${person.id === OWNER_ID ? 'remove it with groups_unpair' : 'ask the owner to unpair it'}.`;
    for (const chat of others)
      messenger.notify(
        chat,
        `The account ${account} now counts as you, and can read your notes and conversations. ${mend}`,
      );
    if (person.id === OWNER_ID) return;
    const whom = people.accountsOf(person.id).length > 1 ? `another account of ${person.name}` : person.name;
    messenger.notify(directory.ownerChat(), `${account} has paired as ${whom}.`);
  }

  stranger({ chat, account }: Newcomer): void {
    const { directory, messenger, log } = this.#deps;
    log.info('input', `Turned away ${account}, whom the hub does not know`);
    // An answer by email would confirm the address to whoever tried it.
    if (platformOf(chat) === 'email') return;
    const note = directory.people.hasOwner()
      ? `This is a private assistant. If its owner gave you a code, send /pair CODE. Your account is ${account}.`
      : HOW_TO_PAIR;
    messenger.notifyOnce(`stranger:${account}`, DAY_MS, chat, note);
  }

  /** Offers the owner to register a room. Anyone else is not answered there. */
  unknownRoom({ chat, account, title }: Newcomer): void {
    const { directory, messenger } = this.#deps;
    if (directory.people.withAccount(account)?.id !== OWNER_ID) return;
    const note = `This room (${splitThread(chat).base}) is not registered, so I do not listen here. To register it, send: /register ${title ?? 'NAME'}`;
    messenger.notifyOnce(`offer:${splitThread(chat).base}`, MINUTE_MS, chat, note);
  }

  /** A room waits until somebody answers for the hub. Returns whether it has to. */
  turnAwayWithoutOwner({ chat }: Newcomer, group: Group): boolean {
    if (group.personId || this.#deps.directory.people.hasOwner()) return false;
    this.#deps.messenger.notifyOnce(`no-owner:${group.id}`, MINUTE_MS, chat, HOW_TO_PAIR);
    return true;
  }
}
