// A harness runs a turn. It knows nothing of channels, and reaches tools and models only with the turn's rights.
import type { Group } from '../directory/groups.ts';
import type { Model } from '../models/models.ts';
import type { Message } from '../queue/transcript.ts';
import type { Health } from '../runtime/health.ts';
import type { Cursor } from '../sessions/session.ts';
import type { ToolStep, Turn } from '../sessions/turn.ts';

/** One message to the model. */
export interface Request {
  prompt: string;
  /** Its images and PDFs, which `prompt` names. */
  files: { name: string; mime: string; bytes: Uint8Array }[];
}

/** The work that a turn goes on from: what was asked for, and what its calls have returned. */
export interface Resumed extends Request {
  steps: ToolStep[];
  /** The harness's copy of the session that holds all this already. */
  cacheId?: string;
}

/** What the model is told. `prompt` is the request, with the time, the sender and the channel. */
export interface TurnContext extends Request {
  /** The base instructions. */
  instructions: string;
  /** What else changes rarely, and so belongs in the system prompt, where a provider can cache it. */
  system: string;
  skills: { name: string; description: string }[];
  /** The conversation's recent messages that a copy at `since` has not seen, within a size budget. */
  earlier(since?: Cursor): Message[];
  /** Those messages as context to put before `prompt`. Empty for none. */
  recount(messages: Message[]): string;
  resumed?: Resumed;
  /** All that a copy at `since` lacks, and then the request, as one message. */
  catchUp(since?: Cursor): Request;
  /** The conversation is a room's, and holds a guest's words. */
  withGuest: boolean;
  /** Where a copy stands once it has been given this turn. */
  mark: Omit<Cursor, 'cacheId'>;
}

/** What the turn's person has written since it began. */
export interface Steer extends Request {
  /** To be called when a model step begins with it in view. Until then it is a request of its own, and is not lost. */
  read(): void;
}

export interface Steers {
  /** Whatever has come since the last call. A harness asks before each model step that it starts, and before it answers. */
  next(): Promise<Steer | undefined>;
  /** `listener` is called when `next` may have something. */
  onArrival(listener: () => void): void;
}

export interface TurnInput extends TurnContext {
  turn: Turn;
  group: Group;
  /** The model of this turn. */
  model: Model;
  /** All of the group's models. */
  models: Model[];
  steers: Steers;
  /** The agent is up. The turn's deadline runs from here. */
  onReady: () => void;
  /** The group's agent is replaced for this turn, for a cause that the sender is to hear. */
  onRestart: (cause: string) => void;
  /** The whole answer so far. */
  onDraft: (text: string) => void;
}

export interface Harness {
  /**
   * Resolves with the one answer to the request and its steers. Once `turn.signal` aborts it settles promptly, with its
   * agent at rest. It throws a `Refusal` when trying again cannot help; after any other error the task is tried again.
   * Turns of different sessions run side by side.
   */
  run(input: TurnInput): Promise<string>;
  /** Drops its copies of the group's sessions that the hub no longer has. */
  prune?(groupId: string): void;
  /** Stops the group's agents. */
  release(groupId: string): Promise<void>;
  /** The agents that are up. */
  health(): Health[];
  close(): Promise<void>;
}
