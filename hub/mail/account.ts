// A mail account with its credentials, for the email channel and the `mail` server alike.
import type { MailAccountSettings } from '../config/mail.ts';
import { OAuthLogin, type LoginDeps } from '../runtime/oauth/login.ts';

export type Credential = { pass: string } | { accessToken: string };

export class MailAccount {
  readonly settings: MailAccountSettings;
  readonly #login: OAuthLogin | string;

  constructor(settings: MailAccountSettings, deps: LoginDeps) {
    const { login } = settings;
    this.settings = settings;
    this.#login = 'oauth' in login ? new OAuthLogin(login.oauth, deps) : login.password;
  }

  /** Runs `logIn`, and once more with a new access token if the server has turned the first down. */
  async withCredential<T>(
    logIn: (credential: Credential) => Promise<T>,
    isRejection: (error: unknown) => boolean,
  ): Promise<T> {
    const login = this.#login;
    if (typeof login === 'string') return logIn({ pass: login });
    const accessToken = await login.accessToken();
    try {
      return await logIn({ accessToken });
    } catch (error) {
      if (!isRejection(error)) throw error;
      login.reject(accessToken);
      return logIn({ accessToken: await login.accessToken() });
    }
  }

  /** What a server has turned down, and what to do about that. */
  get rejection(): { what: string; mend: string } {
    const { variable, login, username } = this.settings;
    return 'oauth' in login
      ? {
          what: `the login of ${username}`,
          mend: `Check that IMAP and Authenticated SMTP are on for that mailbox. ${login.oauth.mend}`,
        }
      : { what: `${variable}_USERNAME or ${variable}_PASSWORD`, mend: 'Many providers need an app password.' };
  }
}
