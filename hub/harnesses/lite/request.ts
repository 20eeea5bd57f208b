// Writes one request to the model, trimmed to its context. The instructions and the person's words are never cut.
import type { Prompts } from '../../config/prompts.ts';
import type { Message } from '../../queue/transcript.ts';
import { canonicalJson, shorten } from '../../runtime/text.ts';
import type { TurnInput } from '../harness.ts';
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
  | { text: string; problem: string };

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

export interface Written {
  fields: object;
  /** How much text the model has to read. */
  bytes: number;
}

const size = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
const callsOf = (rounds: Round[]): MadeCall[] => rounds.flatMap((round) => ('calls' in round ? round.calls : []));

export function writeRequest(draft: Draft, maxBytes: number): Written {
  const { input, mode, offers, rounds } = draft;
  const system = { role: 'system', content: systemText(draft) };
  const tools = (mode === 'native' ? offers : []).map(({ tool }) => nativeTool(tool, input.model.provider.name));
  const room = maxBytes - size([system, tools, input.prompt, roundMessages(draft, () => '')]);
  // This turn's results matter more than older talk, but a follow-up makes no sense without any of that.
  const resultBytes = size(callsOf(rounds).map(({ result }) => result));
  const earlier = newest(draft.earlier, Math.max(room - resultBytes, room / 4));
  const results = fitResults(callsOf(rounds), room - size(input.recount(earlier)));
  const text = [input.recount(earlier), input.prompt].filter(Boolean).join('\n\n');
  const since = roundMessages(draft, (call) => results.get(call) ?? '');
  const messages = [system, { role: 'user', content: requestContent(draft, text) }, ...since];
  const bytes = size([system, tools, text, since]);
  if (mode === 'native') return { bytes, fields: { messages, tools: tools.length > 0 ? tools : undefined } };
  const schema = stepSchema(offers.flatMap(({ tool }) => (tool.name === stuckOn(rounds) ? [] : tool)));
  return {
    bytes,
    fields: { messages, response_format: { type: 'json_schema', json_schema: { name: 'step', schema } } },
  };
}

function systemText({ input, prompts, mode, offers }: Draft): string {
  const rails = mode === 'rails' && prompts.render('lite-rails', { tools: toolList(offers) });
  return [input.instructions, rails, input.system].filter(Boolean).join('\n\n');
}

function requestContent({ input: { files }, prompts, withFiles }: Draft, text: string): string | object[] {
  if (files.length === 0) return text;
  if (!withFiles) return `${prompts.render('lite-no-files')}\n\n${text}`;
  const parts = files.map(({ name, mime, bytes }) => {
    const url = `data:${mime};base64,${Buffer.from(bytes).toString('base64')}`;
    return mime.startsWith('image/')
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
  let bytes = 0;
  const tooOld = messages.findLastIndex(({ text, quote }) => (bytes += size([text, quote]) + TAG_BYTES) > maxBytes);
  return messages.slice(tooOld + 1);
}

/** The newest results get the room first. */
function fitResults(calls: MadeCall[], maxBytes: number): Map<MadeCall, string> {
  const fitted = new Map<MadeCall, string>();
  let spare = maxBytes - calls.length * SHORTEST_RESULT_BYTES;
  for (const call of calls.toReversed()) {
    const text = cut(call.result, SHORTEST_RESULT_BYTES + Math.max(0, spare));
    spare -= size(text) - SHORTEST_RESULT_BYTES;
    fitted.set(call, text);
  }
  return fitted;
}

function cut(text: string, maxBytes: number): string {
  if (size(text) <= maxBytes) return text;
  // Outside data must still end where it is said to end.
  const closing = /\n<\/outside-data>$/.exec(text)?.[0] ?? '';
  return `${shorten(text, Math.floor((text.length * maxBytes) / size(text)))}${closing}\n[The rest did not fit.]`;
}

function roundMessages({ input, prompts, mode, rounds }: Draft, resultOf: (call: MadeCall) => string): object[] {
  // DeepSeek wants the field back even when it was empty. Groq and Mistral refuse it.
  const noReasoning = input.model.provider.name === 'deepseek' ? '' : undefined;
  return rounds.flatMap((round): object[] => {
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
