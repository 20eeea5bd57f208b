// What an agent may put into a request to a provider: text, inline files and tools that the agent runs itself. Anything
// else could make the provider reach the network or keep state for the model, so only what is named here passes.
import { z } from 'zod';
import type { Protocol } from '../config/models.ts';
import { oneLine } from '../runtime/text.ts';

const text = z.string();
const scalar = z.union([z.string(), z.number(), z.boolean()]).nullish();
const scalars = (...names: string[]): Record<string, typeof scalar> =>
  Object.fromEntries(names.map((name) => [name, scalar]));
const settings = (...names: string[]) => z.object(scalars(...names)).nullish();
const textOr = <Part extends z.ZodType>(part: Part) => z.union([text, z.array(part)]).nullish();

const inline = z.string().regex(/^data:[\w.+-]+\/[\w.+-]+(;[\w=-]+){0,4};base64,/);
/** Some servers fetch a schema that another refers to. */
const schema = z.unknown().refine((value) => !/"\$(ref|dynamicRef)":"(?!#)/.test(JSON.stringify(value) ?? ''));
const cached = { cache_control: settings('type', 'ttl') };
const ownTool = { name: text, ...scalars('description', 'strict'), parameters: schema.optional() };
const format = z.object({ ...scalars('type', 'name', 'description', 'strict'), schema: schema.optional() });
const toolMode = z.enum(['auto', 'none', 'required', 'any']);
const common = { model: text, stream: z.boolean().nullish(), ...scalars('temperature', 'top_p', 'top_k') };
const openAi = {
  ...scalars('parallel_tool_calls', 'prompt_cache_key', 'user', 'safety_identifier'),
  reasoning: settings('effort', 'summary', 'enabled', 'exclude', 'max_tokens'),
  stream_options: settings('include_usage'),
  store: z.literal(false).nullish(),
};

const textPart = z.object({ type: z.literal('text'), text, ...cached });
const chatPart = z.discriminatedUnion('type', [
  textPart,
  z.object({
    type: z.literal('image_url'),
    image_url: z.union([inline, z.object({ url: inline, detail: scalar })]),
    ...cached,
  }),
  z.object({ type: z.literal('file'), file: z.object({ filename: scalar, file_data: inline }), ...cached }),
  // These two are Mistral's.
  z.object({ type: z.literal('document_url'), document_url: inline }),
  z.object({ type: z.literal('thinking'), thinking: z.array(textPart), ...scalars('closed', 'signature') }),
]);
const signed = { extra_content: z.object({ google: settings('thought_signature') }).nullish() };
const chatMessage = z.object({
  role: text,
  content: textOr(chatPart),
  ...scalars('name', 'tool_call_id', 'refusal', 'prefix', 'reasoning', 'reasoning_content'),
  reasoning_details: z
    .array(settings('type', 'id', 'format', 'index', 'data', 'text', 'summary', 'signature'))
    .nullish(),
  tool_calls: z
    .array(
      z.object({
        id: scalar,
        type: z.literal('function').optional(),
        function: z.object({ name: text, arguments: scalar }),
        ...signed,
      }),
    )
    .nullish(),
  ...signed,
  ...cached,
});
const chat = z.strictObject({
  ...common,
  ...openAi,
  ...scalars('max_tokens', 'max_completion_tokens', 'frequency_penalty', 'presence_penalty', 'seed', 'random_seed'),
  ...scalars('reasoning_effort', 'reasoningEffort', 'reasoning_format', 'verbosity'),
  messages: z.array(chatMessage).optional(),
  tools: z.array(z.object({ type: z.literal('function'), function: z.object(ownTool), ...cached })).nullish(),
  tool_choice: z.union([toolMode, z.object({ type: z.literal('function'), function: settings('name') })]).nullish(),
  response_format: z.object({ type: text, json_schema: format.optional() }).nullish(),
  stop: textOr(text),
  thinking: settings('type'),
  usage: settings('include'),
});

const base64 = z.object({ type: z.literal('base64'), media_type: text, data: text });
const plain = base64.extend({ type: z.literal('text') });
const shownBlocks = [
  textPart,
  z.object({ type: z.literal('image'), source: base64, ...cached }),
  z.object({ type: z.literal('document'), source: z.union([base64, plain]), title: scalar, ...cached }),
] as const;
const block = z.discriminatedUnion('type', [
  ...shownBlocks,
  z.object({ type: z.literal('thinking'), thinking: text, signature: scalar }),
  z.object({ type: z.literal('redacted_thinking'), data: text }),
  z.object({ type: z.literal('tool_use'), id: text, name: text, input: z.unknown(), ...cached }),
  z.object({
    type: z.literal('tool_result'),
    tool_use_id: text,
    content: textOr(z.discriminatedUnion('type', shownBlocks)),
    is_error: scalar,
    ...cached,
  }),
]);
const messages = z.strictObject({
  ...common,
  max_tokens: scalar,
  system: textOr(textPart),
  messages: z.array(z.object({ role: text, content: textOr(block) })).optional(),
  tools: z
    .array(
      z.object({
        type: z.literal('custom').nullish(),
        name: text,
        ...scalars('description', 'strict', 'eager_input_streaming'),
        input_schema: schema,
        ...cached,
      }),
    )
    .nullish(),
  tool_choice: settings('type', 'name', 'disable_parallel_tool_use'),
  stop_sequences: z.array(text).nullish(),
  thinking: z
    .object({ ...scalars('type', 'budget_tokens', 'display'), block_binding: settings('prefix_mismatch_behavior') })
    .nullish(),
  output_config: z.object({ effort: scalar, format: format.nullish() }).nullish(),
  // It only takes old thinking and results out of this request.
  context_management: z
    .object({
      edits: z.array(
        z.object({ type: text.regex(/^clear_/), keep: z.union([text, settings('type', 'value')]).optional() }),
      ),
    })
    .nullish(),
  metadata: settings('user_id'),
  ...cached,
});

const inputPart = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['input_text', 'output_text', 'summary_text', 'reasoning_text']), text }),
  z.object({ type: z.literal('refusal'), refusal: text }),
  z.object({ type: z.literal('input_image'), image_url: inline, detail: scalar }),
  z.object({ type: z.literal('input_file'), filename: scalar, file_data: inline }),
]);
const call = { call_id: text, name: text, namespace: text.optional() };
const item = z.discriminatedUnion('type', [
  z.object({ type: z.literal('message').optional(), role: text, content: textOr(inputPart), phase: scalar }),
  z.object({ type: z.literal('function_call'), ...call, arguments: text }),
  z.object({ type: z.literal('custom_tool_call'), ...call, input: text }),
  z.object({
    type: z.enum(['function_call_output', 'custom_tool_call_output']),
    call_id: text,
    output: textOr(inputPart),
  }),
  // Without its content, the id would name something that the provider has kept.
  z.object({ type: z.literal('reasoning'), id: scalar, summary: z.array(inputPart), encrypted_content: text }),
]);
const agentTools = [
  z.object({ type: z.literal('function'), ...ownTool }),
  // The agent runs it, like a function. Its input is free text.
  z.object({ type: z.literal('custom'), ...ownTool, format: settings('type', 'syntax', 'definition') }),
] as const;
const namespace = z.object({
  type: z.literal('namespace'),
  name: text,
  description: scalar,
  tools: z.array(z.discriminatedUnion('type', agentTools)),
});
const responses = z.strictObject({
  ...common,
  ...openAi,
  ...scalars('instructions', 'max_output_tokens', 'truncation'),
  input: textOr(item),
  tools: z.array(z.discriminatedUnion('type', [...agentTools, namespace])).nullish(),
  tool_choice: z.union([toolMode, z.object({ type: z.enum(['function', 'custom']), name: text })]).nullish(),
  text: z.object({ verbosity: scalar, format: format.nullish() }).nullish(),
  include: z.array(z.literal('reasoning.encrypted_content')).nullish(),
  // Codex's ids for its installation and its turn, which are left out.
  client_metadata: z
    .unknown()
    .optional()
    .transform(() => undefined),
  // This protocol stores a response unless it is told not to.
  store: openAi.store.transform(() => false),
});

const REQUESTS = { chat, messages, responses } satisfies Record<Protocol, z.ZodType>;

export type ChatRequest = z.infer<typeof chat>;
export type ChatPart = z.infer<typeof chatPart>;

/** `chat` is the same request, if it is of that protocol. */
type Checked = { request: z.infer<(typeof REQUESTS)[Protocol]>; chat?: ChatRequest } | { refused: string };

/**
 * The request as it may be sent on, or the place of what may not. An unknown field, kind of tool or kind of content is
 * refused. An unknown key further in is left out.
 */
export function harmless(protocol: Protocol, body: unknown): Checked {
  const asChat = protocol === 'chat' ? chat.safeParse(body) : undefined;
  const { data, error } = asChat ?? REQUESTS[protocol].safeParse(body);
  if (data) return { request: data, chat: asChat?.data };
  const [issue] = error.issues;
  const place = issue?.code === 'unrecognized_keys' ? issue.keys.join(', ') : issue?.path.join('.');
  return { refused: oneLine(place || 'this body', 100) };
}
