// What an action in a page sends and does, and how a card names it. Pure.
import { hash } from 'node:crypto';
import { siteOf } from '../../hub/access/addresses.ts';
import type { Effect } from '../../hub/access/flow.ts';
import { labelled } from '../../hub/approvals/cards.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import type { Element } from './outline.ts';

/** A page, or a frame in one. */
export interface Place {
  url: URL;
  loggedIn: boolean;
}

export interface View {
  /** Differs for each load of a page, since refs are used again. */
  load: string;
  page: Place;
  elements: (Element & { place: Place })[];
  /** The dialog that is open. */
  dialog?: string;
}

export interface Action {
  /** Starts the card, before the element: "Type into". */
  verb: string;
  on: { ref: string } | 'focus' | 'dialog';
  /** It carries words or keys of the model's choosing, and not only a choice among what the page offers. */
  writes: boolean;
}

type Aim = Partial<Element> & { what: string; place: Place };

export function aimOf(view: View | undefined, { on }: Action): Aim {
  if (!view) throw new Refusal('No page is open, or it was closed meanwhile. Open it with browser_open.');
  if (on === 'dialog') {
    if (view.dialog === undefined) throw new Refusal('The page shows no dialog. Look again with browser_read.');
    // The outline does not say whose it is, so a login in any frame counts.
    const loggedIn = view.page.loggedIn || view.elements.some(({ place }) => place.loggedIn);
    return { what: `the ${view.dialog}`, place: { ...view.page, loggedIn } };
  }
  const element = view.elements.findLast(({ ref, focused }) => (on === 'focus' ? focused : ref === on.ref));
  if (on === 'focus' && (!element || element.role === 'generic'))
    return { what: 'the page', place: element?.place ?? view.page };
  if (!element) throw new Refusal('That ref is not in the page. Take one from browser_read.');
  const role = element.role === 'generic' ? 'element' : element.role;
  return { ...element, what: element.name ? `the ${role} "${element.name}"` : `an unnamed ${role}` };
}

/** Its `plan` stays the same only while the action would do the same, to the same element of the same page. */
export function assessAction(view: View | undefined, action: Action, isGiven: (url: URL) => boolean): Assessment {
  const { what, place, ref, href } = aimOf(view, action);
  const site = siteOf(place.url) || place.url.protocol;
  const effects: Effect[] = [{ kind: 'sends', destination: site, link: !action.writes }];
  if (place.loggedIn) effects.push({ kind: 'acts', destination: site });
  const leadsTo = linkOf({ href, place });
  // A site can put what the model wrote to it into a link to another.
  if (leadsTo && siteOf(leadsTo) !== site && !isGiven(leadsTo))
    effects.push({ kind: 'sends', destination: siteOf(leadsTo) });
  const facts = {
    page: view?.page.url.href,
    ...(place.url.href !== view?.page.url.href && { frame: place.url.href }),
    ...(leadsTo && { link: leadsTo.href }),
  };
  return {
    summary: `On ${oneLine(site, 100)}: ${action.verb} ${what}`,
    details: labelled(facts),
    target: `${facts.page} ${ref}`,
    plan: hash('sha256', JSON.stringify([view?.load, facts, ref, what, place.loggedIn])),
    subject: `${what} on ${site}`,
    effects,
  };
}

export function linkOf({ href, place }: { href?: string; place: Place }): URL | undefined {
  const url = href === undefined ? null : URL.parse(href, place.url.href);
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/** The addresses that a page gives. On a site that has had the model's words, those to other sites may hold them. */
export function linksGiven({ page, elements }: View, writtenTo: ReadonlySet<string>): URL[] {
  const links = elements.flatMap((element) => {
    const [url, site] = [linkOf(element), siteOf(element.place.url)];
    const mayEcho = writtenTo.has(site) || writtenTo.has(siteOf(page.url));
    return url && (!mayEcho || (siteOf(url) === site && site === siteOf(page.url))) ? [url] : [];
  });
  return [page.url, ...links];
}
