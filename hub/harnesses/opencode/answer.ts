// Follows OpenCode's events through one turn of one session, and picks out the answer.
import type { Event } from '@opencode-ai/sdk/v2/client';
import { isDraftDue, markedAsCut } from '../drafts.ts';

/** The reasons that OpenCode gives for a step whose stream ended before the model had. */
const BROKEN_OFF = new Set(['unknown', 'other', 'error']);

export type Progress =
  | { kind: 'draft'; text: string }
  | { kind: 'thought'; text: string }
  /** A step has begun with this many more steers in view. */
  | { kind: 'steered'; count: number }
  | End;

type End = { kind: 'done'; text: string } | { kind: 'failed'; reason: string };

export class AnswerTracker {
  /** How the last run ended. A steer that starts another takes it back. */
  end?: End;
  /** Whether a model step has begun, for which OpenCode has loaded its model. */
  begun = false;
  readonly #sessionId: string;
  /** The steers, each with its message's id once OpenCode has stored it. */
  readonly #steers: { text: string; messageId: string }[] = [];
  /** The newest assistant message that is not a summary made for compaction, and its text by part. */
  #messageId = '';
  #texts = new Map<string, string>();
  #chars = 0;
  #draftedChars = 0;
  #atLimit = false;
  #calledTool = false;
  #brokenOff = false;
  #busy = false;
  #error?: string;
  #read = 0;

  constructor(sessionId: string) {
    this.#sessionId = sessionId;
  }

  /** Whether OpenCode has started on the prompt and not finished. */
  get busy(): boolean {
    return this.#busy;
  }

  /** The message ids of all steers, in order. One that is not stored yet has an empty id. */
  get steerIds(): string[] {
    return this.#steers.map(({ messageId }) => messageId);
  }

  /** Looks out for a steer with this text. */
  expect(text: string): void {
    this.#steers.push({ text, messageId: '' });
  }

  feed(event: Event): Progress | undefined {
    if (!('sessionID' in event.properties) || event.properties.sessionID !== this.#sessionId) return undefined;
    if (this.#brokenOff && event.type !== 'session.status' && !this.#steers.length) return undefined;
    switch (event.type) {
      case 'message.updated': {
        const { info } = event.properties;
        this.begun ||= this.#busy && info.role === 'assistant';
        // Ids rise with time, and earlier messages are updated too.
        if (this.#busy && info.role === 'assistant' && !info.summary && info.id > this.#messageId) {
          this.#messageId = info.id;
          this.#startAnew();
          this.#error = undefined;
          this.end = undefined;
          const before = this.#read;
          this.#read = this.#steers.findLastIndex(({ messageId }) => messageId && messageId <= info.parentID) + 1;
          if (this.#read > before) return { kind: 'steered', count: this.#read - before };
        }
        return undefined;
      }
      case 'message.part.updated': {
        const { part } = event.properties;
        if (part.messageID !== this.#messageId) {
          const steer = this.#steers.find(
            ({ text, messageId }) => !messageId && part.type === 'text' && part.text === text,
          );
          if (steer) steer.messageId = part.messageID;
          return undefined;
        }
        // A step that starts again within one message is a new attempt, which replaces the failed one.
        if (part.type === 'step-start') this.#startAnew();
        if (part.type === 'tool') this.#calledTool = true;
        if (part.type === 'step-finish') return this.#finishStep(part.reason);
        if (part.type === 'text' && !part.synthetic) this.#texts.set(part.id, part.text);
        return part.type === 'reasoning' && part.time.end ? { kind: 'thought', text: part.text } : undefined;
      }
      case 'message.part.delta': {
        const { partID, delta } = event.properties;
        const sofar = this.#texts.get(partID);
        if (sofar === undefined) return undefined;
        this.#texts.set(partID, sofar + delta);
        this.#chars += delta.length;
        if (!isDraftDue(this.#chars, this.#draftedChars)) return undefined;
        this.#draftedChars = this.#chars;
        return { kind: 'draft', text: this.#text() };
      }
      case 'session.error': {
        const { error } = event.properties;
        this.#error = error && 'message' in error.data ? String(error.data.message) : (error?.name ?? 'no cause given');
        // After an error before the work has begun, the session never goes idle.
        return this.#busy ? undefined : (this.end = { kind: 'failed', reason: this.#error });
      }
      case 'session.status': {
        const wasBusy = this.#busy;
        this.#busy = event.properties.status.type !== 'idle';
        if (this.#busy || !wasBusy || this.#brokenOff) return undefined;
        this.end = this.#error ? { kind: 'failed', reason: this.#error } : { kind: 'done', text: this.#answer() };
        return this.end;
      }
      default:
        return undefined;
    }
  }

  #startAnew(): void {
    this.#texts = new Map();
    this.#chars = this.#draftedChars = 0;
    this.#atLimit = this.#calledTool = this.#brokenOff = false;
  }

  /** After a broken stream OpenCode would have the model go on, and only the second half would be the answer. */
  #finishStep(reason: string): End | undefined {
    this.#atLimit = reason === 'length';
    if (!BROKEN_OFF.has(reason) || this.#calledTool || !this.#text()) return undefined;
    this.#brokenOff = true;
    return (this.end = { kind: 'done', text: markedAsCut(this.#text(), 'provider') });
  }

  #answer(): string {
    return this.#atLimit ? markedAsCut(this.#text(), 'limit') : this.#text();
  }

  #text(): string {
    return [...this.#texts.values()].filter(Boolean).join('\n\n');
  }
}
