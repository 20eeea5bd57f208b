// What a channel is. It knows its platform, and nothing of agents or tools.
import { z } from 'zod';
import type { Platform } from '../runtime/address.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Health } from '../runtime/health.ts';
import type { Log } from '../runtime/log.ts';

/** A file that came with a message: either its bytes, or a `ref` that the channel's `download` understands. */
export const attachment = z.object({
  name: z.string(),
  mime: z.string(),
  sizeBytes: z.number().optional(),
  /** Speech that stands in for typed text. */
  voice: z.boolean().optional(),
  ref: z.string().optional(),
  base64: z.string().optional(),
});
export type Attachment = z.infer<typeof attachment>;

const event = z.object({
  /** The same for every delivery of one event, and different for all others on this platform. */
  key: z.string(),
  chat: z.string(),
});
const fromSomeone = event.extend({
  /** The channel has made sure that the event comes from this account. */
  account: z.string(),
  /** What the sender calls themselves. Anyone can choose any name. */
  name: z.string(),
  /** Only this account and the hub are in the chat. */
  private: z.boolean(),
});

export const inbound = z.discriminatedUnion('kind', [
  fromSomeone.extend({
    kind: z.literal('message'),
    /** The platform's id, for replies and reactions. */
    messageId: z.string(),
    text: z.string(),
    /** The whole of it, where `text` has had quotes or a signature trimmed. */
    original: z.string().optional(),
    /** It mentions the hub's account, or replies to it. */
    addressed: z.boolean().optional(),
    replyTo: z
      .object({
        messageId: z.string(),
        name: z.string().optional(),
        text: z.string().optional(),
        forwarded: z.boolean().optional(),
      })
      .optional(),
    /** It holds somebody else's words, so it is outside data. */
    forwarded: z.boolean().optional(),
    /** It is a new text for the earlier message with this `messageId`. */
    edited: z.boolean().optional(),
    attachments: z.array(attachment).optional(),
    /** By the platform's clock. */
    sentAtMs: z.number().optional(),
    /** It is so long that an app may have cut it from a longer text. This is what stood between it and the rest. */
    cutWith: z.string().optional(),
  }),
  /** A pressed button, with its `data`; or a reaction to the hub's message `messageId` that means `data` (an answer's word). */
  fromSomeone.extend({ kind: z.literal('choice'), data: z.string(), messageId: z.string().optional() }),
  /** This account has brought the hub into a room. */
  fromSomeone.extend({ kind: z.literal('added'), title: z.string().optional() }),
  /** The account `member` has left the room, or was removed. */
  event.extend({ kind: z.literal('left'), member: z.string() }),
  /** The chat has a new address. Its threads go with it, unless `threadsStay`. */
  event.extend({ kind: z.literal('moved'), to: z.string(), threadsStay: z.boolean().optional() }),
  /** Something arrived that cannot be read. `note` says so in the chat, if the chat belongs to a group. */
  event.extend({ kind: z.literal('unreadable'), note: z.string() }),
]);
export type Inbound = z.infer<typeof inbound>;
export type InboundMessage = Extract<Inbound, { kind: 'message' }>;

/** The `note` of an `unreadable` event for a sticker, story or whatever else a channel has no reading of. */
export const UNKNOWN_KIND = 'I cannot read that kind of message. Send text, a photo, a file or a voice note.';

const outgoingFile = z.object({
  /** Relative to the data folder in the outbox, and absolute when a channel gets it. */
  path: z.string(),
  name: z.string(),
  mime: z.string(),
  /** Set for speech as Opus in Ogg, to be shown as a voice message. The waveform has up to 256 levels from 0 to 255. */
  voice: z.object({ waveform: z.array(z.number()) }).optional(),
  /** What a player shows before it has the file. */
  durationMs: z.number().optional(),
  width: z.number().optional(),
  height: z.number().optional(),
});
export type OutgoingFile = z.infer<typeof outgoingFile>;

export const outgoing = z.object({
  /** Markdown, usually a model's. It can never draw a button, cause a link preview, load a remote image or reach into `note`. */
  text: z.string().optional(),
  /** Written by code, and shown exactly as it is, after `text`. */
  note: z.string().optional(),
  /** Offered where the platform has buttons; `note` always explains the same answers in words. */
  buttons: z.array(z.object({ label: z.string(), data: z.string() })).optional(),
  file: outgoingFile.optional(),
});
export type Outgoing = z.infer<typeof outgoing>;

export interface Attempt {
  /** The same for every attempt at one part: an idempotency key, where the platform takes one. */
  key: string;
  /** An earlier attempt may have arrived. A platform without idempotency keys shows `RESENT_MARK`. */
  resent: boolean;
  signal: AbortSignal;
}

export const RESENT_MARK = '(resent)';

/**
 * Sends one platform message and returns its id. It throws `SendRefused` or `SendDeferred` when the message surely
 * did not arrive; any other error means that it may have.
 */
export type Part = (attempt: Attempt) => Promise<string>;

/** The platform will never take this message. */
export class SendRefused extends Error {}

/** The platform did not take this message now, and may later. */
export class SendDeferred extends Error {
  readonly retryAfterMs?: number;

  constructor(message: string, retryAfterMs?: number) {
    super(message);
    this.retryAfterMs = retryAfterMs;
  }
}

/** Signs of a running turn. They are disposable: they skip the outbox, never throw, and stop at `end`. */
export interface Activity {
  /** The whole answer so far, in Markdown. */
  draft?(text: string): void;
  /** The whole checklist, in plain text: one message, changed in place. */
  checklist?(text: string): void;
  /** Resolves once nothing more of this activity can reach the chat. */
  end(): Promise<void>;
}

/** What the hub gives a channel. */
export interface ChannelHost {
  /** Stores the events and the cursor together. Acknowledge them only once this has returned without throwing. */
  accept(events: Inbound[], cursor?: string): void;
  /** The cursor that was last stored. */
  cursor(): string | undefined;
  /** Whether the account belongs to a person whom the hub knows. */
  knows(account: string): boolean;
  /** Whether a stranger may be about to pair: the hub has no owner yet, or a pairing code is open. */
  awaitsPairing(): boolean;
  /** If the hub takes this for a person's private chat, that person's accounts. */
  privateTo(chat: string): string[] | undefined;
  /** The chat commands, for a platform's menu. */
  commands: readonly { name: string; description: string }[];
  /** A private folder for what the channel has to keep, such as encryption keys. It may not exist yet. */
  folder: string;
  clock: Clock;
  log: Log;
}

export interface Channel {
  readonly platform: Platform;
  /** Set where the platform takes less than the hub's own limit. */
  readonly maxFileBytes?: number;
  /** Receives until `signal` aborts, reconnecting for ever with back-off. It never rejects. */
  run(host: ChannelHost, signal: AbortSignal): Promise<void>;
  health(): Health;
  /** The platform messages that make up `message`, in order. The same message always gives the same parts. */
  render(chat: string, message: Outgoing): Part[];
  /** Starts showing that a turn is running, with typing at the least. */
  activity?(chat: string, taskId: number): Activity;
  react?(chat: string, messageId: string, emoji: string): Promise<void>;
  /** Takes the buttons off a message whose question is closed, or marks it where reactions answer. It never rejects. */
  clearButtons?(chat: string, messageId: string): Promise<void>;
  /** It throws a `Refusal` when trying again cannot help. */
  download?(ref: string, limits: { maxBytes: number; signal: AbortSignal }): Promise<Uint8Array>;
  /** Tries the credentials, and takes no event. It works beside a running hub and without `run`. */
  check?(signal: AbortSignal): Promise<Health>;
  /** Asks the platform whether the account is in the room. It rejects where that cannot be told. */
  hasMember?(chat: string, account: string, signal: AbortSignal): Promise<boolean>;
  /** What would keep the hub from hearing this room, with the mend. */
  roomWarning?(chat: string): Promise<string | undefined>;
}

export type Channels = ReadonlyMap<Platform | undefined, Channel>;

/** The `cutWith` of a message. An app cuts at the limit, or at a gap in the second half, which it then leaves out. */
export function cutWith(text: string, limitChars: number): string | undefined {
  if (text.length < limitChars / 2) return undefined;
  return text.length === limitChars ? '' : '\n';
}

/** A message as one text, for the transcript and the terminal. */
export function plainText({ text, note, file }: Outgoing): string {
  return [text, file && `[file: ${file.name}]`, note].filter(Boolean).join('\n\n');
}
