// A client's configuration, with a token of its own. Standard output holds the configuration alone.
import { join } from 'node:path';
import { z } from 'zod';
import { loadCommandSettings, type Settings } from '../hub/config/settings.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { PACKAGE_ROOT } from '../hub/runtime/package.ts';
import { endpointUrl, withHub } from './hub-client.ts';
import { print } from './output.ts';
import { makeToken, type TokenOptions } from './token.ts';

interface ClientKind {
  where: string;
  configuration(url: string, token: string): string;
}

const json = (value: object): string => JSON.stringify(value, undefined, 2);
const headers = (token: string): object => ({ Authorization: `Bearer ${token}` });
const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

const CLIENTS: Record<string, ClientKind> = {
  'claude-code': {
    where: 'Run this:',
    configuration: (url, token) =>
      `claude mcp add --scope user --transport http hubbub ${quoted(url)} --header ${quoted(`Authorization: Bearer ${token}`)}`,
  },
  'claude-desktop': {
    where: 'Add this to claude_desktop_config.json (Settings, Developer, Edit Config):',
    // That file starts programs only, and without the PATH of a shell.
    configuration: (url, token) => {
      const args = [join(PACKAGE_ROOT, 'cmd', 'hubbub.js'), 'mcp', '--url', url];
      return json({ mcpServers: { hubbub: { command: process.execPath, args, env: { HUB_TOKEN: token } } } });
    },
  },
  cursor: {
    where: 'Add this to ~/.cursor/mcp.json:',
    configuration: (url, token) => json({ mcpServers: { hubbub: { url, headers: headers(token) } } }),
  },
  vscode: {
    where: 'Add this to mcp.json (the command "MCP: Open User Configuration"):',
    configuration: (url, token) => json({ servers: { hubbub: { type: 'http', url, headers: headers(token) } } }),
  },
  codex: {
    where: 'Add this to ~/.codex/config.toml:',
    configuration: (url, token) =>
      `[mcp_servers.hubbub]\nurl = ${JSON.stringify(url)}\nhttp_headers = { Authorization = "Bearer ${token}" }`,
  },
  opencode: {
    where: 'Add this to ~/.config/opencode/opencode.json:',
    configuration: (url, token) =>
      json({ mcp: { hubbub: { type: 'remote', url, oauth: false, headers: headers(token) } } }),
  },
};

/** Clients that run on their maker's servers and sign in, each with where a server is added. */
const HOSTED: Record<string, string> = {
  'claude.ai': 'In claude.ai, open Settings, Connectors, and choose "Add custom connector".',
  chatgpt:
    "In ChatGPT's settings, turn on developer mode, and create an app (a connector) with OAuth as its authentication.",
};

function signInSteps(name: string, where: string, settings: Settings): string {
  if (!settings.hub.publicUrl?.startsWith('https:'))
    throw new Refusal(
      `${name} reaches the hub from the internet, over HTTPS. Put a proxy in front of the hub, set HUB_PUBLIC_URL to its https:// address, and restart. docs/sign-in.md shows how.`,
    );
  return [
    `1. ${where}`,
    `2. Give it this address, and leave the client ID and secret empty: ${endpointUrl(settings)}`,
    '3. Connect. A page of your hub opens. Send the /connect code that it shows in your chat with the hub, or be signed in to the dashboard in that browser.',
    '4. Choose its group and tools, and press Allow. Only tools that read are ticked at first.',
    'It then appears in "hubbub token list", and "hubbub token revoke" cuts it off.',
  ].join('\n');
}

const letters = (name: string): string => name.toLowerCase().replace(/[^a-z]/g, '');
const listed = z.object({ tokens: z.array(z.object({ name: z.string() })) });

export async function connect(written: string, options: Partial<TokenOptions>): Promise<void> {
  const hosted = Object.entries(HOSTED).find(([each]) => letters(each) === letters(written));
  if (hosted) {
    if (options.tools || options.group || options.ask || options.expires)
      throw new Refusal(`What ${hosted[0]} may do is chosen on the page where it signs in. Leave out the options.`);
    return print(signInSteps(...hosted, loadCommandSettings()));
  }
  const { tools = '*,!groups_*' } = options;
  const [name, client] = Object.entries(CLIENTS).find(([each]) => letters(each) === letters(written)) ?? [];
  if (!name || !client)
    throw new Refusal(
      `"${written}" is not a known client. Write one of: ${Object.keys({ ...CLIENTS, ...HOSTED }).join(', ')}.`,
    );
  const settings = loadCommandSettings();
  await withHub(async (hub) => {
    const taken = new Set(
      listed.parse((await hub.demand('admin_tokens')).structuredContent).tokens.map((token) => token.name),
    );
    let tokenName = name;
    for (let number = 2; taken.has(tokenName); number++) tokenName = `${name}-${number}`;
    const token = await makeToken(hub, tokenName, { ...options, tools });
    print(`Made the token ${tokenName} for ${tools}. ${client.where}`, process.stderr);
    print(client.configuration(endpointUrl(settings), token));
  }, settings);
}
