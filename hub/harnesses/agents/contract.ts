// The start contract of the agent that is to run a turn.
import { WORKSPACE_FOLDER, type AgentContract } from '../../../agent/contract.ts';
import type { Runtime } from '../../config/images.ts';
import type { Prompts } from '../../config/prompts.ts';
import type { Settings } from '../../config/settings.ts';
import { isAmong } from '../../directory/groups.ts';
import { answerTokens } from '../../models/answer-limit.ts';
import type { AgentStart, RunningAgent, Sandbox } from '../../sandboxes/sandbox.ts';
import { assumedContextTokens } from '../context-size.ts';
import type { TurnInput } from '../harness.ts';

export interface ContractDeps {
  settings: Settings;
  prompts: Prompts;
}

export interface Terms extends Pick<TurnInput, 'group' | 'models' | 'instructions' | 'skills'> {
  runtime: Runtime;
  /** The default model's name. */
  usual?: string;
  shell: boolean;
  guarded: boolean;
}

export function contractOf({ settings, prompts }: ContractDeps, terms: Terms, hubUrl: string): AgentContract {
  const { runtime, group, models, usual, instructions, skills, shell, guarded } = terms;
  return {
    version: 1,
    group: { id: group.id, name: group.name },
    mcpUrl: `${hubUrl}/mcp`,
    models: models.map((model) => {
      const { id, provider } = model;
      const { name, protocol } = provider;
      const contextTokens = settings.models.contextTokens ?? assumedContextTokens(runtime, model);
      return {
        provider: name,
        id,
        protocol,
        url: `${hubUrl}/llm/${name}/v1`,
        contextTokens,
        outputTokens: answerTokens(settings.models, contextTokens),
        default: model.name === usual,
      };
    }),
    instructions: shell
      ? [instructions, prompts.render('shell'), prompts.render(`shell-${settings.agents.network}`)].join('\n\n')
      : instructions,
    skills,
    repositories: settings.repos
      .filter((repo) => isAmong(group, repo.groups))
      .map(({ name, url, ref }) => ({ name, url, ref, path: shell ? `${WORKSPACE_FOLDER}/${name}` : undefined })),
    shell,
    guarded,
    timeZone: settings.hub.timeZone,
  };
}

export type Started = RunningAgent & Pick<AgentContract, 'mcpUrl'>;

/** Only the sandbox knows where its agent reaches the hub. */
export async function startAgent(sandbox: Sandbox, start: AgentStart): Promise<Started> {
  let mcpUrl = '';
  const contract = (hubUrl: string): AgentContract => {
    const written = start.contract(hubUrl);
    mcpUrl = written.mcpUrl;
    return written;
  };
  const running = await sandbox.start({ ...start, contract });
  return { ...running, mcpUrl };
}
