import type { Settings } from '../../hub/config/settings.ts';
import { findProgram } from '../../hub/runtime/child.ts';
import { Refusal } from '../../hub/runtime/errors.ts';

const NAMES = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  'google-chrome-stable',
  '/Applications/Chromium.app/Contents/MacOS/Chromium',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];

export function findChromium({ web, hub }: Settings): string {
  const { path } = web.browser;
  const found = (path ? [path] : NAMES).map((name) => findProgram(name, hub.searchPath)).find(Boolean);
  if (found) return found;
  throw new Refusal(
    path
      ? `BROWSER_PATH (${path}) is not a program. Point it at Chromium or Chrome, or unset it.`
      : 'No browser is installed. The owner can install Chromium ("apt install chromium") or Chrome, or set BROWSER_PATH or CLOAKBROWSER_MANAGER_URL (with Compose, COMPOSE_PROFILES=browser). web_fetch reads pages without one.',
  );
}
