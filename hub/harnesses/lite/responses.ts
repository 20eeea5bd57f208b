// OpenAI's responses protocol, for the models that take tools on no other. The rest of the harness speaks chat.
import { z } from 'zod';
import type { ChatPart } from '../../models/harmless.ts';
import { parseJson } from '../../runtime/text.ts';
import type { ChatFields } from './request.ts';

/** The fields of a chat request, as this protocol has them. */
export function asResponses({ messages, tools }: ChatFields): object {
  const input = messages.flatMap(({ role, content, tool_call_id, tool_calls, reasoning_details }): object[] => {
    if (role === 'tool') return [{ type: 'function_call_output', call_id: tool_call_id, output: content }];
    return [
      ...(reasoning_details ?? []).map(reasoningItem),
      ...(content ? [{ role, content: Array.isArray(content) ? content.map(inputPart) : content }] : []),
      ...(tool_calls ?? []).map((call) => ({ type: 'function_call', call_id: call.id, ...call.function })),
    ];
  });
  return {
    input,
    tools: tools?.map((tool) => ({ type: 'function', ...tool.function, strict: false })),
    store: false,
    include: ['reasoning.encrypted_content'],
  };
}

function reasoningItem(signature: object): object {
  return { type: 'reasoning', summary: [], encrypted_content: 'data' in signature ? signature.data : undefined };
}

function inputPart(part: ChatPart): object {
  if (part.type === 'file') return { type: 'input_file', ...part.file };
  if (part.type !== 'image_url') return { ...part, type: 'input_text' };
  return { type: 'input_image', image_url: typeof part.image_url === 'string' ? part.image_url : part.image_url.url };
}

const maybeText = z.string().nullish();
const item = z.object({
  type: z.string(),
  call_id: maybeText,
  name: maybeText,
  arguments: maybeText,
  encrypted_content: maybeText,
});
const event = z.object({
  type: z.string(),
  delta: maybeText,
  item: item.optional(),
  response: z
    .object({ error: z.unknown().optional(), incomplete_details: z.object({ reason: maybeText }).nullish() })
    .optional(),
});

/** An event of this protocol's stream, as a chunk of a chat completion. */
export function asChunk(json: string): unknown {
  const given = parseJson(json);
  const { type, delta, item: done, response } = event.safeParse(given).data ?? {};
  const choice = (fields: object): object => ({ choices: [fields] });
  if (type === 'error') return { error: given };
  if (type === 'response.failed') return { error: response?.error ?? type };
  if (type === 'response.completed') return choice({ finish_reason: 'stop' });
  if (type === 'response.incomplete')
    return choice({ finish_reason: response?.incomplete_details?.reason === 'max_output_tokens' ? 'length' : 'error' });
  if (type === 'response.output_text.delta' || type === 'response.refusal.delta')
    return choice({ delta: { content: delta } });
  if (type !== 'response.output_item.done') return choice({});
  if (done?.type === 'function_call') return choice({ delta: { tool_calls: [{ id: done.call_id, function: done }] } });
  const data = done?.encrypted_content;
  return choice({ delta: { reasoning_details: data ? [{ type: 'reasoning.encrypted', data }] : [] } });
}
