// The pages that one agent session has opened, and those that they have opened in turn. It can reach no other.
import { EventEmitter } from 'node:events';
import type { BrowserContext, Page } from 'playwright-core';
import { siteOf } from '../../hub/access/addresses.ts';
import { oneLine } from '../../hub/runtime/text.ts';

export class OwnPages {
  /** The profile as Playwright's MCP server is given it: with these pages alone, and their events. */
  readonly context: BrowserContext;
  /** While it is set, a page goes to no other site. */
  stayOn?: string;
  readonly #pages: Page[] = [];
  readonly #events = new EventEmitter();
  readonly #onFailure: (reason: string) => void;
  #current?: Page;
  #closed = false;

  constructor(profile: BrowserContext, onFailure: (reason: string) => void) {
    this.#onFailure = onFailure;
    const events = this.#events;
    const own = {
      pages: () => [...this.#pages],
      newPage: async () => {
        const page = await profile.newPage();
        this.#add(page);
        await this.#guard(page);
        return (this.#current = page);
      },
      browser: () => null,
      on: events.on.bind(events),
      once: events.once.bind(events),
      removeListener: events.removeListener.bind(events),
    };
    this.context = new Proxy(profile, { get: (all, key) => Reflect.get(Object.hasOwn(own, key) ? own : all, key) });
  }

  /** It follows the server's choice: the first, the one selected, or the neighbour of one that has closed. */
  get current(): Page | undefined {
    return this.#current;
  }

  select(index: number): void {
    this.#current = this.#pages[index];
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.allSettled(this.#pages.map((page) => page.close()));
  }

  #add(page: Page): void {
    if (this.#closed) return void page.close().catch(() => {});
    this.#pages.push(page);
    this.#current ??= page;
    page.on('popup', (popup) => this.#add(popup));
    page.once('close', () => {
      const index = this.#pages.indexOf(page);
      this.#pages.splice(index, 1);
      if (this.#current === page) this.select(Math.min(index, this.#pages.length - 1));
    });
    this.#events.emit('page', page);
  }

  /** Playwright's own routes do not see redirects. */
  async #guard(page: Page): Promise<void> {
    const session = await page.context().newCDPSession(page);
    const { frameTree } = await session.send('Page.getFrameTree');
    session.on('Fetch.requestPaused', ({ requestId, frameId, request: { url } }) => {
      const leaves = this.stayOn && frameId === frameTree.frame.id && siteOf(new URL(url)) !== this.stayOn;
      if (leaves) this.#onFailure(`The page redirects to another site. To go on, open ${oneLine(url, 1000)}`);
      const answered = leaves
        ? session.send('Fetch.failRequest', { requestId, errorReason: 'BlockedByClient' })
        : session.send('Fetch.continueRequest', { requestId });
      // A page that has gone on meanwhile takes no answer.
      answered.catch(() => {});
    });
    await session.send('Fetch.enable', { patterns: [{ resourceType: 'Document' }] });
  }
}
