// What opening an address sends, and how far its redirects and links may lead. Every tool that opens one goes by this.
import { siteOf, type Addresses } from '../hub/access/addresses.ts';
import { labelsOf, type Caller } from '../hub/access/caller.ts';
import { mayLeak, type Effect } from '../hub/access/flow.ts';

export function effectOfOpening(url: URL, { groupId }: Caller, addresses: Addresses): Effect {
  return { kind: 'sends', destination: siteOf(url), link: addresses.isGiven(groupId, url) };
}

/** A site can pass the model's words on to another, by a redirect or in a link. Only this one was allowed them. */
export function siteToStayOn(url: URL, caller: Caller, addresses: Addresses): string | undefined {
  return mayLeak(labelsOf(caller)) && addresses.mayHoldOwnWords(caller.groupId, url) ? siteOf(url) : undefined;
}
