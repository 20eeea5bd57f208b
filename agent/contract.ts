// The start contract: all that an agent is told. It is the same in every sandbox, and rewritten at every start.
// Owners' images read it (docs/own-agent.md), so within a version keys are only added.

export const AGENT_FILE = 'agent.json';
export const SECRETS_FILE = 'secrets.json';

// Where things are in a container. The Dockerfiles name them too.
export const CONTRACT_FOLDER = '/contract';
export const WORKSPACE_FOLDER = '/workspace';
export const HOME_FOLDER = '/home/agent';
/** The only places in the home where an agent keeps what its sessions have read. The hub may delete them between starts. */
export const HISTORY_FOLDERS = [`${HOME_FOLDER}/.hubbub`, `${HOME_FOLDER}/.local/share/opencode`];
export const TUNNEL_PROGRAM = '/opt/hubbub/tunnel.ts';
/** On a cluster, this finds whether a pod's network is open, and says so by its exit code. */
export const PROBE_PROGRAM = '/opt/hubbub/probe.ts';
export const PROBE_FOUND_OPEN = 3;
/** On a cluster, this starts the agent of an image of the owner's own. */
export const START_PROGRAM = '/opt/hubbub/start';
// On the container's loopback, which is all the network that it has.
export const AGENT_PORT = 4096;
export const HUB_PORT = 4097;
export const PROXY_PORT = 4098;

/** What an agent calls the hub's MCP endpoint. Runtimes put it before each tool's name. */
export const MCP_NAME = 'hub';

/** The files of a workspace that an agent loads by itself. */
export const INSTRUCTIONS_FILE = 'AGENTS.md';
export const TOOLS_FILE = 'opencode.json';

export interface ContractModel {
  /** The provider's name on the hub, and the name that requests must give for the model. */
  provider: string;
  id: string;
  protocol: 'chat' | 'responses' | 'messages';
  /** The base of the protocol's paths on the hub's proxy. */
  url: string;
  contextTokens: number;
  outputTokens: number;
  /** Exactly one is. An agent that is not told each turn's model uses this one. */
  default: boolean;
}

interface ContractRepository {
  name: string;
  /** Where the hub fetches it from. It holds no login. */
  url: string;
  /** A branch, a tag or a commit. Unset, it is the default branch. */
  ref?: string;
  /** Its checkout, which the hub makes. Unset without a shell. */
  path?: string;
}

/** `agent.json`. It holds no credential. */
export interface AgentContract {
  version: 1;
  group: { id: string; name: string };
  mcpUrl: string;
  /** The group's model, then its fallback, then those of its schedules and hooks. */
  models: ContractModel[];
  /** The base instructions. */
  instructions: string;
  /** Their bodies are read through the hub's `skills` server. */
  skills: { name: string; description: string }[];
  repositories: ContractRepository[];
  /** Whether the agent may have a shell and files of its own. */
  shell: boolean;
  /** The workspace and the home folder may hold outside data. Nothing may be read or run from them but by a tool call. */
  guarded: boolean;
  timeZone: string;
}

/** `secrets.json` */
export interface AgentSecrets {
  /** For the MCP endpoint and the models. It acts in the turn that the agent is running. */
  token: string;
  /** What the hub will send to the agent's own port. */
  password: string;
}
