import { hash, randomUUID } from 'node:crypto';
import { json } from '../support/serve.ts';
import type { FakeMcpServer } from './mcp-server.ts';

/** Makes the server its own authorization server, with PKCE and refresh tokens that work once. With `client` it registers no other. */
export function demandLogin(fake: FakeMcpServer, client?: { id: string; secret: string }) {
  const { origin } = new URL(fake.url);
  const state = { access: randomUUID() as string, refresh: '', challenge: '', renewals: 0, scope: '' };
  fake.intercept = (request, response, body) => {
    const { pathname, searchParams: query } = new URL(request.url!, origin);
    const answer = (status: number, value: object) => (json(response, status, value), true);
    if (pathname === '/about') return answer(200, { resource: fake.url, authorization_servers: [origin] });
    if (pathname === '/.well-known/oauth-authorization-server') {
      const endpoints = ['authorization', 'token', ...(client ? [] : ['registration'])].map((name) => [
        `${name}_endpoint`,
        `${origin}/${name}`,
      ]);
      return answer(200, {
        issuer: origin,
        ...Object.fromEntries(endpoints),
        response_types_supported: ['code'],
        code_challenge_methods_supported: ['S256'],
      });
    }
    if (pathname === '/registration') return answer(201, { ...JSON.parse(String(body)), client_id: 'registered' });
    if (pathname === '/authorization') {
      state.scope = query.get('scope') ?? '';
      state.challenge = query.get('code_challenge')!;
      return response
        .writeHead(302, { location: `${query.get('redirect_uri')}?code=granted&state=${query.get('state')}` })
        .end();
    }
    if (pathname === '/token') {
      if (client && request.headers.authorization !== `Basic ${btoa(`${client.id}:${client.secret}`)}`)
        return answer(401, { error: 'invalid_client' });
      const form = new URLSearchParams(String(body));
      const proven =
        form.get('code') === 'granted' &&
        hash('sha256', form.get('code_verifier') ?? '', 'base64url') === state.challenge;
      if (!proven && form.get('refresh_token') !== state.refresh) return answer(400, { error: 'invalid_grant' });
      Object.assign(state, { access: randomUUID(), refresh: randomUUID(), renewals: state.renewals + Number(!proven) });
      return answer(200, { token_type: 'Bearer', access_token: state.access, refresh_token: state.refresh });
    }
    if (request.headers.authorization === `Bearer ${state.access}`) {
      const [, needed] = /"name":"needs_(\w+)"/.exec(String(body)) ?? [];
      const challenge = { 'www-authenticate': `Bearer error="insufficient_scope", scope="${needed}"` };
      return needed && !state.scope.split(' ').includes(needed) && response.writeHead(403, challenge).end();
    }
    return response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${origin}/about"` }).end();
  };
  return state;
}
