// Status is written by code from records. Without admin rights it covers the caller's own group.
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { Questions } from '../../hub/approvals/questions.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { tool, type BuiltinServer, type ToolOutput } from '../../hub/gateway/builtin.ts';
import type { Outbox } from '../../hub/outbound/outbox.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { VERSION } from '../../hub/runtime/package.ts';
import { counted } from '../../hub/runtime/text.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import { offTool, type OffDeps } from './off.ts';
import { usageReport, type UsageDeps } from './usage.ts';

/** Counts of trouble stop here. */
const MOST_COUNTED = 1000;

export interface HubHealth {
  channels: Health[];
  agents: Health[];
  servers: Health[];
}

interface StatusDeps extends OffDeps, UsageDeps {
  settings: Settings;
  tasks: Tasks;
  outbox: Outbox;
  questions: Questions;
  health: () => HubHealth;
  clock: Clock;
}

export function statusServer(deps: StatusDeps): BuiltinServer {
  const startedAt = deps.clock.now();
  return {
    name: 'status',
    tools: [
      tool({
        name: 'overview',
        description: "The hub's status and health.",
        input: z.object({}),
        needs: 'member',
        effect: 'reads',
        run: (_, { caller }) => overview(deps, caller, startedAt),
      }),
      tool({
        name: 'usage',
        deferred: true,
        description: 'Model cost and tokens.',
        input: z.object({ days: z.int().min(1).max(366).default(7) }),
        needs: 'member',
        effect: 'reads',
        run: ({ days }, { caller, turn }) => usageReport(deps, { days, all: seesAll(caller), caller, turn }),
      }),
      offTool(deps),
    ],
  };
}

/** In a room every call with admin rights would have to ask, so there an agent's status covers the room. */
function seesAll({ admin, via, groupPersonId }: Caller): boolean {
  return admin && (via !== 'agent' || groupPersonId !== undefined);
}

function overview(
  { settings, directory, tasks, outbox, questions, health, offFeatures, clock }: StatusDeps,
  caller: Caller,
  startedAt: number,
): ToolOutput {
  const scope = seesAll(caller) ? undefined : caller.groupId;
  const { channels, agents, servers } = health();
  const shown = seesAll(caller)
    ? { channels, agents, servers }
    : { channels: channels.map(({ name, state }) => ({ name, state })) };
  const open = tasks.open(scope);
  const waiting = open.filter(({ state }) => state === 'waiting');
  const unsent = outbox.unsent(MOST_COUNTED).filter(({ chat }) => !scope || directory.groupOf(chat)?.id === scope);
  const queue = {
    running: open.length - waiting.length,
    waiting: waiting.length,
    oldest_waiting_ms: waiting[0] && clock.now() - waiting[0].createdAt,
    set_aside: tasks.failed(MOST_COUNTED, scope).length,
    unsent: unsent.filter(({ state }) => state === 'waiting').length,
    failed_sends: unsent.filter(({ state }) => state === 'failed').length,
    open_questions: questions.open().filter(({ groupId }) => !scope || groupId === scope).length,
  };
  const model = directory.groups.get(caller.groupId)?.model ?? settings.models.model;
  const oldest =
    queue.oldest_waiting_ms === undefined ? '' : ` (the oldest for ${formatDuration(queue.oldest_waiting_ms)})`;
  const off = seesAll(caller) ? offFeatures(directory.groups.named(caller.groupId)) : [];
  const withGroupName = (line: string): string =>
    line.replace(/(?<=^agent )[\w-]+/, (id) => directory.groups.nameOf(id));
  const lines = [
    `Hubbub ${VERSION}, up for ${formatDuration(clock.now() - startedAt)}`,
    `model: ${model ?? 'none is set'}`,
    ...Object.values(shown).flat().map(healthLine).map(withGroupName),
    `tasks: ${queue.running} running, ${queue.waiting} waiting${oldest}, ${queue.set_aside} set aside`,
    queue.unsent + queue.failed_sends > 0 && `outbox: ${queue.unsent} waiting, ${queue.failed_sends} refused`,
    queue.open_questions > 0 && `${counted(queue.open_questions, 'question')} waiting for an answer`,
    off.length > 0 && `off: ${off.map(({ name, turnOn }) => `${name} (${turnOn})`).join(', ')}`,
  ];
  return {
    text: lines.filter(Boolean).join('\n'),
    data: { version: VERSION, uptime_ms: clock.now() - startedAt, model, ...shown, queue },
    verbatim: true,
  };
}

function healthLine({ name, state, detail }: Health): string {
  return `${name}: ${state}${detail ? ` - ${detail}` : ''}`;
}
