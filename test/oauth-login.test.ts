import { globSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { HOUR_MS } from '../hub/runtime/clock.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { Secrets } from '../hub/runtime/log.ts';
import { beginDeviceLogin } from '../hub/runtime/oauth/device-flow.ts';
import { OAuthLogin } from '../hub/runtime/oauth/login.ts';
import { CLIENT_ID, FakeOAuth } from './fakes/oauth.ts';
import { MovableClock } from './support/clock.ts';

async function start() {
  const provider = await FakeOAuth.start();
  const dataDir = mkdtempSync(join(tmpdir(), 'hubbub-oauth-'));
  const deps = { dataDir, secrets: new Secrets(), clock: new MovableClock() };
  onTestFinished(async () => {
    await provider.close();
    rmSync(dataDir, { recursive: true });
  });
  const client = { tokenUrl: provider.tokenUrl, id: CLIENT_ID };
  const first = provider.issue().refresh_token;
  const login = (refreshToken = first) => new OAuthLogin({ client, refreshToken, mend: 'Sign in again.' }, deps);
  return { provider, client, login, ...deps };
}

test('calls share one renewal, and a restarted hub goes on with the newest refresh token', async () => {
  const { provider, login, clock, secrets, dataDir } = await start();
  const running = login();
  const [token, same] = await Promise.all([running.accessToken(), running.accessToken()]);
  expect([same, await login().accessToken(), provider.renewals]).toEqual([token, token, 1]);
  clock.advance(HOUR_MS);
  const next = await login().accessToken();
  expect([await running.accessToken(), provider.renewals]).toEqual([next, 2]);
  expect(secrets.hide([next, ...provider.refreshTokens].join())).toBe('[secret],[secret]');
  expect(globSync(join(dataDir, '**/*.json')).map((file) => statSync(file).mode & 0o777)).toEqual([0o600]);
});

test('a token that a server turned down is replaced, and a new sign-in leaves the old one alone', async () => {
  const { provider, login } = await start();
  const running = login();
  const token = await running.accessToken();
  expect(await login(provider.issue().refresh_token).accessToken()).not.toBe(token);
  expect(await running.accessToken()).toBe(token);
  running.reject(token);
  expect(await running.accessToken()).not.toBe(token);
});

test('a login that has ended says what to do, and an outage is not taken for one', async () => {
  const { provider, login } = await start();
  provider.down = true;
  await expect(login().accessToken()).rejects.not.toBeInstanceOf(Refusal);
  provider.down = false;
  provider.refreshTokens.clear();
  await expect(login().accessToken()).rejects.toThrow(/The grant has expired.*Sign in again\./);
});

test('the device flow waits for the person, and reports their no', async () => {
  const { provider, client, login, clock } = await start();
  const begin = () => beginDeviceLogin(client, { deviceUrl: provider.deviceUrl, scope: 'mail' }, clock);
  const { refreshToken } = await (await begin()).finish();
  const token = await login(refreshToken).accessToken();
  expect(provider.accessTokens).toContain(token);
  provider.person = 'declines';
  await expect((await begin()).finish()).rejects.toThrow('authorization_declined');
});
