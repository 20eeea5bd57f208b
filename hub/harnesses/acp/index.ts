// The harness for any agent that speaks the Agent Client Protocol on its container's stdio.
import { hash } from 'node:crypto';
import { INSTRUCTIONS_FILE } from '../../../agent/contract.ts';
import type { Runtime } from '../../config/images.ts';
import { needsContainer } from '../../config/harnesses.ts';
import type { Catalog } from '../../gateway/catalog.ts';
import { knownTools } from '../../gateway/search.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { Refusal } from '../../runtime/errors.ts';
import { oneLine } from '../../runtime/text.ts';
import { startAgent } from '../agents/contract.ts';
import { AgentHarness, type AgentDeps, type Launch } from '../agents/index.ts';
import type { Harness, TurnInput } from '../harness.ts';
import { AcpAgent } from './agent.ts';
import type { Copies } from './copies.ts';
import { Exchange, wordsOf } from './exchange.ts';

interface AcpDeps extends AgentDeps {
  catalog: Catalog;
}

export function acpHarness(deps: AcpDeps, runtime: Runtime): Harness {
  if (!deps.sandbox.workspaces) throw new Refusal(needsContainer(runtime));
  const up = new Set<AcpAgent>();
  return new AgentHarness(deps, {
    runtime,
    multiplexes: false,
    loads: () => [INSTRUCTIONS_FILE],
    launch: (launch) => start(deps, launch, up),
    prompt: (agent, input) => agent.serve(input.turn.session.id, () => prompt(deps, agent, input)),
  });
}

async function start({ sandbox, log }: AcpDeps, launch: Launch, up: Set<AcpAgent>): Promise<AcpAgent> {
  const others = (): Copies[] =>
    [...up].filter((other) => other !== agent && other.groupId === agent.groupId).map(({ copies }) => copies);
  const running = await startAgent(sandbox, { ...launch.start, talksOnStdio: true });
  const agent = new AcpAgent(launch, running, others, log);
  up.add(agent);
  void agent.gone.then(() => up.delete(agent));
  try {
    await agent.initialize(log);
    return agent;
  } catch (error) {
    await agent.stop();
    throw error;
  }
}

async function prompt({ sessions, prompts, catalog }: AcpDeps, agent: AcpAgent, input: TurnInput): Promise<string> {
  const { turn, system, mark } = input;
  const { session } = turn;
  const { cacheId, isNew } = await unlessAborted(agent.copies.open(session, system), turn.signal).catch(
    (error: unknown) => {
      agent.fail(`it opened no session (${oneLine(wordsOf(error), 300)})`);
      throw agent.lost.reason;
    },
  );
  const request = input.catchUp(isNew ? undefined : session.cursor);
  // A session keeps the system prompt that it began with, so a change is told in a message.
  const told = hash('sha256', system, 'base64url');
  const knows = isNew ? !system || agent.can.has('systemPrompt') : session.cursor?.told === told;
  const news = knows ? '' : `${prompts.render('system-news', { system })}\n\n`;
  // Nobody knows what an agent has stored before it is at rest. After a crash, the copy is seeded again.
  sessions.setCursor(session, undefined);
  const exchange = new Exchange({ prompts, known: knownTools(catalog) }, agent, cacheId, input);
  let refused = false;
  try {
    return await exchange.run({ ...request, prompt: news + request.prompt });
  } catch (error) {
    // Whatever the model refused may still be in the copy, and would fail every later turn too.
    refused = turn.ending ? 'reason' in turn.ending && exchange.withFiles : true;
    throw error;
  } finally {
    if (exchange.isSound && !refused) sessions.setCursor(session, { ...mark, cacheId, told });
    else await agent.copies.close(session.id);
  }
}
