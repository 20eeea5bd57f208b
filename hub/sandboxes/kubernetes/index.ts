// Containers as pods of one namespace. All passes through the API server, so the hub may be outside the cluster.
import { Readable } from 'node:stream';
import { WORKSPACE_FOLDER } from '../../../agent/contract.ts';
import { NO_OWN_IMAGE, type Runtime } from '../../config/images.ts';
import type { Settings } from '../../config/settings.ts';
import { MINUTE_MS } from '../../runtime/clock.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { readLines } from '../../runtime/lines.ts';
import type { Log } from '../../runtime/log.ts';
import type { Container, Driver, Plan } from '../containers/driver.ts';
import { hubIdOf } from '../containers/hub-id.ts';
import { Api } from './api.ts';
import { Claims } from './claims.ts';
import { runInPod } from './container.ts';
import { entrypointOf } from './entrypoint.ts';
import { Manifests } from './manifests.ts';
import { OpenNetwork, Pods } from './pods.ts';
import { gapIn, policiesSchema } from './policies.ts';

/** The probe is the first pod, and no turn's deadline bounds it. */
const FIRST_PULL_MS = 10 * MINUTE_MS;
const MEND =
  'See "The network" in docs/kubernetes.md, or set AGENT_NETWORK=internet to accept that. Then restart the hub.';
/** A file that its owner cannot read would fail every backup. To tar, 1 means only that a file changed meanwhile. */
const EXPORT = `cd ${WORKSPACE_FOLDER} || exit
find . \\( -type d ! -perm -u+rx -o -type f ! -perm -u+r \\) -exec chmod u+rX {} \\; 2>/dev/null
tar -cf - . || [ $? = 1 ]`;

export class KubernetesDriver implements Driver {
  readonly #settings: Settings;
  readonly #log: Log;
  readonly #api: Api;
  readonly #manifests: Manifests;
  readonly #claims: Claims;
  readonly #pods: Pods;
  readonly #closing = new AbortController();
  readonly #starting = new Set<Promise<unknown>>();
  #probing?: Promise<void>;
  /** It is found once, so that no turn sees it change. Later pods try their own network. */
  #network?: { gap?: string };
  /** Why the last pod did not start. */
  #trouble?: string;

  constructor(settings: Settings, log: Log) {
    this.#settings = settings;
    this.#log = log;
    this.#api = new Api(settings.containers.kubernetes);
    this.#manifests = new Manifests(hubIdOf(settings.hub.dataDir), settings.containers);
    this.#claims = new Claims(this.#api, this.#manifests);
    this.#pods = new Pods(this.#api, this.#manifests);
  }

  get hasOpenNetwork(): boolean {
    return this.#network?.gap !== undefined;
  }

  async image(runtime: Runtime): Promise<string> {
    const name = this.#settings.containers.images[runtime];
    if (!name) throw new Refusal(NO_OWN_IMAGE);
    return name;
  }

  async probe(onProgress?: (text: string) => void): Promise<void> {
    if (this.#network) return;
    onProgress?.('Trying the cluster with a first pod');
    await (this.#probing ??= this.#noting(this.#probe()).finally(() => (this.#probing = undefined)));
  }

  async run(plan: Plan, signal?: AbortSignal): Promise<Container> {
    // Once the network has been found closed, the hub counts on that, whatever the owner would accept.
    const accepted = this.#settings.agents.network === 'internet' && (!this.#network || this.hasOpenNetwork);
    const probe = plan.shell && !accepted;
    const start = async (): Promise<Container> => {
      const gap = probe && (await this.#gapInPolicies());
      if (gap) throw new OpenNetwork(gap);
      const patienceMs = this.#patienceMs();
      const stopped = AbortSignal.any([this.#closing.signal, ...(signal ? [signal] : [])]);
      await this.#claims.ensure(plan.groupId, AbortSignal.any([stopped, AbortSignal.timeout(patienceMs)]));
      const patience = { scheduleMs: patienceMs, startMs: patienceMs, signal: stopped };
      const pod = await this.#pods.start({ ...plan, probe }, patience);
      const command = plan.entrypoint ?? entrypointOf(plan.runtime);
      const { memoryBytes } = this.#settings.containers;
      return runInPod(this.#api, this.#pods, { pod, command, whole: plan.role === 'files', memoryBytes });
    };
    const started = start().catch((error: unknown) => {
      if (!(error instanceof OpenNetwork)) throw error;
      throw new Refusal(`No shell was started, since it would have an open network: ${error.message}. ${MEND}`);
    });
    return this.#noting(started, signal);
  }

  async exportWorkspace(groupId: string, planning: () => Promise<Plan>): Promise<Readable | undefined> {
    if (!(await this.#claims.hasVolume(groupId))) return;
    const run = async (): Promise<Container> =>
      this.run({ ...(await planning()), entrypoint: ['bash', '--norc', '-c', EXPORT] });
    async function* archive(): AsyncGenerator<Buffer> {
      const container = await run();
      try {
        let complaint = '';
        readLines(container.stderr, 200, (line) => (complaint ||= ` (${line})`));
        yield* container.stdout;
        const how = await container.exited;
        if (how !== 'exit code 0')
          throw new Refusal(`Packing the workspace of ${groupId} ended with ${how}${complaint}.`);
      } finally {
        await container.stop();
      }
    }
    return Readable.from(archive(), { objectMode: false });
  }

  removeWorkspace(groupId: string): Promise<void> {
    return this.#claims.remove(groupId);
  }

  async removeLeftovers(): Promise<void> {
    for (const kind of ['pods', 'secrets']) await this.#api.request('DELETE', `${kind}?${this.#manifests.selector}`);
  }

  async removeVolumes(): Promise<void> {
    await this.#claims.removeAll();
    await this.#api.close();
  }

  health(): Health {
    const said = (state: Health['state'], detail: string): Health => ({
      name: 'sandbox',
      state,
      detail: `kubernetes, in ${this.#api.namespace}: ${detail}`,
    });
    if (this.#trouble) return said('down', this.#trouble);
    if (!this.#network) return said('starting', 'trying the cluster with a first pod');
    const { gap } = this.#network;
    if (!gap) return said('ok', 'a pod for each group, with a closed network');
    if (this.#settings.agents.network === 'internet')
      return said('degraded', `a shell can go round the hub's proxy, also into the cluster: ${gap}.`);
    return said('degraded', `agents have no shell, since their network is open: ${gap}. ${MEND}`);
  }

  async check(): Promise<Health> {
    await this.probe().catch(() => {});
    return this.health();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#starting);
    await this.#api.close();
  }

  async #probe(): Promise<void> {
    let gap = await this.#gapInPolicies();
    const { runtime } = this.#settings.containers;
    const image = await this.image(runtime);
    const patience = { scheduleMs: this.#patienceMs(), startMs: FIRST_PULL_MS, signal: this.#closing.signal };
    try {
      const plan = { role: 'probe' as const, groupId: 'hub', runtime, image, volumes: [], probe: !gap };
      await this.#pods.remove(await this.#pods.start(plan, patience));
    } catch (error) {
      if (!(error instanceof OpenNetwork)) throw error;
      gap = error.message;
    }
    this.#network = { gap };
    this.#trouble = undefined;
    this.#log[gap ? 'warn' : 'info']('system', `Agents run on ${this.health().detail}`);
  }

  async #gapInPolicies(): Promise<string | undefined> {
    return gapIn(policiesSchema.parse(await this.#api.request('GET', 'networkpolicies')));
  }

  /** The harness gives up after AGENT_STARTUP_TIMEOUT, and knows no cause. So the hub gives up on a pod sooner. */
  #patienceMs(): number {
    return Math.round(this.#settings.agents.startupTimeoutMs * 0.75);
  }

  /** Keeps a start's failure for `health`, and has `close` wait until the start has cleared up. */
  async #noting<T>(start: Promise<T>, signal?: AbortSignal): Promise<T> {
    this.#starting.add(start);
    try {
      const started = await start;
      this.#trouble = undefined;
      return started;
    } catch (error) {
      if (!signal?.aborted) this.#trouble = describeError(error);
      throw error;
    } finally {
      this.#starting.delete(start);
    }
  }
}
