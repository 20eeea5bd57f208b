// Where hosted providers depart from plain chat completions: what their reasoning models add, and what they refuse.

import type { IncomingHttpHeaders } from 'node:http';

export interface Dialect {
  /** Changes the delta that ends an answer with tool calls. What it returns is streamed first, as the reasoning. */
  calling(delta: any): object | undefined;
  /** It counts tokens unasked, in the chunk that ends the answer. */
  countsInLastChunk?: boolean;
  /** Why the provider would refuse this request. The status is 400 unless it is given. */
  refusal(body: any, headers: IncomingHttpHeaders): string | [number, string] | undefined;
}

export const NO_WORKSPACE = 'anthropic-workspace-id is required when authenticating with an identity-linked API key';
const SIGNATURE = 'c2lnbmVk';
const answers = (body: any): any[] => body.messages.filter(({ role }: any) => role === 'assistant');
const everyCall = (body: any, holds: (message: any) => boolean) =>
  answers(body).every((message) => !message.tool_calls || holds(message));
const echoesReasoning = (body: any) => answers(body).some((message) => 'reasoning_content' in message);
const hasPart = (body: any, type: string) =>
  body.messages.some(({ content }: any) => Array.isArray(content) && content.some((part) => part.type === type));

/** What OpenAI or Anthropic refuses in a tool's schema. */
export function schemaRefusal(body: any): string | undefined {
  const faultIn = (node: any): string | undefined => {
    if ([node.type].flat().includes('array') && !node.items) return 'array schema missing items';
    if (Array.isArray(node.items)) return "items is not of type 'object', 'boolean'";
    if (node.required !== undefined && !Array.isArray(node.required)) return "required is not of type 'array'";
    const inner = [...Object.values(node.properties ?? {}), ...(node.anyOf ?? []), ...(node.oneOf ?? []), node.items];
    return inner.filter(Boolean).map(faultIn).find(Boolean);
  };
  for (const tool of body.tools ?? []) {
    const schema = tool.input_schema ?? (tool.function ?? tool).parameters ?? {};
    if (schema.oneOf || schema.allOf || schema.anyOf)
      return 'input_schema does not support oneOf, allOf, or anyOf at the top level';
    if (Object.keys(schema.properties ?? {}).some((name) => !/^[\w.-]{1,64}$/.test(name)))
      return "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'";
    const fault = faultIn(schema);
    if (fault) return `Invalid schema for function '${(tool.function ?? tool).name}': ${fault}.`;
  }
  return undefined;
}

/** Groq's free plan counts the longest answer that a request allows. */
function overGroqLimit(body: any): [number, string] | undefined {
  const requested = Math.ceil(JSON.stringify([body.messages, body.tools]).length / 4) + (body.max_tokens ?? 0);
  const words = `Request too large for model \`${body.model}\` in organization \`org_01jp8byqwpfx9sp1m0dbhb6a1e\` service tier \`on_demand\` on tokens per minute (TPM): Limit 8000, Requested ${requested}, please reduce your message size and try again.`;
  return requested > 8000 ? [413, words] : undefined;
}

const mistral: Dialect = {
  calling: () => undefined,
  countsInLastChunk: true,
  refusal: (body) => (body.stream_options || echoesReasoning(body) ? 'Extra inputs are not permitted' : undefined),
};

/** By model. */
export const DIALECTS: Record<string, Dialect> = {
  'gemini/gemini-test': {
    calling({ tool_calls: [call] }) {
      delete call.index;
      call.extra_content = { google: { thought_signature: SIGNATURE } };
      return undefined;
    },
    refusal: (body) =>
      hasPart(body, 'file')
        ? 'Invalid content part type: file'
        : everyCall(body, ({ tool_calls: [call] }) => call.extra_content?.google?.thought_signature === SIGNATURE)
          ? undefined
          : 'Function call is missing a thought_signature in functionCall parts.',
  },
  'openrouter/google/gemini-test': {
    calling: ({ tool_calls: [{ id }] }) => ({
      reasoning_details: [{ type: 'reasoning.encrypted', data: SIGNATURE, id, format: 'google-gemini-v1', index: 0 }],
    }),
    refusal: (body) =>
      everyCall(body, ({ reasoning_details }) => reasoning_details?.[0]?.data === SIGNATURE)
        ? undefined
        : 'Gemini models require the reasoning details to be preserved in each request.',
  },
  'groq/test': {
    calling: () => ({ reasoning: 'A tool will do.' }),
    refusal: (body) => (echoesReasoning(body) ? "property 'reasoning_content' is unsupported" : overGroqLimit(body)),
  },
  'mistral/mistral-test': mistral,
  'mistral/mistral-large-4': {
    ...mistral,
    calling: () => ({ content: [{ type: 'thinking', thinking: [{ type: 'text', text: 'A tool will do.' }] }] }),
  },
  'deepseek/deepseek-test': {
    calling: () => ({ reasoning_content: '' }),
    refusal: (body) =>
      hasPart(body, 'image_url') || hasPart(body, 'file')
        ? 'Failed to deserialize the JSON body into the target type: messages[1]: unknown variant `image_url`, expected `text`'
        : everyCall(body, (message) => 'reasoning_content' in message)
          ? undefined
          : 'The reasoning_content in the thinking mode must be passed back to the API.',
  },
  // With a key that is not tied to a workspace.
  'anthropic/claude-sonnet-5-5': {
    calling: () => undefined,
    refusal: (_, headers) => (headers['anthropic-workspace-id'] ? undefined : NO_WORKSPACE),
  },
  // In an organisation that is not verified.
  'openai/gpt-5.4': {
    calling: () => undefined,
    refusal: (body) =>
      body.reasoning?.summary ? 'Your organization must be verified to generate reasoning summaries.' : undefined,
  },
  'openai/gpt-6-astra': {
    calling: () => undefined,
    refusal({ reasoning_effort, messages, tools }) {
      if (reasoning_effort === 'none')
        return "Unsupported value: 'reasoning_effort' does not support 'none' with this model.";
      return messages && tools
        ? 'Function tools with reasoning_effort are not supported for gpt-6-astra in /v1/chat/completions.'
        : undefined;
    },
  },
};
