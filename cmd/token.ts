import { z } from 'zod';
import { counted } from '../hub/runtime/text.ts';
import { withHub, type HubClient } from './hub-client.ts';
import { print, printResult } from './output.ts';

export interface TokenOptions {
  tools: string;
  group?: string;
  ask?: boolean;
  readOnly?: boolean;
  expires?: string;
}

const created = z.object({ token: z.string(), tools: z.array(z.string()), unmatched: z.array(z.string()) });

/** Makes a token, and shows on standard error the tools that it gets. */
export async function makeToken(
  hub: HubClient,
  name: string,
  { tools, group, ask, readOnly, expires }: TokenOptions,
): Promise<string> {
  const args = { name, tools: tools.split(/[\s,]+/).filter(Boolean), group, ask, read_only: readOnly, expires };
  const made = created.parse((await hub.demand('admin_token_create', args)).structuredContent);
  print(
    `It can use ${counted(made.tools.length, 'tool')}${made.tools.length > 0 ? ':' : '.'} ${made.tools.join(', ')}`,
    process.stderr,
  );
  for (const glob of made.unmatched)
    print(`Warning: ${glob} fits no tool that this token can use now. Names read like memory_search.`, process.stderr);
  return made.token;
}

export async function createToken(name: string, options: TokenOptions): Promise<void> {
  print(await withHub((hub) => makeToken(hub, name, options)));
}

export async function listTokens(options: { json?: boolean }): Promise<void> {
  printResult(await withHub((hub) => hub.demand('admin_tokens')), options);
}

export async function revokeToken(name: string): Promise<void> {
  printResult(await withHub((hub) => hub.demand('admin_token_revoke', { name })), {});
}
