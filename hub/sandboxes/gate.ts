// Where a shell may connect: AGENT_NETWORK, then the grants, then the address rule.
import type { LookupFunction } from 'node:net';
import type { Caller } from '../access/caller.ts';
import { siteNamed } from '../access/shell.ts';
import type { Grants } from '../approvals/grants.ts';
import type { Settings } from '../config/settings.ts';
import { Refusal } from '../runtime/errors.ts';
import { AddressRule } from './address-rule.ts';
import type { ShellMarks } from './marks.ts';

/** The tool with which an agent asks for sites. Its grants are what opens them. */
const ALLOW_TOOL = 'shell_allow';

export interface GateDeps {
  settings: Settings;
  grants: Grants;
  shellMarks: ShellMarks;
}

interface Asker extends Pick<Caller, 'groupId' | 'taskId'> {
  /** Set for the owner's own shell: the sites that the command has named. */
  named?: string[];
}

/** Refuses the address, or marks the group's shell and returns a `lookup` that yields only the checked addresses. */
export async function admitForShell(deps: GateDeps, asker: Asker, url: URL): Promise<LookupFunction> {
  const { agents, web } = deps.settings;
  const site = siteNamed(url.href);
  if (agents.network === 'none') throw new Refusal('The shell has no network, since AGENT_NETWORK is none.');
  // This comes before the name is looked up, since a lookup carries words out too.
  const open =
    agents.network === 'internet' ||
    asker.named?.includes(site) ||
    deps.grants.covers(asker, ALLOW_TOOL, { kind: 'connects', destination: site });
  if (!open) {
    const mend = asker.named
      ? `Run "hubbub shell" with --allow ${site}.`
      : `Call ${ALLOW_TOOL} with it and the other sites that you need, then try again.`;
    throw new Refusal(`${site} is not allowed yet. ${mend}`);
  }
  const lookup = await new AddressRule(web).admit(url);
  deps.shellMarks.set(asker.groupId);
  return lookup;
}
