// Third-party servers: how they are, what they have changed, and their settings and logins.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { visibleJson } from '../../hub/approvals/cards.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Catalog } from '../../hub/gateway/catalog.ts';
import type { ThirdPartyServers } from '../../hub/gateway/third-party/index.ts';
import type { Change } from '../../hub/gateway/third-party/pins.ts';
import type { ThirdPartyServer } from '../../hub/gateway/third-party/server.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { canonicalJson, counted, shorten } from '../../hub/runtime/text.ts';

export interface ServerAdminDeps {
  thirdParty: ThirdPartyServers;
  catalog: Catalog;
}

interface ServerView {
  name: string;
  trust: string;
  /** `command`, `image`, `url` or `unusable`. The dashboard offers a login for a `url`. */
  kind: string;
  state: Health['state'];
  /** It is not running, and starts when it is needed. */
  idle: boolean;
  cause?: string;
  /** Catalog names. */
  tools: string[];
  changed: Change[];
  /** Stands for `changed`, so that what is accepted is what was shown. */
  digest?: string;
}

export function serverTools({ thirdParty, catalog }: ServerAdminDeps): BuiltinTool[] {
  const viewOf = (server: ThirdPartyServer): ServerView => {
    const { name, trust, idle, changes: changed, settings } = server;
    const { state, detail } = server.health();
    const cause = state === 'ok' ? undefined : detail;
    const tools = server.tools().map(({ definition }) => catalog.nameOf(name, definition.name));
    const digest = changed.length > 0 ? hash('sha256', canonicalJson(changed)).slice(0, 16) : undefined;
    return { name, trust, kind: settings.reach.kind, state, idle, cause, tools, changed, digest };
  };
  const name = z.string().describe("The server's name");
  return [
    tool({
      name: 'servers',
      description: 'List the third-party servers with their trust, state, tools and changed definitions.',
      input: z.object({ wake: z.boolean().optional().describe('Start the idle ones first, to see that they work') }),
      needs: 'operator',
      effect: 'reads',
      async run({ wake }) {
        if (wake) await thirdParty.wake();
        const servers = thirdParty.all().map(viewOf);
        return { text: listing(servers), data: { servers } };
      },
    }),
    tool({
      name: 'accept',
      description: "Accept a server's changed tool definitions, and show what changed.",
      input: z.object({
        name,
        digest: z.string().optional().describe('From admin_servers: accept only if the changes are still those'),
        dry_run: z.boolean().optional().describe('Only show the changes'),
      }),
      needs: 'operator',
      effect: 'changes',
      async run(input) {
        const server = thirdParty.named(input.name);
        if (server.changes.length === 0) await thirdParty.wake([server]);
        const { changed, digest } = viewOf(server);
        if (input.digest && input.digest !== digest)
          throw new Refusal(`${server.name} has changed again. Look at the changes once more.`);
        const accepted = changed.length > 0 && !input.dry_run;
        if (accepted) server.accept();
        const verdict = `${counted(changed.length, 'changed tool')} of ${server.name} ${accepted ? 'accepted' : 'held'}.`;
        const text =
          changed.length > 0
            ? [...changed.map(changeText), verdict].join('\n\n')
            : `No tool of ${server.name} has changed.`;
        return { text, data: { name: server.name, changed, digest, accepted } };
      },
    }),
    tool({
      name: 'reload',
      description: "Read the third-party servers' settings again and apply them.",
      input: z.object({}),
      needs: 'operator',
      effect: 'changes',
      async run() {
        const { removed, warnings } = await thirdParty.reload();
        const servers = thirdParty.all().map(viewOf);
        const text = [listing(servers), ...removed.map((gone) => `${gone}: removed`), ...warnings].join('\n');
        return { text, data: { servers, removed, warnings } };
      },
    }),
    tool({
      name: 'login',
      description: 'Log in to a hosted server. Begin with redirect_url, and finish with returned_to.',
      input: z.object({
        name,
        redirect_url: z.url().optional().describe('Where the browser is sent after the login'),
        returned_to: z.string().optional().describe('The whole address to which it was sent'),
      }),
      secrets: ['returned_to'],
      needs: 'operator',
      effect: 'changes',
      async run(input) {
        if (input.returned_to) {
          await thirdParty.finishLogin(input.name, input.returned_to);
          const server = viewOf(thirdParty.named(input.name));
          return { text: `Logged in.\n${listing([server])}`, data: { server } };
        }
        if (!input.redirect_url) throw new Refusal('Give redirect_url to begin, or returned_to to finish.');
        const url = await thirdParty.beginLogin(input.name, input.redirect_url);
        return { text: `Open this address in a browser:\n\n${url}`, data: { authorization_url: url } };
      },
    }),
  ];
}

function listing(servers: ServerView[]): string {
  const lines = servers.flatMap(({ name, trust, state, idle, cause, tools }) => [
    `${name} (${trust}): ${state}${idle ? ', idle' : ''}${cause ? `: ${cause}` : `, ${counted(tools.length, 'tool')}`}`,
    ...(tools.length > 0 ? [`  ${shorten(tools.join(', '), 1000)}`] : []),
  ]);
  return (
    lines.join('\n') ||
    'No third-party server is set. Add one with "hubbub server add", or with MCP_SERVER_<NAME>_COMMAND or _URL in .env.'
  );
}

function changeText({ tool: name, fields }: Change): string {
  const side = (sign: string, value: unknown): string[] =>
    value === undefined
      ? []
      : visibleJson(value)
          .split('\n')
          .map((line) => `  ${sign} ${line}`);
  return fields
    .flatMap(({ field, before, after }) => [`${name}, ${field}:`, ...side('-', before), ...side('+', after)])
    .join('\n');
}
