// A person's message becomes a line of the transcript and, if it is meant for the agent, a task.
import { addressesIn, type Addresses } from '../access/addresses.ts';
import type { Caller } from '../access/caller.ts';
import type { Group, Groups } from '../directory/groups.ts';
import type { Caps } from '../access/caps.ts';
import type { Messenger } from '../outbound/messenger.ts';
import type { Tasks } from '../queue/tasks.ts';
import { IN_HISTORY, type Transcript } from '../queue/transcript.ts';
import { MINUTE_MS } from '../runtime/clock.ts';
import { hideIssued, type Log } from '../runtime/log.ts';
import { oneLine, excerpt } from '../runtime/text.ts';
import { bytesOf, type RequestBytes } from '../turns/request-size.ts';
import type { OpenedMessage } from './attachments.ts';

/** A whole Telegram message, with its writer's name. */
const QUOTE_CHARS = 4300;
/** A paste may be this many times a turn's usual share, since half of one makes no sense. */
const PASTE_SHARES = 3;

/** What came of an event. */
export interface Routed {
  /** The task that will answer it. */
  taskId?: number;
}

interface RequestDeps {
  groups: Groups;
  transcript: Transcript;
  tasks: Tasks;
  caps: Caps;
  addresses: Addresses;
  messenger: Messenger;
  requestBytes: RequestBytes;
  log: Log;
}

export class Requests {
  readonly #deps: RequestDeps;
  /** By chat and sender, the size of their newest task, which would otherwise be read again for each message. */
  readonly #sizes = new Map<string, { taskId: number; bytes: number }>();

  constructor(deps: RequestDeps) {
    this.#deps = deps;
  }

  /** What one person sends before their task has started joins that task, while one turn can read it all. */
  add(message: OpenedMessage, group: Group, caller: Caller): Routed {
    const { groups, transcript, tasks, caps, messenger, log } = this.#deps;
    if (this.#changesNothing(message, group)) return {};
    const maxBytes = this.#deps.requestBytes(group.id);
    const { chat, pieces = [] } = message;
    if (pieces.length > 1 && bytesOf([message]) > maxBytes * PASTE_SHARES)
      return this.#addApart(message, group, caller);
    const { principal, byEmail } = caller;
    const conversationId = transcript.conversationOf(group, chat);
    const request = { kind: 'message', groupId: group.id, conversationId, chat, principal, byEmail } as const;
    const waiting = tasks.unstarted(request);
    const full = waiting ? undefined : caps.refuseTask(group.id, { unattended: false });
    if (full) {
      messenger.notifyOnce(`full:${chat}`, MINUTE_MS, chat, `${full} Send your message again when I have caught up.`);
      return this.overhear(message, group, caller);
    }
    const sender = `${chat} ${principal}`;
    const bytes = bytesOf([{ ...message, quote: message.replyTo?.text?.slice(0, QUOTE_CHARS) }]);
    const together = waiting ? this.#sizeOf(waiting, sender) + bytes : Infinity;
    const joined = together <= maxBytes ? waiting : undefined;
    const taskId = joined ?? tasks.add(request);
    this.#sizes.set(sender, { taskId, bytes: joined ? together : bytes });
    if (this.#isOutside(message, group)) tasks.label(taskId, { tainted: true });
    this.#record(message, group, caller, taskId);
    if (joined) tasks.announce({ id: joined, groupId: group.id });
    const content = groups.isPrivate(group.id) ? undefined : message.text;
    log.info('input', `From ${message.account} in ${group.name}`, { task: taskId, content });
    return { taskId };
  }

  /** Keeps what was not meant for the agent, as context for its next turn. */
  overhear(message: OpenedMessage, group: Group, caller: Caller): Routed {
    if (!this.#changesNothing(message, group)) this.#record(message, group, caller, undefined);
    return {};
  }

  /** A paste that the model could never read at once is read piece by piece. */
  #addApart({ pieces = [], ...whole }: OpenedMessage, group: Group, caller: Caller): Routed {
    const rest = { ...whole, replyTo: undefined, files: [], labels: [] };
    return pieces.map((text, index) => this.add({ ...(index === 0 ? whole : rest), text }, group, caller)).at(-1) ?? {};
  }

  #sizeOf(taskId: number, sender: string): number {
    const known = this.#sizes.get(sender);
    return known?.taskId === taskId ? known.bytes : bytesOf(this.#deps.transcript.ofTask(taskId));
  }

  /** Platforms also report an edit when only a reaction or a link's preview has changed. */
  #changesNothing({ edited, chat, messageId, text, attachments, cutWith }: OpenedMessage, group: Group): boolean {
    if (!edited || messageId === undefined || attachments?.length) return false;
    const before = this.#deps.transcript.lastVersion(group.id, chat, messageId);
    const known = before?.text.replace(/^\(edited\) |\n\[file[^\n]*]$/gm, '');
    // A paste is recorded whole, under its first piece.
    return known === text || (cutWith !== undefined && known?.startsWith(text + cutWith) === true);
  }

  /** A quote brings back what it quotes, also from before `/new`. A file's name is its maker's text too. */
  #isOutside({ forwarded, replyTo, chat, files }: OpenedMessage, group: Group): boolean {
    if (forwarded || replyTo?.forwarded || files.length > 0) return true;
    return Boolean(replyTo?.text) && this.#deps.transcript.mayBeOutside(group.id, chat, replyTo?.messageId ?? '');
  }

  #record(message: OpenedMessage, group: Group, { tier }: Caller, taskId: number | undefined): void {
    const { transcript, addresses } = this.#deps;
    addresses.give(group.id, addressesIn(message.text, { bare: true }));
    const { chat, account, original, replyTo, files, labels } = message;
    const text = [message.text, ...labels].filter(Boolean).join('\n');
    // It may be the hub's own note with a secret address, which no model is to see.
    const quoted = replyTo?.text && hideIssued(replyTo.name ? `${replyTo.name}: ${replyTo.text}` : replyTo.text);
    transcript.add({
      conversationId: transcript.conversationOf(group, chat),
      groupId: group.id,
      chat,
      role: 'person',
      name: oneLine(message.name, 64),
      account,
      tier,
      text: message.edited ? `(edited) ${text}` : text,
      files: files.length > 0 ? files : undefined,
      spoken: message.spoken,
      original,
      quote: quoted && excerpt(quoted, QUOTE_CHARS, IN_HISTORY),
      outside: this.#isOutside(message, group),
      platformId: message.messageId,
      taskId,
    });
  }
}
