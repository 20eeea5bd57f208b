// What the entries of Claude Code and Codex share. Each runs its maker's adapter for the Agent Client Protocol, and keeps
// it from all that a shell may have left behind: it gets an empty home, and of the group's volumes only its history.
import { mkdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import {
  AGENT_FILE,
  CONTRACT_FOLDER,
  HOME_FOLDER,
  INSTRUCTIONS_FILE,
  SECRETS_FILE,
  WORKSPACE_FOLDER,
  type AgentContract,
  type AgentSecrets,
  type ContractModel,
} from './contract.ts';

/** The turn's deadline bounds a call of a tool or a model, not the runtime's own. */
export const CALL_TIMEOUT_MS = 3_600_000;

export interface Start {
  contract: AgentContract;
  model: ContractModel;
  token: string;
  /** The runtime's own home, which ends with the container. */
  home: string;
}

/** A message of the protocol, as far as entries look into it. */
export interface Message {
  id?: number | string;
  method?: string;
  params?: {
    sessionId?: string;
    systemPrompt?: { content: { text: string }[] };
    update?: { sessionUpdate: string; messageId?: string; content?: { text?: string } };
  };
  result?: { stopReason?: string; agentCapabilities?: object };
}

/** Gives the message to pass on in its place, or none. */
type Change = (message: Message) => object | undefined;

export const opensSession = ({ method }: Message): boolean => method === 'session/new' || method === 'session/resume';

export function readStart(): Start {
  const contract: AgentContract = JSON.parse(readFileSync(join(CONTRACT_FOLDER, AGENT_FILE), 'utf8'));
  const { token }: AgentSecrets = JSON.parse(readFileSync(join(CONTRACT_FOLDER, SECRETS_FILE), 'utf8'));
  const model = contract.models.find((each) => each.default);
  if (!model) throw new Error('The contract names no default model.');
  const home = join(tmpdir(), 'runtime-home');
  mkdirSync(home, { recursive: true });
  process.chdir(home);
  // Git takes commands from a repository, so the runtime sees none. Its shell is given that and its home back.
  Object.assign(process.env, { HOME: home, GIT_DIR: '/dev/null', TZ: contract.timeZone });
  return { contract, model, token, home };
}

/** Keeps `folder` in the group's home under `name`, unless a shell may have put outside data there. */
export function keepHistory({ shell, guarded }: AgentContract, folder: string, name: string): void {
  if (shell && guarded) return;
  const kept = join(HOME_FOLDER, '.hubbub', name);
  mkdirSync(kept, { recursive: true });
  symlinkSync(kept, folder);
}

/** `first`, then what the hub adds to the system prompt, and then the group's own instructions. */
export function systemContent({ guarded }: AgentContract, { params }: Message, ...first: string[]): object[] {
  const path = join(WORKSPACE_FOLDER, INSTRUCTIONS_FILE);
  const own = !guarded && statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, 'utf8').trim() : '';
  const added = (params?.systemPrompt?.content ?? []).map(({ text }) => text);
  return [...first, ...added, own && `From ${path}:\n${own}`].filter(Boolean).map((text) => ({ type: 'text', text }));
}

/** Runs the adapter in this process, which saves a second one, and changes what it is told and what it says. */
export async function runAdapter(program: string, told: Change, said?: Change): Promise<void> {
  const [input, output] = [new PassThrough(), new PassThrough()];
  relay(process.stdin, input, told);
  Object.defineProperty(process, 'stdin', { value: input });
  if (said) {
    relay(output, process.stdout, said);
    Object.defineProperty(process, 'stdout', { value: output });
  }
  process.argv.splice(1, Infinity, program);
  await import(program);
}

function relay(from: Readable, to: Writable, change: Change): void {
  from.once('end', () => to.end());
  // Not `readline`, which also ends a line at U+2028.
  let rest = '';
  from.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = chunk.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    for (const line of lines) {
      const changed = change(JSON.parse(line));
      if (changed) to.write(`${JSON.stringify(changed)}\n`);
    }
  });
}
