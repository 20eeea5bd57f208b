// What the runs of a schedule or a hook may do unasked is settled when it is made, since nobody is there when it runs.
import { z } from 'zod';
import { addressesIn, siteOf, type Addresses } from '../hub/access/addresses.ts';
import type { Caller } from '../hub/access/caller.ts';
import { ANY, type Effect } from '../hub/access/flow.ts';
import { describeGrant, type Grant, type Grants } from '../hub/approvals/grants.ts';
import type { Directory } from '../hub/directory/directory.ts';
import type { ToolContext } from '../hub/gateway/builtin.ts';
import type { CatalogTool } from '../hub/gateway/catalog.ts';
import type { Gateway } from '../hub/gateway/gateway.ts';
import type { Assessment } from '../hub/gateway/upstream.ts';
import { withoutPrefix } from '../hub/models/tools.ts';
import type { Schedule } from '../hub/schedules/schedules.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { destinationOf } from './destination.ts';

export interface PermitDeps {
  gateway: Gateway;
  directory: Directory;
  grants: Grants;
  addresses: Addresses;
}

export const allowInput = z
  .array(z.string().trim().min(1).max(300))
  .max(50)
  .optional()
  .describe('Tools that its runs use unasked: "tool", or "tool site-or-recipient"');

type Permit = Pick<Grant, 'tool' | 'reason' | 'destination'> & { thirdParty: boolean };
export const permitsSchema = z.array(z.object({ tool: z.string(), reason: z.string(), destination: z.string() }));

/** The tools in `allow` and, where an agent wrote the prompt, the third-party tools in it. `permits` are those that need a grant. */
export async function permitsFor(
  { gateway, directory }: PermitDeps,
  caller: Caller,
  prompt: string,
  allow: string[],
): Promise<{ tools: string[]; permits: Permit[] }> {
  const usable = new Map(gateway.visible({ ...caller, via: 'agent' }).map((entry) => [entry.name, entry]));
  const toolOf = (name: string): CatalogTool | undefined => usable.get(name) ?? usable.get(withoutPrefix(name));
  const wanted = allow.map((written) => {
    const [name = '', place = ''] = written.split(/\s+(.*)/s);
    const entry = toolOf(name);
    if (!entry)
      throw new Refusal(
        `There is no tool ${name} to allow. Name one, such as web_fetch, and its site or recipient if it has one.`,
      );
    if (entry.upstream.trust === 'untrusted')
      throw new Refusal(`${name} is untrusted, and asks every time. It cannot be allowed beforehand.`);
    return { entry, place };
  });
  for (const word of caller.via === 'agent' ? (prompt.match(/[\w-]+/g) ?? []) : []) {
    const entry = toolOf(word);
    const grantable = entry?.upstream.trust === 'limited' || entry?.upstream.trust === 'trusted';
    if (grantable && !wanted.some((each) => each.entry === entry)) wanted.push({ entry, place: '' });
  }
  const permits: Permit[] = [];
  for (const { entry, place } of wanted) {
    const thirdParty = entry.upstream.trust !== 'builtin';
    // Models list every tool that they expect to use, and most need no grant.
    if (!place && !(thirdParty && (await gateway.mayAsk(caller, entry)))) continue;
    const [url] = addressesIn(place, { bare: true });
    // As the tools name their destinations: a group by its id, a note by its URI, and anything else in lower case.
    const group =
      entry.upstream.name === 'messaging'
        ? destinationOf(place, caller, directory, { relays: true }).groupId
        : undefined;
    const own = place ? entry.tool.destinationNamed?.(place, caller) : undefined;
    const destination = own ?? group ?? (url ? siteOf(url) : place.includes('://') ? place : place.toLowerCase());
    permits.push({ tool: entry.name, reason: ANY, destination: destination || ANY, thirdParty });
  }
  return { tools: [...new Set(wanted.map(({ entry }) => entry.name))], permits };
}

/** A run opens the addresses in its prompt unasked, so writing one there is as good as opening it. */
export function openings({ addresses }: PermitDeps, caller: Caller, prompt: string): Effect[] {
  return addressesIn(prompt, { bare: true }).map((url) => {
    return { kind: 'sends', destination: siteOf(url), link: addresses.isGiven(caller.groupId, url) };
  });
}

export async function assessPermits(
  deps: PermitDeps,
  caller: Caller,
  prompt: string,
  allow: string[] = [],
): Promise<Pick<Assessment, 'details' | 'ownerDecides' | 'plan'> & { effects: Effect[] }> {
  const { permits } = await permitsFor(deps, caller, prompt, allow);
  const effects = openings(deps, caller, prompt);
  if (permits.length === 0) return { effects, plan: [] };
  return {
    effects: [...effects, { kind: 'permits' }],
    details: [
      'Its runs may use these without asking:',
      ...permits.map((permit) => `- ${describeGrant(permit, deps.directory.groups)}`),
    ].join('\n'),
    plan: permits,
    ownerDecides: permits.some(({ thirdParty }) => thirdParty),
  };
}

/** Replaces the schedule's grants: what was allowed for one prompt is not allowed for another. */
export function setPermits({ grants }: PermitDeps, { id, groupId }: Schedule, { plan, caller }: ToolContext): void {
  // A change that leaves the grants as they are has no plan.
  const permits = permitsSchema.optional().parse(plan);
  if (!permits) return;
  const grantedBy = caller.principal;
  grants.withdraw(grants.ofSchedule(id));
  for (const { tool, reason, destination } of permits)
    grants.add({ groupId, tool, reason, destination, scheduleId: id, grantedBy });
}
