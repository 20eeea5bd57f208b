// The groups' browsers as the tools use them: whose tabs a call gets, what it is judged by, and which links it gives.
import { siteOf, type Addresses } from '../../hub/access/addresses.ts';
import { labelsOf, type Caller } from '../../hub/access/caller.ts';
import { mayLeak } from '../../hub/access/flow.ts';
import type { Questions } from '../../hub/approvals/questions.ts';
import type { ToolContext } from '../../hub/gateway/builtin.ts';
import type { Arguments, Assessment } from '../../hub/gateway/upstream.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { pageOf, type Page } from '../paging.ts';
import { aimOf, assessAction, linkOf, linksGiven, type Action } from './effects.ts';
import { GroupBrowser, type BrowserDeps } from './group-browser.ts';
import type { Tabs } from './tabs.ts';

export interface BrowsingDeps extends BrowserDeps {
  addresses: Addresses;
  questions: Questions;
  tasks: Tasks;
}

/** An outside client has its own person in front of it, and no card unless its token asks. */
const isJudged = ({ via, ask }: Caller): boolean => via === 'agent' || ask;

export class Browsing {
  readonly #deps: BrowsingDeps;
  readonly #browsers = new Map<string, GroupBrowser>();

  constructor(deps: BrowsingDeps) {
    this.#deps = deps;
  }

  get problem(): string | undefined {
    return [...this.#browsers.values()].find(({ problem }) => problem)?.problem;
  }

  use<T>({ caller, signal }: ToolContext, work: (tabs: Tabs) => Promise<T>): Promise<T> {
    return this.#browserOf(caller).use(this.#userOf(caller), work, signal);
  }

  isInUse(caller: Caller): boolean {
    return this.#browsers.get(caller.groupId)?.isUsedBy(this.#userOf(caller)) ?? false;
  }

  assessOpening({ groupId }: Caller, url: URL): Assessment {
    // Unlike a server, a page's script sees the fragment too.
    const link = this.#deps.addresses.isGiven(groupId, url);
    const effects = [{ kind: 'sends', destination: siteOf(url), link } as const];
    return { summary: `Open a page on ${url.host} in the browser`, target: url.href, effects };
  }

  /** Which way a session goes back and forth is a choice among links too. */
  assessBack(caller: Caller): Assessment {
    const url = this.#browserOf(caller).viewOf(this.#userOf(caller))?.page.url;
    const effects = [{ kind: 'sends', destination: url && siteOf(url), link: true } as const];
    return { summary: `Go back${url ? ` from a page on ${url.host}` : ''}`, effects };
  }

  assess(caller: Caller, action: Action): Assessment {
    if (!isJudged(caller)) return { subject: '' };
    const view = this.#browserOf(caller).viewOf(this.#userOf(caller));
    return assessAction(view, action, (url) => this.#deps.addresses.isGiven(caller.groupId, url));
  }

  open(context: ToolContext, url: URL): Promise<Page> {
    const stayOn = this.#confine(context.caller, url);
    return this.show(context, (tabs) => tabs.call('navigate', { url: url.href }, stayOn));
  }

  /** Makes one of Playwright's calls, unless the page has changed since the call was judged. */
  act(context: ToolContext, action: Action, tool: string, args: Arguments): Promise<Page> {
    const { caller, plan } = context;
    const { writtenTo } = this.#browserOf(caller);
    const writes = action.writes && mayLeak(labelsOf(caller));
    return this.show(context, async (tabs) => {
      if (isJudged(caller)) {
        await tabs.snapshot();
        if (!this.#keepsTo(plan, caller, action))
          throw new Refusal('The page has changed, so nothing was done. Look again with browser_read.');
      }
      const aim = isJudged(caller) ? aimOf(tabs.view, action) : undefined;
      if (writes && aim) writtenTo.add(siteOf(aim.place.url));
      const link = aim && linkOf(aim);
      await tabs.call(tool, args, link && this.#confine(caller, link));
      // A form may be sent to another site than its own.
      if (writes && tabs.url) writtenTo.add(siteOf(tabs.url));
    });
  }

  /** Shows the page after `step`, which saves the model a call. */
  show(context: ToolContext, step: (tabs: Tabs) => Promise<unknown>, page?: number): Promise<Page> {
    const { caller } = context;
    return this.use(context, async (tabs) => {
      await step(tabs);
      const outline = await tabs.snapshot();
      if (caller.via === 'agent' && tabs.view) {
        const { writtenTo } = this.#browserOf(caller);
        const echo = writtenTo.has(siteOf(tabs.view.page.url));
        this.#deps.addresses.give(caller.groupId, linksGiven(tabs.view, writtenTo), { echo });
      }
      return pageOf(outline, 'browser_read', page);
    });
  }

  async forget(groupId: string): Promise<void> {
    await this.#browsers.get(groupId)?.close();
    this.#browsers.delete(groupId);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#browsers.values()].map((browser) => browser.close()));
  }

  /** A site can pass the model's words on to another, by a redirect or in a link. Only this one was allowed them. */
  #confine(caller: Caller, url: URL): string | undefined {
    if (!mayLeak(labelsOf(caller)) || !this.#deps.addresses.mayHoldOwnWords(caller.groupId, url)) return undefined;
    this.#browserOf(caller).writtenTo.add(siteOf(url));
    return siteOf(url);
  }

  #keepsTo(plan: unknown, caller: Caller, action: Action): boolean {
    try {
      return this.assess(caller, action).plan === plan;
    } catch {
      return false;
    }
  }

  #browserOf({ groupId }: Caller): GroupBrowser {
    const browser = this.#browsers.get(groupId) ?? new GroupBrowser(groupId, this.#deps, (id) => this.#isAsking(id));
    this.#browsers.set(groupId, browser);
    return browser;
  }

  /** An approved call has no turn, but it has its task. */
  #userOf({ taskId, principal }: Caller): string {
    return this.#sessionOf(taskId) ?? principal;
  }

  #sessionOf(taskId: number | undefined): string | undefined {
    return taskId === undefined ? undefined : this.#deps.tasks.get(taskId)?.sessionId;
  }

  #isAsking(sessionId: string): boolean {
    return this.#deps.questions
      .open()
      .some(({ call, taskId }) => call?.tool.startsWith('browser_') && this.#sessionOf(taskId) === sessionId);
  }
}
