// A harness whose agents run in the sandbox. It finds or starts one that may serve the turn, with its token, its shell
// and its labels. What is said to that agent is the runtime's own matter.
import { clearanceOf, mayUseShell } from '../../access/shell.ts';
import { newToken, type Tokens } from '../../access/tokens.ts';
import type { Runtime } from '../../config/images.ts';
import { OF_CONVERSATION } from '../../queue/tasks.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import type { Clock } from '../../runtime/clock.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import type { Log } from '../../runtime/log.ts';
import { formatDuration } from '../../runtime/time.ts';
import { admitForShell, type GateDeps } from '../../sandboxes/gate.ts';
import type { Gate } from '../../sandboxes/proxy.ts';
import { NotStarted, type AgentStart, type Sandbox } from '../../sandboxes/sandbox.ts';
import type { AgentSession } from '../../sessions/session.ts';
import type { Sessions } from '../../sessions/sessions.ts';
import type { Harness, TurnInput } from '../harness.ts';
import { contractOf, type ContractDeps, type Terms } from './contract.ts';
import { Exposure } from './exposure.ts';
import { Pool, type Need, type Pooled, type Seat } from './pool.ts';

const MAX_LOADED_BYTES = 10 * 2 ** 20;

export interface AgentDeps extends GateDeps, ContractDeps {
  sandbox: Sandbox;
  seats: Set<Seat>;
  tokens: Tokens;
  sessions: Sessions;
  clock: Clock;
  log: Log;
}

export interface Agent extends Pooled {
  exposure: Exposure;
  /** Drops all that it holds of sessions other than those that `kept` gives. What fails is left for the next time. */
  prune(kept: () => AgentSession[], isRunning: (sessionId: string) => boolean): void;
}

export interface Launch {
  start: AgentStart;
  /** The sessions that the agent's token acts for now. */
  serving: Map<string, string | undefined>;
  exposure: Exposure;
}

export interface AgentKind<Own extends Agent> {
  runtime: Runtime;
  /** It is told each turn's model, and without a shell it serves turns side by side. */
  multiplexes: boolean;
  /** The files of a workspace that it loads by itself, and would go without if it were guarded. */
  loads(shell: boolean): string[];
  launch(launch: Launch): Promise<Own>;
  prompt(agent: Own, input: TurnInput): Promise<string>;
}

export class AgentHarness<Own extends Agent> implements Harness {
  readonly #deps: AgentDeps;
  readonly #kind: AgentKind<Own>;
  readonly #pool: Pool<Own>;
  readonly #pruned = new WeakSet<Own>();
  readonly #closing = new AbortController();
  /** What each group's last agent was started from. */
  readonly #images = new Map<string, string | undefined>();

  constructor(deps: AgentDeps, kind: AgentKind<Own>) {
    this.#deps = deps;
    this.#kind = kind;
    this.#pool = new Pool(deps.settings.agents, deps.clock, deps.seats);
  }

  async run(input: TurnInput): Promise<string> {
    await this.#prepare(input);
    await this.#labelForOwnSetup(input);
    this.#clearHistories(input);
    const { turn, group } = input;
    const prompt = (agent: Own): Promise<string> => {
      input.onReady();
      return this.#kind.prompt(agent, input);
    };
    return this.#pool.use(
      this.#need(input),
      () => this.#start(input),
      (agent) => agent.exposure.during(turn, () => prompt(agent)).finally(() => this.#pruneOnce(agent, group.id)),
      turn.signal,
    );
  }

  prune(groupId: string): void {
    for (const starting of this.#pool.agentsOf(groupId))
      starting.then((agent) => this.#prune(agent, groupId)).catch(() => {});
  }

  release(groupId: string): Promise<void> {
    return this.#pool.stop(groupId);
  }

  health(): Health[] {
    return this.#pool
      .list()
      .map(({ groupId, idle }) => ({ name: `agent ${groupId}`, state: 'ok', detail: idle ? 'idle' : 'working' }));
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#pool.close();
  }

  async #prepare({ group, turn, onDraft, onRestart }: TurnInput): Promise<void> {
    const image = await this.#deps.sandbox.prepare?.(this.#kind.runtime, turn.signal, onDraft);
    const outdated = this.#images.get(group.id) !== image;
    this.#images.set(group.id, image);
    if (outdated && this.#pool.stopIdle(group.id)) onRestart('its image was updated');
  }

  /**
   * A history is only a cache, so those that would label a clean turn's shell are deleted before its agent starts.
   * Where they stay, `Exposure` labels the turn.
   */
  #clearHistories(input: TurnInput): void {
    const { sandbox, shellMarks, sessions } = this.#deps;
    const { turn, group } = input;
    if (turn.caller.tainted || !this.#terms(input, false).shell) return;
    if (!shellMarks.hasHistory(group.id) || shellMarks.has(group.id)) return;
    // Few runs use their shell, and a frequent one would keep taking a conversation's history from it.
    const isRun = !turn.session.id.startsWith(OF_CONVERSATION);
    if (isRun && sessions.ofGroup(group.id).some(({ outside }) => outside)) return;
    this.#pool
      .withoutAgents(group.id, async () => {
        await sandbox.workspaces?.deleteHistories(group.id);
        shellMarks.clearHistory(group.id);
      })
      .catch((error: unknown) => turn.log.warn('system', describeError(error)));
  }

  #need(input: TurnInput): Need {
    const { turn, group, model } = input;
    const { multiplexes } = this.#kind;
    const terms = this.#terms(input, false);
    const { shell } = terms;
    // With the group in it, a change of its tools starts a new agent, which cannot be holding an old list. Skills vary
    // with a turn's rights, and each turn's system prompt names its own.
    const configuration = JSON.stringify([
      contractOf(this.#deps, { ...terms, skills: [], usual: undefined }, ''),
      group,
      this.#images.get(group.id),
      !shell && this.#needsGuard(input, shell),
    ]);
    const clearance = (): string =>
      JSON.stringify([multiplexes || model.name, shell && [clearanceOf(turn.caller), this.#needsGuard(input, shell)]]);
    return { groupId: group.id, configuration, clearance: shell || !multiplexes ? clearance : undefined };
  }

  #terms(input: TurnInput, guarded: boolean): Terms {
    const { runtime, multiplexes } = this.#kind;
    const { turn, group, model, models, withGuest } = input;
    const shell = this.#deps.sandbox.hasShell && !withGuest && mayUseShell(turn.caller, group);
    return { ...input, runtime, usual: multiplexes ? models[0]?.name : model.name, shell, guarded };
  }

  /** Whether the workspace would label a turn that is still clean. An agent without a shell serves clean turns too. */
  #needsGuard({ turn, group }: TurnInput, shell: boolean): boolean {
    const { sandbox, shellMarks } = this.#deps;
    return sandbox.workspaces !== undefined && shellMarks.has(group.id) && !(shell && turn.caller.tainted);
  }

  /** Whether the group has instructions or tools of its own. */
  #hasOwnSetup(groupId: string, shell: boolean): Promise<boolean> {
    const { workspaces } = this.#deps.sandbox;
    const reading = this.#kind.loads(shell).flatMap((name) => workspaces?.read(groupId, name, MAX_LOADED_BYTES) ?? []);
    return Promise.any(reading).then(
      () => true,
      ({ errors }: AggregateError) => {
        const failure = errors.find((error) => error instanceof NotStarted);
        if (failure) throw failure;
        return false;
      },
    );
  }

  /** A group's own instructions are not public, and its agent loads them for every turn. */
  async #labelForOwnSetup(input: TurnInput): Promise<void> {
    const { turn, group } = input;
    if (turn.caller.private) return;
    const found = this.#hasOwnSetup(group.id, this.#terms(input, false).shell);
    turn.label({ private: await unlessAborted(found, turn.signal) });
  }

  /** An agent's connections are those of the turn that it is running, and end with that turn. */
  #gate(token: string, exposure: Exposure): Gate {
    const { sessions, tokens } = this.#deps;
    return async (url) => {
      const bearer = tokens.identify(token);
      const turn = bearer && sessions.turnOf(bearer);
      if (!turn) throw new Refusal('The shell has a network only while its agent is running a turn.');
      exposure.use(turn);
      return { ...(await admitForShell(this.#deps, turn.caller, url)), signal: turn.signal };
    };
  }

  /** Sessions also finish while their group has no agent. */
  #pruneOnce(agent: Own, groupId: string): void {
    if (this.#pruned.has(agent)) return;
    this.#pruned.add(agent);
    this.#prune(agent, groupId);
  }

  #prune(agent: Own, groupId: string): void {
    const { sessions } = this.#deps;
    agent.prune(
      () => sessions.ofGroup(groupId),
      (id) => sessions.turns().some(({ session }) => session.id === id),
    );
  }

  /** Other turns may come to wait for this agent, so its start does not end with the turn that caused it. */
  async #start(input: TurnInput): Promise<Own> {
    const { settings, sandbox, shellMarks, tokens } = this.#deps;
    const { group, turn } = input;
    const serving = new Map<string, string | undefined>();
    const { token, revoke } = tokens.issueForAgent(group.id, serving);
    const deadline = AbortSignal.timeout(settings.agents.startupTimeoutMs);
    const signal = AbortSignal.any([this.#closing.signal, deadline]);
    turn.log.info('system', `Starting the agent of ${group.name}`);
    const { runtime, shell } = this.#terms(input, false);
    try {
      const guarded =
        this.#needsGuard(input, shell) && !(await unlessAborted(this.#hasOwnSetup(group.id, shell), signal));
      const exposure = new Exposure(shellMarks, {
        exposed: sandbox.workspaces !== undefined && !guarded,
        sharesHistory: shell && !guarded,
      });
      const start: AgentStart = {
        runtime,
        groupId: group.id,
        shell,
        contract: (hubUrl) => contractOf(this.#deps, this.#terms(input, guarded), hubUrl),
        secrets: { token, password: newToken() },
        gate: shell ? this.#gate(token, exposure) : undefined,
        signal,
      };
      const agent = await this.#kind.launch({ start, serving, exposure });
      void agent.gone.then(revoke);
      return agent;
    } catch (error) {
      revoke();
      if (!deadline.aborted) throw error;
      throw new Error(
        `it did not start within ${formatDuration(settings.agents.startupTimeoutMs)} (AGENT_STARTUP_TIMEOUT)`,
      );
    }
  }
}
