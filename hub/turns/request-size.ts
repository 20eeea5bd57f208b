// How much of what people wrote one turn takes on. The rest waits for the next, so a backlog is read in order.
import { findModel, type ModelSettings } from '../config/models.ts';
import type { AgentSettings } from '../config/agents.ts';
import type { Groups } from '../directory/groups.ts';
import { assumedContextTokens, USUAL_CONTEXT_TOKENS } from '../harnesses/context-size.ts';
import type { Message } from '../queue/transcript.ts';

/** The tag that names a message's sender. */
const TAG_BYTES = 80;

export type RequestBytes = (groupId: string) => number;

/** A sixth of the context, at three bytes a token. Instructions, tools, results and the answer need the rest. */
export function requestBytes(
  { models, agents }: { models: ModelSettings; agents: AgentSettings },
  groups: Groups,
): RequestBytes {
  return (groupId) => {
    const group = groups.get(groupId);
    const assumed = [group?.model ?? models.model, models.fallback].flatMap((name) => {
      const model = findModel(name ?? '', models.providers);
      return name && 'provider' in model ? assumedContextTokens(group?.harness ?? agents.harness, model) : [];
    });
    return (models.contextTokens ?? Math.min(USUAL_CONTEXT_TOKENS, ...assumed)) / 2;
  };
}

/** What the messages add to a prompt. A text file is put into it too. */
export function bytesOf(messages: Pick<Message, 'text' | 'quote' | 'files'>[]): number {
  let bytes = 0;
  for (const { text, quote = '', files = [] } of messages) {
    bytes += TAG_BYTES + Buffer.byteLength(text + quote);
    for (const { mime, sizeBytes = 0 } of files) if (/^text\/|json$/.test(mime)) bytes += sizeBytes;
  }
  return bytes;
}
