// An OAuth provider with the device flow, at Microsoft's paths. Each refresh token works once.
import { randomUUID } from 'node:crypto';
import { json, serve } from '../support/serve.ts';

export const CLIENT_ID = '11111111-2222-3333-4444-555555555555';

export class FakeOAuth {
  url = '';
  /** Whose its tokens are. */
  user = '';
  renewals = 0;
  down = false;
  /** What the person does with the code, after the first look. */
  person: 'agrees' | 'declines' = 'agrees';
  /** The scope that the device flow last asked for. */
  scope = '';
  readonly accessTokens = new Set<string>();
  readonly refreshTokens = new Set<string>();
  readonly #looks = new Map<string, number>();
  close = async (): Promise<unknown> => undefined;

  static async start() {
    const fake = new FakeOAuth();
    const { url, close } = await serve((request, response, body) =>
      json(response, ...fake.#answer(request.url ?? '', Object.fromEntries(new URLSearchParams(String(body))))),
    );
    return Object.assign(fake, { url, close });
  }

  get tokenUrl() {
    return `${this.url}/oauth2/v2.0/token`;
  }

  get deviceUrl() {
    return `${this.url}/oauth2/v2.0/devicecode`;
  }

  /** The tokens of somebody who has just signed in. */
  issue() {
    const tokens = { access_token: `access-${randomUUID()}`, refresh_token: `refresh-${randomUUID()}` };
    this.accessTokens.add(tokens.access_token);
    this.refreshTokens.add(tokens.refresh_token);
    return { ...tokens, token_type: 'Bearer', expires_in: 3600 };
  }

  #answer(path: string, form: Record<string, string>): [number, unknown] {
    if (this.down) return [503, { error: 'temporarily_unavailable' }];
    // Dovecot asks here whose a token is.
    if (path === '/introspect') return [200, { active: this.accessTokens.has(form.token ?? ''), email: this.user }];
    if (form.client_id !== CLIENT_ID)
      return [400, { error: 'unauthorized_client', error_description: 'The application was not found.' }];
    if (this.url + path === this.deviceUrl) {
      const code = randomUUID();
      this.#looks.set(code, 0);
      this.scope = form.scope ?? '';
      const shown = { user_code: 'ABCD-EFGH', verification_uri: `${this.url}/device` };
      return [200, { device_code: code, ...shown, expires_in: 900, interval: 0.01 }];
    }
    if (this.url + path !== this.tokenUrl) return [404, {}];
    if (form.grant_type === 'refresh_token') {
      if (!this.refreshTokens.delete(form.refresh_token ?? ''))
        return [400, { error: 'invalid_grant', error_description: 'The grant has expired.' }];
      this.renewals++;
      return [200, this.issue()];
    }
    const { device_code: code = '', grant_type: grant } = form;
    const looks = this.#looks.get(code);
    if (grant !== 'urn:ietf:params:oauth:grant-type:device_code' || looks === undefined)
      return [400, { error: 'bad_verification_code' }];
    this.#looks.set(code, looks + 1);
    if (looks === 0) return [400, { error: 'authorization_pending' }];
    this.#looks.delete(code);
    return this.person === 'agrees' ? [200, this.issue()] : [400, { error: 'authorization_declined' }];
  }
}
