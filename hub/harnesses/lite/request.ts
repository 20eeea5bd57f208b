// Writes one request to the model, trimmed to its context. The instructions and the person's words are never cut.
import type { Prompts } from '../../config/prompts.ts';
import type { ChatPart } from '../../models/harmless.ts';
import type { Message } from '../../queue/transcript.ts';
import { canonicalJson, shorten } from '../../runtime/text.ts';
import type { Request, TurnInput } from '../harness.ts';
import type { Call, Mode } from './step.ts';
import { nativeTool, stepSchema, toolList, type Offer } from './tools.ts';

/** On the low side, since JSON and most languages other than English take more tokens than English prose. */
export const BYTES_A_TOKEN = 3;
const SHORTEST_RESULT_BYTES = 200;

export interface MadeCall extends Call {
  id: string;
  result: string;
}

/** One model call of this turn, and what came of it. */
export type Round =
  | { text: string; reasoning: string; signatures: object[]; calls: MadeCall[] }
  | { text: string; problem: string }
  /** A further message to the model. An `outcome` is that of an approved call, and is cut like any result. */
  | { request: Request; reply?: string; outcome?: boolean };

export interface Draft {
  input: TurnInput;
  prompts: Prompts;
  mode: Mode;
  /** The model has not refused the request's images and PDFs. */
  withFiles: boolean;
  offers: Offer[];
  earlier: Message[];
  rounds: Round[];
}

interface ChatMessage {
  role: string;
  content: string | ChatPart[];
  reasoning_content?: string;
  reasoning_details?: object[];
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

export interface ChatFields {
  messages: ChatMessage[];
  tools?: { function: object }[];
  response_format?: object;
}

export interface Written {
  fields: ChatFields;
  /** How much text the model has to read. */
  bytes: number;
}

const size = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
const callsOf = (rounds: Round[]): MadeCall[] => rounds.flatMap((round) => ('calls' in round ? round.calls : []));

export function writeRequest(draft: Draft, maxBytes: number): Written {
  const { input, mode, offers, rounds } = draft;
  const system = { role: 'system', content: systemText(draft) };
  const tools = (mode === 'native' ? offers : []).map(({ tool }) => nativeTool(tool, input.model.provider.name));
  const first = input.resumed ?? input;
  const textOnly = { ...draft, withFiles: false };
  const room = maxBytes - size([system, tools, first.prompt, roundMessages(textOnly, () => '')]);
  // This turn's results matter more than older talk, but a follow-up makes no sense without any of that.
  const whole = resultsOf(rounds);
  const earlier = newest(draft.earlier, Math.max(room - size([...whole.values()]), room / 4));
  const results = fitResults(whole, room - size(input.recount(earlier)));
  const resultOf = (source: object): string => results.get(source) ?? '';
  const text = [input.recount(earlier), first.prompt].filter(Boolean).join('\n\n');
  const opening = { role: 'user', content: requestContent(draft, { prompt: text, files: first.files }) };
  const messages = alternating(draft, [system, opening, ...roundMessages(draft, resultOf)]);
  const bytes = size([system, tools, text, roundMessages(textOnly, resultOf)]);
  if (mode === 'native') return { bytes, fields: { messages, tools: tools.length > 0 ? tools : undefined } };
  const schema = stepSchema(offers.flatMap(({ tool }) => (tool.name === stuckOn(rounds) ? [] : tool)));
  return {
    bytes,
    fields: { messages, response_format: { type: 'json_schema', json_schema: { name: 'step', schema } } },
  };
}

/** Mistral and many chat templates refuse a user's message that follows a tool's result or another of the user's. */
function alternating(draft: Draft, messages: ChatMessage[]): ChatMessage[] {
  const bridge = { role: 'assistant', content: '…', reasoning_content: noReasoningFor(draft) };
  return messages.flatMap((message, at) =>
    message.role === 'user' && ['user', 'tool'].includes(messages[at - 1]?.role ?? '') ? [bridge, message] : [message],
  );
}

function systemText({ input, prompts, mode, offers }: Draft): string {
  const rails = mode === 'rails' && prompts.render('lite-rails', { tools: toolList(offers) });
  return [input.instructions, rails, input.system].filter(Boolean).join('\n\n');
}

function requestContent({ prompts, withFiles, input }: Draft, { prompt: text, files }: Request): string | ChatPart[] {
  if (files.length === 0) return text;
  if (!withFiles) return `${prompts.render('lite-no-files')}\n\n${text}`;
  const parts = files.map(({ name, mime, bytes }): ChatPart => {
    const url = `data:${mime};base64,${Buffer.from(bytes).toString('base64')}`;
    // Gemini knows no part for a file, and reads a PDF that is given as an image.
    return mime.startsWith('image/') || input.model.provider.name === 'gemini'
      ? { type: 'image_url', image_url: { url } }
      : { type: 'file', file: { filename: name, file_data: url } };
  });
  return [{ type: 'text', text }, ...parts];
}

/** The tool that was just called twice in the same way. A small model would go on for ever, so it sits out a step. */
function stuckOn(rounds: Round[]): string | undefined {
  const [last, before] = callsOf(rounds).toReversed();
  return last && last.tool === before?.tool && canonicalJson(last.args) === canonicalJson(before.args)
    ? last.tool
    : undefined;
}

function newest(messages: Message[], maxBytes: number): Message[] {
  const TAG_BYTES = 80;
  const kept: Message[] = [];
  let room = maxBytes;
  for (const message of messages.toReversed()) {
    room -= size(message.quote ?? '') + TAG_BYTES;
    // Of the newest message, such as a long report, the start is better than nothing.
    if (size(message.text) > room && (kept.length > 0 || room < SHORTEST_RESULT_BYTES)) break;
    kept.unshift({ ...message, text: cut(message.text, room) });
    room -= size(message.text);
  }
  return kept;
}

/** The texts that may be cut, by the call or the round that holds each, oldest first. */
function resultsOf(rounds: Round[]): Map<object, string> {
  return new Map(
    rounds.flatMap((round): [object, string][] => {
      if ('calls' in round) return round.calls.map((call) => [call, call.result]);
      return 'request' in round && round.outcome ? [[round, round.request.prompt]] : [];
    }),
  );
}

/** The newest results get the room first. */
function fitResults(results: Map<object, string>, maxBytes: number): Map<object, string> {
  const fitted = new Map<object, string>();
  let spare = maxBytes - results.size * SHORTEST_RESULT_BYTES;
  for (const [source, result] of [...results].toReversed()) {
    const text = cut(result, SHORTEST_RESULT_BYTES + Math.max(0, spare));
    spare -= size(text) - SHORTEST_RESULT_BYTES;
    fitted.set(source, text);
  }
  return fitted;
}

function cut(text: string, maxBytes: number): string {
  if (size(text) <= maxBytes) return text;
  // Outside data must still end where it is said to end.
  const closing = /\n<\/outside-data>$/.exec(text)?.[0] ?? '';
  return `${shorten(text, Math.floor((text.length * maxBytes) / size(text)))}${closing}\n[The rest did not fit.]`;
}

/** DeepSeek wants the field back even when it was empty. Groq and Mistral refuse it. */
function noReasoningFor({ input }: Draft): string | undefined {
  return input.model.provider.name === 'deepseek' ? '' : undefined;
}

function roundMessages(draft: Draft, resultOf: (source: object) => string): ChatMessage[] {
  const { prompts, mode, rounds } = draft;
  const noReasoning = noReasoningFor(draft);
  return rounds.flatMap((round): ChatMessage[] => {
    if ('request' in round) {
      const { request, reply, outcome } = round;
      const content = requestContent(draft, outcome ? { ...request, prompt: resultOf(round) } : request);
      const said = reply && (mode === 'rails' ? JSON.stringify({ reply }) : reply);
      const unsent = said ? [{ role: 'assistant', content: said, reasoning_content: noReasoning }] : [];
      return [...unsent, { role: 'user', content }];
    }
    if ('problem' in round) {
      return [
        { role: 'assistant', content: shorten(round.text, 500) || '…', reasoning_content: noReasoning },
        { role: 'user', content: prompts.render('lite-correction', { problem: round.problem }) },
      ];
    }
    if (mode === 'rails') {
      return round.calls.flatMap((call) => [
        { role: 'assistant', content: JSON.stringify({ tool: call.tool, args: call.args }) },
        {
          role: 'user',
          content: prompts.render('lite-result', {
            result: resultOf(call).replace(/<(?=\s*\/?\s*result\b)/gi, '&lt;'),
          }),
        },
      ]);
    }
    const toolCalls = round.calls.map(({ id, tool, args, extra }) => ({
      id,
      type: 'function',
      function: { name: tool, arguments: JSON.stringify(args) },
      extra_content: extra,
    }));
    return [
      {
        role: 'assistant',
        content: round.text,
        reasoning_content: round.reasoning || noReasoning,
        reasoning_details: round.signatures.length > 0 ? round.signatures : undefined,
        tool_calls: toolCalls,
      },
      ...round.calls.map((call) => ({ role: 'tool', tool_call_id: call.id, content: resultOf(call) })),
    ];
  });
}
