// A group's running browser, of either kind. Its one profile holds the logins that all of the group's tabs share.
import { EventEmitter } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from '../../hub/config/settings.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { AddressRule } from '../../hub/sandboxes/address-rule.ts';
import { launchChromium } from './chromium.ts';
import { launchCloak } from './cloak.ts';
import { Tabs } from './tabs.ts';

export interface Running {
  alive(): boolean;
  openTabs(): Promise<Tabs>;
}

export async function startBrowser(
  settings: Settings,
  groupId: string,
  opened: AsyncDisposableStack,
): Promise<Running> {
  const { web, hub } = settings;
  const folder = join(hub.dataDir, 'browser', groupId);
  const outputDir = join(folder, 'output');
  opened.defer(() => rmSync(outputDir, { recursive: true, force: true }));
  const failures = new EventEmitter<{ failure: [reason: string] }>().setMaxListeners(0);
  const onFailure = (reason: string): void => void failures.emit('failure', reason);
  const launch = { groupId, folder, rule: new AddressRule(web), onFailure, opened };
  const launched = await (web.browser.cloak
    ? launchCloak(web.browser.cloak, launch)
    : launchChromium(settings, launch));
  const [context] = launched.browser.contexts();
  if (!context) throw new Refusal('The browser has no profile open. Try again.');
  const save = async (): Promise<void> => launched.save?.();
  return {
    alive: () => launched.browser.isConnected(),
    openTabs: () => Tabs.open({ context, outputDir, timeoutMs: web.timeoutMs, failures, save }),
  };
}
