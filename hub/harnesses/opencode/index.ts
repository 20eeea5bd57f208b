// The default harness: a turn is a prompt to an OpenCode server of the group's.
import type { AgentContract } from '../../../agent/contract.ts';
import { clearanceOf, mayUseShell } from '../../access/shell.ts';
import { newToken, type Tokens } from '../../access/tokens.ts';
import type { Prompts } from '../../config/prompts.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import type { Log } from '../../runtime/log.ts';
import { formatDuration } from '../../runtime/time.ts';
import type { Sessions } from '../../sessions/sessions.ts';
import { assumedContextTokens } from '../context-size.ts';
import type { Harness, Request, TurnInput } from '../harness.ts';
import { admitForShell, type GateDeps } from '../../sandboxes/gate.ts';
import type { Gate } from '../../sandboxes/proxy.ts';
import type { Sandbox } from '../../sandboxes/sandbox.ts';
import { OpenCodeAgent } from './agent.ts';
import { Exposure, hasOwnSetup } from './exposure.ts';
import { Launcher } from './launch.ts';
import { Pool } from './pool.ts';

interface OpenCodeDeps extends GateDeps {
  sandbox: Sandbox;
  prompts: Prompts;
  tokens: Tokens;
  sessions: Sessions;
  clock: Clock;
  log: Log;
}

export class OpenCodeHarness implements Harness {
  readonly #deps: OpenCodeDeps;
  readonly #pool: Pool<OpenCodeAgent>;
  readonly #launcher: Launcher;
  readonly #pruned = new WeakSet<OpenCodeAgent>();
  readonly #closing = new AbortController();
  /** What each group's last agent was started from. */
  readonly #images = new Map<string, string | undefined>();

  constructor(deps: OpenCodeDeps) {
    this.#deps = deps;
    this.#pool = new Pool(deps.settings.agents, deps.clock);
    this.#launcher = new Launcher(deps);
  }

  async run(input: TurnInput): Promise<string> {
    await this.#prepare(input);
    const { turn, group } = input;
    const shell = this.#hasShell(input);
    // With the group in it, a change of its tools starts a new agent, which cannot be holding an old list. Skills vary
    // with a turn's rights, and each turn's system prompt names its own.
    const configuration = JSON.stringify([
      this.#contract({ ...input, skills: [] }, '', false),
      group,
      this.#images.get(group.id),
      !shell && this.#needsGuard(input, shell),
    ]);
    const clearance = shell ? (): string => `${clearanceOf(turn.caller)} ${this.#needsGuard(input, shell)}` : undefined;
    return this.#pool.use(
      { groupId: group.id, configuration, clearance },
      () => this.#start(input),
      (agent) =>
        agent.exposure.during(turn, () => this.#prompt(agent, input)).finally(() => this.#pruneOnce(agent, group.id)),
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
    const image = await this.#deps.sandbox.prepare?.('opencode', turn.signal, onDraft);
    const outdated = this.#images.get(group.id) !== image;
    this.#images.set(group.id, image);
    if (outdated && this.#pool.stopIdle(group.id)) onRestart('its image was updated');
  }

  #hasShell({ turn, group, withGuest }: TurnInput): boolean {
    return this.#deps.sandbox.hasShell && !withGuest && mayUseShell(turn.caller, group);
  }

  /** Whether the workspace would label a turn that is still clean. An agent without a shell serves clean turns too. */
  #needsGuard({ turn, group }: TurnInput, shell: boolean): boolean {
    const { sandbox, shellMarks } = this.#deps;
    return sandbox.workspaces !== undefined && shellMarks.has(group.id) && !(shell && turn.caller.tainted);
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

  #prompt(agent: OpenCodeAgent, input: TurnInput): Promise<string> {
    const { sessions } = this.#deps;
    const { turn } = input;
    const { session, signal } = turn;
    input.onReady();
    return agent.serve(session.id, signal, async (instance, name) => {
      const since =
        session.cursor && (await instance.hasSession(session.cursor.cacheId, signal)) ? session.cursor : undefined;
      const cacheId = since?.cacheId ?? (await instance.createSession(session.id, signal));
      name(cacheId);
      let withFiles = false;
      const noting = <T extends Request | undefined>(request: T): T => {
        withFiles ||= Boolean(request?.files.length);
        return request;
      };
      const steers = {
        next: () => input.steers.next().then(noting),
        onArrival: (listener: () => void) => input.steers.onArrival(listener),
      };
      const onUse = this.#hasShell(input) ? (): void => agent.exposure.use(turn) : undefined;
      try {
        return await instance.prompt(cacheId, noting(input.catchUp(since)), { ...input, steers, onUse }, () =>
          sessions.setCursor(session, { ...input.mark, cacheId }),
        );
      } catch (error) {
        // Whatever the model refused may still be in the session, and would fail every later turn too.
        const refused = turn.ending ? 'reason' in turn.ending && withFiles : error instanceof Refusal;
        if (refused) sessions.setCursor(session, undefined);
        throw error;
      }
    });
  }

  /** Sessions also finish while their group has no agent. */
  #pruneOnce(agent: OpenCodeAgent, groupId: string): void {
    if (this.#pruned.has(agent)) return;
    this.#pruned.add(agent);
    this.#prune(agent, groupId);
  }

  #prune(agent: OpenCodeAgent, groupId: string): void {
    const { sessions } = this.#deps;
    agent.prune(
      () => sessions.ofGroup(groupId),
      (id) => sessions.turns().some(({ session }) => session.id === id),
    );
  }

  /** Other turns may come to wait for this agent, so its start does not end with the turn that caused it. */
  async #start(input: TurnInput): Promise<OpenCodeAgent> {
    const { settings, sandbox, shellMarks, tokens } = this.#deps;
    const { group, turn } = input;
    const serving = new Map<string, string | undefined>();
    const { token, revoke } = tokens.issueForAgent(group.id, serving);
    const secrets = { token, password: newToken() };
    const deadline = AbortSignal.timeout(settings.agents.startupTimeoutMs);
    const signal = AbortSignal.any([this.#closing.signal, deadline]);
    turn.log.info('system', `Starting the agent of ${group.name}`);
    const shell = this.#hasShell(input);
    const { workspaces: files } = sandbox;
    try {
      const guarded =
        files !== undefined &&
        this.#needsGuard(input, shell) &&
        !(await unlessAborted(hasOwnSetup(files, group.id, shell), signal));
      const exposure = new Exposure(shellMarks, files !== undefined && !guarded);
      let mcpUrl = '';
      const contract = (hubUrl: string): AgentContract => {
        const written = this.#contract(input, hubUrl, guarded);
        mcpUrl = written.mcpUrl;
        return written;
      };
      const gate = shell ? this.#gate(token, exposure) : undefined;
      const running = await this.#launcher.launch({ groupId: group.id, shell, contract, secrets, gate, signal });
      const agent = new OpenCodeAgent({
        groupId: group.id,
        running,
        password: secrets.password,
        mcpUrl,
        shell,
        serving,
        exposure,
        tokens,
      });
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

  #contract(input: TurnInput, hubUrl: string, guarded: boolean): AgentContract {
    const { settings, prompts } = this.#deps;
    const { group, models, instructions, skills } = input;
    const shell = this.#hasShell(input);
    return {
      version: 1,
      group: { id: group.id, name: group.name },
      mcpUrl: `${hubUrl}/mcp`,
      models: models.map((model) => {
        const { id, provider } = model;
        const { name, protocol } = provider;
        const contextTokens = settings.models.contextTokens ?? assumedContextTokens('opencode', model);
        return {
          provider: name,
          id,
          protocol,
          url: `${hubUrl}/llm/${name}/v1`,
          contextTokens,
          outputTokens: settings.models.maxOutputTokens ?? Math.min(8192, Math.floor(contextTokens / 4)),
        };
      }),
      instructions: shell
        ? [instructions, prompts.render('shell'), prompts.render(`shell-${settings.agents.network}`)].join('\n\n')
        : instructions,
      skills,
      shell,
      guarded,
      timeZone: settings.hub.timeZone,
    };
  }
}
