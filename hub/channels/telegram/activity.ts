// What a chat shows while a turn runs: typing, the answer so far, and a checklist.
import type { Api } from 'grammy';
import { SECOND_MS, type Clock } from '../../runtime/clock.ts';
import { showActivity } from '../activity.ts';
import { withLookalikeAddresses } from '../addresses.ts';
import { SendRefused, type Activity } from '../channel.ts';
import { LiveMessage } from '../live-message.ts';
import { fromMarkdown, plain, type StyledText } from '../styled-text.ts';
import { sendFailure, statusOf } from './failures.ts';
import { NO_PREVIEW, splitForTelegram, targetOf, type Target } from './sending.ts';

const TYPING_EVERY_MS = 4500;
/** Telegram allows about one message a second in a private chat, and twenty a minute in a group. */
const PACE = {
  private: { draftMs: SECOND_MS, checklistMs: 3 * SECOND_MS, firstDraftMs: 250 },
  group: { draftMs: 5 * SECOND_MS, checklistMs: 10 * SECOND_MS, firstDraftMs: 2 * SECOND_MS },
};
/** A shorter answer is not worth a message that comes and goes. */
const PREVIEW_FROM_CHARS = 200;
/** A draft shows only the answer's end, so no more than this is read for it. */
const DRAFT_FROM_LAST_CHARS = 10_000;
const CLEAR_WAIT_MS = 2 * SECOND_MS;

export function startActivity(api: Api, chat: string, taskId: number, clock: Clock): Activity {
  const target = targetOf(chat);
  const pace = target.id > 0 ? PACE.private : PACE.group;

  // Drafts exist in private chats only, and not on older servers. Elsewhere a silent message stands in until the end.
  const preview = new SilentMessage(api, target);
  let hasDrafts = target.id > 0;
  const showDraft = async (markdown: string, signal: AbortSignal): Promise<void> => {
    const end = markdown.slice(-DRAFT_FROM_LAST_CHARS);
    const { text, spans } = splitForTelegram(fromMarkdown(end)).at(-1) ?? plain(end);
    if (hasDrafts) {
      try {
        // A draft has no switch for previews.
        const options = { ...target.topic, entities: spans.filter(({ type }) => type !== 'text_link') };
        await api.sendMessageDraft(target.id, taskId, withLookalikeAddresses(text), options, signal);
        return;
      } catch (error) {
        if (statusOf(error) !== 400 && statusOf(error) !== 404) throw sendFailure(error);
        hasDrafts = false;
      }
    }
    if (markdown.length >= PREVIEW_FROM_CHARS) await preview.show({ text, spans }, signal);
  };
  const draft = new LiveMessage({ clock, everyMs: pace.draftMs, firstAfterMs: pace.firstDraftMs, show: showDraft });

  const list = new SilentMessage(api, target);
  const checklist = new LiveMessage({
    clock,
    everyMs: pace.checklistMs,
    stays: true,
    show: (text, signal) => list.show(splitForTelegram(plain(text))[0] ?? plain(text), signal),
  });

  const typing = { everyMs: TYPING_EVERY_MS, show: () => api.sendChatAction(target.id, 'typing', target.topic) };
  const activity = showActivity({ clock, typing, draft, checklist });
  return { ...activity, end: () => activity.end().then(() => preview.remove()) };
}

/** A message that rings no phone, and is changed in place. */
class SilentMessage {
  readonly #api: Api;
  readonly #target: Target;
  #messageId?: number;
  #shown?: string;

  constructor(api: Api, target: Target) {
    this.#api = api;
    this.#target = target;
  }

  async show({ text, spans }: StyledText, signal: AbortSignal): Promise<void> {
    const { id, topic } = this.#target;
    const options = { ...NO_PREVIEW, entities: spans };
    // Telegram refuses an edit that changes nothing.
    if (text === this.#shown) return;
    try {
      if (this.#messageId === undefined) {
        const silent = { ...topic, ...options, disable_notification: true };
        this.#messageId = (await this.#api.sendMessage(id, text, silent, signal)).message_id;
      } else await this.#api.editMessageText(id, this.#messageId, text, options, signal);
      this.#shown = text;
    } catch (error) {
      throw statusOf(error) === 404 ? new SendRefused('This server cannot edit messages.') : sendFailure(error);
    }
  }

  async remove(): Promise<void> {
    if (this.#messageId === undefined) return;
    await this.#api.deleteMessage(this.#target.id, this.#messageId, AbortSignal.timeout(CLEAR_WAIT_MS)).catch(() => {});
  }
}
