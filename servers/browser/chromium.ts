// A Chromium of the hub's own. It is driven over a pipe, so no other program can attach to a logged-in profile.
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { chromium, type Browser, type ConnectOverCDPTransport } from 'playwright-core';
import type { Settings } from '../../hub/config/settings.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { startChild, type Child } from '../../hub/runtime/child.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { writeAtomically } from '../../hub/runtime/files.ts';
import { oneLine, parseJson } from '../../hub/runtime/text.ts';
import { findChromium } from './find.ts';
import type { Launch, Launched } from './launch.ts';
import { startProxy } from './proxy.ts';
import { asUnprivileged } from './unprivileged.ts';

// Chromium speaks on descriptors 3 and 4; a child of the hub has standard input and output.
const PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null';
const CLOSE_MS = 3000;
/** What Chromium, or a program that leaves root for it, says where the machine allows no sandbox. */
const NO_SANDBOX = /sandbox|namespace|\b(unshare|mount|chown|setpriv):/i;
const SANDBOX_MENDS =
  'It opens no page without its sandbox. Run the hub as an ordinary user who may use user namespaces, or install ' +
  "Debian's chromium-sandbox. In a container, use CloakBrowser-Manager (with Compose, COMPOSE_PROFILES=browser).";
const FLAGS = [
  '--headless',
  '--remote-debugging-pipe',
  '--window-size=1280,900',
  '--no-first-run',
  '--no-default-browser-check',
  '--password-store=basic',
  '--use-mock-keychain',
  '--disable-dev-shm-usage',
  '--disable-back-forward-cache',
  '--disk-cache-size=50000000',
  // No way round the proxy.
  '--proxy-bypass-list=<-loopback>',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--disable-quic',
  '--webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
  // As little traffic of its own as flags can make it.
  '--disable-background-networking',
  '--disable-breakpad',
  '--disable-component-update',
  '--disable-component-extensions-with-background-pages',
  '--disable-default-apps',
  '--disable-domain-reliability',
  '--disable-extensions',
  '--disable-sync',
  '--no-pings',
  '--disable-features=AutofillServerCommunication,DialMediaRouteProvider,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,Translate',
];

export async function launchChromium(
  settings: Settings,
  { folder, rule, onFailure, opened }: Launch,
): Promise<Launched> {
  const program = findChromium(settings);
  const profile = join(folder, 'profile');
  mkdirSync(profile, { recursive: true, mode: 0o700 });
  // One hub holds the data folder, so a lock here is from a browser that was killed.
  rmSync(join(profile, 'SingletonLock'), { force: true });
  const proxy = await startProxy(rule, onFailure);
  opened.defer(() => proxy.close());

  const user = process.getuid?.() === 0 ? asUnprivileged(profile, opened) : undefined;
  const flags = [
    ...FLAGS,
    `--user-data-dir=${user?.profile ?? profile}`,
    `--proxy-server=socks5://127.0.0.1:${proxy.port}`,
  ];
  const env = {
    PATH: `${settings.hub.searchPath}:/usr/bin:/bin`,
    HOME: user?.profile ?? folder,
    TZ: settings.hub.timeZone,
  };
  const command = [...(user?.prefix ?? []), program, ...flags, 'about:blank'];
  const child = startChild('/bin/sh', ['-c', PIPES, 'chromium', ...command], { env });
  opened.defer(() => child.stop());
  const browser = await attach(child);
  opened.defer(async () => {
    // Only a browser that closes by itself writes out all of its storage.
    child.stdin.write(`${JSON.stringify({ id: -1, method: 'Browser.close' })}\0`);
    await unlessAborted(child.exited, AbortSignal.timeout(CLOSE_MS)).catch(() => {});
  });
  await (await browser.newBrowserCDPSession()).send('Browser.setDownloadBehavior', { behavior: 'deny' });
  return { browser, save: await keepCookies(browser, join(folder, 'cookies.json')) };
}

async function attach(child: Child): Promise<Browser> {
  let complaints = '';
  child.stderr.on('data', (chunk: Buffer) => (complaints = (complaints + chunk.toString()).slice(0, 10_000)));
  const transport: ConnectOverCDPTransport = {
    send: (message) => void child.stdin.write(`${JSON.stringify(message)}\0`),
    close: () => void child.stop(),
  };
  let unfinished = '';
  child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
    const [first = '', ...others] = chunk.split('\0');
    const texts = [unfinished + first, ...others];
    unfinished = texts.pop() ?? '';
    for (const message of texts.map(parseJson)) {
      // The answer to the hub's own request to close is not Playwright's to hear.
      if (message instanceof Object && !('id' in message && message.id === -1)) transport.onmessage?.(message);
    }
  });
  const ended = child.exited.then((how) => {
    transport.onclose?.(how);
    const mend = NO_SANDBOX.test(complaints) ? SANDBOX_MENDS : 'Check BROWSER_PATH and the install.';
    throw new Refusal(`Chromium ended with ${how}: ${oneLine(complaints, 1000)} ${mend}`);
  });
  return Promise.race([ended, chromium.connectOverCDP(transport)]);
}

/** Chromium writes cookies only twice a minute, and drops at its end the session cookies that many logins use. */
async function keepCookies(browser: Browser, file: string): Promise<() => Promise<void>> {
  const [context] = browser.contexts();
  let saved = existsSync(file) ? readFileSync(file, 'utf8') : '[]';
  const cookies = parseJson(saved);
  // A cookie that is not taken back must not cost the others, or the browser.
  if (Array.isArray(cookies)) await Promise.allSettled(cookies.map(async (cookie) => context?.addCookies([cookie])));
  return async () => {
    const current = JSON.stringify((await context?.cookies()) ?? []);
    if (current !== saved) writeAtomically(file, current);
    saved = current;
  };
}
