// oidc-provider, cut down to what MCP asks for: the code flow with PKCE, for the hub's own endpoint.
import { generateKeyPair } from 'node:crypto';
import { promisify } from 'node:util';
import { errors, Provider, type ClientMetadata } from 'oidc-provider';
import type { Tokens } from '../access/tokens.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import { ClientDocuments, MAX_DOCUMENT_BYTES, type DocumentDeps } from './documents.ts';
import type { Records } from './records.ts';
import { SIGN_IN_LIFE_MS } from './sign-ins.ts';

/** Every grant has these. What it may do is the owner's choice of tools, which no scope widens. */
export const SCOPES = ['mcp', 'offline_access'];
const GRANT_TYPES = ['authorization_code', 'refresh_token'];

const UNREAD = 'scope contacts client_uri logo_uri policy_uri tos_uri id_token_signed_response_alg'.split(' ');

const seconds = (ms: number): number => ms / SECOND_MS;

/** The one server that a resource names, `''` for the whole endpoint, and `undefined` if it is not this hub's. */
export function serverOf(resource: string, publicUrl: string): string | undefined {
  const [asked, own] = [URL.parse(resource)?.href.replace(/\/$/, '') ?? '', new URL(`${publicUrl}/mcp`).href];
  if (asked === own || `${asked}/mcp` === own) return '';
  return asked.startsWith(own) ? /^\/([\w-]+)$/.exec(asked.slice(own.length))?.[1] : undefined;
}

/** A client describes itself to all servers alike. What this one lacks is left out, and is no reason to refuse it. */
function fitToHub(client: ClientMetadata): void {
  for (const [name, value] of Object.entries(client))
    if (value === null || value === '' || UNREAD.includes(name)) delete client[name];
  if (Array.isArray(client.response_types) && client.response_types.includes('code')) client.response_types = ['code'];
  if (Array.isArray(client.grant_types))
    client.grant_types = client.grant_types.filter((type) => GRANT_TYPES.includes(type));
  // These are MCP's rules for redirects: HTTPS, an app's own scheme, or this computer at any port.
  client.application_type = 'native';
}

export async function createProvider(
  publicUrl: string,
  records: Records,
  deps: DocumentDeps & { tokens: Tokens },
): Promise<Provider> {
  const documents = new ClientDocuments(deps);
  // The provider does not start without a key. It signs nothing, since no ID token is issued.
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  const provider = new Provider(publicUrl, {
    adapter: (kind) => records.adapter(kind),
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    routes: {
      authorization: '/oauth/authorize',
      token: '/oauth/token',
      registration: '/oauth/register',
      revocation: '/oauth/revoke',
      jwks: '/oauth/jwks',
    },
    features: {
      clientIdMetadataDocument: { enabled: true, ack: 'draft-03' },
      registration: { enabled: true, issueRegistrationAccessToken: false },
      revocation: { enabled: true, allowedPolicy: (_context, client, token) => token.clientId === client.clientId },
      resourceIndicators: {
        defaultResource: () => `${publicUrl}/mcp`,
        useGrantedResource: () => true,
        getResourceServerInfo(_context, resource) {
          if (serverOf(resource, publicUrl) === undefined)
            throw new errors.InvalidTarget(`the resource must be ${publicUrl}/mcp`);
          return { scope: SCOPES.join(' '), accessTokenFormat: 'opaque' };
        },
      },
      devInteractions: { enabled: false },
      dPoP: { enabled: false },
      pushedAuthorizationRequests: { enabled: false },
      rpInitiatedLogout: { enabled: false },
      userinfo: { enabled: false },
    },
    responseTypes: ['code'],
    pkce: { required: () => true },
    scopes: SCOPES,
    extraParams: {
      scope({ oidc: { params } }) {
        if (params) params.scope = SCOPES.join(' ');
      },
    },
    clientAuthMethods: ['none', 'client_secret_basic', 'client_secret_post', 'private_key_jwt'],
    clientDefaults: { grant_types: GRANT_TYPES },
    extraClientMetadata: {
      properties: ['software_id'],
      validator: (_context, _key, _value, client) => fitToHub(client),
    },
    clientBasedCORS: () => false,
    sectorIdentifierUriValidate: () => false,
    fetch(input) {
      const url = new URL(input instanceof Request ? input.url : input);
      const clientId = Provider.ctx?.oidc.client?.clientId ?? url.href;
      return documents.fetch(url, { granted: deps.tokens.list().some(({ client }) => client === clientId) });
    },
    fetchResponseBodyLimits: { 'client_id metadata document': MAX_DOCUMENT_BYTES },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    interactions: { url: (_context, { uid }) => `${publicUrl}/oauth/consent/${uid}` },
    expiresWithSession: () => false,
    issueRefreshToken: (_context, client) => client.grantTypeAllowed('refresh_token'),
    rotateRefreshToken: true,
    revokeGrantPolicy: () => true,
    ttl: {
      Interaction: seconds(SIGN_IN_LIFE_MS),
      Session: seconds(MINUTE_MS),
      AccessToken: seconds(HOUR_MS),
      RefreshToken: seconds(90 * DAY_MS),
      // It lasts until it is revoked.
      Grant: seconds(36_500 * DAY_MS),
    },
    renderError(context, { error, error_description: description = error }) {
      context.type = 'text/plain';
      context.set('x-content-type-options', 'nosniff');
      const more = description.includes('fetch failed') ? " The hub's log says why." : '';
      context.body = `This sign-in cannot go on: ${description}.${more} Start again in the app that you are connecting.\n`;
    },
  });
  provider.proxy = true;
  provider.use(async (context, next) => {
    await next();
    // The provider would offer `openid` too.
    if (context.oidc?.route === 'discovery') Object.assign(context.body ?? {}, { scopes_supported: SCOPES });
  });
  provider.on('server_error', (_context, error) =>
    deps.log.error('system', `A sign-in failed: ${describeError(error)}`),
  );
  return provider;
}
