// A running browser with Playwright's MCP server in front of it. Only the calls that the hub's own tools spell out
// reach that server, which also has tools that run code and read files.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { Client, InMemoryTransport } from '@modelcontextprotocol/client';
import type { CallToolResult } from '@modelcontextprotocol/server';
import { createConnection } from '@playwright/mcp';
import type { Settings } from '../../hub/config/settings.ts';
import { textOf, type Arguments } from '../../hub/gateway/upstream.ts';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { VERSION } from '../../hub/runtime/package.ts';
import { shorten } from '../../hub/runtime/text.ts';
import { AddressRule } from '../../hub/sandboxes/address-rule.ts';
import { launchChromium } from './chromium.ts';
import { launchCloak } from './cloak.ts';

const NOT_CONNECTED = /ERR_SOCKS_CONNECTION_FAILED|ERR_BLOCKED_BY_CLIENT|chrome-error:/;

export interface Session {
  alive(): boolean;
  /** Calls one of Playwright's tools. Its failure is a refusal. */
  call(tool: string, args?: Arguments): Promise<CallToolResult>;
  /** The page as text, with a ref for each element. */
  snapshot(): Promise<string>;
}

export async function openSession(settings: Settings, groupId: string, opened: AsyncDisposableStack): Promise<Session> {
  const { web, hub } = settings;
  const folder = join(hub.dataDir, 'browser', groupId);
  const outputDir = join(folder, 'output');
  opened.defer(() => rmSync(outputDir, { recursive: true, force: true }));
  let failures: string[] = [];
  const onFailure = (reason: string): void => void (failures = [...new Set([...failures, reason])].slice(-5));
  const launch = { groupId, folder, rule: new AddressRule(web), onFailure, opened };
  const launched = await (web.browser.cloak
    ? launchCloak(web.browser.cloak, launch)
    : launchChromium(settings, launch));
  const [context] = launched.browser.contexts();
  if (!context) throw new Refusal('The browser has no profile open. Try again.');

  const server = await createConnection(
    {
      outputDir,
      outputMaxSize: 20 * 2 ** 20,
      codegen: 'none',
      webmcp: false,
      snapshot: { mode: 'none' },
      timeouts: { navigation: web.timeoutMs },
    },
    async () => context,
  );
  const client = new Client({ name: 'hubbub', version: VERSION });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(far), client.connect(near)]);
  opened.defer(() => client.close());

  const send = (name: string, args: Arguments = {}): Promise<CallToolResult> =>
    client.request({ method: 'tools/call', params: { name, arguments: args } }, { timeout: DAY_MS });
  const readable = (result: CallToolResult): string => {
    const text = stripVTControlCharacters(textOf(result))
      // Playwright points at files of its own, which no caller can open.
      .replace(/^### Events\n(- .*\n?)*/m, '')
      // Its errors quote what was typed, and an error is kept in the audit log.
      .replace(/- fill\(".*"\)/g, '- fill')
      .replaceAll('browser_handle_dialog', 'browser_dialog')
      .trim();
    return NOT_CONNECTED.test(text) ? [...failures, text].join('\n') : text;
  };
  return {
    alive: () => launched.browser.isConnected(),
    async call(tool, args) {
      failures = [];
      const result = await send(`browser_${tool}`, args);
      // A file chooser would block every later call, and the hub's files are not a page's to have.
      if (textOf(result).includes('[File chooser]')) await send('browser_file_upload');
      await launched.save?.();
      if (result.isError) throw new Refusal(shorten(readable(result).replace('### Error\n', ''), 2000));
      return result;
    },
    async snapshot() {
      const text = readable(await send('browser_snapshot'));
      await launched.save?.();
      // With a dialog open there is no snapshot, and the dialog is all that there is to see.
      return text.replace(/^### Error\n.*does not handle the modal state\.\s*/, '');
    },
  };
}
