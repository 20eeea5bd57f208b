// Reads one answer of the chat completions protocol, streamed or whole.
import type { IncomingMessage } from 'node:http';
import { z } from 'zod';
import { cutBy, soundsWhole } from '../../models/ending.ts';
import { providerWords } from '../../models/failures.ts';
import { parseJson } from '../../runtime/text.ts';
import type { Cut } from '../../sessions/turn.ts';
import { isDraftDue } from '../drafts.ts';

export interface NativeCall {
  id: string;
  name: string;
  /** JSON, as the model wrote it. */
  args: string;
  /** Gemini signs its calls, and wants the signature back. */
  extra?: unknown;
}

export interface Completion {
  text: string;
  reasoning: string;
  /** The signatures of its reasoning, which OpenRouter wants back with the calls. */
  signatures: object[];
  calls: NativeCall[];
  cutOff?: Cut;
}

const maybeText = z.string().nullish();
const callPiece = z.object({
  index: z.int().nullish(),
  id: maybeText,
  function: z.object({ name: maybeText, arguments: z.unknown().optional() }).nullish(),
  extra_content: z.unknown().optional(),
});
const parts = z.array(z.object({ text: maybeText })).transform((all) => all.map(({ text }) => text ?? '').join(''));
const piece = z.object({
  content: z.union([z.string(), parts]).nullish(),
  refusal: maybeText,
  reasoning_content: maybeText,
  reasoning_details: z.array(z.looseObject({ type: maybeText })).catch([]),
  tool_calls: z.array(callPiece).nullish(),
});
const chunk = z.object({
  choices: z.array(z.object({ delta: piece.nullish(), message: piece.nullish(), finish_reason: maybeText })).nullish(),
  error: z.unknown().optional(),
});

/** `onText` is given all the text so far. `asChunk` reads the data of one event. */
export async function readCompletion(
  response: IncomingMessage,
  onText: (text: string) => void,
  asChunk: (json: string) => unknown = parseJson,
): Promise<Completion> {
  const completion: Completion = { text: '', reasoning: '', signatures: [], calls: [] };
  const open = new Map<number, NativeCall>();
  let answered = false;
  let finish = '';
  let draftedChars = 0;
  for await (const json of payloads(response)) {
    if (json.trim() === '[DONE]' && (completion.calls.length > 0 || soundsWhole(completion.text))) finish ||= 'stop';
    const { data } = chunk.safeParse(asChunk(json));
    if (data?.error)
      throw new Error(`the model's server failed while it answered (${providerWords(JSON.stringify(data))})`);
    const choice = data?.choices?.[0];
    if (!choice) continue;
    answered = true;
    const said = choice.delta ?? choice.message;
    const text = said?.content || said?.refusal;
    completion.text += text ?? '';
    if (isDraftDue(completion.text.length, draftedChars)) {
      draftedChars = completion.text.length;
      onText(completion.text);
    }
    completion.reasoning += said?.reasoning_content ?? '';
    completion.signatures.push(...(said?.reasoning_details ?? []).filter(({ type }) => type === 'reasoning.encrypted'));
    finish ||= choice.finish_reason || (choice.message && !choice.delta ? 'stop' : '');
    for (const [position, { index, id, function: written, extra_content }] of (said?.tool_calls ?? []).entries()) {
      let call = open.get(index ?? position);
      // Some servers give every call the same index, so a new id also starts a new call.
      if (!call || (id && written?.name && id !== call.id)) {
        call = { id: id ?? '', name: '', args: '', extra: extra_content };
        open.set(index ?? position, call);
        completion.calls.push(call);
      }
      call.name ||= written?.name ?? '';
      const args = written?.arguments ?? '';
      call.args += typeof args === 'string' ? args : JSON.stringify(args);
    }
  }
  if (!answered) throw new Error("the model's server sent something that is no chat completion");
  const cutOff = finish ? cutBy(finish) : 'provider';
  return cutOff ? { ...completion, cutOff } : completion;
}

/** The data of each event in a stream, or else the whole body. Servers mislabel the two, so the body decides. */
async function* payloads(response: IncomingMessage): AsyncGenerator<string> {
  let opening: string | undefined;
  const decoder = new TextDecoder();
  const dataOf = (line: string): string => line.replace(/^data:/, '');
  let pending = '';
  for await (const received of response) {
    const text = decoder.decode(received, { stream: true });
    pending += text;
    opening ??= /\S/.exec(text)?.[0];
    if (opening === '{' || !text.includes('\n')) continue;
    const lines = pending.split('\n');
    pending = lines.pop() ?? '';
    yield* lines.filter((line) => line.startsWith('data:')).map(dataOf);
  }
  yield dataOf(pending);
}
