// An outside client hands a job to an agent. The turn has the client's rights, and starts with no history.
import { z } from 'zod';
import { addressesIn, type Addresses } from '../../hub/access/addresses.ts';
import { changeLines, type Journal } from '../../hub/access/journal.ts';
import { defused } from '../../hub/config/prompts.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { idInput, tool, type BuiltinTool, type ToolContext, type ToolOutput } from '../../hub/gateway/builtin.ts';
import type { Caps } from '../../hub/access/caps.ts';
import type { Task, Tasks } from '../../hub/queue/tasks.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import { SECOND_MS, sleep, type Clock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';

const PROGRESS_EVERY_MS = 10 * SECOND_MS;

export interface JobDeps {
  tasks: Tasks;
  transcript: Transcript;
  journal: Journal;
  directory: Directory;
  caps: Caps;
  addresses: Addresses;
  clock: Clock;
}

/** Clients give up on a call after a minute, unless they are set not to. */
const waitSeconds = z.number().min(0).max(3600).default(50);

export function jobTools(deps: JobDeps): BuiltinTool[] {
  const { tasks, transcript, directory, caps } = deps;
  return [
    tool({
      name: 'run',
      description:
        "Hand a job to the hub's agent, and get its reply. If that takes too long or needs approval, you get the task's id.",
      input: z.object({
        prompt: z.string().trim().min(1).max(200_000),
        group: z.string().optional(),
        wait_seconds: waitSeconds,
      }),
      needs: 'member',
      only: 'clients',
      effect: 'changes',
      run(input, context) {
        const { principal, operator, groupId: own } = context.caller;
        if (input.group && !operator && directory.groups.find(input.group)?.id !== own) {
          throw new Refusal(
            `This token belongs to the group ${own}. Leave out "group", or make a token for the other one.`,
          );
        }
        const groupId = directory.groups.named(input.group || own).id;
        const full = caps.refuseTask(groupId, { unattended: false });
        if (full) throw new Refusal(`${full} Try again later.`);
        const chat = directory.homeOf(groupId) ?? directory.ownerChat();
        const conversationId = transcript.isolatedConversation(groupId);
        const id = tasks.add({
          kind: 'run',
          groupId,
          conversationId,
          chat,
          principal,
          private: false,
          prompt: defused(input.prompt),
        });
        deps.addresses.give(groupId, addressesIn(input.prompt, { bare: true }));
        return outcomeOf(id, input.wait_seconds, deps, context);
      },
    }),
    tool({
      name: 'result',
      description: 'Wait for the reply to an earlier tasks_run.',
      input: z.object({ id: idInput, wait_seconds: waitSeconds }),
      needs: 'member',
      only: 'clients',
      effect: 'reads',
      run({ id, wait_seconds }, context) {
        const task = tasks.get(id);
        if (task?.kind !== 'run' || task.principal !== context.caller.principal)
          throw new Refusal(`Task ${id} is not one of your jobs.`);
        return outcomeOf(id, wait_seconds, deps, context);
      },
    }),
  ];
}

async function outcomeOf(
  id: number,
  seconds: number,
  { tasks, journal, clock }: JobDeps,
  { signal, progress }: ToolContext,
): Promise<ToolOutput> {
  const deadline = clock.now() + seconds * SECOND_MS;
  const over = new AbortController();
  const either = AbortSignal.any([signal, over.signal]);
  const end = (): void => over.abort();
  tasks.ended(id, either).then(end, end);
  while (!either.aborted && clock.now() < deadline) {
    await sleep(clock, Math.min(PROGRESS_EVERY_MS, deadline - clock.now()), either);
    if (!either.aborted) progress(`Task ${id} is ${tasks.get(id)?.state}`);
  }
  end();
  const task = tasks.get(id);
  const changes = changeLines(journal.ofTask(id));
  if (!task || task.state === 'failed')
    throw new Refusal([`Task ${id} failed. ${task?.result ?? ''}`, ...changes].join('\n'));
  const reply = task.state === 'done' ? task.result : undefined;
  return {
    text: [reply ?? stateText(task), changes.join('\n')].filter(Boolean).join('\n\n'),
    data: { id, state: task.state, reply, changes },
  };
}

function stateText({ id, state, chat }: Task): string {
  if (state === 'parked')
    return `Task ${id} ended with a question to a person. What follows from the answer goes to ${chat}.`;
  return state === 'stopped'
    ? `Task ${id} was stopped.`
    : `Task ${id} is still ${state}. tasks_result waits for its reply.`;
}
