// The default harness: a turn is a prompt to the group's OpenCode server.
import type { AgentContract } from '../../../agent/contract.ts';
import { mayUseShell } from '../../access/shell.ts';
import { newToken, type Tokens } from '../../access/tokens.ts';
import type { Prompts } from '../../config/prompts.ts';
import type { Settings } from '../../config/settings.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { formatDuration } from '../../runtime/time.ts';
import type { Store } from '../../store/store.ts';
import type { Harness, TurnInput } from '../harness.ts';
import type { Sandbox } from '../../sandboxes/sandbox.ts';
import { OpenCodeAgent } from './agent.ts';
import { Pool } from './pool.ts';
import { Sessions } from './sessions.ts';

interface OpenCodeDeps {
  settings: Settings;
  sandbox: Sandbox;
  prompts: Prompts;
  tokens: Tokens;
  store: Store;
  clock: Clock;
}

export class OpenCodeHarness implements Harness {
  readonly #deps: OpenCodeDeps;
  readonly #pool: Pool<OpenCodeAgent>;
  readonly #sessions: Sessions;
  /** What each group's last agent was started from. */
  readonly #images = new Map<string, string | undefined>();

  constructor(deps: OpenCodeDeps) {
    this.#deps = deps;
    this.#pool = new Pool(deps.settings.agents, deps.clock);
    this.#sessions = new Sessions(deps.store);
  }

  async run(input: TurnInput): Promise<string> {
    await this.#prepare(input);
    // With the group in it, a change of its tools starts a new agent, which cannot be holding an old list.
    const configuration = JSON.stringify([this.#contract(input, ''), input.group]);
    return this.#pool.use(
      input.group.id,
      configuration,
      () => this.#start(input),
      (agent) => this.#prompt(agent, input),
    );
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
    return this.#pool.close();
  }

  async #prepare({ group, turn, onDraft, onRestart }: TurnInput): Promise<void> {
    const image = await this.#deps.sandbox.prepare?.(turn.signal, onDraft);
    const outdated = this.#images.get(group.id) !== image && this.#pool.has(group.id);
    this.#images.set(group.id, image);
    if (!outdated) return;
    await this.#pool.stop(group.id);
    onRestart('its image was updated');
  }

  #hasShell({ turn, group, withGuest }: TurnInput): boolean {
    return this.#deps.sandbox.hasShell && !withGuest && mayUseShell(turn.caller, group);
  }

  async #prompt(agent: OpenCodeAgent, input: TurnInput): Promise<string> {
    const { conversationId, turn } = input;
    input.onReady();
    const stored = this.#sessions.of(conversationId);
    const session = stored && (await agent.hasSession(stored.sessionId, turn.signal)) ? stored : undefined;
    const sessionId = session?.sessionId ?? (await agent.createSession(`Conversation ${conversationId}`, turn.signal));
    const text = [input.recount(input.earlier(session)), input.prompt].filter(Boolean).join('\n\n');
    try {
      return await agent.prompt(sessionId, text, input, () =>
        this.#sessions.save(conversationId, { ...input.mark, sessionId }),
      );
    } catch (error) {
      // Whatever the model refused may still be in the session, and would fail every later turn too.
      const refused = turn.ending ? 'reason' in turn.ending && input.files.length > 0 : error instanceof Refusal;
      if (refused) this.#sessions.forget(conversationId);
      throw error;
    }
  }

  async #start(input: TurnInput): Promise<OpenCodeAgent> {
    const { settings, sandbox, tokens } = this.#deps;
    const { group, turn } = input;
    const { token, revoke } = tokens.issueForAgent(group.id);
    const secrets = { token, password: newToken() };
    const deadline = AbortSignal.timeout(settings.agents.startupTimeoutMs);
    const signal = AbortSignal.any([turn.signal, deadline]);
    turn.log.info('system', `Starting the agent of ${group.name}`);
    let agent: OpenCodeAgent | undefined;
    try {
      const running = await sandbox.start({
        groupId: group.id,
        shell: this.#hasShell(input),
        contract: (url) => this.#contract(input, url),
        secrets,
        signal,
      });
      agent = new OpenCodeAgent(running, secrets.password);
      void agent.gone.then(revoke);
      await agent.connect(signal);
      return agent;
    } catch (error) {
      revoke();
      await agent?.stop();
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
    const { contextTokens = 128_000, maxOutputTokens = Math.min(8192, Math.floor(contextTokens / 4)) } =
      settings.models;
    return {
      version: 1,
      group: { id: group.id, name: group.name },
      mcpUrl: `${hubUrl}/mcp`,
      models: models.map(({ id, provider: { name, protocol } }) => {
        return {
          provider: name,
          id,
          protocol,
          url: `${hubUrl}/llm/${name}/v1`,
          contextTokens,
          outputTokens: maxOutputTokens,
        };
      }),
      instructions: shell ? `${instructions}\n\n${prompts.render('shell')}` : instructions,
      skills,
      shell,
      timeZone: settings.hub.timeZone,
    };
  }
}
