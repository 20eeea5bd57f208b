// What anyone may do to their own conversation with a chat command.
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { Questions } from '../../hub/approvals/questions.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import type { Worker } from '../../hub/turns/worker.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { showModels } from '../../hub/models/listing.ts';
import type { Models } from '../../hub/models/models.ts';
import type { Generations } from '../../hub/queue/generations.ts';
import { inChat, type Task, type Tasks } from '../../hub/queue/tasks.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import { LOCAL_CHAT } from '../../hub/runtime/address.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted } from '../../hub/runtime/text.ts';
import type { Store } from '../../hub/store/store.ts';

export interface ConversationDeps {
  store: Store;
  directory: Directory;
  transcript: Transcript;
  tasks: Tasks;
  generations: Generations;
  questions: Questions;
  models: Models;
  worker: Worker;
}

export function conversationTools(deps: ConversationDeps): BuiltinTool[] {
  return [stop(deps), startNew(deps), model(deps)];
}

/** Withdraws the open questions of this chat's conversation that are the caller's to end, and says so. */
function withdrawQuestions({ directory, transcript, tasks, questions }: ConversationDeps, caller: Caller): string[] {
  const conversationId = transcript.conversationOf(directory.groups.named(caller.groupId), caller.chat ?? LOCAL_CHAT);
  const withdrawn = questions.open().filter(({ taskId, groupId, decider }) => {
    const task = tasks.get(taskId ?? 0);
    const here =
      groupId === caller.groupId &&
      task?.backgroundId === undefined &&
      (caller.groupPersonId !== undefined || task?.conversationId === conversationId || task?.chat === caller.chat);
    return here && (caller.tier === 'owner' || decider === caller.principal || task?.principal === caller.principal);
  });
  for (const question of withdrawn) questions.close(question, { state: 'withdrawn' });
  return withdrawn.map(({ id }) => `#${id} is withdrawn.`);
}

/** Images and clips go on after their turn has answered. */
function cancelGenerations({ generations }: ConversationDeps, caller: Caller, wholeGroup: boolean): string[] {
  if (caller.tier === 'guest') return [];
  const here = generations
    .open(caller.groupId)
    .filter(({ chat }) => wholeGroup || caller.groupPersonId || chat === caller.chat);
  for (const { id } of here) generations.cancel(id);
  return here.map(({ kind }) => `The ${kind} is cancelled.`);
}

/** What runs, unless a guest asks for somebody else's, and the caller's own waiting requests. */
function stoppableBy({ principal, tier }: Caller, open: Task[]): Task[] {
  return open.filter((task) => {
    const own = task.principal === principal;
    if (task.backgroundId) return false;
    return task.state === 'running' ? own || tier !== 'guest' : own && !task.unattended;
  });
}

/** This conversation's tasks or, if it has none, the unattended ones. Never those of a room's other threads. */
function nearest(tasks: Task[], { chat, groupPersonId }: Caller, conversationId: number): Task[] {
  const { chats = [], unattended = [] } = Object.groupBy(tasks, (task) => (inChat(task) ? 'chats' : 'unattended'));
  const here = chats.filter((task) => groupPersonId || task.conversationId === conversationId || task.chat === chat);
  return here.length > 0 ? here : unattended;
}

function stop(deps: ConversationDeps): BuiltinTool {
  const { store, directory, transcript, tasks, worker } = deps;
  return tool({
    name: 'stop',
    description:
      "Stop this conversation's turn (or else the group's unattended ones), the caller's waiting messages and their open questions.",
    input: z.object({ group: z.string().optional() }),
    needs: 'person',
    effect: 'changes',
    assess: ({ group }) => ({ admin: group !== undefined }),
    run({ group }, context) {
      const caller = group ? { ...context.caller, groupId: directory.groups.named(group).id } : context.caller;
      const conversationId = transcript.conversationOf(
        directory.groups.named(caller.groupId),
        caller.chat ?? LOCAL_CHAT,
      );
      const open = tasks.open(caller.groupId);
      const stopped = group ? stoppableBy(caller, open) : nearest(stoppableBy(caller, open), caller, conversationId);
      const unread = stopped.flatMap((task) => (task.runs === 0 ? transcript.ofTask(task.id) : []));
      const notes = store.transaction(() => {
        for (const task of stopped) worker.stopTask(task);
        return [...withdrawQuestions(deps, caller), ...cancelGenerations(deps, caller, group !== undefined)];
      });
      const lines = [
        stopped.length > 0
          ? `Stopped ${counted(stopped.length, 'task')}.`
          : notes.length === 0 && 'Nothing is running.',
        unread.length > 0 &&
          `I had not yet read ${counted(unread.length, 'message')} of yours, and will only keep ${unread.length > 1 ? 'them' : 'it'} in mind.`,
        ...notes,
        ...open.map(({ backgroundId: id }) => id && `Background task ${id} goes on: /stop ${id} ends it.`),
      ];
      return { text: lines.filter(Boolean).join(' '), data: { stopped: stopped.map(({ id }) => id) } };
    },
  });
}

function startNew(deps: ConversationDeps): BuiltinTool {
  const { store, directory, transcript } = deps;
  return tool({
    name: 'new',
    description: 'Start a new conversation.',
    input: z.object({}),
    needs: 'person',
    effect: 'changes',
    run(_, { caller }) {
      if (caller.tier === 'guest' && !caller.groupPersonId)
        throw new Refusal("A guest cannot end a room's conversation. Ask a member.");
      const notes = store.transaction(() => {
        const withdrawn = withdrawQuestions(deps, caller);
        transcript.close(
          transcript.conversationOf(directory.groups.named(caller.groupId), caller.chat ?? LOCAL_CHAT),
          caller.groupId,
        );
        return withdrawn;
      });
      return { text: ['Started a new conversation.', ...notes].join(' '), data: { started: true } };
    },
  });
}

function model({ directory, models }: ConversationDeps): BuiltinTool {
  return tool({
    name: 'model',
    description: "Show the group's model and its fallback, and to the owner its provider's models.",
    input: z.object({}),
    needs: 'person',
    effect: 'reads',
    async run(_, { caller }) {
      const [{ name, id, provider }, fallback] = models.of(directory.groups.named(caller.groupId));
      // Only the owner can change it.
      const list = caller.tier === 'owner' ? await models.list(provider) : undefined;
      const listed = list?.kind === 'listed' ? list.models : [];
      const choice =
        listed.length > 0 ? `\nChange it with /model and one of: ${showModels(provider, listed, id)}.` : '';
      return {
        text: `The model here is ${name}${fallback ? `, with ${fallback.name} as its fallback` : ''}.${choice}`,
        data: { model: name, fallback: fallback?.name, models: listed.map((each) => `${provider.name}/${each}`) },
      };
    },
  });
}
