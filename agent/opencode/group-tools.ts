// The MCP servers that a group adds in its workspace's opencode.json. OpenCode does not start on a configuration
// that it dislikes, and then the agent could not mend the file. So only what is sound is passed on.
import { existsSync, readFileSync } from 'node:fs';

export interface GroupTools {
  mcp: Record<string, object>;
  problems: string[];
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const allText = (values: unknown[]): boolean => values.every((value) => typeof value === 'string');

export function readGroupTools(path: string): GroupTools {
  const tools: GroupTools = { mcp: {}, problems: [] };
  try {
    const config: unknown = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {};
    for (const [name, written] of Object.entries(isRecord(config) && isRecord(config.mcp) ? config.mcp : {})) {
      const server = isRecord(written) ? soundServer(written) : undefined;
      if (server) tools.mcp[name] = server;
      else
        tools.problems.push(
          `mcp.${name} needs "type": "local" with a "command" list, or "type": "remote" with a "url"`,
        );
    }
  } catch (error) {
    tools.problems.push(String(error));
  }
  return tools;
}

function soundServer({
  type,
  command,
  url,
  environment = {},
  headers = {},
  enabled,
}: Record<string, unknown>): object | undefined {
  if (![environment, headers].every((map) => isRecord(map) && allText(Object.values(map)))) return undefined;
  const common = { type, enabled: enabled !== false };
  if (type === 'local' && Array.isArray(command) && allText(command)) return { ...common, command, environment };
  return type === 'remote' && typeof url === 'string' ? { ...common, url, headers, oauth: false } : undefined;
}
