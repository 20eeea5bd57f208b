// OAuth's code flow with PKCE. The browser comes back to a port of this command's, or from another machine the owner
// pastes the address at which it ended.
import { hash, randomBytes } from 'node:crypto';
import { describeError } from '../../hub/runtime/errors.ts';
import { listen } from '../../hub/runtime/http.ts';
import { createLog, Secrets } from '../../hub/runtime/log.ts';
import { requestTokens, type OAuthClient } from '../../hub/runtime/oauth/tokens.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import type { Interview } from './interview.ts';

/** What the browser came back with, and the grant to trade for tokens. A string says why there is none. */
export async function authorizeInBrowser(
  interview: Interview,
  pageUrl: string,
  parameters: Record<string, string>,
  redirectPath = '',
): Promise<{ answer: URLSearchParams; grant: Record<string, string> } | string> {
  const [state, verifier] = [randomBytes(16).toString('base64url'), randomBytes(32).toString('base64url')];
  const answerIn = (address: string): URLSearchParams | undefined => {
    const answer = new URLSearchParams(address.replace(/^[^?]*\?|#.*/g, ''));
    return answer.get('state') === state ? answer : undefined;
  };
  let arrived: URLSearchParams | undefined;
  const listener = await listen(
    { host: '127.0.0.1', port: 0 },
    (request, response) => {
      const answer = answerIn(request.url ?? '');
      arrived ??= answer;
      response
        .writeHead(answer ? 200 : 404, { 'content-type': 'text/plain' })
        .end(answer && 'Go back to the terminal, and press Enter.\n');
    },
    createLog({ level: 'error', format: 'text', contentLimit: 0 }, new Secrets(), process.stderr),
  );
  const redirect = { redirect_uri: `http://127.0.0.1:${listener.port}${redirectPath}` };
  const challenge = { code_challenge: hash('sha256', verifier, 'base64url'), code_challenge_method: 'S256' };
  const query = { response_type: 'code', state, ...redirect, ...challenge, ...parameters };
  interview.say('info', `Open this in a browser, on any machine:\n${pageUrl}?${new URLSearchParams(query).toString()}`);
  const message = 'Agree there, and press Enter. If the browser ends on a page that does not load, paste its address';
  const typed = await interview
    .ask({ message, suggestion: 'done' }, (answer) =>
      (arrived ?? answerIn(answer)) ? undefined : 'This sign-in has not come back yet. Paste the whole address.',
    )
    .finally(() => listener.close());

  const answer = arrived ?? answerIn(typed);
  const code = answer?.get('code');
  if (!answer || !code) return `The sign-in was refused (${oneLine(answer?.get('error') ?? 'no code', 100)}).`;
  return { answer, grant: { grant_type: 'authorization_code', code, code_verifier: verifier, ...redirect } };
}

/** A string says why there is no login. */
export async function signInWithBrowser(
  interview: Interview,
  client: OAuthClient,
  pageUrl: string,
  parameters: Record<string, string>,
): Promise<{ refreshToken: string } | string> {
  const back = await authorizeInBrowser(interview, pageUrl, { client_id: client.id, ...parameters });
  if (typeof back === 'string') return back;
  try {
    const { refreshToken } = await requestTokens(client, back.grant);
    return refreshToken ? { refreshToken } : 'The sign-in gave no lasting login. Sign in again.';
  } catch (error) {
    return `The sign-in failed: ${describeError(error)}`;
  }
}
