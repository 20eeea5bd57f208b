import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Settings } from '../../hub/config/settings.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { AddressRule } from '../../hub/sandboxes/address-rule.ts';
import { listProfiles } from './cloak.ts';
import { findChromium } from './find.ts';

/** Whether a browser can be had. It needs no running hub, and touches no group's profile. */
export async function checkBrowser(settings: Settings): Promise<Health> {
  const { cloak } = settings.web.browser;
  try {
    if (cloak) await listProfiles(cloak);
    return { name: 'browser', state: 'ok', detail: cloak ? 'CloakBrowser-Manager answers.' : await tryOut(settings) };
  } catch (error) {
    return { name: 'browser', state: 'down', detail: describeError(error) };
  }
}

async function tryOut(settings: Settings): Promise<string> {
  const program = findChromium(settings);
  const { launchChromium } = await import('./chromium.ts');
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-browser-'));
  const opened = new AsyncDisposableStack();
  opened.defer(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  try {
    const rule = new AddressRule({ allowedHosts: [], onlyAllowedHosts: true });
    const { browser } = await launchChromium(settings, { groupId: 'check', folder, rule, onFailure: () => {}, opened });
    return `${program} ${browser.version()}`;
  } finally {
    await opened.disposeAsync();
  }
}
