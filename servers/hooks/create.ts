// Making a hook. Its address and its signing key are secrets, so they go to a person or a client, and never to a model.
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { Effect } from '../../hub/access/flow.ts';
import { SIGNATURES, type Hooks } from '../../hub/access/hooks.ts';
import { newToken } from '../../hub/access/tokens.ts';
import { describeGrant } from '../../hub/approvals/grants.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Messenger } from '../../hub/outbound/messenger.ts';
import { platformOf } from '../../hub/runtime/address.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Store } from '../../hub/store/store.ts';
import { destinationOf } from '../destination.ts';
import { checkOwnModel, modelInput, ownModel, type OwnModelDeps } from '../own-model.ts';
import { allowInput, openings, permitsFor, permitsSchema, type PermitDeps } from '../permits.ts';

const HOOKS_A_GROUP = 50;

export interface CreateDeps extends PermitDeps, OwnModelDeps {
  store: Store;
  hooks: Hooks;
  messenger: Messenger;
  settings: Settings;
  url: string;
}

const input = z.object({
  name: z
    .string()
    .trim()
    .regex(/^[\p{L}\p{N}][\p{L}\p{N}\p{M} ._-]{0,59}$/u, 'is up to 60 letters, digits, spaces and dashes'),
  prompt: z.string().trim().min(1).max(10_000).describe('What to do with each delivery, and when to stay silent'),
  to: z.string().optional().describe('Chat or group for the answers. Default: here'),
  allow: allowInput.describe('The only tools that its runs have: "tool", or "tool site-or-recipient". Default: none'),
  model: modelInput.describe("A cheaper provider/model for its runs. Default: the group's"),
  signature: z.enum(SIGNATURES).optional().describe('Require this signature. standard: Standard Webhooks'),
  signing_key: z
    .string()
    .trim()
    .min(16)
    .max(200)
    .optional()
    .describe('From the terminal only, where the sender makes the key'),
});
type Input = z.infer<typeof input>;
const planned = z.object({ tools: z.array(z.string()), permits: permitsSchema });

export function createTool(deps: CreateDeps): BuiltinTool {
  const { store, hooks, grants, messenger, settings } = deps;
  return tool({
    name: 'create',
    description:
      'Make a webhook: a secret address. Whatever is posted there runs the prompt. The hub sends the person the address.',
    input,
    needs: 'member',
    effect: 'changes',
    secrets: ['signing_key'],
    async assess(given, caller) {
      const { foreign, groupId } = placeOf(deps, given, caller);
      await checkOwnModel(deps, ownModel(deps, given.model), groupId, caller);
      const { tools, permits } = await permitsFor(deps, caller, given.prompt, given.allow ?? []);
      const effects: Effect[] = [
        { kind: 'lasts', destination: `hook ${given.name}` },
        ...openings(deps, caller, given.prompt),
      ];
      if (foreign) effects.push({ kind: 'sends', destination: groupId });
      if (tools.length > 0) effects.push({ kind: 'permits' });
      const lines = tools.flatMap((name) => {
        const own = permits.filter((permit) => permit.tool === name);
        return own.length > 0
          ? own.map((permit) => `- ${describeGrant(permit, deps.directory.groups)}, without asking`)
          : `- ${name}`;
      });
      return {
        effects,
        admin: foreign,
        ownerDecides: permits.some(({ thirdParty }) => thirdParty),
        summary: `Make the hook ${given.name} for ${deps.directory.groups.nameOf(groupId)}`,
        details:
          lines.length > 0
            ? ['Whoever has its address can start runs that have:', ...lines].join('\n')
            : 'Its runs have no tools.',
        target: given.name,
        subject: given.name,
        plan: { tools, permits },
      };
    },
    run(given, { caller, plan }) {
      const { name, prompt, signature } = given;
      const { chat, groupId, secretsTo } = placeOf(deps, given, caller);
      const { tools, permits } = planned.parse(plan);
      const signingKey =
        signature &&
        (given.signing_key ?? (signature === 'github' ? newToken() : `whsec_${randomBytes(32).toString('base64')}`));
      const { principal, tainted } = caller;
      return store.transaction(() => {
        const fields = { name, prompt, tools, signature, signingKey, model: ownModel(deps, given.model) };
        const { id, secret } = hooks.add({ ...fields, groupId, chat, principal, tainted, private: caller.private });
        for (const permit of permits) grants.add({ ...permit, groupId, hookId: id, grantedBy: principal });
        const { publicUrl } = settings.hub;
        const url = `${(publicUrl ?? deps.url).replace(/\/$/, '')}/hooks/${secret}`;
        const madeKey = given.signing_key ? undefined : signingKey;
        const text = [
          `The hook ${name} takes a POST at this address. Keep it secret; it is shown only now.`,
          url,
          ...(madeKey ? ['Give the sender this key to sign with:', madeKey] : []),
          ...(publicUrl ? [] : ['For a sender on another machine, set HUB_PUBLIC_URL and put that before /hooks.']),
        ].join('\n');
        if (!secretsTo) return { text, data: { name, url, signing_key: madeKey } };
        messenger.notify(secretsTo, text, { taskId: caller.taskId });
        return {
          text: `The hook ${name} is made. The hub has sent its address to the person in private.`,
          data: { name },
        };
      });
    },
  });
}

/** Where the hook belongs and, for an agent's call, the private chat that gets its secrets. Throws if it cannot be made. */
function placeOf(
  { hooks, directory }: CreateDeps,
  { name, to, signature, signing_key: key }: Input,
  caller: Caller,
): ReturnType<typeof destinationOf> & { secretsTo?: string } {
  const place = destinationOf(to, caller, directory);
  const existing = hooks.list(place.groupId);
  if (existing.some((hook) => hook.name.toLowerCase() === name.toLowerCase()))
    throw new Refusal(`A hook is already called ${name}. Delete it, or pick another name.`);
  if (existing.length >= HOOKS_A_GROUP) throw new Refusal(`A group can have ${HOOKS_A_GROUP} hooks. Delete one first.`);
  if (key && !signature) throw new Refusal('A signing key needs "signature" too: github or standard.');
  if (key && signature === 'standard' && !/^(whsec_)?[A-Za-z\d+/]{16,}={0,2}$/.test(key))
    throw new Refusal('A Standard Webhooks key is "whsec_" and base64. Copy it again from the sender.');
  if (caller.via !== 'agent') return place;
  if (key)
    throw new Refusal(
      'A key must not pass through a model. Leave it out, or have the owner run "hubbub call hooks_create".',
    );
  const person = directory.people.get(caller.principal.replace(/^person:/, ''));
  const secretsTo = person && (caller.groupPersonId === person.id ? caller.chat : directory.homeOf(person.groupId));
  // An agent may be able to read that mailbox.
  if (!secretsTo || platformOf(secretsTo) === 'email')
    throw new Refusal("A hook's address is secret, so ask for one from a private chat, and not by email.");
  return { ...place, secretsTo };
}
