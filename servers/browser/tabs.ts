// One agent session's tabs, with Playwright's MCP server in front of them. Only the calls that the hub's own tools
// spell out reach that server, which also has tools that run code and read files.
import { randomUUID } from 'node:crypto';
import type { EventEmitter } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { Client, InMemoryTransport } from '@modelcontextprotocol/client';
import type { CallToolResult } from '@modelcontextprotocol/server';
import { createConnection } from '@playwright/mcp';
import type { BrowserContext, Page } from 'playwright-core';
import { textOf, type Arguments } from '../../hub/gateway/upstream.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { VERSION } from '../../hub/runtime/package.ts';
import { oneLine, shorten } from '../../hub/runtime/text.ts';
import type { View } from './effects.ts';
import { OwnPages } from './own-pages.ts';
import { viewOf } from './view.ts';

const NOT_CONNECTED = /ERR_SOCKS_CONNECTION_FAILED|ERR_BLOCKED_BY_CLIENT|chrome-error:/;
const DIALOG = /^- \[("\w+" dialog with message .*)\]: can be handled by/ms;
const BLOCKED = /^### Error\n.*does not handle the modal state\.\s*/;
const CLOSE_MS = 3000;

interface TabsDeps {
  context: BrowserContext;
  outputDir: string;
  timeoutMs: number;
  /** Tells why a request of the browser's was not made. */
  failures: EventEmitter<{ failure: [reason: string] }>;
  save(): Promise<void>;
}

export class Tabs {
  /** The page as the last snapshot showed it. */
  view?: View;
  readonly #deps: TabsDeps;
  readonly #pages: OwnPages;
  readonly #client = new Client({ name: 'hubbub', version: VERSION });
  readonly #loads = new WeakMap<Page, string>();
  readonly #onFailure = (reason: string): void => {
    this.#failures = [...new Set([...this.#failures, reason])].slice(-5);
  };
  #failures: string[] = [];

  static async open(deps: TabsDeps): Promise<Tabs> {
    const tabs = new Tabs(deps);
    const server = await createConnection(
      {
        outputDir: deps.outputDir,
        outputMaxSize: 20 * 2 ** 20,
        codegen: 'none',
        webmcp: false,
        snapshot: { mode: 'none' },
        timeouts: { navigation: deps.timeoutMs },
      },
      async () => tabs.#pages.context,
    );
    const [near, far] = InMemoryTransport.createLinkedPair();
    await Promise.all([server.connect(far), tabs.#client.connect(near)]);
    return tabs;
  }

  private constructor(deps: TabsDeps) {
    this.#deps = deps;
    this.#pages = new OwnPages(deps.context, this.#onFailure);
    deps.failures.on('failure', this.#onFailure);
    this.#pages.context.on('page', (page) => {
      const loaded = (): void => void this.#loads.set(page, randomUUID());
      page.on('domcontentloaded', loaded);
      loaded();
    });
  }

  get url(): URL | null {
    return URL.parse(this.#pages.current?.url() ?? '');
  }

  /** Calls one of Playwright's tools. Its failure is a refusal. `stayOn` holds until the next call. */
  async call(tool: string, args: Arguments = {}, stayOn?: string): Promise<CallToolResult> {
    this.#failures = [];
    this.#pages.stayOn = stayOn;
    return this.#call(tool, args);
  }

  async select(index: number): Promise<void> {
    await this.#call('tabs', { action: 'select', index });
    this.#pages.select(index);
  }

  screenshot(): Promise<CallToolResult> {
    return this.#call('take_screenshot', { type: 'jpeg' });
  }

  /** The page as text, with a ref for each element. */
  async snapshot(): Promise<string> {
    const result = await this.#send('snapshot');
    const text = this.#readable(result);
    this.view = await this.#viewOf(text, result.isError ? DIALOG.exec(text)?.[1] : undefined);
    await this.#deps.save();
    // With a dialog open there is no snapshot, and the dialog is all that there is to see.
    return text.replace(BLOCKED, '');
  }

  async close(): Promise<void> {
    this.#deps.failures.off('failure', this.#onFailure);
    await this.#client.close();
    await unlessAborted(this.#pages.close(), AbortSignal.timeout(CLOSE_MS)).catch(() => {});
  }

  async #viewOf(text: string, dialog?: string): Promise<View | undefined> {
    const page = this.#pages.current;
    if (!page) return undefined;
    const load = this.#loads.get(page) ?? '';
    if (!dialog) return { load, ...(await viewOf(page, text)) };
    // A page that waits for an answer cannot be looked into.
    const unseen = { load, page: { url: new URL(page.url()), loggedIn: true }, elements: [] };
    return { ...(this.view?.load === load ? this.view : unseen), dialog: oneLine(dialog, 200) };
  }

  async #call(tool: string, args: Arguments): Promise<CallToolResult> {
    const result = await this.#send(tool, args);
    await this.#deps.save();
    if (result.isError) throw new Refusal(shorten(this.#readable(result).replace('### Error\n', ''), 2000));
    return result;
  }

  /** A file chooser blocks every later call, and the hub's files are not a page's to have. It can open at any time. */
  async #send(tool: string, args: Arguments = {}): Promise<CallToolResult> {
    const result = await this.#request(tool, args);
    if (!textOf(result).includes('[File chooser]')) return result;
    const closed = await this.#request('file_upload', {});
    // A call that the chooser has blocked did nothing, and a snapshot shows only the chooser.
    const blocked = tool === 'snapshot' || (result.isError && BLOCKED.test(textOf(result)));
    return blocked && !closed.isError ? this.#request(tool, args) : result;
  }

  #request(tool: string, args: Arguments): Promise<CallToolResult> {
    const params = { name: `browser_${tool}`, arguments: args };
    return this.#client.request({ method: 'tools/call', params }, { timeout: DAY_MS });
  }

  #readable(result: CallToolResult): string {
    const text = stripVTControlCharacters(textOf(result))
      // Playwright points at files of its own, which no caller can open.
      .replace(/^### Events\n(- .*\n?)*/m, '')
      // Its errors quote what was typed, and an error is kept in the audit log.
      .replace(/- fill\(".*"\)/g, '- fill')
      .replaceAll('browser_handle_dialog', 'browser_dialog')
      .trim();
    return NOT_CONNECTED.test(text) ? [...this.#failures, text].join('\n') : text;
  }
}
