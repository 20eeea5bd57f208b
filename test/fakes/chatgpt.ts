// OpenAI's sign-in for open-source apps, and its API as a plan has it, in front of the scripted model.
import { hash, randomUUID } from 'node:crypto';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { onTestFinished } from 'vitest';
import { json, serve } from '../support/serve.ts';
import { MODEL_KEY, type FakeModel } from './model.ts';

const RESOURCE = 'https://api.openai.com/v1';
const SCOPE = 'openid profile email offline_access resource.invoke chatgpt.tokens.use.direct';
const UNSUPPORTED = `background conversation max_output_tokens max_tool_calls metadata moderation multi_agent prompt
  prompt_cache_retention safety_identifier temperature top_logprobs top_p truncation user previous_response_id`.split(
  /\s+/,
);
const LIMIT = { code: 'subscription_sharing_usage_limit_exceeded', message: 'The usage limit has been reached' };

function unsupported(body: any): string | undefined {
  if (body.store !== false || body.stream !== true) return 'store, stream';
  if (!Array.isArray(body.input) || body.input.some((item: any) => item.role === 'system')) return 'input';
  if (body.input.some((item: any) => item.type === 'function_call' && !item.namespace)) return 'input.namespace';
  if (body.tools?.some((tool: any) => tool.type !== 'namespace' || !tool.description || !tool.tools.length))
    return 'tools';
  return UNSUPPORTED.find((field) => field in body);
}

export async function startChatGpt(model: FakeModel) {
  const [own, other] = await Promise.all([generateKeyPair('ES256'), generateKeyPair('ES256')]);
  const codes = new Map<string, { asked: URLSearchParams; client: string }>();
  const spent = new Set<string>();
  const state = {
    /** The host of each client. */
    clients: new Map<string, string>(),
    access: new Set<string>(),
    /** The client of each refresh token that still works. */
    refresh: new Map<string, string>(),
    renewals: 0,
    fault: undefined as 'declines' | 'forged' | 'other-nonce' | 'limit' | 'limit-in-stream' | undefined,
  };
  const issue = (client: string) => {
    const [access_token, refresh_token] = [`at-${randomUUID()}`, `rt-${randomUUID()}`];
    state.access.add(access_token);
    state.refresh.set(refresh_token, client);
    return {
      access_token,
      refresh_token,
      expires_in: 3600,
      scope: state.fault === 'declines' ? 'openid email' : SCOPE,
    };
  };

  function authorize(asked: URLSearchParams): string | undefined {
    const [id, host] = [asked.get('client_id') ?? '', asked.get('ext_agent_host_id') ?? ''];
    const registers = id === 'dynamic_agent_client';
    const fits =
      (registers
        ? asked.get('agent_name_hint') === 'Hubbub'
        : state.clients.get(id) === host && !asked.has('agent_name_hint')) &&
      /^urn:uuid:[\da-f-]{36}$/.test(host) &&
      /^http:\/\/127\.0\.0\.1:\d+\/auth\/callback$/.test(asked.get('redirect_uri') ?? '') &&
      ['response_type', 'scope', 'resource', 'code_challenge_method'].map((name) => asked.get(name)).join() ===
        ['code', SCOPE, RESOURCE, 'S256'].join() &&
      asked.has('nonce');
    if (!fits) return undefined;
    const [code, client] = [randomUUID(), registers ? `oaiapp_${randomUUID()}` : id];
    state.clients.set(client, host);
    codes.set(code, { asked, client });
    const answer = new URLSearchParams({
      code,
      state: asked.get('state')!,
      scope: SCOPE,
      ...(registers && { client_id: client }),
    });
    return `${asked.get('redirect_uri')}?${answer.toString()}`;
  }

  async function trade(form: Record<string, string>): Promise<[number, unknown]> {
    const { client_id: id = '', refresh_token: token = '', code = '' } = form;
    if (!state.clients.has(id)) return [401, { error: 'invalid_client' }];
    if (form.resource !== RESOURCE || form.scope || form.client_secret) return [400, { error: 'invalid_request' }];
    if (form.grant_type === 'refresh_token') {
      // A token that comes twice ends the login.
      if (spent.has(token)) state.refresh.clear();
      if (state.refresh.get(token) !== id)
        return [401, { error: { code: 'refresh_token_invalidated', message: 'Your session has ended.' } }];
      state.refresh.delete(token);
      spent.add(token);
      state.renewals++;
      return [200, issue(id)];
    }
    const { asked, client } = codes.get(code) ?? {};
    codes.delete(code);
    const proven = asked?.get('code_challenge') === hash('sha256', form.code_verifier ?? '', 'base64url');
    if (!proven || client !== id || asked.get('redirect_uri') !== form.redirect_uri)
      return [400, { error: 'invalid_grant' }];
    const nonce = state.fault === 'other-nonce' ? 'other' : asked.get('nonce');
    const id_token = await new SignJWT({ iss: server.url, aud: id, sub: 'user-1', email: 'me@example.com', nonce })
      .setProtectedHeader({ alg: 'ES256' })
      .setExpirationTime('1h')
      .sign((state.fault === 'forged' ? other : own).privateKey);
    return [200, { ...issue(id), id_token }];
  }

  const server: Awaited<ReturnType<typeof serve>> = await serve(async ({ url = '', headers }, response, raw) => {
    const { pathname, searchParams } = new URL(url, 'http://openai');
    const form = Object.fromEntries(new URLSearchParams(String(raw)));
    const refuse = (status: number, code: string, message: string) =>
      json(response, status, { error: { code: `subscription_sharing_${code}`, message } });
    if (pathname === '/.well-known/jwks.json') return json(response, 200, { keys: [await exportJWK(own.publicKey)] });
    if (pathname === '/api/accounts/oauth/token') return json(response, ...(await trade(form)));
    if (pathname === '/api/accounts/oauth/revoke') {
      if (state.refresh.get(form.token!) === form.client_id) state.refresh.delete(form.token!);
      return response.end();
    }
    if (pathname === '/api/accounts/authorize') {
      const location = authorize(searchParams);
      return location ? response.writeHead(302, { location }).end() : json(response, 400, { error: 'invalid_request' });
    }
    if (!state.access.has(headers.authorization?.replace('Bearer ', '') ?? ''))
      return json(response, 401, { detail: 'Unauthorized' });
    if (pathname === '/v1/models') {
      const models = Object.entries({ 'gpt-hidden': 'hide', 'gpt-5.5': 'list', 'gpt-5.5-mini': 'list' });
      return json(response, 200, { models: models.map(([slug, visibility]) => ({ slug, visibility })) });
    }
    if (pathname !== '/v1/responses') return refuse(403, 'route_not_supported', 'This route is not supported');
    const body = JSON.parse(String(raw));
    const param = unsupported(body);
    if (param) return refuse(400, 'unsupported_capability', `Unsupported: ${param}`);
    if (state.fault === 'limit') return json(response, 429, { error: LIMIT });
    if (state.fault === 'limit-in-stream')
      return response.end(`data: ${JSON.stringify({ type: 'response.failed', response: { error: LIMIT } })}\n\n`);
    const answer = await fetch(model.url + pathname, {
      method: 'POST',
      headers: { authorization: `Bearer ${MODEL_KEY}` },
      body: JSON.stringify({
        ...body,
        tools: body.tools?.flatMap((each: any) => (each.name === 'mcp__hub' ? each : each.tools)),
      }),
    });
    const named = `"type":"function_call","namespace":"${body.tools?.[0].name}"`;
    // The real stream has no content type either.
    response
      .writeHead(answer.status)
      .end((await answer.text()).replace(/"type":"function_call"(?!,"namespace")/g, named));
  });
  onTestFinished(() => server.close().then(() => {}));

  const env = { CHATGPT_AUTH_URL: server.url, CHATGPT_BASE_URL: server.url };
  /** The settings of someone who has signed in before. */
  const signedIn = () => {
    state.clients.set('oaiapp_1', '');
    const { refresh_token } = issue('oaiapp_1');
    return { ...env, MODEL: 'chatgpt/gpt-5.5', CHATGPT_CLIENT_ID: 'oaiapp_1', CHATGPT_REFRESH_TOKEN: refresh_token };
  };
  return Object.assign(state, { env, signedIn });
}
