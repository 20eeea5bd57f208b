// One request to a model provider, with the hub's key.
import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import type { Protocol, Provider } from '../config/models.ts';
import { errorCode } from '../runtime/errors.ts';
import { http } from '../runtime/node-http.ts';
import { VERSION } from '../runtime/package.ts';

export const PROTOCOL_PATHS: Record<Protocol, string> = {
  chat: '/chat/completions',
  responses: '/responses',
  messages: '/messages',
};

export function protocolAt(path: string): Protocol | undefined {
  return (['chat', 'responses', 'messages'] as const).find((protocol) => PROTOCOL_PATHS[protocol] === path);
}

/** The only headers that an agent gets to send to a provider. */
const PASSED_HEADERS = ['accept', 'anthropic-version', 'anthropic-beta'];

const GIVEN_UP = 'The request was given up.';

function credentialHeaders({ protocol, key, workspaceId }: Provider): Record<string, string> {
  const workspace = workspaceId ? { 'anthropic-workspace-id': workspaceId } : undefined;
  if (protocol === 'messages') return { 'x-api-key': key ?? '', 'anthropic-version': '2023-06-01', ...workspace };
  return key ? { authorization: `Bearer ${key}`, ...workspace } : {};
}

export interface ProviderRequest {
  path: string;
  /** Without one, it is a GET. */
  body?: Buffer | string;
  headers?: IncomingHttpHeaders;
  /** Any of them ends the request, and its response. */
  signals: AbortSignal[];
}

/** Resolves when the response's head has arrived. Redirects are not followed, so the key goes to one host only. */
export async function requestProvider(
  provider: Provider,
  { path, body, headers = {}, signals }: ProviderRequest,
): Promise<IncomingMessage> {
  const sent: OutgoingHttpHeaders = {
    ...credentialHeaders(provider),
    ...(body && { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) }),
    'user-agent': `hubbub/${VERSION}`,
  };
  for (const name of PASSED_HEADERS) if (headers[name]) sent[name] = headers[name];
  const request = provider.baseUrl.startsWith('https:') ? (await import('node:https')).request : http.request;
  return new Promise((resolve, reject) => {
    const send = (): void => {
      if (signals.some(({ aborted }) => aborted)) return reject(new Error(GIVEN_UP));
      let answered = false;
      const outgoing = request(
        provider.baseUrl + path,
        { method: body ? 'POST' : 'GET', headers: sent },
        (response) => {
          answered = true;
          resolve(response);
        },
      );
      // llama.cpp closes its connection after a stream without saying so, and the next request finds it dead.
      const stale = (error: Error): boolean =>
        !answered && outgoing.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(errorCode(error) ?? '');
      outgoing.on('error', (error) => (stale(error) ? send() : reject(error))).end(body);
      // Node's own `signal` option and `AbortSignal.any` would add a tenth to the time of a relayed request.
      // The socket of an answer that has just ended has no listener left, so an error on it would end the hub.
      const abort = (): unknown => outgoing.destroy(answered ? undefined : new Error(GIVEN_UP));
      for (const signal of signals) signal.addEventListener('abort', abort);
      outgoing.once('close', () => signals.forEach((signal) => signal.removeEventListener('abort', abort)));
    };
    send();
  });
}
