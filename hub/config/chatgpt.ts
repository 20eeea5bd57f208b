// The owner's ChatGPT plan as a model provider. `hubbub setup chatgpt` writes these settings.
import { z } from 'zod';
import type { LoginSettings } from '../runtime/oauth/login.ts';
import type { Reader } from './reader.ts';
import { flag, text, urlWithoutLogin } from './values.ts';

export const PLAN_PROVIDER = 'chatgpt';
/** What a token is asked for, wherever the requests go. */
export const PLAN_RESOURCE = 'https://api.openai.com/v1';
export const SIGN_IN_AGAIN = 'Run "hubbub setup chatgpt".';

export interface Plan {
  login: LoginSettings;
  /** Where the renewed tokens are kept. A trial's hub has a folder of its own, and must not lose them in it. */
  dataDir: string;
  /** The owner has agreed to calls that they do not set off themselves. */
  background: boolean;
}

export interface ChatGptSettings {
  apiUrl: string;
  /** OpenAI's sign-in service. */
  issuer: string;
  tokenUrl: string;
  /** Names this installation to OpenAI. It and the client outlive a sign-out. */
  hostId?: string;
  clientId?: string;
  plan?: Plan;
}

const hostId = z.string().regex(/^(urn|did):\S+$/, 'It reads like urn:uuid:…. Remove it, and setup makes a new one.');

export function readChatGpt(read: Reader, dataDir: string): ChatGptSettings {
  const issuer = read.get('CHATGPT_AUTH_URL', urlWithoutLogin) ?? 'https://auth.openai.com';
  const tokenUrl = `${issuer}/api/accounts/oauth/token`;
  const id = read.get('CHATGPT_CLIENT_ID', text);
  const refreshToken = read.secret('CHATGPT_REFRESH_TOKEN');
  const background = read.get('CHATGPT_BACKGROUND', flag) ?? false;
  if (refreshToken) read.require(['CHATGPT_CLIENT_ID'], 'CHATGPT_REFRESH_TOKEN');
  const login = id &&
    refreshToken && { client: { tokenUrl, id }, refreshToken, resource: PLAN_RESOURCE, mend: SIGN_IN_AGAIN };
  return {
    apiUrl: read.get('CHATGPT_BASE_URL', urlWithoutLogin) ?? PLAN_RESOURCE,
    issuer,
    tokenUrl,
    hostId: read.get('CHATGPT_HOST_ID', hostId),
    clientId: id,
    plan: login ? { login, dataDir, background } : undefined,
  };
}
