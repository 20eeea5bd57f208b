// The hub's messages as Bot API calls. Text goes with entities, never a parse mode, so that none of it is markup to Telegram.
import { readFile } from 'node:fs/promises';
import { GrammyError, InputFile, type Api } from 'grammy';
import { platformId, splitThread } from '../../runtime/address.ts';
import { describeError } from '../../runtime/errors.ts';
import { RESENT_MARK, SendRefused, type Attempt, type Outgoing, type OutgoingFile } from '../channel.ts';
import { fromMarkdown, joinStyled, plain, splitStyled, withUrls, type StyledText } from '../styled-text.ts';
import { objectsToForm } from './failures.ts';

/** Telegram's limits, less room for the resend mark. */
const MESSAGE_CHARS = 4096 - RESENT_MARK.length - 1;
const CAPTION_CHARS = 1024 - RESENT_MARK.length - 1;
/** Telegram drops further entities without a word, and with them the addresses of links. */
const MESSAGE_ENTITIES = 100;

/** A preview would have Telegram fetch an address that a model chose, with whatever it put in it. */
export const NO_PREVIEW = { link_preview_options: { is_disabled: true } };

export interface Target {
  id: number;
  topic: { message_thread_id?: number };
}

export function targetOf(chat: string): Target {
  const { thread } = splitThread(chat);
  return { id: Number(platformId(chat)), topic: thread === undefined ? {} : { message_thread_id: Number(thread) } };
}

/** Each part also fits with its links' addresses written out, as it is sent when Telegram refuses its entities. */
export function splitForTelegram(text: StyledText): StyledText[] {
  return splitStyled(text, MESSAGE_CHARS, (part) => fits(part, MESSAGE_CHARS));
}

function fits(part: StyledText, maxChars: number): boolean {
  return part.spans.length <= MESSAGE_ENTITIES && withUrls(part).length <= maxChars;
}

/** One Telegram message. With a file, `body` is its caption. */
export interface Piece extends Pick<Outgoing, 'file' | 'buttons'> {
  body: StyledText;
}

export function piecesOf({ text = '', note = '', buttons, file }: Outgoing): Piece[] {
  const bodies = splitForTelegram(joinStyled([fromMarkdown(text), plain(note)], '\n\n'));
  const [first = plain('')] = bodies;
  if (file && !buttons && bodies.length <= 1 && fits(first, CAPTION_CHARS)) return [{ file, body: first }];
  const texts = bodies.map((body, index) => ({ body, buttons: index === bodies.length - 1 ? buttons : undefined }));
  return file ? [{ file, body: plain('') }, ...texts] : texts;
}

/** Resolves with the message's id. */
export async function sendPiece(api: Api, target: Target, piece: Piece, { resent, signal }: Attempt): Promise<number> {
  const body = joinStyled([piece.body, plain(resent ? RESENT_MARK : '')], '\n');
  const { file } = piece;
  if (!file) return (await sendText(api, target, { ...piece, body }, signal)).message_id;
  const sent = await sendFile(api, target, file, body, signal).catch((error: unknown) => {
    // A group may forbid files. The caption, and the parts after this one, still have to arrive.
    if (!objectsToForm(error) && !(error instanceof SendRefused)) throw error;
    const why = error instanceof GrammyError ? error.description : describeError(error);
    const told = joinStyled([body, plain(`The file ${file.name} could not be sent (${why}).`)], '\n\n');
    return sendText(api, target, { body: told }, signal);
  });
  return sent.message_id;
}

type Sent = Promise<{ message_id: number }>;

async function sendText(api: Api, { id, topic }: Target, { body, buttons }: Piece, signal: AbortSignal): Sent {
  const keyboard = buttons?.map(({ label, data }) => [{ text: label.toWellFormed(), callback_data: data }]);
  const options = { ...topic, ...NO_PREVIEW, reply_markup: keyboard && { inline_keyboard: keyboard } };
  try {
    return await api.sendMessage(id, body.text, { ...options, entities: body.spans }, signal);
  } catch (error) {
    if (!objectsToForm(error) || body.spans.length === 0) throw error;
    return api.sendMessage(id, withUrls(body), options, signal);
  }
}

async function sendFile(
  api: Api,
  { id, topic }: Target,
  file: OutgoingFile,
  caption: StyledText,
  signal: AbortSignal,
): Sent {
  const { path, name, durationMs, width, height } = file;
  const bytes = await readFile(path).catch(() => {
    throw new SendRefused('it is no longer stored');
  });
  const method = methodFor(file);
  // Without its measures a video is shown as a square.
  const video = method === 'sendVideo' ? { width, height, supports_streaming: true } : {};
  const duration = durationMs && Math.ceil(durationMs / 1000);
  const options = { ...topic, ...video, duration, caption: caption.text || undefined, caption_entities: caption.spans };
  try {
    return await api[method](id, new InputFile(bytes, name), options, signal);
  } catch (error) {
    // Telegram refuses a photo that is large or very long, and takes the same bytes as a document.
    if (!objectsToForm(error)) throw error;
    const bare = { ...topic, caption: withUrls(caption) || undefined };
    return api.sendDocument(id, new InputFile(bytes, name), bare, signal);
  }
}

function methodFor({ mime, voice }: OutgoingFile): `send${'Photo' | 'Voice' | 'Audio' | 'Video' | 'Document'}` {
  if (voice) return 'sendVoice';
  if (/^image\/(jpeg|png|webp)$/.test(mime)) return 'sendPhoto';
  if (mime.startsWith('audio/')) return 'sendAudio';
  return mime.startsWith('video/') ? 'sendVideo' : 'sendDocument';
}
