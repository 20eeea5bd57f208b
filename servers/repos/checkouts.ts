// Gives each group its checkouts. One that exists is never moved: where the settings no longer fit it, that is reported.
import { groupHasShell } from '../../hub/access/shell.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { isAmong, type Group, type Groups } from '../../hub/directory/groups.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { SECOND_MS, waitAtMost, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import type { OwnSite } from '../../hub/sandboxes/gate.ts';
import type { ShellMarks } from '../../hub/sandboxes/marks.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';
import { authorOf, type Checkout } from './checkout.ts';
import { HubCheckout } from './hub-checkout.ts';
import { leftOutOf, noteOnLeftOut, type LeftOut } from './left-out.ts';
import { COMMIT, lines, type Mirror } from './mirror.ts';
import { WorkspaceCheckout } from './workspace-checkout.ts';

const CALL_WAIT_MS = 45 * SECOND_MS;

export interface CheckoutDeps {
  settings: Settings;
  groups: Groups;
  sandbox: Sandbox;
  shellMarks: ShellMarks;
  clock: Clock;
  log: Log;
}

/** A `mismatch` is in the hub's own words alone. A `failure` may quote git or the host. */
export type State = { kind: 'ready'; mismatch?: string; leftOut: LeftOut } | { kind: 'failed'; failure: string };

export class Checkouts {
  readonly #deps: CheckoutDeps;
  readonly #mirrors: Mirror[];
  readonly #site: OwnSite;
  readonly #all = new Map<string, Checkout>();
  readonly #states = new Map<Checkout, State>();
  readonly #preparing = new Map<Checkout, Promise<State>>();
  readonly #closed = new AbortController();

  constructor(deps: CheckoutDeps, mirrors: Mirror[], site: OwnSite) {
    this.#deps = deps;
    this.#mirrors = mirrors;
    this.#site = site;
  }

  of(groupId: string): Checkout[] {
    const group = this.#deps.groups.get(groupId);
    if (!group) return [];
    return this.#mirrors.filter(({ repo }) => isAmong(group, repo.groups)).map((mirror) => this.#one(mirror, group));
  }

  #one(mirror: Mirror, group: Group): Checkout {
    const { settings, sandbox, shellMarks } = this.#deps;
    const run = groupHasShell(group, settings.agents.harness)
      ? sandbox.workspaces?.run.bind(sandbox.workspaces)
      : undefined;
    const key = JSON.stringify([group.id, mirror.repo.name, Boolean(run)]);
    const checkout =
      this.#all.get(key) ??
      (run
        ? new WorkspaceCheckout({ run, shellMarks, site: this.#site }, mirror, group.id)
        : new HubCheckout(settings, mirror, group.id));
    this.#all.set(key, checkout);
    return checkout;
  }

  /** The checkout that a call means, once it is there. */
  async named(groupId: string, name: string | undefined, signal?: AbortSignal): Promise<Checkout> {
    const own = this.of(groupId);
    const checkout =
      name || own.length > 1 ? own.find(({ mirror }) => mirror.repo.name === name?.toLowerCase()) : own[0];
    if (!checkout) {
      const unknown = name ? `There is no repository "${oneLine(name, 60)}". ` : '';
      throw new Refusal(`${unknown}Set repo to one of: ${own.map(({ mirror }) => mirror.repo.name).join(', ')}.`);
    }
    const state = this.stateOf(checkout)?.kind === 'ready' ? undefined : await this.forCall(checkout, signal);
    if (state?.kind === 'failed') throw new Refusal(state.failure);
    return checkout;
  }

  /** Like `prepare`, for a caller who cannot wait for a long download. */
  async forCall(checkout: Checkout, signal?: AbortSignal): Promise<State> {
    const preparing = this.prepare(checkout);
    const waiting = waitAtMost(this.#deps.clock, CALL_WAIT_MS, preparing);
    await (signal ? unlessAborted(waiting, signal) : waiting);
    if (this.#preparing.get(checkout) !== preparing) return preparing;
    return { kind: 'failed', failure: `${checkout.where} is still being checked out. Try again in a few minutes.` };
  }

  /** Unset until the first attempt is over. */
  stateOf(checkout: Checkout): State | undefined {
    return this.#states.get(checkout);
  }

  /** Makes it if it is missing, and holds it against the settings if it is not. */
  prepare(checkout: Checkout): Promise<State> {
    const attempt = async (): Promise<State> => {
      const state = await this.#prepare(checkout).catch((error: unknown): State => ({
        kind: 'failed',
        failure: `${checkout.mirror.repo.name} is not checked out. ${describeError(error)}`,
      }));
      const problem = problemOf(state);
      const isNews = problem && problem !== problemOf(this.stateOf(checkout)) && !this.#closed.signal.aborted;
      if (isNews) this.#deps.log.warn('system', problem);
      const noted = this.noteOn(checkout);
      this.#states.set(checkout, state);
      const note = this.noteOn(checkout);
      if (note && note !== noted) this.#deps.log.warn('system', note);
      this.#preparing.delete(checkout);
      return state;
    };
    const preparing = this.#preparing.get(checkout) ?? attempt();
    this.#preparing.set(checkout, preparing);
    return preparing;
  }

  /** Repositories go side by side, and each one's groups in turn. */
  start(): void {
    const all = this.#deps.groups.list().flatMap(({ id }) => this.of(id));
    const inTurn = async (checkouts: Checkout[]): Promise<void> => {
      for (const checkout of checkouts) if (!this.#closed.signal.aborted) await this.prepare(checkout);
    };
    for (const checkouts of Map.groupBy(all, ({ mirror }) => mirror).values()) void inTurn(checkouts);
  }

  problems(): string[] {
    const all = this.#deps.groups.list().flatMap(({ id }) => this.of(id));
    return [...new Set(all.flatMap((checkout) => problemOf(this.stateOf(checkout)) ?? []))];
  }

  /** What a checkout lacks by design. That is no problem to be tried again. */
  noteOn(checkout: Checkout): string {
    const state = this.stateOf(checkout);
    return state?.kind === 'ready' ? noteOnLeftOut(checkout.where, state.leftOut) : '';
  }

  async close(): Promise<void> {
    this.#closed.abort(new Refusal('The hub is stopping.'));
    await Promise.all(this.#preparing.values());
  }

  async #prepare(checkout: Checkout): Promise<State> {
    const { signal } = this.#closed;
    const found = await checkout.find(signal);
    if (found === 'other')
      throw new Refusal(`${folderOf(checkout)} is in the way, and was left as it is. Move it away.`);
    if (found === 'nothing') await this.#clone(checkout, signal);
    const mismatch = found === 'repository' ? await mismatchOf(checkout, signal) : undefined;
    return { kind: 'ready', mismatch, leftOut: await leftOutOf(checkout) };
  }

  async #clone(checkout: Checkout, signal: AbortSignal): Promise<void> {
    const { mirror } = checkout;
    await mirror.update(signal);
    const target = await mirror.wanted(signal);
    const { url, ref = '' } = mirror.repo;
    const config = { 'hubbub.url': url, 'hubbub.ref': ref, ...authorOf(this.#deps.settings, mirror.repo) };
    const options = ['-q', ...Object.entries(config).map(([key, value]) => `--config=${key}=${value}`)];
    if (target.branch === undefined) options.push('--no-checkout');
    // An empty repository has no branch yet.
    else if (await mirror.tipOf(target.branch)) options.push(`--branch=${target.branch}`);
    await checkout.clone(options, target, signal);
    this.#deps.log.info('system', `${url} is checked out in ${folderOf(checkout)}`);
  }
}

export function problemOf(state: State | undefined): string | undefined {
  return state?.kind === 'failed' ? state.failure : state?.mismatch;
}

const folderOf = (checkout: Checkout): string => (checkout instanceof HubCheckout ? checkout.folder : checkout.where);

/** A checkout keeps the settings that it was made from. Once it fits new ones, it takes those as its own. */
async function mismatchOf(checkout: Checkout, signal: AbortSignal): Promise<string | undefined> {
  const { mirror, where } = checkout;
  const { url, ref = '', variable } = mirror.repo;
  const made = lines(await checkout.git(['config', '--local', '--list']));
  const [sameUrl, sameRef] = [made.includes(`hubbub.url=${url}`), made.includes(`hubbub.ref=${ref}`)];
  if (sameUrl && sameRef) return undefined;
  const left = `${where} was left as it is`;
  try {
    await mirror.update(signal);
    const read = async (...args: string[]): Promise<string[]> => lines(await checkout.git(args));
    if (!sameUrl) {
      const roots = (await read('rev-list', '--max-parents=0', '--all')).filter((line) => COMMIT.test(line));
      if (roots.length > 0 && (await mirror.known(roots)).length === 0)
        return `${variable}_URL now names another repository, and ${left}. For a new checkout, move ${folderOf(checkout)} away.`;
      await checkout.git(['config', 'hubbub.url', url]);
    }
    if (sameRef) return undefined;
    const { branch, commit } = await mirror.wanted(signal);
    const [at] = await (commit ? read('rev-parse', 'HEAD') : read('branch', '--show-current'));
    if (at !== (commit ?? branch))
      return `${variable}_REF now asks for ${ref || 'the default branch'}, and ${left}. Have the agent switch to it.`;
    await checkout.git(['config', 'hubbub.ref', ref]);
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return `${variable}_${sameUrl ? 'REF' : 'URL'} has changed and cannot be followed, so ${left}. "hubbub doctor" says why.`;
  }
}
