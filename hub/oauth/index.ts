// The hub as the OAuth server of its own `/mcp`, for clients that sign in and cannot be given a token.
import { assets, PAGE_HEADERS } from '../dashboard/assets.ts';
import { sendJson, type Route } from '../runtime/http.ts';
import { router, type Handler } from '../runtime/router.ts';
import { Consent, type ConsentDeps } from './consent.ts';
import { createProvider, SCOPES } from './provider.ts';
import { Records, type RecordDeps } from './records.ts';

export async function oauthServer(publicUrl: string, deps: RecordDeps & ConsentDeps): Promise<Route> {
  const records = new Records(deps);
  const provider = await createProvider(publicUrl, records, deps);
  const consent = new Consent(provider, records, deps);
  const [files, protocol, own] = [assets(), provider.callback(), new URL(publicUrl)];

  const resource: Handler = (_request, response, _path, { server }) =>
    sendJson(response, 200, {
      resource: `${publicUrl}/mcp${server ? `/${server}` : ''}`,
      resource_name: 'Hubbub',
      authorization_servers: [publicUrl],
      scopes_supported: SCOPES,
      bearer_methods_supported: ['header'],
    });
  const page =
    (route: Route): Route =>
    (request, response, path) =>
      route(request, response.setHeaders(PAGE_HEADERS), path);
  const route = router(
    {
      'GET /.well-known/oauth-protected-resource': resource,
      'GET /.well-known/oauth-protected-resource/mcp/:server?': resource,
      'GET /oauth/consent/:id': page((request, response) => files(request, response, '/assets/consent.html')),
      'GET /oauth/consent/:id/request': page((request, response) => consent.describe(request, response)),
      'POST /oauth/consent/:id/request': page((request, response) => consent.answer(request, response)),
    },
    (request, response) => protocol(request, response),
  );
  return (request, response, path) => {
    // The provider builds its addresses from these. They are the setting's, whatever a proxy or a client has sent.
    Object.assign(request.headers, { 'x-forwarded-host': own.host, 'x-forwarded-proto': own.protocol.slice(0, -1) });
    Object.assign(request, { baseUrl: own.pathname.replace(/\/$/, '') });
    return route(request, response, path);
  };
}
