// The two parties of a sign-in to the hub: the official client, and a browser without its page.
import { rejects } from 'node:assert/strict';
import {
  Client,
  StreamableHTTPClientTransport,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
} from '@modelcontextprotocol/client';
import { expect, onTestFinished } from 'vitest';

export const CALLBACK = 'https://app.example/callback';

/** An app that knows nothing but the hub's address. */
export class App implements OAuthClientProvider {
  readonly clientMetadata;
  readonly redirectUrl: string;
  clientMetadataUrl?: string;
  /** Where it last sent its person. */
  opened = '';
  held?: Parameters<OAuthClientProvider['saveTokens']>[0];
  registration?: Awaited<ReturnType<OAuthClientProvider['clientInformation']>>;
  readonly #url: URL;
  #verifier = '';
  #discovery?: OAuthDiscoveryState;

  constructor(url: string, { name = 'Notes App', redirect = CALLBACK } = {}) {
    this.#url = new URL(url);
    this.redirectUrl = redirect;
    this.clientMetadata = { client_name: name, redirect_uris: [redirect], token_endpoint_auth_method: 'none' };
  }

  clientInformation = () => this.registration;
  saveClientInformation = (registration: App['registration']) => void (this.registration = registration);
  tokens = () => this.held;
  saveTokens = (tokens: App['held']) => void (this.held = tokens);
  redirectToAuthorization = (url: URL) => void (this.opened = url.href);
  saveCodeVerifier = (verifier: string) => void (this.#verifier = verifier);
  codeVerifier = () => this.#verifier;
  saveDiscoveryState = (state: OAuthDiscoveryState) => void (this.#discovery = state);
  discoveryState = () => this.#discovery;
  invalidateCredentials = () => void (this.held = undefined);

  /** Resolves with the address that its person is to open. */
  async begin() {
    await rejects(this.connect(), /Unauthorized/);
    return this.opened;
  }

  async finish(callback: string) {
    await this.#transport().finishAuth(new URL(callback).searchParams);
    return this.connect();
  }

  async connect() {
    const client = new Client({ name: 'app', version: '1' });
    onTestFinished(() => client.close());
    await client.connect(this.#transport());
    return client;
  }

  #transport() {
    return new StreamableHTTPClientTransport(this.#url, { authProvider: this });
  }
}

/** Opens an authorization address, and makes the requests that the consent page would. */
export async function visit(address: string) {
  const first = await fetch(address, { redirect: 'manual' });
  const page = first.headers.get('location') ?? '';
  expect(page).toContain('/oauth/consent/');
  const cookie = first.headers
    .getSetCookie()
    .map((each) => each.split(';')[0])
    .join('; ');
  const request = async (answer?: object, headers = {}) => {
    const sending = answer && { method: 'POST', body: JSON.stringify(answer) };
    const response = await fetch(`${page}/request`, {
      headers: { cookie, 'content-type': 'application/json', ...headers },
      ...sending,
    });
    return { status: response.status, ...((await response.json()) as any) };
  };
  /** Resolves with the address at which the browser comes back to the app. */
  const answer = async (body: object) => {
    const { next } = await request(body);
    return (await fetch(next, { headers: { cookie }, redirect: 'manual' })).headers.get('location') ?? '';
  };
  return { request, answer };
}
