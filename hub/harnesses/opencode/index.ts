// The default harness: a turn is a prompt to an OpenCode server of the group's.
import { INSTRUCTIONS_FILE, TOOLS_FILE } from '../../../agent/contract.ts';
import { Refusal } from '../../runtime/errors.ts';
import type { Sessions } from '../../sessions/sessions.ts';
import { AgentHarness, type AgentDeps } from '../agents/index.ts';
import type { Harness, Request, TurnInput } from '../harness.ts';
import { OpenCodeAgent } from './agent.ts';
import { Launcher } from './launch.ts';

export function openCodeHarness(deps: AgentDeps): Harness {
  const launcher = new Launcher(deps);
  return new AgentHarness(deps, {
    runtime: 'opencode',
    multiplexes: true,
    loads: (shell) => (shell ? [INSTRUCTIONS_FILE, TOOLS_FILE] : [INSTRUCTIONS_FILE]),
    launch: async (launch) => new OpenCodeAgent(launch, await launcher.launch(launch.start), deps.tokens),
    prompt: (agent, input) => prompt(deps.sessions, agent, input),
  });
}

function prompt(sessions: Sessions, agent: OpenCodeAgent, input: TurnInput): Promise<string> {
  const { turn } = input;
  const { session, signal } = turn;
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
    const onUse = agent.shell ? (): void => agent.exposure.use(turn) : undefined;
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
