// Requests to the API server, all within the agents' namespace.
import { request as plainRequest, type IncomingMessage } from 'node:http';
import { request as secureRequest } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { z } from 'zod';
import type { KubernetesSettings } from '../../config/kubernetes.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import { oneLine, parseJson } from '../../runtime/text.ts';
import { Connection } from './connection.ts';

const REQUEST_MS = 30_000;
/** The first with which a program's input can be ended. */
const STREAM_PROTOCOL = 'v5.channel.k8s.io';

/** The cluster said no. Any other error means that it could not be asked. */
export class ApiRefusal extends Refusal {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** A handler that takes these answers for "nothing", and throws any other failure on. */
export function unlessStatus(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof ApiRefusal && statuses.includes(error.status))) throw error;
  };
}

export class Api {
  readonly namespace: string;
  readonly #connection: Connection;

  constructor(settings: KubernetesSettings) {
    this.namespace = settings.namespace;
    this.#connection = new Connection(settings);
  }

  /** `path` starts with a kind of resource, as in `pods/NAME`. */
  async request(method: 'GET' | 'POST' | 'DELETE', path: string, body?: object): Promise<unknown> {
    const endpoint = await this.#connection.endpoint();
    const content = body ? JSON.stringify(body) : '';
    const headers = {
      'content-type': 'application/json',
      'content-length': Buffer.byteLength(content),
      ...('token' in endpoint && { authorization: `Bearer ${endpoint.token}` }),
    };
    const options = { ...endpoint, method, headers, path: this.#whole(path), agent: false };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const send = 'token' in endpoint ? secureRequest : plainRequest;
      send({ ...options, signal: AbortSignal.timeout(REQUEST_MS) }, resolve)
        .on('error', (error) => reject(unreachable(describeError(error))))
        .end(content);
    });
    if ((response.statusCode ?? 500) >= 300) throw await this.#failure(response);
    return parseJson(await text(response));
  }

  /** Opens `pods/NAME/exec` or `attach`. `listen` gets the socket before its first message can come. */
  async stream<T>(path: string, listen: (socket: WebSocket) => T): Promise<T> {
    const endpoint = await this.#connection.endpoint();
    const [origin, options] =
      'token' in endpoint
        ? [
            `wss://${endpoint.host.includes(':') ? `[${endpoint.host}]` : endpoint.host}:${endpoint.port}`,
            { ca: endpoint.ca, headers: { authorization: `Bearer ${endpoint.token}` } },
          ]
        : ['ws://localhost', { createConnection: () => connect(endpoint.socketPath) }];
    const common = { handshakeTimeout: REQUEST_MS, perMessageDeflate: false };
    const socket = new WebSocket(origin + this.#whole(path), STREAM_PROTOCOL, { ...options, ...common });
    return new Promise((resolve, reject) => {
      socket.on('open', () => resolve(listen(socket)));
      socket.on('error', (error) => reject(unreachable(describeError(error))));
      socket.on('unexpected-response', (_, response) => {
        void this.#failure(response)
          .then(reject, reject)
          .finally(() => socket.terminate());
      });
    });
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  #whole(path: string): string {
    const root = path.startsWith('networkpolicies') ? '/apis/networking.k8s.io/v1' : '/api/v1';
    return `${root}/namespaces/${this.namespace}/${path}`;
  }

  async #failure(response: IncomingMessage): Promise<Error> {
    const { statusCode: status = 500 } = response;
    const body = await text(response);
    const stated = z.object({ message: z.string() }).safeParse(parseJson(body)).data?.message;
    const cause = oneLine(stated ?? (body.trim() || this.#connection.complaint || `status ${status}`), 400);
    if (status >= 500 || status === 429) return unreachable(cause);
    return new ApiRefusal(status, `The cluster refused (${cause}).${mendFor(status, cause)}`);
  }
}

function unreachable(cause: string): Error {
  return new Error(`the cluster does not answer (${cause})`);
}

function mendFor(status: number, cause: string): string {
  if (status === 401) return ' Renew the login in KUBECONFIG, and restart the hub.';
  if (/cannot \w+ resource/.test(cause)) return ' Check AGENT_NAMESPACE, and give the hub the Role of deploy/agents.';
  if (cause.startsWith('namespaces ')) return ' Run "kubectl apply -k deploy/agents", or set AGENT_NAMESPACE.';
  return '';
}
