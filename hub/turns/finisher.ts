// A task's end, and all that is said about it, are stored in one transaction.
import { OWNER_PRINCIPAL } from '../access/caller.ts';
import { hookIdOf } from '../access/hooks.ts';
import { changeLines, missingLines, withoutForgedChanges, type Journal } from '../access/journal.ts';
import { questionMessage } from '../approvals/cards.ts';
import type { Asking, Questions } from '../approvals/questions.ts';
import type { Rights } from '../access/rights.ts';

import type { Outgoing } from '../channels/channel.ts';
import type { Directory } from '../directory/directory.ts';
import { OWNER_ID } from '../directory/people.ts';
import { withoutProviderWords } from '../models/failures.ts';
import type { Outbox } from '../outbound/outbox.ts';
import type { Messenger } from '../outbound/messenger.ts';
import { inChat, type Task, type TaskRef, type Tasks } from '../queue/tasks.ts';
import type { Transcript } from '../queue/transcript.ts';
import { splitThread } from '../runtime/address.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log, Secrets } from '../runtime/log.ts';
import { oneLine } from '../runtime/text.ts';
import type { Sessions } from '../sessions/sessions.ts';
import type { Store } from '../store/store.ts';
import { replyFor } from './reply.ts';
import type { Outcome } from './runner.ts';

const MAX_FAILURES = 3;

interface FinisherDeps {
  sessions: Sessions;
  transcript: Transcript;
  store: Store;
  tasks: Tasks;
  outbox: Outbox;
  messenger: Messenger;
  journal: Journal;
  questions: Questions;
  rights: Rights;
  directory: Directory;
  timeZone: string;
  secrets: Secrets;
  log: Log;
}

export class Finisher {
  readonly #deps: FinisherDeps;

  constructor(deps: FinisherDeps) {
    this.#deps = deps;
  }

  finish(taskId: number, outcome: Outcome): void {
    const { store, tasks, secrets } = this.#deps;
    // Delivery waits for the disk before it sends anything.
    store.unflushed(() => {
      const task = tasks.get(taskId);
      if (task?.state !== 'running') return;
      switch (outcome.kind) {
        case 'answered':
          return this.#answer({ ...task, result: outcome.restarted ?? task.result }, outcome.text, outcome.unfinished);
        case 'parked':
          this.#deps.sessions.keepLearnt(task, outcome.steps);
          return this.#park(task, outcome.asking, outcome.answer);
        case 'stopped':
          this.#note(task, []);
          return tasks.end(task, 'stopped');
        case 'shutdown':
          return tasks.requeue(task, task.failures);
        case 'crashed':
          return this.#retry(task, secrets.hide(outcome.reason));
        case 'failed':
        case 'provider-down':
        case 'exhausted':
          return this.#fail(task, secrets.hide(outcome.reason));
      }
    });
  }

  /** It costs an attempt, since the task itself may be what brings the hub down. */
  afterHubCrash(taskId: number): void {
    const task = this.#deps.tasks.get(taskId);
    if (task?.state === 'running') this.#deps.store.transaction(() => this.#retry(task, undefined));
  }

  /** After a fault in the hub's own code. It uses as little of that code as it can. */
  setAside({ id, chat }: TaskRef, error: unknown): void {
    const { store, tasks, messenger, secrets, log } = this.#deps;
    const why = oneLine(secrets.hide(describeError(error)), 300);
    const reason = `Something went wrong inside the hub (${why}), so I have set this aside as task ${id}. The owner can retry it.`;
    log.error('system', reason, { task: id });
    store.transaction(() => tasks.setAside(id, reason));
    messenger.notify(chat, reason, { taskId: id });
  }

  #answer(task: Task, answer: string, unfinished: string | undefined): void {
    const { tasks } = this.#deps;
    // An outside client reads the answer to its job from the task.
    if (task.kind === 'run')
      return tasks.end(
        task,
        'done',
        [withoutForgedChanges(answer), ...this.#verbatim(task)].filter(Boolean).join('\n\n'),
      );
    const reply = this.#replyTo(task, answer, unfinished);
    if (reply) this.#tell(task, reply);
    tasks.end(task, 'done', answer);
  }

  #replyTo(task: Task, answer: string, unfinished: string | undefined): Outgoing | undefined {
    const { outbox, journal, timeZone } = this.#deps;
    const here = outbox.ofTask(task.id).filter(({ lane }) => lane === splitThread(task.chat).base);
    const alreadySent = here.map(({ message }) => message.text ?? '');
    const told = { verbatim: this.#verbatim(task), changes: this.#changes(task) };
    const missing = task.scheduleId ? missingLines(journal.ofTask(task.id)) : [];
    return replyFor({ task, answer, unfinished, alreadySent, missing, ...told, timeZone });
  }

  /** `answer` is what a schedule's run could deliver without the call. */
  #park(task: Task, asking: Asking, answer: string | undefined): void {
    const { tasks, questions, messenger, rights, directory } = this.#deps;
    // The owner's schedule or job can run in another person's group, whose chat the owner does not read.
    const { personId = OWNER_ID } = directory.groups.get(task.groupId) ?? {};
    const ownerIsHere = task.principal === OWNER_PRINCIPAL && personId === OWNER_ID;
    const chat = asking.decider === OWNER_PRINCIPAL && !ownerIsHere ? directory.ownerChat() : task.chat;
    const replaces = this.#replace(task, asking);
    const question = questions.add(asking, { groupId: task.groupId, taskId: task.id, chat });
    const name =
      rights.caller({ via: 'agent', principal: task.principal, groupId: task.groupId })?.name ?? task.principal;
    const waits = [
      answer !== undefined && `Missing: ${asking.call?.tool} waits for approval #${question.id}.`,
      chat !== task.chat &&
        `${asking.call?.tool ?? 'This'} needs the owner's approval. I have asked, and will go on when they answer.`,
    ].filter((line) => line !== false);
    const reply = answer === undefined ? undefined : this.#replyTo(task, answer, undefined);
    if (reply?.text) this.#tell(task, { ...reply, note: [...waits, reply.note].filter(Boolean).join('\n') });
    else this.#note(task, chat === task.chat ? [] : waits);
    const source = hookIdOf(task.principal) ? undefined : sourceOf(task)?.toLowerCase();
    const onlyIn = task.scheduleId ? `schedule ${task.scheduleId}` : hookIdOf(task.principal) ? name : undefined;
    const requester = `${name} in ${oneLine(directory.groups.nameOf(task.groupId), 100)}${source ? `, in ${source}` : ''}`;
    const { text, ...message } = questionMessage(question, { requester, replaces, onlyIn, groups: directory.groups });
    const card = { ...message, text: text && withoutForgedChanges(text) };
    if (chat === task.chat) this.#tell(task, card, question.id);
    // Another person's words on a card are outside data to the owner's agent, as a forward is.
    else {
      const outside = task.tainted || task.principal !== OWNER_PRINCIPAL;
      messenger.send(chat, card, { taskId: task.id, questionId: question.id, outside });
    }
    tasks.end(task, 'parked', [`Waiting for the answer to #${question.id}.`, answer].filter(Boolean).join(' '));
  }

  /** Closes the approvals that the person has written back about and that this one redoes, such as a rejected draft. */
  #replace(task: Task, { call }: Asking): number[] {
    const { tasks, questions } = this.#deps;
    if (!call || !inChat(task)) return [];
    const outdated = questions.open().filter((open) => {
      const parked = open.call?.tool === call.tool && open.call.target === call.target && tasks.get(open.taskId ?? 0);
      if (!parked || parked.groupId !== task.groupId || ![parked.principal, open.decider].includes(task.principal))
        return false;
      const wroteSince = (task.originId ?? task.id) > parked.id;
      return wroteSince && (parked.conversationId === task.conversationId || open.chat === task.chat);
    });
    for (const open of outdated) questions.close(open, { state: 'replaced' });
    return outdated.map(({ id }) => id);
  }

  #retry(task: Task, cause: string | undefined): void {
    const failures = task.failures + 1;
    const why = cause ?? 'the hub stopped during the turn';
    this.#deps.log.warn('system', `Attempt ${failures} failed: ${why}`, { task: task.id });
    if (failures < MAX_FAILURES) return this.#deps.tasks.requeue(task, failures, cause);
    this.#fail(
      task,
      `I tried this ${failures} times and have set it aside as task ${task.id}: ${why}. Ask again, or the owner can retry it.`,
    );
  }

  #fail(task: Task, reason: string): void {
    const isPrivate = this.#deps.directory.groups.isPrivate(task.groupId);
    this.#deps.log.error('system', isPrivate ? withoutProviderWords(reason) : reason, { task: task.id });
    const source = sourceOf(task);
    if (task.kind !== 'run') this.#note(task, [source ? `${source} failed. ${reason}` : reason]);
    this.#deps.tasks.end(task, 'failed', reason);
  }

  /** However a task ends, its changes are listed. */
  #note(task: Task, lines: string[]): void {
    const note = [...this.#verbatim(task), ...lines, ...this.#changes(task)].join('\n');
    if (note) this.#tell(task, { note });
  }

  /** A person who has steered from another of their chats waits there too, and gets a copy. */
  #tell({ id: taskId, groupId, chat }: Task, message: Outgoing, questionId?: number): void {
    const { messenger, outbox, transcript, directory } = this.#deps;
    const others = new Set(transcript.ofTask(taskId).flatMap((each) => (each.role === 'person' ? each.chat : [])));
    messenger.send(chat, message, { taskId, questionId });
    for (const other of others) {
      const group = other === chat ? undefined : directory.groupOf(other);
      if (group?.id === groupId && group.personId) outbox.add(other, message, { taskId, questionId });
    }
  }

  #verbatim(task: Task): string[] {
    return this.#deps.journal.verbatimTexts(task.id);
  }

  #changes(task: Task): string[] {
    return changeLines(this.#deps.journal.ofTask(task.id));
  }
}

/** What an unattended task is called in a chat. */
function sourceOf({ backgroundId, scheduleId, principal }: Task): string | undefined {
  if (backgroundId) return `Background task ${backgroundId}`;
  if (hookIdOf(principal)) return "A hook's run";
  return scheduleId ? `Schedule ${scheduleId}` : undefined;
}
