// Who gets a shell. It cannot ask for approval and no policy sees inside it, so it is for full rights only.
import type { Group } from '../directory/groups.ts';
import { Refusal } from '../runtime/errors.ts';
import { oneLine } from '../runtime/text.ts';
import { siteOf, webAddress } from './addresses.ts';
import { isAmongTools, type Caller } from './caller.ts';

export function mayUseShell(
  caller: Pick<Caller, 'tier' | 'ask' | 'toolLimits'>,
  group: Pick<Group, 'personId' | 'newcomerTier'>,
): boolean {
  const guestsMaySpeak = group.personId === undefined && group.newcomerTier === 'guest';
  // A list of tools, the group's or a token's, has to cover the word "shell".
  const listed = isAmongTools(caller, 'shell');
  return !guestsMaySpeak && caller.tier !== 'guest' && !caller.ask && listed;
}

/** Whether the turns of its members get one, in a sandbox that has any. `harness` is the hub's default. */
export function groupHasShell(group: Group, harness: string): boolean {
  const member = { tier: 'member', ask: false, toolLimits: group.tools ? [group.tools] : [] } satisfies Partial<Caller>;
  return (group.harness ?? harness) !== 'lite' && mayUseShell(member, group);
}

/** Equal for two turns that may do the same things, and so may use one sandbox with a shell after one another. */
export function clearanceOf({ tier, admin, toolLimits, tainted, private: isPrivate }: Caller): string {
  return JSON.stringify([tier, admin, toolLimits, tainted, isPrivate]);
}

/** What a shell's grant calls the site of a host or an address. Without a port it stands for both 80 and 443. */
export function siteNamed(written: string): string {
  const site = siteOf(webAddress(written)).replace(/:(80|443)$/, '');
  if (/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/.test(site)) return site;
  throw new Refusal(`"${oneLine(written, 200)}" is not a host. Name each one whole, as in pypi.org.`);
}
