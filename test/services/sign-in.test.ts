// Clients sign in over HTTPS, through Caddy as the docs set it up, with the owner in a real Chromium.
import { spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { chromium, type Browser, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { HOUR_MS } from '../../hub/runtime/clock.ts';
import { debianPackages, pythonEnvironment } from '../support/install.ts';
import { freePort, json, serve } from '../support/serve.ts';
import { App, CALLBACK, visit } from '../support/sign-in.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { OWNER_TOKEN, ROOT, type World } from '../support/world.ts';

const PYTHON = `
import asyncio, sys
from urllib.parse import parse_qsl, urlparse
from mcp import ClientSession
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

class Storage:
    tokens = client = None
    async def get_tokens(self): return self.tokens
    async def set_tokens(self, tokens): self.tokens = tokens
    async def get_client_info(self): return self.client
    async def set_client_info(self, client): self.client = client

async def show(address):
    print(address, flush=True)

async def callback():
    return AuthorizationCodeResult(**dict(parse_qsl(urlparse(await asyncio.to_thread(input)).query)))

async def main(url, redirect):
    storage = Storage()
    auth = OAuthClientProvider(url, OAuthClientMetadata(client_name="Script", redirect_uris=[redirect]), storage, show, callback)
    async def send(text):
        http = create_mcp_http_client(auth=auth)
        async with http, streamable_http_client(url, http_client=http) as streams, ClientSession(*streams[:2]) as session:
            await session.initialize()
            await session.call_tool("messaging_send", {"text": text})
    await send("From Python")
    first = storage.tokens.refresh_token
    auth.context.token_expiry_time = 1
    await send("Refreshed")
    print("rotated" if storage.tokens.refresh_token != first else "same", flush=True)
    input()
    await send("Too late")

asyncio.run(main(*sys.argv[1:]))
`;

let browser: Browser;
beforeAll(async () => {
  await debianPackages('chromium', 'fonts-liberation', 'caddy');
  browser = await chromium.launch({ executablePath: '/usr/bin/chromium' });
});
afterAll(() => browser.close());

/** A hub behind the docs' Caddyfile, and an app's site that publishes `document` and takes the redirect. */
async function behindCaddy(document: (site: string) => object = () => ({})) {
  const [address, site] = [`https://localhost:${await freePort()}`, `https://localhost:${await freePort()}`];
  const app = await serve((_request, response) => json(response, 200, document(site)));
  onTestFinished(() => void app.close());
  const world = await startWorld({ env: { HUB_PUBLIC_URL: address, WEB_ALLOWED_HOSTS: new URL(site).host } });
  const [, printed = ''] = /```caddyfile\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/sign-in.md'), 'utf8')) ?? [];
  const local = 'admin off\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1';
  const config = printed
    .replace('{', `{\n${local}`)
    .replace('hub.example.org', address)
    .replace('127.0.0.1:7420', new URL(world.url).host);
  writeFileSync(join(world.folder, 'Caddyfile'), `${config}\n${site} {\nreverse_proxy ${app.url}\n}\n`);
  const caddy = spawn('/usr/bin/caddy', ['run'], { cwd: world.folder, env: { HOME: world.folder } });
  let log = '';
  caddy.stderr.on('data', (chunk) => (log += String(chunk)));
  const exited = once(caddy, 'exit');
  const trusted = getCACertificates();
  onTestFinished(async () => {
    setDefaultCACertificates(trusted);
    caddy.kill('SIGKILL');
    await exited;
  });
  await expect.poll(() => log).toContain('certificate obtained successfully');
  const certificate = join(world.folder, '.local/share/caddy/pki/authorities/local/root.crt');
  setDefaultCACertificates([readFileSync(certificate, 'utf8')]);
  await expect.poll(async () => (await fetch(`${address}/healthz`)).status).toBe(200);
  return { world, address, site, appUrl: app.url, certificate, log: () => log };
}

async function newPage() {
  const context = await browser.newContext({ ignoreHTTPSErrors: true, viewport: { width: 900, height: 900 } });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const problems: string[] = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && problems.push(line.text()));
  onTestFinished(async () => {
    await context.close();
    expect(problems).toEqual([]);
  });
  return page;
}

/** Resolves with the address at which the browser comes back to the app. */
async function press(page: Page, name: string) {
  // A button that a scroll brings under the pointer would wait, and drop the click.
  await page.mouse.move(0, 0);
  await page.getByRole('button', { name }).click();
  await page.waitForURL(/\/callback\?/);
  return page.url();
}

async function shoot(page: Page, name: string) {
  const folder = process.env.DASHBOARD_SHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}

const tokens = async (world: World) => (await world.call('admin_tokens')).data.tokens;

test('the TypeScript client signs in by its published document, with the owner signed in to the dashboard', async () => {
  const { world, address, site, log } = await behindCaddy((own) => ({
    client_id: `${own}/client.json`,
    client_name: '<b>Notes</b>',
    redirect_uris: ['http://127.0.0.1/callback'],
    grant_types: ['authorization_code', 'refresh_token', 'urn:ietf:params:oauth:grant-type:jwt-bearer'],
    token_endpoint_auth_method: 'none',
  }));
  const back = await serve((_request, response) => response.end('Back in the app'));
  onTestFinished(() => void back.close());
  const printed = /https:\S+/.exec((await world.cli(['connect', 'ChatGPT'])).stdout)?.[0] ?? '';
  expect(printed).toBe(`${address}/mcp`);
  const app = new App(printed, { redirect: `${back.url}/callback` });
  app.clientMetadataUrl = `${site}/client.json`;

  const page = await newPage();
  await page.goto(await app.begin());
  const [dashboard] = await Promise.all([
    page.waitForEvent('popup'),
    page.getByText('sign in to the dashboard').click(),
  ]);
  await dashboard.getByLabel("Owner's token").fill(OWNER_TOKEN);
  await dashboard.getByRole('button', { name: 'Sign in' }).click();
  await dashboard.getByText('Live', { exact: true }).waitFor();
  await page.getByLabel('memory_search').waitFor();
  const shown = await page.locator('main').innerText();
  expect(shown).toContain(`a program on this computer, at ${back.url}/callback`);
  expect(shown).toContain(`published by ${new URL(site).host}`);
  await shoot(page, 'consent');
  const client = await app.finish(await press(page, 'Allow'));

  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toContain('memory_search');
  expect(tools.filter(({ name, annotations }) => !annotations?.readOnlyHint || /^(web|browser)_/.test(name))).toEqual(
    [],
  );
  expect((await client.callTool({ name: 'memory_search', arguments: { query: 'tea' } })).isError).toBeFalsy();
  expect(await tokens(world)).toMatchObject([{ name: 'b Notes b', client: app.clientMetadataUrl, ask: false }]);
  const first = app.held;
  world.clock.advance(HOUR_MS);
  await client.listTools();
  expect(app.held?.refresh_token).not.toBe(first?.refresh_token);

  await dashboard.goto(`${address}/#/tokens`);
  await dashboard.getByRole('button', { name: 'Revoke' }).click();
  await dashboard.getByRole('dialog').getByRole('button', { name: 'Revoke' }).click();
  await expect.poll(() => tokens(world)).toEqual([]);
  await expect(client.listTools()).rejects.toThrow(/Unauthorized/);
  await page.goto(app.opened);
  expect(await press(page, 'Refuse')).toContain('error=access_denied');

  // With the hub down, Caddy also writes the request into its error log.
  expect((await fetch(`${address}/hooks/the-secret`, { method: 'POST' })).status).toBe(404);
  await world.stop();
  expect((await fetch(`${address}/hooks/the-secret`, { method: 'POST' })).status).toBe(502);
  await until(() => /log\.access.*"status":502/.test(log()) && log().includes('log.error'));
  expect(log()).toContain('"uri":"/oauth/token"');
  expect(log()).not.toMatch(/the-secret|code=|csrf/i);
});

test("Python's client registers and signs in, with a code that the owner confirms in their chat", async () => {
  const bin = await pythonEnvironment('mcp-client', ['mcp==2.4.1']);
  const { world, address, appUrl, certificate } = await behindCaddy();
  const python = spawn(join(bin, 'python'), ['-c', PYTHON, `${address}/mcp`, `${appUrl}/callback`], {
    env: { SSL_CERT_FILE: certificate },
  });
  onTestFinished(() => void python.kill());
  let errors = '';
  python.stderr.on('data', (chunk) => (errors += String(chunk)));
  const lines = createInterface(python.stdout)[Symbol.asyncIterator]();
  const line = async (): Promise<string> => (await lines.next()).value ?? errors;

  const page = await newPage();
  await page.goto(await line());
  const command = await page.locator('pre').innerText();
  expect(await page.locator('main').innerText()).toMatch(/Let “Script” use your hub.*chose its name itself/s);
  await shoot(page, 'consent-code');
  const [, confirmation = ''] = /send: (.*)$/.exec(await world.say(command)) ?? [];
  expect(await page.getByRole('checkbox').count()).toBe(0);
  expect(await world.say(confirmation)).toContain('Confirmed');
  await page.getByRole('button', { name: 'Nothing' }).click();
  await page.getByRole('button', { name: 'Allow' }).click();
  await page.getByText('Tick at least one tool.').waitFor();
  await page.getByLabel('messaging_send').first().check();
  python.stdin.write(`${await press(page, 'Allow')}\n`);

  expect(await line()).toBe('rotated');
  expect(await world.hear()).toContain('has signed in, with 1 tool in main');
  expect([await world.hear(), await world.hear()]).toEqual(['From Python', 'Refreshed']);
  await world.call('admin_token_revoke', { name: 'Script' });
  python.stdin.write('\n');
  expect(await line()).toContain(`${address}/oauth/authorize?`);
});

test('a client that publishes a key, as ChatGPT does, must sign each request anew', async () => {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const { world, address, site } = await behindCaddy((own) => ({
    client_id: `${own}/client.json`,
    redirect_uris: [CALLBACK],
    token_endpoint_auth_method: 'private_key_jwt',
    token_endpoint_auth_methods_supported: ['none', 'private_key_jwt'],
    // The site gives the same answer at every path.
    jwks_uri: `${own}/keys.json`,
    keys: [publicKey.export({ format: 'jwk' })],
  }));
  const app = new App(`${address}/mcp`);
  const id = (app.clientMetadataUrl = `${site}/client.json`);
  const consent = await visit(await app.begin());
  await world.call('admin_sign_in', { code: (await consent.request()).code, yes: true });
  const back = new URL(await consent.answer({ allow: { group: 'main', tools: ['memory_search'], ask: false } }));

  const assertion = () => {
    const claims = { iss: id, sub: id, aud: address, jti: randomUUID(), exp: Math.floor(Date.now() / 1000) + 60 };
    const signed = [{ alg: 'RS256' }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    return {
      client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
      client_assertion: `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`,
    };
  };
  const token = async (fields: object): Promise<any> =>
    (
      await fetch(`${address}/oauth/token`, { method: 'POST', body: new URLSearchParams({ client_id: id, ...fields }) })
    ).json();
  const used = assertion();
  const code = { code: back.searchParams.get('code'), code_verifier: app.codeVerifier(), redirect_uri: CALLBACK };
  const first = await token({ grant_type: 'authorization_code', ...code, ...used });
  const refresh = { grant_type: 'refresh_token', refresh_token: first.refresh_token };
  expect(await token(refresh)).toMatchObject({ error: 'invalid_client' });
  expect(await token({ ...refresh, ...used })).toMatchObject({ error: 'invalid_client' });
  app.held = await token({ ...refresh, ...assertion() });
  expect((await (await app.connect()).listTools()).tools).toMatchObject([{ name: 'memory_search' }]);
});
