// An agent hands a brief to a session of its own, and the chat goes on. The report comes back to the same chat.
import { z } from 'zod';
import { addressesIn, type Addresses } from '../../hub/access/addresses.ts';
import { labelsOf, OWNER_PRINCIPAL, type Caller } from '../../hub/access/caller.ts';
import type { Caps } from '../../hub/access/caps.ts';
import { mayLeak } from '../../hub/access/flow.ts';
import type { Journal } from '../../hub/access/journal.ts';
import type { Question, Questions } from '../../hub/approvals/questions.ts';
import { defused } from '../../hub/config/prompts.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Task, Tasks } from '../../hub/queue/tasks.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import type { Store } from '../../hub/store/store.ts';
import type { Worker } from '../../hub/turns/worker.ts';

export interface BackgroundDeps {
  settings: Settings;
  store: Store;
  tasks: Tasks;
  questions: Questions;
  journal: Journal;
  caps: Caps;
  addresses: Addresses;
  worker: Worker;
  clock: Clock;
}

/** A background task that has not ended: its first task, the one that stands for it now, and what it waits for. */
interface Unfinished {
  first: Task;
  current: Task;
  question?: Question;
}

function unfinished({ tasks, questions }: BackgroundDeps, groupId: string): Unfinished[] {
  const asked = questions.open().filter((question) => question.groupId === groupId);
  const parked = asked.flatMap(({ taskId = 0 }) => tasks.get(taskId) ?? []);
  return [...tasks.open(groupId), ...parked]
    .flatMap((current) => {
      const first = current.backgroundId && tasks.get(current.backgroundId);
      return first ? { first, current, question: asked.find(({ taskId }) => taskId === current.id) } : [];
    })
    .toSorted((a, b) => a.first.id - b.first.id);
}

export function backgroundTools(deps: BackgroundDeps): BuiltinTool[] {
  return [start(deps), stop(deps)];
}

function start(deps: BackgroundDeps): BuiltinTool {
  const { settings, tasks, caps } = deps;
  const parentOf = ({ taskId = 0 }: Caller): Task => {
    const parent = tasks.get(taskId);
    if (!parent || parent.backgroundId)
      throw new Refusal('A background task cannot start another. Do the work yourself.');
    return parent;
  };
  return tool({
    name: 'start',
    description: 'Do long work in the background. It knows only your prompt, and reports to this chat.',
    input: z.object({ prompt: z.string().trim().min(1).max(100_000) }),
    needs: 'member',
    only: 'agents',
    effect: 'changes',
    assess({ prompt }, caller) {
      parentOf(caller);
      return { subject: oneLine(prompt, 60) };
    },
    run({ prompt }, { caller }) {
      const { groupId, conversationId, chat, principal, byEmail, source, model } = parentOf(caller);
      const most = settings.agents.maxBackgroundTasks;
      if (unfinished(deps, groupId).length >= most) {
        throw new Refusal(
          `This group has ${counted(most, 'background task')} already, which is the most (MAX_BACKGROUND_TASKS). Wait for one, or end one with tasks_stop.`,
        );
      }
      const full = caps.refuseTask(groupId, { unattended: true });
      if (full) throw new Refusal(`${full} Try again later.`);
      const inherited = {
        groupId,
        conversationId,
        chat,
        principal,
        byEmail,
        source,
        model,
        tainted: caller.tainted,
        private: caller.private,
      };
      // This session could have opened them itself, unasked.
      if (!mayLeak(labelsOf(caller))) deps.addresses.give(groupId, addressesIn(prompt, { bare: true }));
      const id = tasks.add({ kind: 'background', ...inherited, unattended: true, prompt: defused(prompt) });
      return { text: `Background task ${id} has started. Its report will come by itself: do not wait.`, data: { id } };
    },
  });
}

function stop(deps: BackgroundDeps): BuiltinTool {
  const { store, tasks, questions, worker } = deps;
  const find = (id: number, caller: Caller): Pick<Unfinished, 'current' | 'question'> => {
    const current = tasks.latestOf(id) ?? tasks.get(id);
    if (!current || (current.groupId !== caller.groupId && !caller.admin))
      throw new Refusal(`There is no task ${id} here. /tasks lists the background tasks.`);
    if (current.principal !== caller.principal && caller.principal !== OWNER_PRINCIPAL)
      throw new Refusal(`Task ${id} is somebody else's. Only its maker or the owner can stop it.`);
    const question = questions.open().find(({ taskId }) => taskId === current.id);
    if (current.endedAt !== undefined && !question) throw new Refusal(`Task ${id} has ended already.`);
    if (current.id === caller.taskId) throw new Refusal(`Task ${id} is this very turn. End it by answering.`);
    return { current, question };
  };
  return tool({
    name: 'stop',
    description: 'Stop a background task.',
    input: z.object({ id: idInput }),
    needs: 'member',
    effect: 'changes',
    assess: ({ id }, caller) => ({ subject: String(id), admin: find(id, caller).current.groupId !== caller.groupId }),
    run({ id }, { caller }) {
      const { current, question } = find(id, caller);
      store.transaction(() => {
        if (question) questions.close(question, { state: 'withdrawn' });
        worker.stopTask(current);
      });
      return { text: `Stopped task ${id}.${question ? ` #${question.id} is withdrawn.` : ''}`, data: { id } };
    },
  });
}

/** The group's background tasks, each with its age and its last step. */
export function backgroundListing(
  deps: BackgroundDeps,
  { groupId }: Caller,
): { lines: string[]; data: object[]; outside: boolean } {
  const found = unfinished(deps, groupId);
  const data = found.map(({ first, current, question }) => ({
    id: first.id,
    prompt: first.prompt ?? '',
    state: question ? `waiting for the answer to #${question.id}` : current.state,
    age_ms: deps.clock.now() - first.createdAt,
    // A tool's arguments may repeat what the task has read, so they stay out of it.
    last_step: deps.journal.lastToolOf(current.id),
  }));
  const lines = data.map(
    ({ id, prompt, state, age_ms, last_step }) =>
      `Background task ${id}: ${oneLine(prompt, 120)} - ${state}, started ${formatDuration(age_ms)} ago, last step: ${last_step ?? 'none yet'}`,
  );
  return { lines, data, outside: found.some(({ first }) => first.tainted) };
}
