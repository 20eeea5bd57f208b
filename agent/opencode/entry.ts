// An agent's first process: reads the start contract, and becomes OpenCode. It starts in the workspace.
// Usage: node entry.ts CONTRACT_FOLDER OPENCODE_BINARY HOST PORT
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import {
  AGENT_FILE,
  INSTRUCTIONS_FILE,
  MCP_NAME,
  SECRETS_FILE,
  TOOLS_FILE,
  type AgentContract,
  type AgentSecrets,
} from '../contract.ts';
import { readGroupTools } from './group-tools.ts';
import { opencodeEnvironment } from './config.ts';

const [folder = '', binary = '', host = '', port = ''] = process.argv.slice(2);
const contract: AgentContract = JSON.parse(readFileSync(join(folder, AGENT_FILE), 'utf8'));
const secrets: AgentSecrets = JSON.parse(readFileSync(join(folder, SECRETS_FILE), 'utf8'));

const environment = { ...process.env };
// OpenCode takes settings, code and its sessions' history from its home, and git takes commands from a repository.
// A guarded agent gets an empty home and sees no repository. Its shell is given both back.
const apart = contract.shell && contract.guarded;
const home = apart ? join(tmpdir(), 'opencode-home') : homedir();
if (apart) {
  const restore = join(home, 'restore.sh');
  mkdirSync(home, { recursive: true });
  writeFileSync(restore, `export HOME='${homedir()}'; unset GIT_DIR BASH_ENV\n`);
  Object.assign(environment, { HOME: home, GIT_DIR: '/dev/null', BASH_ENV: restore });
}

// OpenCode would fetch its plugin package from npm in the background. These two files tell it that it has.
const configFolder = join(home, '.config', 'opencode');
mkdirSync(join(configFolder, 'node_modules'), { recursive: true });
const lock = { packages: { '': { dependencies: { '@opencode-ai/plugin': '*' } } } };
writeFileSync(join(configFolder, 'package-lock.json'), JSON.stringify(lock));

if (contract.shell && !contract.guarded) {
  const { mcp, problems } = readGroupTools(TOOLS_FILE);
  delete mcp[MCP_NAME];
  // As a file of its own, in which OpenCode expands {env:…}.
  environment.OPENCODE_CONFIG = join(configFolder, 'group.json');
  writeFileSync(environment.OPENCODE_CONFIG, JSON.stringify({ mcp }));
  for (const problem of problems) contract.instructions += `\n\nIgnored in ${resolve(TOOLS_FILE)}: ${problem}`;
}
Object.assign(environment, opencodeEnvironment(contract, secrets, resolve(INSTRUCTIONS_FILE)));
// Without a shell, OpenCode does not even stand in a folder that a shell may have written.
if (!contract.shell) process.chdir(homedir());
process.execve?.(binary, [binary, 'serve', '--hostname', host, '--port', port], environment);
