// What a model's answer means. Pure, so that every odd answer is a row in a test.
import { z } from 'zod';
import type { Arguments } from '../../gateway/upstream.ts';
import { parseJson } from '../../runtime/text.ts';
import { withoutReasoning } from '../reasoning.ts';
import type { Completion } from './completion.ts';

/** `rails` constrains the answer with a JSON schema; `native` offers the tools in the protocol's own way. */
export type Mode = 'rails' | 'native';

export interface Call {
  id?: string;
  tool: string;
  args: Arguments;
  extra?: unknown;
}

export type Step = (
  | { kind: 'reply'; text: string }
  | { kind: 'calls'; calls: Call[] }
  /** `problem` finishes the sentence "The answer …". */
  | { kind: 'violation'; problem: string }
) & {
  /** No schema can have shaped this answer. */
  free?: boolean;
};

const args = z.record(z.string(), z.unknown());
const reply = z.strictObject({ reply: z.string() });
const railed = z.union([z.object({ tool: z.string(), args: args.nullish() }), reply]);
const OPEN_REPLY = /^\{\s*"reply"\s*:\s*"((?:[^"\\]|\\u[\da-f]{4}|\\[^u])*)/i;

export function readStep(completion: Completion, mode: Mode, toolNames: string[]): Step {
  if (completion.calls.length > 0) return { ...nativeCalls(completion), free: true };
  if (mode === 'native') return prose(withoutReasoning(completion.text), toolNames);
  const json = unwrapped(completion.text) || misfiled(completion);
  if (!json && completion.cutOff) return { kind: 'reply', text: '' };
  if (!json) return { kind: 'violation', problem: 'was empty', free: true };
  if (!json.startsWith('{')) return { ...prose(withoutReasoning(completion.text), toolNames), free: true };
  const { data } = railed.safeParse(parseJson(json));
  if (data && 'tool' in data) return { kind: 'calls', calls: [{ tool: data.tool, args: data.args ?? {} }] };
  const text = data?.reply ?? (completion.cutOff ? openReply(json) : undefined);
  if (text !== undefined) return { kind: 'reply', text };
  return { kind: 'violation', problem: completion.cutOff ? 'was cut off' : 'was neither a reply nor a tool call' };
}

/** As much of the reply as an unfinished answer holds. */
export function draftOf(text: string, mode: Mode): string {
  if (mode === 'rails') return openReply(unwrapped(text)) ?? '';
  return /^\s*(\{|<tool_call)/.test(text) ? '' : text;
}

/** LM Studio holds a thinking model to the schema from its first token, and then calls the whole answer reasoning. */
function misfiled({ reasoning }: Completion): string {
  return railed.safeParse(parseJson(reasoning)).success ? reasoning.trim() : '';
}

function nativeCalls({ calls, cutOff }: Completion): Step {
  // It would pass for a call that has none.
  if (cutOff && calls.at(-1)?.args.trim() === '')
    return { kind: 'violation', problem: 'broke off before the arguments of a tool call' };
  const read: Call[] = [];
  for (const { id, name, args: written, extra } of calls) {
    // Groq's models write `null` for no arguments.
    const { data } = args.safeParse(['', 'null'].includes(written.trim()) ? {} : parseJson(written));
    if (!data) return { kind: 'violation', problem: 'had tool arguments that are not a JSON object' };
    read.push({ id, tool: name, args: data, extra });
  }
  return { kind: 'calls', calls: read };
}

/** A call that is written out is never run, since the model may only be quoting what it read. */
function prose(text: string, toolNames: string[]): Step {
  const wrapped = reply.safeParse(parseJson(text)).data;
  if (wrapped) return { kind: 'reply', text: wrapped.reply };
  const opening = text.replace(/^```\w*\s*/, '');
  const named = /^(?:\[?\s*\{[^]*?"(?:name|tool)"\s*:\s*"|\[?)([\w.-]+)(?:"|\s*[({])/.exec(opening)?.[1] ?? '';
  const written = toolNames.includes(named) || /(?<!`)(<tool_call>|<function=|\[TOOL_CALLS\])/.test(text);
  return written ? { kind: 'violation', problem: 'had a tool call written as text' } : { kind: 'reply', text };
}

/** The JSON of an answer, without the reasoning and the code fence that an unconstrained model puts round it. */
function unwrapped(text: string): string {
  const trimmed = text.trim();
  if (trimmed.startsWith('{')) return trimmed;
  return withoutReasoning(trimmed).replace(/^```(?:json)?\s*(\{\s*"(?:reply|tool)"[^]*?)\s*(?:```)?$/, '$1');
}

function openReply(json: string): string | undefined {
  const escaped = OPEN_REPLY.exec(json)?.[1];
  return escaped === undefined
    ? undefined
    : z
        .string()
        .safeParse(parseJson(`"${escaped}"`))
        .data?.replace(/[\ud800-\udbff]$/, '');
}
