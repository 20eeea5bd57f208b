// Calls on the owner's ChatGPT plan: whom OpenAI's terms allow them for, the form that they must have, and how they fail.
import { Transform } from 'node:stream';
import { z } from 'zod';
import { OWNER_PRINCIPAL } from '../access/caller.ts';
import { SIGN_IN_AGAIN, type Plan } from '../config/chatgpt.ts';
import { parseJson } from '../runtime/text.ts';
import { providerWords, type Failure, type NextStep } from './failures.ts';

export const PLAN_USAGE_PAGE = 'https://chatgpt.com/settings/usage';

const NAMESPACE = 'hubbub';
/** Of the fields that the proxy passes on, those that a plan refuses. */
const UNSUPPORTED = ['max_output_tokens', 'temperature', 'top_p', 'truncation', 'user', 'safety_identifier'];
const LIMIT_REACHED = /"code": ?"subscription_sharing_usage_limit_exceeded"/;

/** Why the plan may not serve this, if it may not. `principal` is a hook's maker, and not the hook. */
export function planRefusal({ background }: Plan, principal: string, source: string | undefined): string | undefined {
  // Only the owner makes tokens and subscribes to a server's events.
  if (principal !== OWNER_PRINCIPAL && !/^(token|server):/.test(principal))
    return "The model here runs on the owner's ChatGPT plan, which OpenAI's terms keep to them. The owner can set MODEL_FALLBACK, or another model for this group.";
  if (background || (principal === OWNER_PRINCIPAL && source === undefined)) return undefined;
  return 'The ChatGPT plan is not allowed to run in the background. Set CHATGPT_BACKGROUND=true, or MODEL_FALLBACK.';
}

const item = z.looseObject({ type: z.string().optional(), role: z.string().optional() });
const request = z.looseObject({
  input: z
    .union([z.string().transform((content) => [{ role: 'user', content }]), z.array(z.unknown())])
    .pipe(z.array(item))
    .nullish(),
  tools: z.array(item).nullish(),
});

/** A request of the responses protocol, as a plan takes it. The answer is always a stream. */
export function forPlan(body: Buffer | string): string {
  const { input, tools, ...rest } = request.parse(parseJson(body.toString()));
  for (const field of UNSUPPORTED) delete rest[field];
  const namespaces = tools?.filter(({ type }) => type === 'namespace') ?? [];
  const loose = tools?.filter(({ type }) => type !== 'namespace') ?? [];
  const wrapped = loose.length > 0 ? [{ type: 'namespace', name: NAMESPACE, description: 'Hubbub', tools: loose }] : [];
  return JSON.stringify({
    ...rest,
    input: input?.map((each) => {
      if (each.role === 'system') return { ...each, role: 'developer' };
      return each.type === 'function_call' || each.type === 'custom_tool_call'
        ? { namespace: NAMESPACE, ...each }
        : each;
    }),
    tools: tools?.length ? [...wrapped, ...namespaces] : undefined,
    store: false,
    stream: true,
  });
}

/** A plan's answer without the namespace that `forPlan` has put the agent's tools in. Codex would not know them by it. */
export function fromPlan(): Transform {
  const added = new RegExp(`"namespace": ?"${NAMESPACE}"`, 'g');
  let pending = '';
  return new Transform({
    transform(chunk: Buffer, _, done) {
      // One character for each byte, so that a chunk may end anywhere.
      const text = chunk.toString('latin1');
      const lineEnd = text.lastIndexOf('\n') + 1;
      if (lineEnd > 0) this.push((pending + text.slice(0, lineEnd)).replace(added, '"namespace":null'), 'latin1');
      pending = (lineEnd > 0 ? '' : pending) + text.slice(lineEnd);
      done();
    },
    flush: (done) => done(undefined, Buffer.from(pending, 'latin1')),
  });
}

/** It can come as a refusal or in the middle of a stream. No fallback follows, since that would be a bill unasked. */
export function planLimit(answer: string): { kind: 'failed'; reason: string } | undefined {
  if (!LIMIT_REACHED.test(answer)) return undefined;
  return { kind: 'failed', reason: `The ChatGPT plan's usage limit is reached. See ${PLAN_USAGE_PAGE}.` };
}

/** The failures that mean something else than they do with a key. */
export function afterPlanFailure({ status, body }: Failure): NextStep | undefined {
  if (status !== 401 && status !== 403) return planLimit(body);
  const mend = body.includes('user_not_eligible') ? 'It takes a Plus or Pro plan.' : SIGN_IN_AGAIN;
  return { kind: 'failed', reason: `The ChatGPT plan cannot be used (${status}: ${providerWords(body)}). ${mend}` };
}
