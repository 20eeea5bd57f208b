// Signing in and out. A session is two halves: an HttpOnly cookie, and a CSRF token that is handed over once, at
// sign-in. Browsers send a cookie to every port of a host, so the cookie alone must be worth nothing.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { z } from 'zod';
import type { Tokens } from '../access/tokens.ts';
import type { Settings } from '../config/settings.ts';
import { SECOND_MS } from '../runtime/clock.ts';
import { parseBody, readBody } from '../runtime/body.ts';
import { HttpError, sendJson } from '../runtime/http.ts';
import type { Log } from '../runtime/log.ts';
import { LIFE_MS, type Logins } from './logins.ts';

const MAX_LOGIN_BYTES = 2 ** 20;
const credentials = z.union([z.object({ code: z.string() }), z.object({ token: z.string().trim() })]);

export interface SessionDeps {
  settings: Settings;
  logins: Logins;
  tokens: Tokens;
  log: Log;
}

export class Sessions {
  readonly #deps: SessionDeps;

  constructor(deps: SessionDeps) {
    this.#deps = deps;
  }

  async signIn(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { logins, tokens, log } = this.#deps;
    this.checkOrigin(request);
    const given = await readJson(request, credentials, MAX_LOGIN_BYTES, '{"token": …} or {"code": …}');
    const good = 'code' in given ? logins.end('code', given.code) : tokens.identify(given.token)?.kind === 'owner';
    const from = { from: request.socket.remoteAddress };
    if (!good) {
      log.warn('system', 'A sign-in to the dashboard was refused', from);
      throw new HttpError(
        401,
        'code' in given
          ? 'This link has been used or has expired. Run "hubbub dashboard" for a new one.'
          : 'That is not the owner\'s token. It is HUB_TOKEN, or the file "token" in the data folder.',
      );
    }
    log.info('system', 'The owner signed in to the dashboard', from);
    const session = logins.issue('session');
    setCookie(request, response, session, LIFE_MS.session);
    sendJson(response, 200, { csrf: logins.csrfToken(session) });
  }

  signOut(request: IncomingMessage, response: ServerResponse): void {
    this.#deps.logins.end('session', this.demand(request));
    setCookie(request, response, '', 0);
    sendJson(response, 200, {});
  }

  /** The request's session. Throws unless it carries both halves and comes from the hub's own page. */
  demand(request: IncomingMessage): string {
    const { logins } = this.#deps;
    this.checkOrigin(request);
    const session = new RegExp(`(?:^|; *)${cookieName(request)}=([^;]*)`).exec(request.headers.cookie ?? '')?.[1];
    if (!session || !logins.isOpen(session)) throw new HttpError(401, 'Sign in first.');
    if (!logins.isCsrfToken(session, String(request.headers['x-csrf-token'])))
      throw new HttpError(403, "The request lacks this session's CSRF token. Sign in again.");
    return session;
  }

  isSignedIn(request: IncomingMessage): boolean {
    try {
      return Boolean(this.demand(request));
    } catch (error) {
      if (error instanceof HttpError) return false;
      throw error;
    }
  }

  /** Stricter than the listener's check: another port of the same host is another page. */
  checkOrigin({ headers: { origin, host } }: IncomingMessage): void {
    const { publicUrl } = this.#deps.settings.hub;
    if (origin === undefined || URL.parse(origin)?.host === host) return;
    if (!publicUrl || origin !== new URL(publicUrl).origin)
      throw new HttpError(403, 'Requests from other web pages are refused.');
  }
}

/** A form on another page cannot send this type. */
export async function readJson<T>(
  request: IncomingMessage,
  schema: z.ZodType<T>,
  maxBytes: number,
  shape: string,
): Promise<T> {
  if (!/^application\/json\b/i.test(request.headers['content-type'] ?? ''))
    throw new HttpError(415, 'Send the body as application/json.');
  const parsed = schema.safeParse(parseBody(await readBody(request, maxBytes)));
  if (!parsed.success) throw new HttpError(400, `The body must be ${shape}.`);
  return parsed.data;
}

/** With the port in it, so that two hubs on one machine do not sign each other out. */
function cookieName(request: IncomingMessage): string {
  return `hubbub_${request.socket.localPort}`;
}

function setCookie(request: IncomingMessage, response: ServerResponse, value: string, lifeMs: number): void {
  const secure = request.headers.origin?.startsWith('https:') ? '; Secure' : '';
  response.setHeader(
    'set-cookie',
    `${cookieName(request)}=${value}; Path=/; Max-Age=${lifeMs / SECOND_MS}; HttpOnly; SameSite=Strict${secure}`,
  );
}
