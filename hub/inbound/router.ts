// Decides what an event is: who sent it, which group it belongs to, and whether it is a command, an answer,
// a request or only talk.
import type { Caller } from '../access/caller.ts';
import type { Rights } from '../access/rights.ts';
import type { Inbound, InboundMessage } from '../channels/channel.ts';
import type { Group } from '../directory/groups.ts';
import type { Messenger } from '../outbound/messenger.ts';
import { platformOf } from '../runtime/address.ts';
import { HOUR_MS, MINUTE_MS } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Secrets } from '../runtime/log.ts';
import type { AnswerIntake } from './answer-intake.ts';
import type { Attachments, OpenedMessage } from './attachments.ts';
import { firstMessage, isUrgent, parseCommand, stopsAll, type Command, type Commands } from './commands.ts';
import { checkRoomsOf, type MembershipDeps } from './membership.ts';
import type { Onboarding } from './onboarding.ts';
import { followRoom, followSuccessor, type MoveDeps } from './moves.ts';
import type { PrivateChats } from './private-chats.ts';
import type { Requests, Routed } from './requests.ts';
import { hasTrigger } from './trigger.ts';

/**
 * Stores an event's consequences. It runs inside the transaction that takes the event out of the inbox.
 * `stopped` is set for a message that its sender's `/stop` has overtaken.
 */
export type Commit = (facts: { stopped: boolean }) => Routed;

const STOPPED = 'What you sent before /stop has now arrived. I will only keep it in mind.';

type FromSomeone = Extract<Inbound, { account: string }>;

interface RouterDeps extends MoveDeps, MembershipDeps {
  rights: Rights;
  messenger: Messenger;
  commands: Commands;
  answerIntake: AnswerIntake;
  attachments: Attachments;
  requests: Requests;
  onboarding: Onboarding;
  privateChats: PrivateChats;
  secrets: Secrets;
  assistantName: string;
}

export class Router {
  readonly #deps: RouterDeps;

  constructor(deps: RouterDeps) {
    this.#deps = deps;
  }

  /** Does the slow part, such as a command's tool call, and returns what is left to store. */
  async route(event: Inbound, signal: AbortSignal): Promise<Commit> {
    const { directory, messenger, commands, onboarding, answerIntake } = this.#deps;
    if (event.kind === 'moved') return only(() => this.#follow(event));
    if (event.kind === 'left') return only(() => directory.members.remove({ chat: event.chat, account: event.member }));
    if (event.kind === 'unreadable') {
      return only(
        () =>
          directory.groupOf(event.chat) &&
          messenger.notifyOnce(`unreadable:${event.chat}`, MINUTE_MS, event.chat, event.note),
      );
    }
    const place = this.#place(event);
    const command = event.kind === 'message' ? commandIn(event) : undefined;
    // A command such as `/stop` waits for no platform.
    if (place?.group.personId && !command) await checkRoomsOf(this.#deps, place.group.personId, signal);
    if (event.kind === 'added') return only(() => place ?? onboarding.unknownRoom(event));
    if (event.kind === 'choice') return () => (place ? answerIntake.fromChoice(event, place.caller) : {});

    if (command?.name === 'pair') return only(() => onboarding.pair(event, command.argument));
    const note = command && (await commands.run(command, event, place?.caller, signal));
    const first = command && firstMessage(command, event);
    if (note && first && place) {
      if (place.group.personId) await checkRoomsOf(this.#deps, place.group.personId, signal);
      const commit = await this.#open(first, place.group, signal);
      return (facts) => {
        messenger.notify(event.chat, note);
        return commit(facts);
      };
    }
    if (note) return only(() => messenger.notify(event.chat, note));
    if (place) return this.#open(event, place.group, signal);
    if (event.private) return only(() => onboarding.stranger(event));
    const called = command !== undefined || event.addressed || hasTrigger(event.text, this.#deps.assistantName);
    return only(() => called && onboarding.unknownRoom(event));
  }

  /** Whether it may have to wait for a download or a transcription. */
  mayBeSlow(event: Inbound): boolean {
    return event.kind === 'message' && this.#deps.attachments.needsWork(event);
  }

  /** Whether it goes ahead of a slow event: a command such as `/stop`, or text for a turn that its sender has open. */
  isUrgent(event: Inbound): boolean {
    const { directory, rights, tasks } = this.#deps;
    if (event.kind !== 'message' || this.mayBeSlow(event)) return false;
    const command = commandIn(event);
    if (command) return isUrgent(command);
    const group = directory.groupOf(event.chat);
    return group !== undefined && tasks.isAnswering(group.id, rights.principalOf(event.account), event.chat);
  }

  stopsAll(event: InboundMessage): boolean {
    const command = commandIn(event);
    return command !== undefined && stopsAll(command);
  }

  /** Tells a known sender that their event was dropped, so that they are not left waiting. */
  apologise(event: Inbound, error: unknown): Routed {
    const { directory, messenger, secrets } = this.#deps;
    const why = secrets.hide(describeError(error));
    const note = error instanceof Refusal ? why : `I could not handle that (${why}). Please send it again.`;
    if (directory.groupOf(event.chat)) messenger.notify(event.chat, note);
    return {};
  }

  #follow({ chat, to, threadsStay }: Extract<Inbound, { kind: 'moved' }>): void {
    if (!threadsStay) return followRoom(this.#deps, chat, to);
    followSuccessor(this.#deps, chat, to);
    this.#deps.privateChats.replaced(chat, to);
  }

  /** The event's group and its sender's rights there. `undefined` for a stranger, or a room that is not registered. */
  #place({ kind, chat, account, private: isPrivate }: FromSomeone): { group: Group; caller: Caller } | undefined {
    const { directory, rights, privateChats } = this.#deps;
    const room = directory.groups.roomOf(chat);
    const person = isPrivate && !room ? directory.people.withAccount(account) : undefined;
    if (person) privateChats.used(person, account, chat);
    else privateChats.shared(chat);
    // A button can still be pressed by someone who has left.
    if (room?.chat && kind === 'message') directory.members.add({ chat: room.chat, account });
    const group = person ? directory.groups.get(person.groupId) : room;
    const origin = {
      via: 'command',
      principal: rights.principalOf(account),
      byEmail: platformOf(chat) === 'email',
      chat,
    } as const;
    const caller = group && rights.caller({ ...origin, groupId: group.id });
    return group && caller && { group, caller };
  }

  async #open(event: InboundMessage, group: Group, signal: AbortSignal): Promise<Commit> {
    const { attachments, requests, messenger } = this.#deps;
    const { message, notes, aside } = await attachments.open(
      event,
      group.id,
      (heard) => this.#calls(heard, group),
      signal,
    );
    return ({ stopped }) => {
      // A download takes time, in which the sender's rights may have changed.
      const place = this.#place(event);
      if (!place) return {};
      for (const note of notes) messenger.notify(event.chat, note);
      if (aside) messenger.notifyOnce(`unheard:${event.chat}:${event.account}`, HOUR_MS, event.chat, aside);
      if (message && stopped) {
        if (this.#calls(message, place.group))
          messenger.notifyOnce(`stopped:${event.chat}`, MINUTE_MS, event.chat, STOPPED);
        return requests.overhear(message, place.group, place.caller);
      }
      return message ? this.#message(message, place.group, place.caller) : {};
    };
  }

  #calls({ addressed, text }: InboundMessage, { personId, alwaysRespond, trigger }: Group): boolean {
    return (
      personId !== undefined || alwaysRespond || addressed || hasTrigger(text, trigger ?? this.#deps.assistantName)
    );
  }

  #message(message: OpenedMessage, group: Group, caller: Caller): Routed {
    const { answerIntake, requests, onboarding, assistantName } = this.#deps;
    const answered = answerIntake.fromMessage(message, group.trigger ?? assistantName, caller);
    if (answered) return answered;
    if (!this.#calls(message, group) || onboarding.turnAwayWithoutOwner(message, group))
      return requests.overhear(message, group, caller);
    return requests.add(message, group, caller);
  }
}

function commandIn({ forwarded, edited, text }: InboundMessage): Command | undefined {
  return forwarded || edited ? undefined : parseCommand(text);
}

/** A commit that starts no task. */
function only(action: () => unknown): Commit {
  return () => {
    action();
    return {};
  };
}
