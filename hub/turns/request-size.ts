// How much of what people wrote one turn takes on. The rest waits for the next, so a backlog is read in order.
import { LOCAL_PROVIDER, type ModelSettings } from '../config/models.ts';
import type { AgentSettings } from '../config/agents.ts';
import type { Groups } from '../directory/groups.ts';
import type { Message } from '../queue/transcript.ts';

/** The tag that names a message's sender. */
const TAG_BYTES = 80;
/** What the harnesses take a model's context for when AI_CONTEXT_TOKENS is not set. */
const CONTEXT_TOKENS = { small: 8192, large: 128_000 };

export type RequestBytes = (groupId: string) => number;

/** A sixth of the context, at three bytes a token. Instructions, tools, results and the answer need the rest. */
export function requestBytes(
  { models, agents }: { models: ModelSettings; agents: AgentSettings },
  groups: Groups,
): RequestBytes {
  return (groupId) => {
    const group = groups.get(groupId);
    const local = [group?.model ?? models.model, models.fallback].some((name) =>
      name?.startsWith(`${LOCAL_PROVIDER}/`),
    );
    const small = local && (group?.harness ?? agents.harness) === 'lite';
    return (models.contextTokens ?? CONTEXT_TOKENS[small ? 'small' : 'large']) / 2;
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
