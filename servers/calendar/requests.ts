// HTTP to one account. No error holds more of an address than its host, and the login goes to that site alone.
import { getDomain } from 'tldts';
import type { CalendarAccountSettings } from '../../hub/config/calendar.ts';
import { describeError, errorCode, Refusal } from '../../hub/runtime/errors.ts';
import { readUpTo } from '../../hub/runtime/fetched.ts';
import { OAuthLogin, type LoginDeps } from '../../hub/runtime/oauth/login.ts';
import { VERSION } from '../../hub/runtime/package.ts';

const MAX_REDIRECTS = 5;
/** Outlook answers 500 for a published calendar unless the client's name starts like a browser's. */
const OUTLOOK = {
  hosts: /^outlook\.(office365|office|live)\.com$/,
  agent: 'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36 ',
};

export interface Request {
  method: string;
  headers?: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

export class Requests {
  readonly #settings: CalendarAccountSettings;
  readonly #start: URL;
  readonly #oauth?: OAuthLogin;

  constructor(settings: CalendarAccountSettings, deps: LoginDeps) {
    this.#settings = settings;
    this.#start = new URL(settings.url);
    if (settings.login && 'oauth' in settings.login) this.#oauth = new OAuthLogin(settings.login.oauth, deps);
  }

  /** Follows redirects with the same method, which `fetch` does not, and iCloud's from host to host. */
  async send(address: string, request: Request): Promise<Response> {
    let url = new URL(address);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await this.#loggedIn(url, request);
      const location = response.status >= 300 && response.status < 400 && response.headers.get('location');
      if (!location) return response;
      await response.body?.cancel();
      url = URL.parse(location, url.href) ?? url;
    }
    throw new Refusal(`${this.#start.host} redirects in a circle. Check ${this.#settings.variable}_URL.`);
  }

  /** The body of a successful answer. */
  async body(response: Response, maxMib: number): Promise<Buffer> {
    if (!response.ok) throw await this.failure(response);
    const { host } = new URL(response.url);
    const body = await readUpTo(response, maxMib * 2 ** 20).catch(() => {
      throw new Refusal(`${host} broke off its answer. Try again later.`);
    });
    if (!body) throw new Refusal(`${host} answered with over ${maxMib} MiB, which is more than the hub reads.`);
    return body;
  }

  async failure({ status, url, body }: Response): Promise<Refusal> {
    await body?.cancel();
    const { variable, login } = this.#settings;
    const { host } = new URL(url);
    if (status === 401 && !this.#isOwn(new URL(url)))
      return new Refusal(
        `It leads to ${host}, which was not given the login. If that is right, put it in ${variable}_URL.`,
      );
    if (this.#oauth && (status === 401 || status === 403))
      return new Refusal(
        `${host} does not allow that (${status}). Check that your Google project has the CalDAV API enabled, and that you signed in as ${variable}_USERNAME.`,
      );
    if (status === 401 && !login)
      return new Refusal(`${host} wants a login (401). Set ${variable}_USERNAME and ${variable}_PASSWORD.`);
    if (status === 401)
      return new Refusal(
        `${host} rejected the login (401). Check ${variable}_USERNAME and ${variable}_PASSWORD; many services want an app password.`,
      );
    if (status === 403) return new Refusal(`${host} does not allow that (403). Check the account's rights there.`);
    if (status === 404 || status === 410)
      return new Refusal(`${host} has no calendar at that address (${status}). Check ${variable}_URL.`);
    const mend = status >= 500 || status === 429 ? 'Try again later.' : 'It does not take what was sent.';
    return new Refusal(`${host} answered with ${status}. ${mend}`);
  }

  #isOwn({ origin, protocol, hostname }: URL): boolean {
    const site = (name: string): string => getDomain(name, { allowPrivateDomains: true }) ?? name;
    return origin === this.#start.origin || (protocol === 'https:' && site(hostname) === site(this.#start.hostname));
  }

  async #loggedIn(url: URL, request: Request): Promise<Response> {
    const login = this.#isOwn(url) ? this.#settings.login : undefined;
    if (login && 'password' in login)
      return this.#fetch(
        url,
        request,
        `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`,
      );
    if (!login || !this.#oauth) return this.#fetch(url, request);
    const token = await this.#oauth.accessToken();
    const response = await this.#fetch(url, request, `Bearer ${token}`);
    if (response.status !== 401) return response;
    await response.body?.cancel();
    this.#oauth.reject(token);
    return this.#fetch(url, request, `Bearer ${await this.#oauth.accessToken()}`);
  }

  async #fetch(url: URL, { headers, ...request }: Request, authorization?: string): Promise<Response> {
    const { variable } = this.#settings;
    // A certificate is what keeps a feed's publisher from pointing the hub at the machines around it.
    if (url.origin !== this.#start.origin && url.protocol !== 'https:')
      throw new Refusal(
        `It leads to ${url.host} without HTTPS. If that is right, put that address in ${variable}_URL.`,
      );
    const agent = `${OUTLOOK.hosts.test(url.hostname) ? OUTLOOK.agent : ''}Hubbub/${VERSION}`;
    const sent = { 'user-agent': agent, ...headers, ...(authorization && { authorization }) };
    try {
      return await fetch(url, { ...request, headers: sent, redirect: 'manual' });
    } catch (error) {
      const cause = error instanceof Error && error.cause ? error.cause : error;
      const lost = /^(PUT|DELETE)$/.test(request.method) ? 'Look whether the change was made.' : 'Try again later.';
      throw new Refusal(`${url.host} cannot be reached (${errorCode(cause) ?? describeError(cause)}). ${lost}`);
    }
  }
}
