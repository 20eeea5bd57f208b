// The default harness: a turn is a prompt to an OpenCode server of the group's.
import type { AgentContract } from '../../../agent/contract.ts';
import { clearanceOf, mayUseShell } from '../../access/shell.ts';
import { newToken, type Tokens } from '../../access/tokens.ts';
import type { Prompts } from '../../config/prompts.ts';
import type { Settings } from '../../config/settings.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { formatDuration } from '../../runtime/time.ts';
import type { Sessions } from '../../sessions/sessions.ts';
import { assumedContextTokens } from '../context-size.ts';
import type { Harness, Request, TurnInput } from '../harness.ts';
import type { Sandbox } from '../../sandboxes/sandbox.ts';
import { OpenCodeAgent } from './agent.ts';
import { Pool } from './pool.ts';

interface OpenCodeDeps {
  settings: Settings;
  sandbox: Sandbox;
  prompts: Prompts;
  tokens: Tokens;
  sessions: Sessions;
  clock: Clock;
}

export class OpenCodeHarness implements Harness {
  readonly #deps: OpenCodeDeps;
  readonly #pool: Pool<OpenCodeAgent>;
  readonly #pruned = new WeakSet<OpenCodeAgent>();
  readonly #closing = new AbortController();
  /** What each group's last agent was started from. */
  readonly #images = new Map<string, string | undefined>();

  constructor(deps: OpenCodeDeps) {
    this.#deps = deps;
    this.#pool = new Pool(deps.settings.agents, deps.clock);
  }

  async run(input: TurnInput): Promise<string> {
    await this.#prepare(input);
    const { turn, group } = input;
    // With the group in it, a change of its tools starts a new agent, which cannot be holding an old list. Skills vary
    // with a turn's rights, and each turn's system prompt names its own.
    const configuration = JSON.stringify([
      this.#contract({ ...input, skills: [] }, ''),
      group,
      this.#images.get(group.id),
    ]);
    const clearance = this.#hasShell(input) ? (): string => clearanceOf(turn.caller) : undefined;
    return this.#pool.use(
      { groupId: group.id, configuration, clearance },
      () => this.#start(input),
      (agent) => this.#prompt(agent, input).finally(() => this.#pruneOnce(agent, group.id)),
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
    const image = await this.#deps.sandbox.prepare?.(turn.signal, onDraft);
    const outdated = this.#images.get(group.id) !== image;
    this.#images.set(group.id, image);
    if (outdated && this.#pool.stopIdle(group.id)) onRestart('its image was updated');
  }

  #hasShell({ turn, group, withGuest }: TurnInput): boolean {
    return this.#deps.sandbox.hasShell && !withGuest && mayUseShell(turn.caller, group);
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
      try {
        return await instance.prompt(cacheId, noting(input.catchUp(since)), { ...input, steers }, () =>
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
    const { settings, sandbox, tokens } = this.#deps;
    const { group, turn } = input;
    const serving = new Map<string, string | undefined>();
    const { token, revoke } = tokens.issueForAgent(group.id, serving);
    const secrets = { token, password: newToken() };
    const deadline = AbortSignal.timeout(settings.agents.startupTimeoutMs);
    const signal = AbortSignal.any([this.#closing.signal, deadline]);
    turn.log.info('system', `Starting the agent of ${group.name}`);
    const shell = this.#hasShell(input);
    let mcpUrl = '';
    const contract = (hubUrl: string): AgentContract => {
      const written = this.#contract(input, hubUrl);
      mcpUrl = written.mcpUrl;
      return written;
    };
    try {
      const running = await sandbox.start({ groupId: group.id, shell, contract, secrets, signal });
      const agent = new OpenCodeAgent({
        groupId: group.id,
        running,
        password: secrets.password,
        mcpUrl,
        shell,
        serving,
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

  #contract(input: TurnInput, hubUrl: string): AgentContract {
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
      instructions: shell ? `${instructions}\n\n${prompts.render('shell')}` : instructions,
      skills,
      shell,
      timeZone: settings.hub.timeZone,
    };
  }
}
