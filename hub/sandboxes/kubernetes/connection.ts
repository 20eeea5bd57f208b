// The way to the API server. In a pod that is its service account. Elsewhere one `kubectl proxy` logs in, in whatever way
// the kubeconfig says, and serves the API on a socket that only the hub's user can open.
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { KubernetesSettings } from '../../config/kubernetes.ts';
import { findProgram, startChild, type Child } from '../../runtime/child.ts';
import { Refusal } from '../../runtime/errors.ts';
import { readLines } from '../../runtime/lines.ts';
import { oneLine } from '../../runtime/text.ts';

const ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';
const START_MS = 30_000;

export type Endpoint = { socketPath: string } | { host: string; port: number; ca: Buffer; token: string };

export class Connection {
  /** The last that kubectl complained of. It answers a failed request with no cause. */
  complaint = '';
  readonly #settings: KubernetesSettings;
  #endpoint?: Promise<Endpoint>;
  #proxy?: Child;

  constructor(settings: KubernetesSettings) {
    this.#settings = settings;
  }

  /** Ask for each request: the cluster replaces the token, and a proxy that has ended is started again. */
  async endpoint(): Promise<Endpoint> {
    const { ownCluster } = this.#settings;
    if (!ownCluster) return (this.#endpoint ??= this.#startProxy());
    const read = (name: string): Buffer => readFileSync(join(ACCOUNT_FOLDER, name));
    return { ...ownCluster, ca: read('ca.crt'), token: String(read('token')).trim() };
  }

  async close(): Promise<void> {
    // The proxy does not keep a command from ending, so something else must until it has gone.
    using _ = setTimeout(() => {}, START_MS);
    await this.#proxy?.stop();
  }

  #startProxy(): Promise<Endpoint> {
    const { kubectlEnv: env, kubeconfigs } = this.#settings;
    // Without any, kubectl would try localhost:8080.
    if (!kubeconfigs.some((path) => existsSync(path)))
      throw new Refusal(
        `There is no kubeconfig: KUBECONFIG names ${kubeconfigs.join(' and ')}. Set it to your cluster's.`,
      );
    if (!findProgram('kubectl', env.PATH ?? ''))
      throw new Refusal('Outside a cluster, the hub reaches one through kubectl. Install it, and put it in PATH.');
    const folder = mkdtempSync(join(tmpdir(), 'hubbub-kube-'));
    const socketPath = join(folder, 'api');
    const clear = (): void => rmSync(folder, { recursive: true, force: true });
    process.once('exit', clear);
    // By default it refuses to exec and to attach.
    const args = ['proxy', `--unix-socket=${socketPath}`, '--reject-paths=^$', '--append-server-path'];
    const proxy = (this.#proxy = startChild('kubectl', args, { env, unref: true }));
    const limit = setTimeout(() => void proxy.stop(), START_MS);
    readLines(proxy.stderr, 2000, (line) => (this.complaint = oneLine(line.replace(/^[EWI]\d{4} [^\]]*\] /, ''), 300)));
    return new Promise<Endpoint>((resolve, reject) => {
      proxy.stdout.once('data', () => resolve({ socketPath }));
      void proxy.exited.then(async (how) => {
        this.#endpoint = undefined;
        process.off('exit', clear);
        clear();
        // Its last words are read in the next turn of the event loop.
        await new Promise(setImmediate);
        reject(new Refusal(`kubectl cannot be used (${this.complaint || how}). Check KUBECONFIG.`));
      });
    }).finally(() => clearTimeout(limit));
  }
}
