// Requests to a provider's OAuth endpoints, as the owner's own client. "It refused" and "it is unreachable" stay apart.
import { z } from 'zod';
import { SECOND_MS } from '../clock.ts';
import { describeError, Refusal } from '../errors.ts';
import { readAnswer } from '../fetched.ts';
import { oneLine, parseJson } from '../text.ts';

const REQUEST_MS = 30 * SECOND_MS;

export interface OAuthClient {
  tokenUrl: string;
  id: string;
  secret?: string;
}

/** The provider has said no. `code` is its `error`, such as `invalid_grant`. */
export class OAuthRefusal extends Refusal {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

const tokenAnswer = z
  .object({
    access_token: z.string(),
    refresh_token: z.string().optional(),
    expires_in: z.coerce.number().catch(3600),
    id_token: z.string().optional(),
    scope: z.string().optional().catch(undefined),
  })
  .transform((answer) => ({
    accessToken: answer.access_token,
    refreshToken: answer.refresh_token,
    idToken: answer.id_token,
    scope: answer.scope,
    lastsMs: answer.expires_in * SECOND_MS,
  }));
export type Tokens = z.infer<typeof tokenAnswer>;

const errorAnswer = z.union([
  z.object({ error: z.string(), error_description: z.string().optional() }),
  // OpenAI also answers in the form of its API.
  z
    .object({ error: z.object({ code: z.string(), message: z.string() }) })
    .transform(({ error }) => ({ error: error.code, error_description: error.message })),
]);

/** Trades a grant, such as `{ grant_type: 'authorization_code', code, … }`, for tokens. */
export function requestTokens(client: OAuthClient, grant: Record<string, string>): Promise<Tokens> {
  const secret: Record<string, string> = client.secret ? { client_secret: client.secret } : {};
  return postForm(client.tokenUrl, { client_id: client.id, ...secret, ...grant }, tokenAnswer);
}

/** Throws an `OAuthRefusal` where trying again cannot help. */
export async function postForm<T>(url: string, form: Record<string, string>, answer: z.ZodType<T>): Promise<T> {
  const { host } = new URL(url);
  const response = await fetch(url, {
    method: 'POST',
    body: new URLSearchParams(form),
    // A redirect would carry the form, with its secrets, to another address.
    redirect: 'error',
    signal: AbortSignal.timeout(REQUEST_MS),
  }).catch((error: unknown) => {
    throw new Error(`${host} cannot be reached (${describeError(error)})`);
  });
  const body = parseJson(await readAnswer(response));
  const expected = answer.safeParse(body);
  if (response.ok && expected.success) return expected.data;
  const refusal = response.status < 500 && response.status !== 429 ? errorAnswer.safeParse(body).data : undefined;
  if (!refusal) throw new Error(`${host} gave no usable answer (status ${response.status})`);
  throw new OAuthRefusal(refusal.error, `${host} said: ${oneLine(refusal.error_description ?? refusal.error, 300)}`);
}
