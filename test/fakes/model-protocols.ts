// The three model protocols: how a request is read, and how an answer is streamed.
import type { Dialect } from './model-dialects.ts';

export interface Entry {
  role: 'system' | 'user' | 'assistant' | 'tool';
  text: string;
}
export interface Answer {
  /** Unique among a provider's answers. */
  id?: string;
  text?: string;
  calls: { id: string; name: string; namespace?: string; args: object }[];
  /** It stopped at the token limit. */
  cutOff?: boolean;
}
type Events = [name: string | undefined, data: unknown][];

export const TOKENS = { input: 100, output: 10 };

function textOf(content: any): string {
  if (typeof content === 'string') return content;
  return (content ?? []).map((part: any) => part.text ?? '').join('\n');
}

/** The JSON schema that a chat request constrains its answer with. */
export const schemaOf = (body: any) => body.response_format?.json_schema?.schema;

/** Words arrive one by one, as from a real model. */
const pieces = (text = '') => (text.length > 2000 ? text.match(/[^]{1,500}/gu) : text.match(/\s*\S+|\s+/g)) ?? [];

const chat = {
  read: (body: any): Entry[] =>
    body.messages.map(({ role, content }: any) => {
      // Under a schema there is no tool role, and results come in a tag.
      const result = schemaOf(body) && /^<result>\n([^]*)\n<\/result>$/.exec(textOf(content));
      return result
        ? { role: 'tool', text: result[1] }
        : { role: role === 'developer' ? 'system' : role, text: textOf(content) };
    }),
  tools: (body: any): string[] =>
    schemaOf(body)?.anyOf.flatMap((choice: any) => choice.properties.tool?.const ?? []) ??
    (body.tools ?? []).map((tool: any) => tool.function.name),
  whole({ text, calls, cutOff }: Answer) {
    const toolCalls = calls.map(({ id, name, args }, index) => ({
      index,
      id,
      type: 'function',
      function: { name, arguments: JSON.stringify(args) },
    }));
    const message = { role: 'assistant', content: text ?? null, tool_calls: calls.length > 0 ? toolCalls : undefined };
    const usage = {
      prompt_tokens: TOKENS.input,
      completion_tokens: TOKENS.output,
      total_tokens: TOKENS.input + TOKENS.output,
    };
    return {
      id: 'c',
      object: 'chat.completion',
      choices: [{ index: 0, message, finish_reason: cutOff ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop' }],
      usage,
    };
  },
  stream(answer: Answer, dialect?: Dialect): Events {
    const { choices, usage } = chat.whole(answer);
    const chunk = (delta: object, finish_reason?: string, more = {}): Events[number] => [
      undefined,
      { id: 'c', object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason }], ...more },
    ];
    const last = { tool_calls: choices[0]!.message.tool_calls };
    const reasoning = last.tool_calls && dialect?.calling(last);
    return [
      ...(reasoning ? [chunk(reasoning)] : []),
      ...pieces(answer.text).map((content) => chunk({ role: 'assistant', content })),
      ...(dialect?.countsInLastChunk
        ? [chunk(last, choices[0]!.finish_reason, { usage })]
        : [chunk(last, choices[0]!.finish_reason), chunk({}, undefined, { choices: [], usage })]),
      [undefined, '[DONE]'],
    ];
  },
};

const messages = {
  read: (body: any): Entry[] => [
    { role: 'system', text: textOf(body.system) },
    ...body.messages.flatMap(({ role, content }: any) => {
      const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
      const results = parts
        .filter((part: any) => part.type === 'tool_result')
        .map((part: any) => ({ role: 'tool', text: textOf(part.content) }));
      return textOf(parts).trim() ? [...results, { role, text: textOf(parts) }] : results;
    }),
  ],
  tools: (body: any): string[] => (body.tools ?? []).map((tool: any) => tool.name),
  whole: ({ id: answerId = '1', text, calls, cutOff }: Answer) => ({
    id: `msg_${answerId}`,
    type: 'message',
    role: 'assistant',
    model: 'm',
    content: [
      ...(text ? [{ type: 'text', text }] : []),
      ...calls.map(({ id, name, args }) => ({ type: 'tool_use', id, name, input: args })),
    ],
    stop_reason: cutOff ? 'max_tokens' : calls.length > 0 ? 'tool_use' : 'end_turn',
    usage: { input_tokens: TOKENS.input, output_tokens: TOKENS.output },
  }),
  stream(answer: Answer): Events {
    const { content, stop_reason, usage, ...head } = messages.whole(answer);
    const blocks = content.flatMap((block: any, index) => {
      const isText = block.type === 'text';
      const deltas = isText
        ? pieces(block.text).map((text) => ({ type: 'text_delta', text }))
        : [{ type: 'input_json_delta', partial_json: JSON.stringify(block.input) }];
      return [
        { type: 'content_block_start', index, content_block: { ...block, ...(isText ? { text: '' } : { input: {} }) } },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ];
    });
    return [
      { type: 'message_start', message: { ...head, content: [], usage: { ...usage, output_tokens: 1 } } },
      ...blocks,
      { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } },
      { type: 'message_stop' },
    ].map((event) => [event.type, event]);
  },
};

const responses = {
  read: (body: any): Entry[] => [
    { role: 'system', text: body.instructions ?? '' },
    ...body.input.flatMap((item: any) => {
      if (item.type === 'function_call_output') return [{ role: 'tool', text: textOf(item.output) }];
      return item.role ? [{ role: item.role === 'developer' ? 'system' : item.role, text: textOf(item.content) }] : [];
    }),
  ],
  tools: (body: any): string[] =>
    (body.tools ?? []).flatMap(({ name, tools }: any) => tools?.map((tool: any) => `${name}__${tool.name}`) ?? name),
  whole: ({ id: answerId = '1', text, calls, cutOff }: Answer) => ({
    id: `resp_${answerId}`,
    object: 'response',
    created_at: 1,
    model: 'm',
    status: cutOff ? 'incomplete' : 'completed',
    incomplete_details: cutOff ? { reason: 'max_output_tokens' } : null,
    output: [
      ...(text
        ? [
            {
              type: 'message',
              id: `msg_${answerId}`,
              role: 'assistant',
              content: [{ type: 'output_text', text, annotations: [] }],
            },
          ]
        : []),
      ...calls.map(({ id, name, namespace, args }) => ({
        type: 'function_call',
        namespace,
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: JSON.stringify(args),
        status: 'completed',
      })),
    ],
    usage: { input_tokens: TOKENS.input, output_tokens: TOKENS.output, total_tokens: TOKENS.input + TOKENS.output },
  }),
  stream(answer: Answer): Events {
    const response = responses.whole(answer);
    const items = response.output.flatMap((item: any, output_index) => [
      {
        type: 'response.output_item.added',
        output_index,
        item: item.type === 'message' ? { ...item, content: [] } : { ...item, arguments: '' },
      },
      ...(item.type === 'message' ? pieces(answer.text) : []).map((delta) => ({
        type: 'response.output_text.delta',
        item_id: item.id,
        output_index,
        delta,
      })),
      { type: 'response.output_item.done', output_index, item },
    ]);
    const created = {
      type: 'response.created',
      response: { ...response, status: 'in_progress', incomplete_details: null, output: [], usage: null },
    };
    return [created, ...items, { type: `response.${response.status}`, response }].map((event) => [event.type, event]);
  },
};

export const PROTOCOLS = { '/v1/chat/completions': chat, '/v1/messages': messages, '/v1/responses': responses };
