// One running agent. It has one token, and so serves one turn at a time.
import { PROTOCOL_VERSION } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { HOME_FOLDER, MCP_NAME, WORKSPACE_FOLDER } from '../../../agent/contract.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { Refusal } from '../../runtime/errors.ts';
import type { Log } from '../../runtime/log.ts';
import { VERSION } from '../../runtime/package.ts';
import { watchOutput } from '../../sandboxes/output.ts';
import type { AgentSession } from '../../sessions/session.ts';
import type { Started } from '../agents/contract.ts';
import type { Exposure } from '../agents/exposure.ts';
import type { Agent, Launch } from '../agents/index.ts';
import { Connection } from './connection.ts';
import { Copies } from './copies.ts';

const offered = z.unknown().optional().transform(Boolean);
const flags = <Name extends string>(...names: Name[]) =>
  z
    .record(z.string(), offered)
    .nullish()
    .transform((all) => new Set(names.filter((name) => all?.[name])));
const initialized = z.object({
  protocolVersion: z.number(),
  agentCapabilities: z
    .object({
      loadSession: offered,
      promptCapabilities: flags('image', 'embeddedContext'),
      sessionCapabilities: flags('resume', 'close', 'list', 'delete', 'title', 'systemPrompt'),
    })
    .optional(),
  _meta: z.object({ steering: flags('supported') }).nullish(),
});

/** All of these are optional. */
export type Ability =
  | 'image'
  | 'embeddedContext'
  | 'resume'
  | 'load'
  | 'close'
  | 'list'
  | 'delete'
  | 'title'
  | 'systemPrompt'
  | 'steer';

export class AcpAgent implements Agent {
  /** Resolves once the agent can run no further turn. */
  readonly gone: Promise<unknown>;
  readonly lost: AbortSignal;
  readonly exposure: Exposure;
  readonly groupId: string;
  readonly shell: boolean;
  readonly connection: Connection;
  readonly can = new Set<Ability>();
  readonly copies: Copies;
  readonly #launch: Launch;
  readonly #running: Started;
  readonly #lost = new AbortController();

  /** `others` gives the copies that the group's other agents have. */
  constructor(launch: Launch, running: Started, others: () => Copies[], log: Log) {
    const { groupId, shell, secrets } = launch.start;
    this.#launch = launch;
    this.#running = running;
    this.groupId = groupId;
    this.shell = shell;
    this.exposure = launch.exposure;
    this.lost = this.#lost.signal;
    this.gone = new Promise((resolve) => this.lost.addEventListener('abort', resolve));
    this.connection = new Connection(running, {
      onNoise: (line) => log.debug('system', `Agent: ${line}`, { group: groupId }),
      onExcess: (cause) => this.fail(cause),
    });
    const headers = [{ name: 'Authorization', value: `Bearer ${secrets.token}` }];
    const place = {
      // Without a shell, it does not even stand in a folder that a shell may have written.
      cwd: shell ? WORKSPACE_FOLDER : HOME_FOLDER,
      mcpServers: [{ type: 'http', name: MCP_NAME, url: running.mcpUrl, headers }],
    };
    this.copies = new Copies(this, place, others);
  }

  async initialize(log: Log): Promise<void> {
    const { stderr, exited } = this.#running;
    const clientInfo = { name: 'hubbub', version: VERSION };
    const asking = this.request('initialize', {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: {},
      clientInfo,
    });
    const answer = Promise.race([asking, watchOutput([stderr], exited, log, this.groupId)]);
    const { data } = initialized.safeParse(await unlessAborted(answer, this.#launch.start.signal));
    if (data?.protocolVersion !== PROTOCOL_VERSION)
      throw new Refusal(`The agent's image does not speak version ${PROTOCOL_VERSION} of the Agent Client Protocol.`);
    const { loadSession, promptCapabilities = [], sessionCapabilities = [] } = data.agentCapabilities ?? {};
    for (const ability of [...promptCapabilities, ...sessionCapabilities]) this.can.add(ability);
    if (loadSession) this.can.add('load');
    if (data._meta?.steering.has('supported')) this.can.add('steer');
    void exited.then((why) => this.fail(why));
  }

  /** The answer is unchecked. Once the agent is lost, it rejects with the cause. */
  request(method: string, params: object): Promise<unknown> {
    return unlessAborted(this.connection.agent.request(method, params), this.lost);
  }

  /** Its token acts for the session only within `work`. */
  async serve<T>(sessionId: string, work: () => Promise<T>): Promise<T> {
    const { serving } = this.#launch;
    serving.set(sessionId, undefined);
    this.connection.renewBudget();
    return work().finally(() => serving.delete(sessionId));
  }

  prune(kept: () => AgentSession[], isRunning: (sessionId: string) => boolean): void {
    this.copies.prune(kept, isRunning);
  }

  /** Gives it up. */
  fail(cause: string): void {
    this.#lost.abort(new Error(cause));
    this.connection.close(this.lost.reason);
  }

  stop(): Promise<void> {
    this.fail('the agent was stopped');
    return this.#running.stop();
  }
}
