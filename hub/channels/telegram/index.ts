import { Api, GrammyError } from 'grammy';
import { z } from 'zod';
import type { TelegramSettings } from '../../config/telegram.ts';
import { SECOND_MS } from '../../runtime/clock.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import type { Activity, Attempt, Channel, ChannelHost, Outgoing, Part } from '../channel.ts';
import { bytesOf } from '../download.ts';
import { startActivity } from './activity.ts';
import { connected, diagnose, HAS_WEBHOOK, movedTo, sendFailure, statusOf, topicIsGone } from './failures.ts';
import { POLL_SECONDS, Receiver } from './receiver.ts';
import { piecesOf, sendPiece, targetOf, type Piece } from './sending.ts';
import { isIn } from './updates.ts';

const UPLOAD_SECONDS = 600;
const ASK_MS = 5 * SECOND_MS;

/** Telegram keeps the list of reactions that it allows, and refuses the others. */
const reaction = z.custom<Extract<Parameters<Api['setMessageReaction']>[2][number], { type: 'emoji' }>['emoji']>();

export class TelegramChannel implements Channel {
  readonly platform = 'tg';
  readonly #api: Api;
  readonly #uploads: Api;
  readonly #fileRoot: string;
  #host?: ChannelHost;
  #receiver?: Receiver;

  constructor({ token, apiRoot }: TelegramSettings) {
    this.#api = new Api(token, { apiRoot, timeoutSeconds: POLL_SECONDS + 30 });
    this.#uploads = new Api(token, { apiRoot, timeoutSeconds: UPLOAD_SECONDS });
    this.#fileRoot = `${apiRoot}/file/bot${token}`;
  }

  health(): Health {
    return this.#receiver?.health ?? { name: 'telegram', state: 'starting' };
  }

  run(host: ChannelHost, signal: AbortSignal): Promise<void> {
    this.#host = host;
    this.#receiver = new Receiver(this.#api, host);
    return this.#receiver.run(signal);
  }

  render(chat: string, message: Outgoing): Part[] {
    return piecesOf(message).map((piece) => async (attempt) => {
      try {
        return String(await this.#send(chat, piece, attempt));
      } catch (error) {
        const to = movedTo(error);
        const from = `tg:${targetOf(chat).id}`;
        if (to) this.#host?.accept([{ kind: 'moved', key: `moved:${attempt.key}`, chat: from, to: `tg:${to}` }]);
        throw sendFailure(error);
      }
    });
  }

  activity(chat: string, taskId: number): Activity {
    return this.#host ? startActivity(this.#api, chat, taskId, this.#host.clock) : { end: async () => {} };
  }

  async react(chat: string, messageId: string, written: string): Promise<void> {
    // Telegram's list has its emoji without the variation selector: ❤ and not ❤️.
    const emoji = reaction.parse(written.replaceAll('\ufe0f', ''));
    try {
      await this.#api.setMessageReaction(targetOf(chat).id, Number(messageId), [{ type: 'emoji', emoji }]);
    } catch (error) {
      if (!(error instanceof GrammyError) || error.error_code !== 400) throw error;
      throw new Refusal(`Telegram refused that reaction (${error.description}). It takes 👍 👎 ❤ 🔥 🎉 👀 🤔 🙏 👌.`);
    }
  }

  async clearButtons(chat: string, messageId: string): Promise<void> {
    const none = { reply_markup: { inline_keyboard: [] } };
    await this.#api.editMessageReplyMarkup(targetOf(chat).id, Number(messageId), none).catch(() => {});
  }

  async download(ref: string, { maxBytes, signal }: { maxBytes: number; signal: AbortSignal }): Promise<Uint8Array> {
    const { file_path: path } = await this.#api.getFile(ref, signal).catch((error: unknown) => {
      // Telegram also answers 400 when its own fetch of the file has failed.
      const lasting =
        error instanceof GrammyError && error.error_code === 400 && !/temporarily/.test(error.description);
      throw lasting ? new Refusal(error.description) : error;
    });
    const response = await fetch(`${this.#fileRoot}/${path}`, { signal });
    if (!response.ok) throw new Error(`Telegram answered ${response.status}`);
    return bytesOf(response, maxBytes);
  }

  async check(signal: AbortSignal): Promise<Health> {
    try {
      const bot = await this.#api.getMe(signal);
      const webhook = await this.#api.getWebhookInfo(signal).catch(() => undefined);
      return webhook?.url
        ? { name: 'telegram', state: 'down', detail: `@${bot.username} ${HAS_WEBHOOK}` }
        : connected(bot);
    } catch (error) {
      return { ...diagnose(error), state: 'down' };
    }
  }

  async hasMember(chat: string, account: string, signal: AbortSignal): Promise<boolean> {
    try {
      return isIn(await this.#api.getChatMember(targetOf(chat).id, targetOf(account).id, signal));
    } catch (error) {
      // With 403 the bot itself is out of the room, and would hear of nobody's leaving.
      if (statusOf(error) === 403 || /not found|PARTICIPANT/i.test(statusOf(error) === 400 ? describeError(error) : ''))
        return false;
      throw error;
    }
  }

  async roomWarning(chat: string): Promise<string | undefined> {
    const { id } = targetOf(chat);
    const signal = AbortSignal.timeout(ASK_MS);
    const bot = id < 0 ? await this.#api.getMe(signal).catch(() => undefined) : undefined;
    if (!bot) return undefined;
    const status = await this.#api.getChatMember(id, bot.id, signal).then(
      (member) => member.status,
      (error: unknown) =>
        statusOf(error) === 403 || /chat not found/i.test(describeError(error)) ? 'left' : undefined,
    );
    if (status === 'left' || status === 'kicked') return `@${bot.username} is not in ${chat}. Add it to the group.`;
    if (bot.can_read_all_group_messages || status === 'administrator') return undefined;
    return `@${bot.username} has privacy mode on, so in ${chat} it gets only commands and replies, never the trigger word. Make it an admin of the group; or send /setprivacy to @BotFather, choose Disable, then remove the bot and add it again.`;
  }

  async #send(chat: string, piece: Piece, attempt: Attempt): Promise<number> {
    const api = piece.file ? this.#uploads : this.#api;
    const target = targetOf(chat);
    try {
      return await sendPiece(api, target, piece, attempt);
    } catch (error) {
      // A reminder outlives its topic, and is better in the group's main thread than lost.
      if (!topicIsGone(error)) throw error;
      return sendPiece(api, { ...target, topic: {} }, piece, attempt);
    }
  }
}
