// Follows an agent's updates through one turn, and picks out the answer: its last message.
import { isDraftDue } from '../drafts.ts';
import type { Update } from './connection.ts';

export const MAX_ANSWER_CHARS = 4_000_000;
const MAX_THOUGHT_CHARS = 100_000;

interface Audience {
  onDraft(text: string): void;
  onThought(text: string): void;
}

export class Answer {
  text = '';
  /** The calls that the agent has begun and not ended. */
  readonly calls = new Set<string>();
  readonly #audience: Audience;
  /** The messages before `text`, since the last call. */
  #earlier: string[] = [];
  #messageId?: string;
  #draftedChars = 0;
  #thought = '';

  constructor(audience: Audience) {
    this.#audience = audience;
  }

  feed({ sessionUpdate: kind, messageId, toolCallId, status, content }: Update): void {
    if (kind === 'agent_thought_chunk') {
      if (this.#thought.length < MAX_THOUGHT_CHARS) this.#thought += content?.text ?? '';
    } else if (kind === 'agent_message_chunk' && content) {
      this.#endThought();
      if (messageId && messageId !== this.#messageId) this.#nextMessage();
      this.#messageId = messageId ?? this.#messageId;
      this.#add(content.text);
    } else if (toolCallId !== undefined) {
      this.#endThought();
      if (kind === 'tool_call') this.startAnew();
      if (status === 'completed' || status === 'failed') this.calls.delete(toolCallId);
      else if (kind === 'tool_call') this.calls.add(toolCallId);
    }
  }

  /** A model step has begun with a steer in view. An agent that names its messages shows by itself where one ends. */
  steered(): void {
    if (this.#messageId === undefined) this.startAnew();
  }

  /** The last message, behind the `parts` before it that it continues. */
  joined(parts: number): string {
    return [...this.#earlier, this.text].slice(-parts - 1).join('');
  }

  startAnew(): void {
    this.#nextMessage();
    this.#earlier = [];
  }

  #nextMessage(): void {
    if (this.text) this.#earlier.push(this.text);
    this.text = '';
    this.#draftedChars = 0;
  }

  #add(text: string): void {
    this.text += text;
    if (!isDraftDue(this.text.length, this.#draftedChars)) return;
    this.#draftedChars = this.text.length;
    this.#audience.onDraft(this.text);
  }

  #endThought(): void {
    if (this.#thought) this.#audience.onThought(this.#thought);
    this.#thought = '';
  }
}
