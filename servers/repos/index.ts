import type { Prompts } from '../../hub/config/prompts.ts';
import type { Gateway } from '../../hub/gateway/gateway.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { SECOND_MS, waitAtMost } from '../../hub/runtime/clock.ts';
import type { OwnSite } from '../../hub/sandboxes/gate.ts';
import type { ContextSource } from '../../hub/turns/context.ts';
import type { AreaSource } from '../areas.ts';
import type { Server } from '../server.ts';
import type { Checkout } from './checkout.ts';
import { Checkouts, problemOf, type CheckoutDeps } from './checkouts.ts';
import { fetchingSite, mirrorsOf } from './fetching.ts';
import { HubCheckout } from './hub-checkout.ts';
import { refuseLeftOut } from './left-out.ts';
import { pushTool } from './push.ts';
import { statusTool } from './status.ts';
import { workTools } from './work.ts';

export { check } from './check.ts';

/** How long a turn waits for a checkout: for the first attempt, and for another after a problem. */
const WAIT_MS = { first: 20 * SECOND_MS, again: 3 * SECOND_MS };

interface ReposDeps extends CheckoutDeps {
  ownSites: OwnSite[];
  gateway: Gateway;
  prompts: Prompts;
}

export function server(deps: ReposDeps): Server {
  const { settings, sandbox, groups, ownSites } = deps;
  const mirrors = mirrorsOf(settings);
  const site = fetchingSite(mirrors, groups);
  const checkouts = new Checkouts(deps, mirrors, site);
  const mostHaveShells = sandbox.hasShell && settings.agents.harness !== 'lite';
  const work = workTools(checkouts).map((each) => (mostHaveShells ? { ...each, deferred: true } : each));
  return {
    name: 'repos',
    tools: [statusTool(checkouts), ...work, pushTool(checkouts)],
    offeredTo: (group) => checkouts.of(group.id).length > 0,
    areas: areasOf(checkouts),
    context: [contextOf(deps, checkouts)],
    health() {
      const detail = checkouts.problems().join(' ') || undefined;
      return { name: 'repos', state: detail ? 'degraded' : 'ok', detail };
    },
    start() {
      ownSites.push(site);
      checkouts.start();
    },
    close: () => checkouts.close(),
  };
}

function areasOf(checkouts: Checkouts): AreaSource {
  return {
    of: (groupId) =>
      checkouts
        .of(groupId)
        .filter((checkout) => checkout instanceof HubCheckout)
        .map(({ files, mirror: { repo } }) => {
          const { name, variable, groups, url } = repo;
          return { name, variable, groups, path: files, description: url, readOnly: false, isCheckout: true };
        }),
    async ready(groupId, name, way, signal) {
      const checkout = await checkouts.named(groupId, name, signal);
      const state = checkouts.stateOf(checkout);
      if (checkout instanceof HubCheckout && state?.kind === 'ready') refuseLeftOut(checkout, state.leftOut, way);
    },
  };
}

/** Nothing in it comes from a repository or its host, so it leaves the session's labels as they are. */
function contextOf({ gateway, prompts, clock }: ReposDeps, checkouts: Checkouts): ContextSource {
  const noteOn = async (checkout: Checkout): Promise<string | undefined> => {
    const before = checkouts.stateOf(checkout);
    if (before && !problemOf(before)) return undefined;
    await waitAtMost(clock, before ? WAIT_MS.again : WAIT_MS.first, checkouts.prepare(checkout));
    const state = checkouts.stateOf(checkout);
    return state?.kind === 'ready' ? state.mismatch : prompts.render('repos-missing', { folder: checkout.where });
  };
  return async ({ caller, signal }) => {
    const own = checkouts.of(caller.groupId);
    if (own.length === 0 || !gateway.visible(caller).some(({ upstream }) => upstream.name === 'repos')) return {};
    const repos = own.map(({ where, mirror }) => `${where} (${mirror.repo.url})`).join(', ');
    const notes = await unlessAborted(Promise.all(own.map(noteOn)), signal);
    const usage = prompts.render(own[0] instanceof HubCheckout ? 'repos-files' : 'repos-shell', { repos });
    return {
      system: [usage, ...own.map((each) => checkouts.noteOn(each))].filter(Boolean).join('\n'),
      context: notes.filter(Boolean).join('\n'),
    };
  };
}
