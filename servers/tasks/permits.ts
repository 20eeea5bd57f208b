// What a schedule's runs may do unasked is settled when the schedule is made, since nobody is there when it runs.
import { z } from 'zod';
import { addressesIn, siteOf, type Addresses } from '../../hub/access/addresses.ts';
import type { Caller } from '../../hub/access/caller.ts';
import { ANY, type Effect } from '../../hub/access/flow.ts';
import { describeGrant, type Grant, type Grants } from '../../hub/approvals/grants.ts';
import type { Gateway } from '../../hub/gateway/gateway.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import type { Schedule } from '../../hub/schedules/schedules.ts';
import { Refusal } from '../../hub/runtime/errors.ts';

export interface PermitDeps {
  gateway: Gateway;
  grants: Grants;
  addresses: Addresses;
}

export const allowInput = z
  .array(z.string().trim().min(1).max(300))
  .max(50)
  .optional()
  .describe('Tools that its runs use unasked: "tool", or "tool site-or-recipient"');

type Permit = Pick<Grant, 'tool' | 'reason' | 'destination'> & { thirdParty: boolean };

/** The tools in `allow` and, where an agent wrote the prompt, the third-party tools in it that would have to ask. */
export function permitsFor({ gateway }: PermitDeps, caller: Caller, prompt: string, allow: string[] = []): Permit[] {
  const usable = new Map(gateway.visible({ ...caller, via: 'agent' }).map((entry) => [entry.name, entry]));
  const toolOf = (name: string) => usable.get(name) ?? usable.get(name.replace(/^hub_/, ''));
  const named = allow.flatMap((written): Permit[] => {
    const [name = '', place = ''] = written.split(/\s+(.*)/s);
    const entry = toolOf(name);
    if (!entry)
      throw new Refusal(`"allow" names ${name}, which is no tool here. Write "tool", or "tool site-or-recipient".`);
    if (entry.upstream.trust === 'untrusted')
      throw new Refusal(`${name} is untrusted, and asks every time. Leave it out of "allow".`);
    const thirdParty = entry.upstream.trust !== 'builtin';
    const [url] = addressesIn(place, { bare: true });
    const destination = url ? siteOf(url) : place || (thirdParty ? ANY : '');
    // Models list every tool that they expect to use, and most need no grant.
    const needless = !place && (thirdParty ? !gateway.mayAsk(caller, entry) : !entry.tool.changes);
    return needless ? [] : [{ tool: entry.name, reason: ANY, destination, thirdParty }];
  });
  const mentioned = (caller.via === 'agent' ? (prompt.match(/[\w-]+_[\w-]+/g) ?? []) : []).flatMap((word): Permit[] => {
    const entry = toolOf(word);
    const grantable = entry?.upstream.trust === 'limited' || entry?.upstream.trust === 'trusted';
    if (!grantable || named.some(({ tool }) => tool === entry.name) || !gateway.mayAsk(caller, entry)) return [];
    return [{ tool: entry.name, reason: ANY, destination: ANY, thirdParty: true }];
  });
  return [...new Map([...named, ...mentioned].map((permit) => [describeGrant(permit), permit])).values()];
}

/** A run opens the addresses in its prompt unasked, so writing one there is as good as opening it. */
export function assessPermits(
  { addresses }: PermitDeps,
  caller: Caller,
  prompt: string,
  permits: Permit[],
): Pick<Assessment, 'details' | 'ownerDecides'> & { effects: Effect[] } {
  const effects = addressesIn(prompt, { bare: true }).map((url): Effect => {
    return { kind: 'sends', destination: siteOf(url), link: addresses.isGiven(caller.groupId, url) };
  });
  if (permits.length === 0) return { effects };
  return {
    effects: [...effects, { kind: 'permits' }],
    details: ['Its runs may use these without asking:', ...permits.map((permit) => `- ${describeGrant(permit)}`)].join(
      '\n',
    ),
    ownerDecides: permits.some(({ thirdParty }) => thirdParty),
  };
}

/** Replaces the schedule's grants: what was allowed for one prompt is not allowed for another. */
export function setPermits(
  { grants }: PermitDeps,
  { id, groupId }: Schedule,
  permits: Permit[],
  grantedBy: string,
): void {
  grants.withdraw(grants.ofSchedule(id));
  for (const { tool, reason, destination } of permits)
    grants.add({ groupId, tool, reason, destination, scheduleId: id, grantedBy });
}
