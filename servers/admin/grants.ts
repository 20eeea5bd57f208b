// `/grants` and `/withdraw`: what a group's agent may do without asking.
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { describeGrant, type Grant, type Grants } from '../../hub/approvals/grants.ts';
import { PRIVATE, type Groups } from '../../hub/directory/groups.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';

export interface GrantDeps {
  grants: Grants;
  groups: Groups;
}

export function grantTools({ grants, groups }: GrantDeps): BuiltinTool[] {
  /** Everyone in a room reads the answer, so there it covers the room. */
  const visibleTo = ({ admin, tier, groupId, groupPersonId }: Caller): Grant[] => {
    if (tier === 'guest') throw new Refusal('A guest may not see or withdraw grants. Ask a member.');
    // A destination says whom another person writes to, and what they read.
    const isHidden = (grant: Grant): boolean =>
      grant.destination !== '' && grant.groupId !== groupId && groups.isPrivate(grant.groupId);
    return grants
      .list(admin && groupPersonId ? undefined : groupId)
      .map((grant) => (isHidden(grant) ? { ...grant, destination: PRIVATE } : grant));
  };
  const line = (grant: Grant, { groupId }: Caller): string =>
    `${grant.id}. ${oneLine(describeGrant(grant, groups), 300)}${grant.groupId === groupId ? '' : `, in ${groups.nameOf(grant.groupId)}`}`;
  return [
    tool({
      name: 'grants',
      description: 'List what agents may do without asking.',
      input: z.object({}),
      needs: 'person',
      effect: 'reads',
      run(_, { caller }) {
        const found = visibleTo(caller);
        const lines = [
          ...found.map((grant) => line(grant, caller)),
          '/withdraw takes a number, a tool, a server or "all".',
        ];
        const listed = found.map(
          ({ id, groupId, tool: name, reason, destination, definition, taskId, scheduleId, hookId, grantedBy, at }) => {
            return {
              id,
              group: groupId,
              tool: name,
              reason: definition ? 'reading' : reason,
              destination,
              task: taskId,
              schedule: scheduleId,
              hook: hookId,
              by: grantedBy,
              at: new Date(at).toISOString(),
            };
          },
        );
        return { text: found.length > 0 ? lines.join('\n') : 'Nothing is granted.', data: { grants: listed } };
      },
    }),
    tool({
      name: 'withdraw',
      description: "Withdraw a grant by its number, or this group's for a tool or a server, or all of them.",
      input: z.object({ grant: z.coerce.string().trim() }),
      needs: 'person',
      effect: 'changes',
      run({ grant: written }, { caller }) {
        const fits = ({ id, groupId, tool: name }: Grant): boolean =>
          String(id) === written.replace(/^#/, '') ||
          (groupId === caller.groupId && (written === 'all' || `${name}_`.startsWith(`${written}_`)));
        const found = visibleTo(caller).filter(fits);
        if (found.length === 0) throw new Refusal(`There is no grant "${oneLine(written, 100)}". /grants lists them.`);
        grants.withdraw(found);
        const text = ['These will ask again:', ...found.map((grant) => line(grant, caller))].join('\n');
        return { text, data: { withdrawn: found.map(({ id }) => id) } };
      },
    }),
  ];
}
