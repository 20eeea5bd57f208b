// Where a shell may connect: AGENT_NETWORK, then the grants, then the address rule.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Caller } from '../access/caller.ts';
import { siteNamed } from '../access/shell.ts';
import type { Grants } from '../approvals/grants.ts';
import type { Settings } from '../config/settings.ts';
import { Refusal } from '../runtime/errors.ts';
import { AddressRule } from './address-rule.ts';
import type { ShellMarks } from './marks.ts';
import type { Way } from './proxy.ts';

/** The tool with which an agent asks for sites. Its grants are what opens them. */
const ALLOW_TOOL = 'shell_allow';

/** A host that the hub plays itself. Nothing that is sent to it leaves, so it needs no grant. */
export interface OwnSite {
  host: string;
  answer(groupId: string, request: IncomingMessage, response: ServerResponse): Promise<void>;
}

export interface GateDeps {
  ownSites: OwnSite[];
  settings: Settings;
  grants: Grants;
  shellMarks: ShellMarks;
}

interface Asker extends Pick<Caller, 'groupId' | 'taskId'> {
  /** Set for the owner's own shell: the sites that the command has named. */
  named?: string[];
}

/** Refuses the address, or marks the group's shell and says where it leads. A `lookup` yields only checked addresses. */
export async function admitForShell(deps: GateDeps, asker: Asker, url: URL): Promise<Way> {
  const { agents, web } = deps.settings;
  const site = siteNamed(url.href);
  const own = deps.ownSites.find(({ host }) => host === site);
  if (own) {
    deps.shellMarks.set(asker.groupId);
    return { answer: (request, response) => own.answer(asker.groupId, request, response) };
  }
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
  return { lookup };
}
