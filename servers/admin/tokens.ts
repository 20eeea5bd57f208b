// Named tokens for outside clients.
import { z } from 'zod';
import type { Rights } from '../../hub/access/rights.ts';
import type { NamedToken, Tokens } from '../../hub/access/tokens.ts';
import { MAIN_GROUP, type Groups } from '../../hub/directory/groups.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Catalog } from '../../hub/gateway/catalog.ts';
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
  clock: Clock;
}

const name = z
  .string()
  .regex(/^[\p{L}\p{N}][\p{L}\p{N} ._-]{0,63}$/u, 'use up to 64 letters, digits, spaces, dots and dashes');

export function tokenTools({ tokens, groups, catalog, gateway, rights, clock }: TokenDeps): BuiltinTool[] {
  return [
    tool({
      name: 'tokens',
      description: 'List the named tokens.',
      input: z.object({}),
      needs: 'operator',
      effect: 'reads',
      run() {
        const listed = tokens.list().map((token) => tokenData(token, clock.now()));
        const lines = listed.map((each) => {
          const life = each.expires && `${each.expired ? 'expired' : 'expires'} ${each.expires}`;
          return [
            `${each.name}: ${each.tools.join(',')} in ${each.group}`,
            each.ask && 'asks first',
            each.client && 'signed in',
            life,
          ]
            .filter(Boolean)
            .join(', ');
        });
        return { text: lines.join('\n') || 'There are no named tokens.', data: { tokens: listed } };
      },
    }),
    tool({
      name: 'token_create',
      description: 'Make a token for an outside client. It is shown once.',
      input: z.object({
        name,
        tools: z
          .array(z.string().trim().min(1).max(100))
          .min(1)
          .max(100)
          .describe('Globs; one that starts with ! excludes'),
        group: z.string().default(MAIN_GROUP),
        ask: z.boolean().default(false),
        expires: z.string().optional().describe('A duration, such as 30d'),
      }),
      needs: 'operator',
      effect: 'changes',
      run({ group, expires, ...fields }) {
        const life = expires ? parseDuration(expires) : undefined;
        if (life && 'problem' in life) throw new Refusal(life.problem);
        if (fields.tools.every((glob) => glob.startsWith('!')))
          throw new Refusal(`These globs only exclude, which leaves no tool. Write *,${fields.tools.join(',')}.`);
        refuseIdleExclusions(fields.tools, catalog);
        const token = tokens.create({
          ...fields,
          groupId: groups.named(group).id,
          expiresAt: life && clock.now() + life.ms,
        });
        const made = tokens.list().find((each) => each.name === fields.name);
        const holder = made && rights.caller({ via: 'client', principal: `token:${made.id}`, groupId: made.groupId });
        const names = holder ? gateway.visible(holder).map((entry) => entry.name) : [];
        const unmatched = fields.tools.filter(
          (glob) => !glob.startsWith('!') && !names.some((each) => matchesGlobs(each, [glob])),
        );
        return { text: token, data: { token, tools: names, unmatched } };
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

function tokenData({ name: own, tools, groupId, ask, createdAt, expiresAt, client }: NamedToken, nowMs: number) {
  const expires = expiresAt === undefined ? undefined : new Date(expiresAt).toISOString();
  const expired = expiresAt !== undefined && expiresAt <= nowMs;
  return {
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
