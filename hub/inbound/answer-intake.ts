// Takes answers out of a chat's events: a word, a pressed button or a reaction. They need no turn.
import type { Caller } from '../access/caller.ts';
import type { Journal } from '../access/journal.ts';
import type { Questions } from '../approvals/questions.ts';
import type { Channels, Inbound, InboundMessage } from '../channels/channel.ts';
import type { Outbox } from '../outbound/outbox.ts';
import type { Messenger } from '../outbound/messenger.ts';
import { platformOf } from '../runtime/address.ts';
import { Refusal } from '../runtime/errors.ts';
import type { Store } from '../store/store.ts';
import { matchAnswer, namedQuestion } from '../approvals/answer-matching.ts';
import type { Answers } from '../approvals/answers.ts';
import type { Routed } from './requests.ts';
import { withoutCall } from './trigger.ts';

interface AnswerIntakeDeps {
  store: Store;
  answers: Answers;
  questions: Questions;
  journal: Journal;
  outbox: Outbox;
  messenger: Messenger;
  channels: Channels;
}

export class AnswerIntake {
  readonly #deps: AnswerIntakeDeps;

  constructor(deps: AnswerIntakeDeps) {
    this.#deps = deps;
  }

  /** `undefined` if the message is no answer. */
  fromMessage(message: InboundMessage, trigger: string, caller: Caller): Routed | undefined {
    const { answers, outbox, messenger } = this.#deps;
    const { chat, replyTo } = message;
    // Somebody else's "yes", or an old message changed into one, decides nothing.
    if (message.forwarded || message.edited || message.attachments?.length) return undefined;
    const match = matchAnswer(
      {
        text: caller.groupPersonId ? message.text : withoutCall(message, trigger),
        repliesTo: replyTo && outbox.questionIn(chat, replyTo.messageId),
        follows: replyTo && (message.private || message.addressed ? 'hub' : 'person'),
        byEmail: caller.byEmail,
      },
      answers.openFor(caller),
    );
    if (match.kind === 'none') return undefined;
    if (match.kind === 'answer') return this.#answer(match.id, match.answer, chat, caller);
    const open = match.among.map(({ id, call }) => `#${id}${call ? ` (${call.tool})` : ''}`).join(', ');
    messenger.notify(
      chat,
      `Which one do you mean: ${open}? Reply to its message, or answer like "#${match.among[0]?.id} yes".`,
    );
    return {};
  }

  fromChoice({ chat, data, messageId }: Extract<Inbound, { kind: 'choice' }>, caller: Caller): Routed {
    const { outbox, questions, channels, store } = this.#deps;
    const named = namedQuestion(data);
    const id = named?.id ?? (messageId === undefined ? undefined : outbox.questionIn(chat, messageId));
    if (id === undefined) return {};
    // A button names its choice by position, also where the choices are numbers themselves.
    const answer = named ? (questions.get(id)?.choices?.[Number(named.answer) - 1] ?? named.answer) : data;
    // Buttons go when their question closes. A press on one that is left shows that this has failed.
    if (messageId !== undefined && questions.get(id)?.state !== 'open')
      store.afterCommit(() => void channels.get(platformOf(chat))?.clearButtons?.(chat, messageId));
    return this.#answer(id, answer, chat, caller);
  }

  #answer(id: number, answer: string, chat: string, caller: Caller): Routed {
    const { answers, journal, messenger } = this.#deps;
    const record = { caller, tool: 'admin_decide', args: { id, answer }, changes: true };
    try {
      const taskId = answers.answer(id, answer, caller);
      journal.add(record, { state: 'ok' });
      return { taskId };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      journal.add(record, { state: 'refused', detail: error.message });
      messenger.notify(chat, error.message);
      return {};
    }
  }
}
