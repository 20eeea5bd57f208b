// The git that a group without a shell needs. These tools change its own checkout, and nothing on the host.
import { hash } from 'node:crypto';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { labelled } from '../../hub/approvals/cards.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, excerpt } from '../../hub/runtime/text.ts';
import { repoInput } from './checkout.ts';
import type { Checkouts } from './checkouts.ts';
import { HubCheckout } from './hub-checkout.ts';

const MAX_CHARS = 4000;
const refInput = z
  .string()
  .max(200)
  .refine((ref) => /^[^\s\p{Cc}]+$/u.test(ref), 'is a name without spaces');

export function workTools(checkouts: Checkouts): BuiltinTool[] {
  const open = async ({ repo }: { repo?: string }, groupId: string, signal?: AbortSignal): Promise<HubCheckout> => {
    const checkout = await checkouts.named(groupId, repo, signal);
    if (checkout instanceof HubCheckout) return checkout;
    throw new Refusal(`This group has a shell, and its checkout is ${checkout.where}. Use git there.`);
  };
  const listed = async (input: { repo?: string }, { groupId }: Caller, signal?: AbortSignal): Promise<Assessment> => ({
    subject: (await open(input, groupId, signal)).mirror.repo.name,
  });
  const common = { needs: 'member', effect: 'changes', outside: true } as const;
  return [
    tool({
      ...common,
      name: 'commit',
      description: 'Commit all changes.',
      input: z.object({ message: z.string().trim().min(1), repo: repoInput }),
      assess: (input, caller, signal) => listed(input, caller, signal),
      async run(input, { caller }) {
        const summary = await (await open(input, caller.groupId)).commit(input.message);
        return { text: excerpt(summary, MAX_CHARS) };
      },
    }),
    tool({
      ...common,
      name: 'pull',
      description: "Take in the host's new commits.",
      input: z.object({ repo: repoInput }),
      assess: (input, caller, signal) => listed(input, caller, signal),
      async run(input, { caller, signal }) {
        const checkout = await open(input, caller.groupId);
        const text = await checkout.pull(signal);
        await checkouts.prepare(checkout);
        return { text };
      },
    }),
    tool({
      ...common,
      name: 'switch',
      deferred: true,
      description: 'Go to a branch, tag or commit, or create a branch.',
      input: z.object({ ref: refInput, create: z.boolean().optional(), repo: repoInput }),
      assess: (input, caller, signal) => listed(input, caller, signal),
      async run(input, { caller, signal }) {
        const checkout = await open(input, caller.groupId);
        const text = await checkout.switchTo(input.ref, input.create ?? false, signal);
        await checkouts.prepare(checkout);
        return { text };
      },
    }),
    tool({
      ...common,
      name: 'discard',
      deferred: true,
      description: "Throw away the current branch's changes and unpushed commits.",
      input: z.object({ repo: repoInput }),
      effect: 'destructive',
      async assess(input, { groupId }, signal) {
        const checkout = await open(input, groupId, signal);
        const { name } = checkout.mirror.repo;
        const { changes, commits, plan } = await atStake(checkout);
        return {
          subject: name,
          summary: `Throw away ${counted(changes.length, 'changed file')} and ${counted(commits.length, 'commit')} in ${name}`,
          details: labelled({ lost: excerpt([...commits, ...changes].join('\n'), MAX_CHARS) }),
          effects: changes.length + commits.length > 0 ? [{ kind: 'destroys', destination: checkout.where }] : [],
          plan,
        };
      },
      async run(input, { caller, plan }) {
        const checkout = await open(input, caller.groupId);
        if ((await atStake(checkout)).plan !== plan)
          throw new Refusal(`${checkout.where} has changed since the card was shown, so all was kept. Call it again.`);
        await checkout.discard();
        return { text: `${checkout.where} holds nothing now that the host does not have.` };
      },
    }),
  ];
}

async function atStake(checkout: HubCheckout): Promise<{ changes: string[]; commits: string[]; plan: string }> {
  const unpushed = await checkout.unpushed();
  return { ...unpushed, plan: hash('sha256', JSON.stringify([unpushed, await checkout.diff()])) };
}
