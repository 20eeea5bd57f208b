// Google's sign-in for a desktop client, and its CalDAV address in front of a real server.
import { hash, randomUUID } from 'node:crypto';
import type { Radicale } from '../support/radicale.ts';
import { json, serve } from '../support/serve.ts';

export const GOOGLE_CLIENT = { id: '1-abc.apps.googleusercontent.com', secret: 'GOCSPX-client-secret' };

export async function startGoogle(radicale: Radicale) {
  const codes = new Map<string, URLSearchParams>();
  const tokens = { access: new Set<string>(), refresh: new Set<string>() };
  const issue = (kind: Set<string>, token = randomUUID()) => kind.add(token) && token;

  function trade(form: URLSearchParams): [number, unknown] {
    if (form.get('client_id') !== GOOGLE_CLIENT.id || form.get('client_secret') !== GOOGLE_CLIENT.secret)
      return [401, { error: 'invalid_client' }];
    const access = () => ({ access_token: issue(tokens.access), expires_in: 3599 });
    if (form.get('grant_type') === 'refresh_token' && tokens.refresh.has(form.get('refresh_token')!))
      return [200, access()];
    const asked = codes.get(form.get('code') ?? '');
    codes.delete(form.get('code') ?? '');
    if (
      asked?.get('code_challenge') !== hash('sha256', form.get('code_verifier') ?? '', 'base64url') ||
      asked.get('redirect_uri') !== form.get('redirect_uri')
    )
      return [400, { error: 'invalid_grant', error_description: 'Token has been expired or revoked.' }];
    return [
      200,
      { ...access(), refresh_token: asked.get('access_type') === 'offline' ? issue(tokens.refresh) : undefined },
    ];
  }

  const server = await serve(async ({ url = '', method, headers }, response, body) => {
    const { pathname, searchParams: asked } = new URL(url, 'http://google');
    if (pathname === '/token') return json(response, ...trade(new URLSearchParams(String(body))));
    if (pathname === '/o/oauth2/v2/auth') {
      const back = asked.get('redirect_uri') ?? '';
      const scope = asked.get('scope') === 'https://www.googleapis.com/auth/calendar';
      if (!scope || !back.startsWith('http://127.0.0.1:')) return json(response, 400, { error: 'invalid_request' });
      const code = `4/${randomUUID()}`;
      codes.set(code, asked);
      const answer = new URLSearchParams({ state: asked.get('state') ?? '', code });
      return response.writeHead(302, { location: `${back}/?${answer.toString()}` }).end();
    }
    if (!tokens.access.has(headers.authorization?.replace('Bearer ', '') ?? '')) return json(response, 401, {});
    if (!pathname.startsWith('/caldav/v2/') || headers['if-none-match']) return json(response, 400, {});
    const answer = await fetch(radicale.url + pathname.replace(/^\/caldav\/v2|user$/g, ''), {
      method,
      body: body.length > 0 ? String(body) : undefined,
      headers: {
        authorization: radicale.authorization,
        depth: String(headers.depth ?? 0),
        'x-script-name': '/caldav/v2',
        ...(headers['if-match'] && { 'if-match': headers['if-match'] }),
      },
    });
    const etag = answer.headers.get('etag');
    response.writeHead(answer.status, etag ? { etag } : {}).end(await answer.text());
  });
  return { ...server, tokens };
}
