// What happens to a parked question: it is answered, withdrawn, or expires. Closing it and queueing what follows
// are one transaction, which is why an approved call runs once.
import { addressesIn, type Addresses } from '../access/addresses.ts';
import { OWNER_PRINCIPAL, type Caller } from '../access/caller.ts';
import type { Channels } from '../channels/channel.ts';
import { verdictsFor } from './cards.ts';
import type { Grants } from './grants.ts';
import type { Question, Questions, StoredCall } from './questions.ts';
import { hookIdOf } from '../access/hooks.ts';
import type { Rights } from '../access/rights.ts';
import { defused, type Prompts } from '../config/prompts.ts';
import type { Outbox } from '../outbound/outbox.ts';
import type { Messenger } from '../outbound/messenger.ts';
import type { NewTask, Task, Tasks } from '../queue/tasks.ts';
import type { Transcript } from '../queue/transcript.ts';
import { platformOf, splitThread } from '../runtime/address.ts';
import { Alarm, MINUTE_MS, type Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import type { Store } from '../store/store.ts';
import { chosen, verdictOf } from './answer-matching.ts';

interface AnswerDeps {
  store: Store;
  questions: Questions;
  grants: Grants;
  addresses: Addresses;
  channels: Channels;
  rights: Rights;
  tasks: Tasks;
  transcript: Transcript;
  outbox: Outbox;
  messenger: Messenger;
  prompts: Prompts;
  clock: Clock;
  log: Log;
}

export class Answers {
  readonly #deps: AnswerDeps;
  readonly #alarm: Alarm;

  constructor(deps: AnswerDeps) {
    this.#deps = deps;
    this.#alarm = new Alarm(deps.clock, () => this.#expire());
  }

  start(): void {
    const { questions, outbox } = this.#deps;
    questions.on('closed', ({ id }) => this.#clearButtons(id));
    // A question can close while its card is still on its way.
    outbox.on('asked', (id) => questions.get(id)?.state === 'open' || this.#clearButtons(id));
    // The client that waited for such an answer lost its connection when the hub stopped.
    for (const question of questions.open())
      if (question.taskId === undefined) questions.close(question, { state: 'withdrawn' });
    questions.on('opened', () => this.#arm());
    this.#expire();
  }

  stop(): void {
    this.#deps.questions.removeAllListeners('opened');
    this.#alarm.set(undefined);
  }

  /** The open questions that a bare answer from this caller could mean. */
  openFor({ principal, groupId, groupPersonId, chat = '' }: Caller): Question[] {
    return this.#deps.questions.open().filter((question) => {
      // Nobody answers a question that has not left the hub yet.
      if (question.decider !== principal || this.#deps.outbox.holdsQuestion(question.id)) return false;
      if (question.chat === chat) return true;
      // In a room an approval can be answered just inside or outside its thread, but not in another one.
      if (!groupPersonId)
        return (
          question.call !== undefined &&
          (splitThread(question.chat).base === chat || splitThread(chat).base === question.chat)
        );
      // In private a person can decide any approval of theirs, but ordinary talk answers only their own agent.
      return question.call !== undefined || question.groupId === groupId;
    });
  }

  /** Returns the task that goes on, if there is one. Refuses an answer that does not count. */
  answer(id: number, written: string, by: Caller): number | undefined {
    const { store, questions } = this.#deps;
    const question = questions.get(id);
    if (!question || !mayDecide(by.principal, question)) throw new Refusal(`#${id} is not a question for you.`);
    if (question.state !== 'open') throw new Refusal(`#${id} is no longer open: it was ${question.state}.`);
    if (question.manages && by.byEmail)
      throw new Refusal(`#${id} manages the hub, so it cannot be answered by email. Use a chat or the terminal.`);
    const answer = question.call ? verdictOf(written) : chosen(question, written);
    const offered: string[] = verdictsFor(question);
    if (answer === undefined || (question.call && !offered.includes(answer))) {
      const words = `${offered.slice(0, -1).join(', ')} or no`;
      throw new Refusal(`#${id} takes ${question.lasting ? words : `only ${words}: it is asked every time`}.`);
    }
    return store.transaction(() => {
      questions.close(question, { state: 'answered', answer, decidedBy: by.principal });
      if (!question.call) return this.#resumeWithAnswer(question, answer, by);
      if (answer === 'no')
        return this.#drop(question, `#${id} was declined: ${question.call.tool} was not run.`, by.chat);
      this.#grant(question, question.call, answer, by);
      return this.#resumeWithCall(question, by);
    });
  }

  #grant({ groupId, taskId = 0 }: Question, call: StoredCall, answer: string, { via, principal }: Caller): void {
    const { rights, tasks, grants } = this.#deps;
    const parked = tasks.get(taskId);
    if (!parked) return;
    const base = { groupId, grantedBy: principal };
    if (answer === 'reading') {
      for (const pinned of call.reading ?? []) grants.add({ ...base, ...pinned, reason: 'calls', destination: '' });
      return;
    }
    // "Always" serves the whole group, so a guest's counts only for their own task.
    const lasts = answer === 'always' && (rights.caller({ via, principal, groupId })?.tier ?? 'guest') !== 'guest';
    const scope = lasts
      ? { scheduleId: parked.scheduleId, hookId: hookIdOf(parked.principal) }
      : { taskId: parked.originId ?? parked.id };
    for (const { kind, destination = '' } of call.effects ?? []) {
      // A connection is not one call, so a plain yes opens it for the task.
      if (answer !== 'yes' || kind === 'connects')
        grants.add({ ...base, ...scope, tool: call.grantsFor ?? call.tool, reason: kind, destination });
    }
  }

  #clearButtons(questionId: number): void {
    const { outbox, channels } = this.#deps;
    for (const { chat, platformId } of outbox.cardsOf(questionId))
      void channels.get(platformOf(chat))?.clearButtons?.(chat, platformId);
  }

  #resumeWithCall({ id, taskId }: Question, by: Caller): number | undefined {
    const { tasks, messenger } = this.#deps;
    const parked = tasks.get(taskId ?? 0);
    if (by.chat && by.chat !== parked?.chat) messenger.notify(by.chat, `#${id} is approved.`);
    if (!parked) return undefined;
    return tasks.add(sequelTo(parked, id));
  }

  #resumeWithAnswer(question: Question, text: string, by: Caller): number | undefined {
    const { tasks, transcript, addresses, prompts } = this.#deps;
    const parked = tasks.get(question.taskId ?? 0);
    if (!parked) return undefined;
    const { groupId, conversationId } = parked;
    // The person may have moved to another of their channels, and is answered there.
    const chat = by.groupId === groupId && by.chat ? by.chat : parked.chat;
    const limits = { byEmail: parked.byEmail || by.byEmail, tainted: parked.tainted || by.tainted };
    const prompt = prompts.render('answered', { question: defused(question.text) });
    const taskId = tasks.add({ ...sequelTo(parked, question.id), chat, ...limits, prompt });
    // A choice is the model's own writing, whoever pressed its button.
    const own = !question.choices?.includes(text);
    if (own) addresses.give(groupId, addressesIn(text, { bare: true }));
    const said = { name: by.name, tier: by.tier, text, outside: !own && parked.tainted };
    transcript.add({ conversationId, groupId, chat, role: 'person', ...said, taskId });
    return taskId;
  }

  /** Says why nothing follows from a question: to the people concerned, and to its schedule's next run. */
  #drop(question: Question, why: string, answeredIn?: string): undefined {
    const { tasks, messenger, prompts } = this.#deps;
    const parked = tasks.get(question.taskId ?? 0);
    if (parked) tasks.setResult(parked, why);
    // A background task still owes its report.
    if (parked?.backgroundId && question.call)
      tasks.add({ ...sequelTo(parked, question.id), prompt: prompts.render('declined', { tool: question.call.tool }) });
    const note = parked?.scheduleId ? `${why} It came from schedule ${parked.scheduleId}.` : why;
    for (const chat of new Set([answeredIn ?? question.chat, parked?.chat])) if (chat) messenger.send(chat, { note });
    return undefined;
  }

  #expire(): void {
    const { store, questions, clock, log } = this.#deps;
    try {
      for (const question of questions.open().filter(({ expiresAt }) => expiresAt <= clock.now())) {
        store.transaction(() => {
          questions.close(question, { state: 'expired' });
          const loss = question.call ? `, so ${question.call.tool} was not run` : '';
          this.#drop(question, `#${question.id} has expired after a day without an answer${loss}.`);
        });
      }
      this.#arm();
    } catch (error) {
      log.error('system', `Questions cannot be expired now: ${describeError(error)}`);
      this.#alarm.set(clock.now() + MINUTE_MS);
    }
  }

  #arm(): void {
    this.#alarm.set(this.#deps.questions.open()[0]?.expiresAt);
  }
}

/** The owner can decide anybody's approval, but not answer a question in their place. */
export function mayDecide(principal: string, { decider, call }: Question): boolean {
  return principal === decider || (principal === OWNER_PRINCIPAL && call !== undefined);
}

/** The task that goes on from a parked one. It has the same rights and session, and is still the same run or background task. */
function sequelTo(parked: Task, questionId: number): NewTask {
  const { groupId, conversationId, sessionId, chat, principal, byEmail, tainted, scheduleId, backgroundId } = parked;
  const inherited = {
    principal,
    byEmail,
    tainted,
    private: parked.private,
    originId: parked.originId ?? parked.id,
    source: parked.source,
    model: parked.model,
    scheduleId,
    backgroundId,
  };
  return {
    kind: 'resume',
    groupId,
    conversationId,
    sessionId,
    chat,
    questionId,
    unattended: backgroundId !== undefined,
    ...inherited,
  };
}
