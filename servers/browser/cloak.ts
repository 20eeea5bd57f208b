// A browser in CloakBrowser-Manager, where the owner can watch it and log in by hand.
import type { Browser } from 'playwright-core';
import { z } from 'zod';
import { webAddress } from '../../hub/access/addresses.ts';
import type { WebSettings } from '../../hub/config/web.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { readAnswer } from '../../hub/runtime/fetched.ts';
import { oneLine, parseJson } from '../../hub/runtime/text.ts';
import type { Launch, Launched } from './launch.ts';

type Cloak = NonNullable<WebSettings['browser']['cloak']>;

const TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 5000;
const profile = z.object({ id: z.coerce.string(), name: z.string().optional() });

const headersFor = ({ token }: Cloak): Record<string, string> => (token ? { authorization: `Bearer ${token}` } : {});

async function request(cloak: Cloak, path: string, init: RequestInit = {}): Promise<{ status: number; body: unknown }> {
  const headers = { ...headersFor(cloak), ...(init.body ? { 'content-type': 'application/json' } : {}) };
  const options = { signal: AbortSignal.timeout(TIMEOUT_MS), headers, ...init };
  const response = await fetch(`${cloak.url}/api/profiles${path}`, options).catch((error: unknown) => {
    throw new Refusal(
      `CloakBrowser-Manager cannot be reached (${describeError(error)}). Start it, or check CLOAKBROWSER_MANAGER_URL.`,
    );
  });
  const { status } = response;
  const text = await readAnswer(response);
  // 409 says that the profile is running already.
  if (response.ok || status === 409) return { status, body: parseJson(text) };
  throw new Refusal(
    status === 401 || status === 403
      ? `CloakBrowser-Manager refused the token (${status}). Check CLOAKBROWSER_AUTH_TOKEN.`
      : `CloakBrowser-Manager answered ${status}: ${oneLine(text, 200)}`,
  );
}

export async function listProfiles(cloak: Cloak): Promise<z.infer<typeof profile>[]> {
  const listed = z.array(profile).safeParse((await request(cloak, '')).body).data;
  if (!listed) throw new Refusal('CLOAKBROWSER_MANAGER_URL does not answer as CloakBrowser-Manager does. Check it.');
  return listed;
}

export async function launchCloak(cloak: Cloak, launch: Launch): Promise<Launched> {
  const { chromium } = await import('playwright-core');
  const name = `hubbub-${launch.groupId}`;
  const { id } =
    (await listProfiles(cloak)).find((each) => each.name === name) ??
    profile.parse((await request(cloak, '', { method: 'POST', body: JSON.stringify({ name }) })).body);
  const path = `/${encodeURIComponent(id)}`;
  const { status } = await request(cloak, `${path}/launch`, { method: 'POST' });
  // A profile that the owner has opened stays open.
  if (status !== 409) {
    launch.opened.defer(async () => {
      await request(cloak, `${path}/stop`, { method: 'POST', signal: AbortSignal.timeout(STOP_TIMEOUT_MS) });
    });
  }
  const browser = await chromium.connectOverCDP(`${cloak.url}/api/profiles${path}/cdp`, { headers: headersFor(cloak) });
  launch.opened.defer(() => browser.close());
  await filterRequests(browser, launch);
  return { browser };
}

/** This browser runs elsewhere and cannot reach the hub's proxy, so each request and redirect is held and checked. */
async function filterRequests(browser: Browser, { rule, onFailure }: Launch): Promise<void> {
  const session = await browser.newBrowserCDPSession();
  const decide = async (requestId: string, url: string): Promise<unknown> => {
    try {
      await rule.admit(webAddress(url));
    } catch (error) {
      onFailure(describeError(error));
      return session.send('Fetch.failRequest', { requestId, errorReason: 'BlockedByClient' });
    }
    return session.send('Fetch.continueRequest', { requestId });
  };
  // A page that has gone on meanwhile takes no answer.
  session.on('Fetch.requestPaused', (paused) => void decide(paused.requestId, paused.request.url).catch(() => {}));
  await session.send('Fetch.enable');
}
