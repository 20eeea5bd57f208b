import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { Grants } from '../../hub/approvals/grants.ts';
import { HARNESSES } from '../../hub/config/agents.ts';
import { tool, type BuiltinServer, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { peopleTools, type PeopleDeps } from './people.ts';
import { groupData, roomTools, type RoomDeps } from './rooms.ts';

interface GroupDeps extends RoomDeps, PeopleDeps {
  grants: Grants;
}

export function groupsServer(deps: GroupDeps): BuiltinServer {
  return {
    name: 'groups',
    deferred: true,
    tools: [list(deps), ...roomTools(deps), ...peopleTools(deps), withdraw(deps)],
  };
}

function list({ directory, grants }: GroupDeps): BuiltinTool {
  return tool({
    name: 'list',
    description: 'List groups, people, and the tools approved "always".',
    input: z.object({}),
    needs: 'member',
    effect: 'reads',
    assess: (_, { admin }) => ({ admin }),
    run(_, { caller }) {
      const visible = (groupId: string): boolean => caller.admin || groupId === caller.groupId;
      const groups = directory.groups
        .list()
        .filter(({ id }) => visible(id))
        .map((group) => ({
          ...groupData(group),
          always_approved: [...new Set(grants.list(group.id).flatMap((grant) => (grant.taskId ? [] : grant.tool)))],
        }));
      const people = directory.people
        .list()
        .filter(({ groupId }) => visible(groupId))
        .map(({ id, name, tier, groupId }) => ({
          id,
          name,
          tier,
          group: groupId,
          accounts: directory.people.accountsOf(id),
        }));
      const lines = [
        'Groups:',
        ...groups.map((group) => JSON.stringify(group)),
        'People:',
        ...people.map((person) => JSON.stringify(person)),
      ];
      return { text: lines.join('\n'), data: { groups, people, harnesses: HARNESSES } };
    },
  });
}

function withdraw({ directory, grants }: GroupDeps): BuiltinTool {
  const groupOf = (name: string | undefined, caller: Caller): string =>
    name === undefined
      ? caller.groupId
      : caller.admin
        ? directory.groups.named(name).id
        : (directory.groups.find(name)?.id ?? name);
  return tool({
    name: 'withdraw_always',
    description: 'Make a tool that was approved "always" ask again.',
    input: z.object({ tool: z.string(), group: z.string().optional() }),
    needs: 'member',
    effect: 'changes',
    assess: (input, caller) => ({ admin: groupOf(input.group, caller) !== caller.groupId, subject: input.tool }),
    run(input, { caller }) {
      const group = groupOf(input.group, caller);
      const found = grants.list(group).filter((grant) => grant.tool === input.tool);
      grants.withdraw(found);
      const name = directory.groups.nameOf(group);
      if (found.length === 0)
        throw new Refusal(`${input.tool} is not approved "always" in ${name}. groups_list shows what is.`);
      return { text: `${input.tool} will ask again in ${name}.`, data: { tool: input.tool, group } };
    },
  });
}
