// Named tokens for outside clients.
import { z } from 'zod';
import { OWNER_PRINCIPAL } from '../../hub/access/caller.ts';
import type { Rights } from '../../hub/access/rights.ts';
import type { NamedToken, Tokens } from '../../hub/access/tokens.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { MAIN_GROUP, type Groups } from '../../hub/directory/groups.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Catalog, CatalogTool } from '../../hub/gateway/catalog.ts';
import type { Gateway } from '../../hub/gateway/gateway.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { matchesGlobs } from '../../hub/runtime/text.ts';
import { parseDuration } from '../../hub/runtime/time.ts';

export interface TokenDeps {
  tokens: Tokens;
  groups: Groups;
  catalog: Catalog;
  gateway: Gateway;
  rights: Rights;
  settings: Settings;
  url: string;
  clock: Clock;
}

/** They only read, but an address can carry off what the other tools have read, and the browser has the group's logins. */
const WEB_SERVERS = ['web', 'browser'];

const name = z
  .string()
  .regex(/^[\p{L}\p{N}][\p{L}\p{N} ._-]{0,63}$/u, 'use up to 64 letters, digits, spaces, dots and dashes');
const reach = z.object({
  tools: z.array(z.string().trim().min(1).max(100)).min(1).max(100).describe('Globs; one that starts with ! excludes'),
  read_only: z.boolean().default(false).describe('Of those, only the ones that read, as they are now'),
  group: z.string().default(MAIN_GROUP),
});

/** The tools that a token would have now, the globs that give it none, and the servers that its globs reach. */
function resolve(
  { groups, gateway, rights }: TokenDeps,
  { tools: globs, read_only: readOnly, group }: z.infer<typeof reach>,
): { tools: string[]; unmatched: string[]; servers: string[] } {
  const owner = rights.caller({ via: 'client', principal: OWNER_PRINCIPAL, groupId: groups.named(group).id });
  const usable = owner ? gateway.visible({ ...owner, operator: false, toolLimits: [globs] }) : [];
  const reads = ({ name: own, upstream, tool: { changes } }: CatalogTool): boolean =>
    !changes &&
    (!WEB_SERVERS.includes(upstream.name) ||
      matchesGlobs(
        own,
        globs.filter((glob) => glob !== '*'),
      ));
  const tools = usable.filter((entry) => !readOnly || reads(entry)).map((entry) => entry.name);
  const unmatched = globs.filter((glob) => !glob.startsWith('!') && !tools.some((each) => matchesGlobs(each, [glob])));
  return { tools, unmatched, servers: [...new Set(usable.map(({ upstream }) => upstream.name))] };
}

export function tokenTools(deps: TokenDeps): BuiltinTool[] {
  const { tokens, groups, catalog, gateway, rights, settings, clock } = deps;
  const url = `${(settings.hub.publicUrl ?? deps.url).replace(/\/$/, '')}/mcp`;
  const usableBy = ({ id, groupId }: NamedToken): string[] => {
    const holder = rights.caller({ via: 'client', principal: `token:${id}`, groupId });
    return holder ? gateway.visible(holder).map((entry) => entry.name) : [];
  };
  return [
    tool({
      name: 'tokens',
      description: 'List the named tokens.',
      input: z.object({}),
      needs: 'operator',
      effect: 'reads',
      run() {
        const listed = tokens.list().map((token) => ({ ...tokenData(token, clock.now()), usable: usableBy(token) }));
        const lines = listed.map((each) => {
          const life = each.expires && `${each.expired ? 'expired' : 'expires'} ${each.expires}`;
          return [
            `${each.name}: ${each.tools.join(',')} in ${groups.nameOf(each.group)}`,
            each.ask && 'asks first',
            each.client && 'signed in',
            life,
          ]
            .filter(Boolean)
            .join(', ');
        });
        return { text: lines.join('\n') || 'There are no named tokens.', data: { tokens: listed, url } };
      },
    }),
    tool({
      name: 'token_preview',
      description: 'List the tools that such a token would have. It makes none.',
      input: reach,
      needs: 'operator',
      effect: 'reads',
      run(input) {
        refuseIdleExclusions(input.tools, catalog);
        const data = resolve(deps, input);
        return { text: data.tools.join('\n') || 'It would have no tools.', data };
      },
    }),
    tool({
      name: 'token_create',
      description: 'Make a token for an outside client. It is shown once.',
      input: z.object({
        name,
        ...reach.shape,
        ask: z.boolean().default(false),
        expires: z.string().optional().describe('A duration, such as 30d'),
      }),
      needs: 'operator',
      effect: 'changes',
      run(input) {
        const life = input.expires ? parseDuration(input.expires) : undefined;
        if (life && 'problem' in life) throw new Refusal(life.problem);
        if (input.tools.every((glob) => glob.startsWith('!')))
          throw new Refusal(`These globs only exclude, which leaves no tool. Write *,${input.tools.join(',')}.`);
        refuseIdleExclusions(input.tools, catalog);
        const resolved = resolve(deps, input);
        if (input.read_only && resolved.tools.length === 0)
          throw new Refusal('None of those tools only reads, so no token was made. Choose others.');
        const token = tokens.create({
          name: input.name,
          // By name, so that a tool which comes later is not let in unseen.
          tools: input.read_only ? resolved.tools : input.tools,
          groupId: groups.named(input.group).id,
          ask: input.ask,
          expiresAt: life && clock.now() + life.ms,
        });
        return { text: token, data: { token, url, ...resolved } };
      },
    }),
    tool({
      name: 'token_revoke',
      description: 'Revoke a named token, and end its open streams.',
      input: z.object({ name: z.string() }),
      needs: 'operator',
      effect: 'destructive',
      run(input) {
        tokens.revoke(input.name);
        return { text: `Revoked ${input.name}.`, data: input };
      },
    }),
  ];
}

/** A mistyped exclusion would leave the token the very tool that it was to be without. */
function refuseIdleExclusions(globs: string[], catalog: Catalog): void {
  const names = catalog.tools().map((entry) => entry.name);
  // A server that is down lists no tools, but can be excluded whole.
  const wholeServers = catalog.upstreams().map((server) => `!${server.name}_*`);
  const idle = globs.find(
    (glob) =>
      glob.startsWith('!') &&
      !wholeServers.includes(glob) &&
      !names.some((each) => matchesGlobs(each, [glob.slice(1)])),
  );
  if (!idle) return;
  const server = catalog.ownerOf(idle.slice(1));
  const near = catalog.tools().flatMap((entry) => (entry.upstream === server ? entry.name : []));
  const mend =
    near.length > 0
      ? `That server has: ${near.join(', ')}.`
      : 'Write it like !memory_write, or !memory_* for a server.';
  throw new Refusal(`${idle} matches no tool, so it would exclude nothing. No token was made. ${mend}`);
}

function tokenData({ id, name: own, tools, groupId, ask, createdAt, expiresAt, client }: NamedToken, nowMs: number) {
  const expires = expiresAt === undefined ? undefined : new Date(expiresAt).toISOString();
  const expired = expiresAt !== undefined && expiresAt <= nowMs;
  return {
    id,
    name: own,
    tools,
    group: groupId,
    ask,
    created: new Date(createdAt).toISOString(),
    expires,
    expired,
    client,
  };
}
