import { z } from 'zod';
import { OWNER_PRINCIPAL, type Caller } from '../../hub/access/caller.ts';
import { hookPrincipal, type Hook } from '../../hub/access/hooks.ts';
import { PRIVATE } from '../../hub/directory/groups.ts';
import { idInput, tool, type BuiltinServer, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { isoInZone, localTime } from '../../hub/runtime/time.ts';
import type { Worker } from '../../hub/turns/worker.ts';
import { pageInput, pageOf } from '../paging.ts';
import { createTool, type CreateDeps } from './create.ts';

interface HookDeps extends CreateDeps {
  tasks: Tasks;
  worker: Worker;
  timeZone: string;
}

export function hooksServer(deps: HookDeps): BuiltinServer {
  return { name: 'hooks', deferred: true, tools: [createTool(deps), list(deps), remove(deps), body(deps)] };
}

/** Everyone in a room reads the answer, so there it covers the room. */
function hooksOf({ hooks }: HookDeps, { admin, groupId, groupPersonId }: Caller): Hook[] {
  return hooks.list(admin && groupPersonId ? undefined : groupId);
}

function list(deps: HookDeps): BuiltinTool {
  const { hooks, directory, timeZone } = deps;
  return tool({
    name: 'list',
    description: 'List webhooks.',
    input: z.object({}),
    needs: 'member',
    effect: 'reads',
    run(_, { caller, turn }) {
      const found = hooksOf(deps, caller).map((hook) => {
        const hidden =
          hook.groupId !== caller.groupId &&
          hook.principal !== caller.principal &&
          directory.groups.isPrivate(hook.groupId);
        return { ...hook, prompt: hidden ? PRIVATE : hook.prompt, lastAt: hooks.lastDeliveryAt(hook) };
      });
      if (found.some(({ tainted }) => tainted)) turn?.taint();
      const lines = found.map(({ name, groupId, prompt, model, tools, signature, lastAt }) => {
        const facts = [
          `in ${directory.groups.nameOf(groupId)}`,
          `tools: ${tools.join(', ') || 'none'}`,
          model && `on ${model}`,
          signature && `signed (${signature})`,
          lastAt ? `last used ${localTime(lastAt, timeZone)}` : 'not used lately',
        ];
        return `${name} (${facts.filter(Boolean).join('; ')}): ${prompt}`;
      });
      const listed = found.map(({ name, groupId, chat, prompt, model, tools, signature, lastAt }) => {
        return {
          name,
          group: groupId,
          chat,
          prompt,
          model,
          tools,
          signature,
          last_delivery: lastAt && isoInZone(lastAt, timeZone),
        };
      });
      return { text: lines.join('\n') || 'There are no hooks.', data: { hooks: listed } };
    },
  });
}

function remove(deps: HookDeps): BuiltinTool {
  const { store, hooks, tasks, worker } = deps;
  const find = ({ name, group }: { name: string; group?: string }, caller: Caller): Hook => {
    const named = hooksOf(deps, caller).filter((hook) => hook.name.toLowerCase() === name.toLowerCase());
    const where = group ? deps.directory.groups.find(group)?.id : caller.groupId;
    const hook = !group && named.length === 1 ? named[0] : named.find(({ groupId }) => groupId === where);
    if (!hook && !group && named.length > 1) throw new Refusal(`Several groups have a hook ${name}. Give "group" too.`);
    if (!hook) throw new Refusal(`There is no hook ${oneLine(name, 100)}. hooks_list shows them.`);
    if (hook.principal !== caller.principal && caller.principal !== OWNER_PRINCIPAL)
      throw new Refusal(`The hook ${hook.name} is somebody else's. Only its maker or the owner can delete it.`);
    return hook;
  };
  return tool({
    name: 'delete',
    description: 'Delete a webhook. Its address stops working.',
    input: z.object({ name: z.string().trim(), group: z.string().optional() }),
    needs: 'member',
    effect: 'destructive',
    assess(input, caller) {
      const { name, groupId } = find(input, caller);
      const effects = [{ kind: 'destroys' as const, destination: `hook ${name}` }];
      return {
        effects,
        admin: groupId !== caller.groupId,
        summary: `Delete the hook ${name} of ${deps.directory.groups.nameOf(groupId)}`,
        subject: name,
      };
    },
    run(input, { caller }) {
      const hook = find(input, caller);
      store.transaction(() => {
        for (const task of tasks.open(hook.groupId)) if (task.principal === hookPrincipal(hook)) worker.stopTask(task);
        hooks.delete(hook);
      });
      return { text: `Deleted the hook ${hook.name}.`, data: { name: hook.name } };
    },
  });
}

function body({ hooks, tasks }: HookDeps): BuiltinTool {
  return tool({
    name: 'body',
    description: "Read what was posted to a webhook. Default: this run's delivery.",
    input: z.object({ task: idInput.optional(), page: pageInput }),
    needs: 'member',
    effect: 'reads',
    outside: true,
    run({ task: id, page }, { caller }) {
      const task = tasks.get(id ?? caller.taskId ?? 0);
      // A run may not read what other senders have posted.
      const mayRead =
        task?.groupId === caller.groupId && (task.id === caller.taskId || caller.principal.startsWith('person:'));
      const text = mayRead ? hooks.bodyOf(task.originId ?? task.id) : undefined;
      if (text === undefined)
        throw new Refusal('That task has no delivery here. Give the "task" that the hook answered with.');
      return pageOf(text, 'hooks_body', page);
    },
  });
}
