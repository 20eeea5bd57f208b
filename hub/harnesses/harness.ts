// A harness runs a turn. It knows nothing of channels, and reaches tools and models only with the turn's rights.
import type { Turn } from '../sessions/turn.ts';
import type { Group } from '../directory/groups.ts';
import type { Model } from '../models/models.ts';
import type { Message } from '../queue/transcript.ts';
import type { Health } from '../runtime/health.ts';

/** How far a harness's session has followed a conversation. */
export interface Mark {
  messageId: number;
  taskId: number;
}

/** What the model is told. */
export interface TurnContext {
  /** The base instructions. */
  instructions: string;
  /** What else changes rarely, and so belongs at the start of the prompt, where a provider can cache it. */
  system: string;
  skills: { name: string; description: string }[];
  /** The request, with the time, the sender and the channel. */
  prompt: string;
  /** The request's images and PDFs, to be given with `prompt`, which names them. */
  files: { name: string; mime: string; bytes: Uint8Array }[];
  /** The conversation's recent messages that a session at `since` has not seen, within a size budget. */
  earlier(since?: Mark): Message[];
  /** Those messages as context to put before `prompt`. Empty for none. */
  recount(messages: Message[]): string;
  /** The conversation is a room's, and holds a guest's words. */
  withGuest: boolean;
  /** Where a session stands once it has been given this turn. */
  mark: Mark;
}

export interface TurnInput extends TurnContext {
  turn: Turn;
  group: Group;
  conversationId: number;
  /** The model of this turn. */
  model: Model;
  /** All of the group's models. */
  models: Model[];
  /** The agent is up. The turn's deadline runs from here. */
  onReady: () => void;
  /** The group's agent is replaced for this turn, for a cause that the sender is to hear. */
  onRestart: (cause: string) => void;
  /** The whole answer so far. */
  onDraft: (text: string) => void;
}

export interface Harness {
  /**
   * Resolves with the answer. Once `turn.signal` aborts it settles promptly, with its agent at rest. It throws a
   * `Refusal` when trying again cannot help; after any other error the task is tried again.
   */
  run(input: TurnInput): Promise<string>;
  /** Stops the group's agent, if it has one. */
  release(groupId: string): Promise<void>;
  /** The agents that are up. */
  health(): Health[];
  close(): Promise<void>;
}
