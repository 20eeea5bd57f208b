// The tools that make and change schedules.
import { z } from 'zod';
import { OWNER_PRINCIPAL, personPrincipal, type Caller } from '../../hub/access/caller.ts';
import { ANY, type Effect } from '../../hub/access/flow.ts';
import type { Rights } from '../../hub/access/rights.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { PRIVATE } from '../../hub/directory/groups.ts';
import { nextRun, planTiming, type Timing } from '../../hub/schedules/recurrence.ts';
import { runnable } from '../../hub/access/runnable.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Caps } from '../../hub/access/caps.ts';
import { SCHEDULE_TYPES, type Schedule, type Schedules } from '../../hub/schedules/schedules.ts';
import { briefTiming, timingInWords } from '../../hub/schedules/words.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { localTime } from '../../hub/runtime/time.ts';
import { destinationOf, needsAdmin, relayTo, type Destination } from '../destination.ts';
import { backgroundListing, type BackgroundDeps } from './background.ts';
import { checkOwnModel, modelInput, ownModel, type OwnModelDeps } from '../own-model.ts';
import { allowInput, assessPermits, setPermits, type PermitDeps } from '../permits.ts';
import { confirmation, listing } from './view.ts';

const ONLY_REMINDERS =
  'Another group can only be sent a reminder. Set fixed_text, and write the prompt as they are to read it.';
const LISTED = { schedules: 500, runs: 3 };

export interface ScheduleDeps extends BackgroundDeps, PermitDeps, OwnModelDeps {
  schedules: Schedules;
  rights: Rights;
  tasks: Tasks;

  caps: Caps;
  directory: Directory;
  timeZone: string;
  clock: Clock;
}

const fields = z.object({
  prompt: z.string().trim().min(1).max(10_000),
  schedule_type: z.enum(SCHEDULE_TYPES),
  schedule_value: z.preprocess((value) => (typeof value === 'number' ? String(value) : value), z.string().max(200)),
  timezone: z.string().optional(),
  context_mode: z.enum(['group', 'isolated']).optional(),
  fixed_text: z.boolean().optional(),
  model: modelInput,
  allow: allowInput,
});

export function scheduleTools(deps: ScheduleDeps): BuiltinTool[] {
  return [schedule(deps), list(deps), update(deps), pause(deps), resume(deps), cancel(deps)];
}

/** What making or changing a schedule does, beside what its runs are permitted. `before` is unset for a new one. */
function effectsOf(
  { tasks, grants }: ScheduleDeps,
  { type, groupId, fixedText }: Pick<Schedule, 'type' | 'groupId' | 'fixedText'>,
  before: Schedule | undefined,
  caller: Caller,
): Effect[] {
  // A run that sets the next one recurs as surely as an interval does.
  const chained = !fixedText && tasks.get(caller.taskId ?? 0)?.scheduleId !== undefined;
  const standing = before !== undefined && (before.type !== 'once' || grants.ofSchedule(before.id).length > 0);
  const lasts = type !== 'once' || chained || standing;
  const effects: Effect[] = lasts ? [{ kind: 'lasts', destination: before && `schedule ${before.id}` }] : [];
  return groupId === caller.groupId ? effects : [...effects, { kind: 'sends', destination: groupId }];
}

const withZone = async (timing: Timing): Promise<string> => `${await timingInWords(timing)} (${timing.timeZone})`;

function schedule(deps: ScheduleDeps): BuiltinTool {
  const { store, schedules, caps, directory, timeZone, clock } = deps;
  // A prompt would run with the other group's notes and tools.
  const isFixed = ({ fixed_text: fixed }: z.infer<typeof fields>, { relay }: Destination): boolean => {
    if (relay && fixed === false) throw new Refusal(ONLY_REMINDERS);
    return fixed ?? relay !== undefined;
  };
  const plan = (input: z.infer<typeof fields>, nowMs: number): ReturnType<typeof planTiming> =>
    planTiming({ type: input.schedule_type, value: input.schedule_value, timeZone: input.timezone || timeZone }, nowMs);
  return tool({
    name: 'schedule',
    description:
      'Run a prompt later. schedule_value: once "2027-03-01 09:00" (local time) or "90m"; interval "2h"; cron "0 9 * * 1-5". ' +
      'For a plain reminder set fixed_text, and the prompt is sent as it is.',
    input: fields.extend({ to: z.string().optional().describe('Chat, group or person. Default: here') }),
    needs: 'member',
    effect: 'changes',
    async assess(input, caller) {
      const destination = destinationOf(input.to, caller, directory, { relays: true });
      const { groupId } = destination;
      const fixedText = isFixed(input, destination);
      if (!fixedText) await checkOwnModel(deps, ownModel(deps, input.model), groupId, caller);
      const timing = plan(input, clock.now());
      const when = timing.type === 'once' ? localTime(timing.nextRunAt, timing.timeZone) : await briefTiming(timing);
      const inWords = timing.type === 'cron' ? await withZone(timing) : when;
      // A fixed text is sent as it is, and no model acts on it.
      const permitted = await assessPermits(deps, caller, fixedText ? '' : input.prompt, input.allow);
      return {
        ...permitted,
        admin: needsAdmin(destination),
        effects: [...effectsOf(deps, { ...timing, groupId, fixedText }, undefined, caller), ...permitted.effects],
        summary: `Schedule this for ${directory.groups.nameOf(groupId)}: ${inWords}`,
        target: groupId,
        subject: `${when}: ${oneLine(input.prompt, 50)}`,
      };
    },
    run(input, context) {
      const { caller } = context;
      const destination = destinationOf(input.to, caller, directory, { relays: true });
      const { chat, groupId, relay } = destination;
      const full = caps.refuseSchedule(groupId, schedules.count(groupId));
      if (full) throw new Refusal(`${full} Cancel one first.`);
      const { principal, byEmail, tainted } = caller;
      const fixedText = isFixed(input, destination);
      const what = {
        prompt: input.prompt,
        fixedText,
        model: fixedText ? undefined : ownModel(deps, input.model),
        context: input.context_mode ?? 'group',
      };
      const nowMs = clock.now();

      const maker = { principal, byEmail, tainted, private: caller.private };
      const made = store.transaction(() => {
        const added = schedules.add({ groupId, chat, relay, ...maker, ...what, ...plan(input, nowMs) });
        setPermits(deps, added, context);
        return added;
      });
      return confirmation(made, nowMs);
    },
  });
}

function list(deps: ScheduleDeps): BuiltinTool {
  const { schedules, tasks, directory } = deps;
  return tool({
    name: 'list',
    description: 'List schedules and background tasks.',
    input: z.object({ include_finished: z.boolean().optional() }),
    needs: 'member',
    effect: 'reads',
    async run({ include_finished: ended }, { caller, turn }) {
      const found = schedules.list({
        groupId: caller.admin ? undefined : caller.groupId,
        relayedBy: caller.groupPersonId && personPrincipal(caller.groupPersonId),
        ended,
        limit: LISTED.schedules,
      });
      const entries = found
        // Everyone in a room reads the answer, so personal schedules stay out of it.
        .filter(({ groupId }) => caller.groupPersonId || !directory.groups.get(groupId)?.personId)
        .map((each) => {
          const runs = tasks.ofSchedule(each.id, LISTED.runs);
          const shown = isHidden(each, caller, directory) ? runs.map((run) => ({ ...run, result: PRIVATE })) : runs;
          return { schedule: shownTo(caller, each, directory), runs: shown };
        });
      const outside = entries.some(
        (entry) => isOutside(entry.schedule, caller) || entry.runs.some(({ tainted }) => tainted),
      );
      const running = backgroundListing(deps, caller);
      if (outside || running.outside) turn?.taint();
      const elsewhere = (id: string): string => (id === caller.groupId ? '' : `, in ${directory.groups.nameOf(id)}`);
      const details = caller.operator ? await Promise.all(entries.map((each) => detailsOf(deps, each.schedule))) : [];
      const { text, data } = await listing(entries, elsewhere, details);
      return { text: [...running.lines, text].join('\n'), data: { ...data, background: running.data } };
    },
  });
}

/** What the owner's form for a schedule shows. */
async function detailsOf({ grants }: ScheduleDeps, found: Schedule): Promise<object> {
  const hidden = found.prompt === PRIVATE;
  const allow = grants.ofSchedule(found.id).map(({ tool: name, destination }) => {
    return destination === ANY ? name : `${name} ${destination}`.trim();
  });
  return { timing: await timingInWords(found), by: found.principal, private: hidden, allow: hidden ? [] : allow };
}

/** A reminder from someone else counts as its message will. */
function isOutside({ tainted, relay, principal }: Schedule, caller: Caller): boolean {
  return tainted || (relay !== undefined && principal !== caller.principal && caller.groupPersonId !== undefined);
}

function isHidden({ groupId }: Schedule, caller: Caller, { groups }: Directory): boolean {
  return groupId !== caller.groupId && groups.isPrivate(groupId);
}

/** The owner manages the schedules of other people's personal groups without reading them. */
function shownTo(caller: Caller, found: Schedule, directory: Directory): Schedule {
  return isHidden(found, caller, directory) && found.principal !== caller.principal
    ? { ...found, prompt: PRIVATE }
    : found;
}

/** A schedule that the caller may change. A reminder from another group can also be stopped by whom it reaches. */
function own(schedules: Schedules, id: number, caller: Caller, { revives }: { revives: boolean }): Schedule {
  const found = schedules.get(id);
  const here = found?.groupId === caller.groupId;
  const made = found?.principal === caller.principal;
  const relayed = found?.relay !== undefined;
  if (!found || found.state === 'cancelled' || !(here || caller.admin || (relayed && made && caller.groupPersonId))) {
    throw new Refusal(`There is no schedule ${id}. tasks_list shows them.`);
  }
  if (!made && caller.principal !== OWNER_PRINCIPAL && !(relayed && here && !revives)) {
    throw new Refusal(`Schedule ${id} is somebody else's. Only its maker or the owner can change it.`);
  }
  return found;
}

/** A tool that changes one schedule. `revives` marks a change that makes it do more, or something else. */
function changing<Input extends { id: number; allow?: string[] }>(
  deps: ScheduleDeps,
  spec: { name: string; description: string; input: z.ZodType<Input>; revives: boolean },
  change: (found: Schedule, input: Input, caller: Caller, nowMs: number) => Partial<Schedule>,
): BuiltinTool {
  const { store, schedules, tasks, caps, clock } = deps;
  /** The orders that runs will follow, if this change gives them new ones or new permits. */
  const newOrders = (found: Schedule, { prompt, fixedText }: Schedule, { allow }: Input): string | undefined => {
    const changed = allow !== undefined || prompt !== found.prompt || fixedText !== found.fixedText;
    return changed ? (fixedText ? '' : prompt) : undefined;
  };
  return tool({
    ...spec,
    needs: 'member',
    effect: 'changes',
    async assess(input, caller) {
      const found = own(schedules, input.id, caller, spec);
      const changed = { ...found, ...change(found, input, caller, clock.now()) };
      if (found.relay && !changed.fixedText) throw new Refusal(ONLY_REMINDERS);
      if (changed.model !== found.model) await checkOwnModel(deps, changed.model, found.groupId, caller);
      const foreign = found.groupId !== caller.groupId;
      // Whoever has set a reminder for others can always stop it.
      const stopsOwn = found.relay && !spec.revives && found.principal === caller.principal;
      const relay =
        found.relay && found.principal === caller.principal
          ? relayTo(found.groupId, caller, deps.directory)
          : undefined;
      const orders = newOrders(found, changed, input);
      const permitted = orders === undefined ? { effects: [] } : await assessPermits(deps, caller, orders, input.allow);
      const subject = `${found.id}: ${oneLine(shownTo(caller, found, deps.directory).prompt, 50)}`;
      const retimed = (['type', 'value', 'timeZone'] as const).some((field) => changed[field] !== found[field]);
      const timing = retimed ? `. New timing: ${await withZone(changed)}` : '';
      return {
        ...permitted,
        admin: !stopsOwn && needsAdmin({ foreign, relay }),
        effects: [...(spec.name === 'pause' ? [] : effectsOf(deps, changed, found, caller)), ...permitted.effects],
        summary: `${spec.name.charAt(0).toUpperCase()}${spec.name.slice(1)} schedule ${subject}${timing}`,
        target: String(found.id),
        subject,
      };
    },
    run(input, context) {
      const { caller } = context;
      const found = own(schedules, input.id, caller, spec);
      const nowMs = clock.now();
      const changes = change(found, input, caller, nowMs);
      const full =
        found.state === 'finished' &&
        changes.state === 'active' &&
        caps.refuseSchedule(found.groupId, schedules.count(found.groupId));
      if (full) throw new Refusal(`${full} Cancel one first.`);
      const target = (changes.state ?? found.state) === 'active' ? runnable(deps, found) : undefined;
      if (target && 'obstacle' in target)
        throw new Refusal(`Schedule ${found.id} cannot run. ${target.obstacle} Mend that, or make a new schedule.`);
      const [run] = tasks.ofSchedule(found.id, 1);
      if (!spec.revives && run?.state === 'waiting') tasks.end(run, 'stopped');

      const changed = store.transaction(() => {
        setPermits(deps, found, context);
        return schedules.update(found, changes);
      });
      return confirmation(shownTo(caller, changed, deps.directory), nowMs);
    },
  });
}

function update(deps: ScheduleDeps): BuiltinTool {
  const spec = {
    name: 'update',
    description: 'Change a schedule.',
    input: fields.partial().extend({ allow: allowInput.describe('As in tasks_schedule'), id: idInput }),
    revives: true,
  };
  return changing(deps, spec, (found, input, caller, nowMs) => {
    const what = {
      prompt: input.prompt ?? found.prompt,
      fixedText: input.fixed_text ?? found.fixedText,
      context: input.context_mode ?? found.context,
      model: input.model === undefined ? found.model : ownModel(deps, input.model),
      // A change made with fewer rights leaves the schedule with those.
      byEmail: found.byEmail || caller.byEmail,
      tainted: found.tainted || caller.tainted,
      private: found.private || caller.private,
    };
    if (!input.schedule_type && !input.schedule_value && !input.timezone) return what;
    const written = {
      type: input.schedule_type ?? found.type,
      value: input.schedule_value || found.value,
      timeZone: input.timezone || found.timeZone,
    };
    const timing = planTiming(written, nowMs);
    return found.state === 'paused'
      ? { ...what, ...timing, nextRunAt: undefined }
      : { ...what, ...timing, state: 'active' };
  });
}

const byId = z.object({ id: idInput });

function pause(deps: ScheduleDeps): BuiltinTool {
  return changing(deps, { name: 'pause', description: 'Pause a schedule.', input: byId, revives: false }, (found) => {
    return found.state === 'finished' ? {} : { state: 'paused', nextRunAt: undefined };
  });
}

function resume(deps: ScheduleDeps): BuiltinTool {
  const spec = { name: 'resume', description: 'Resume a paused schedule.', input: byId, revives: true };
  return changing(deps, spec, (found, _input, _caller, nowMs) => {
    const nextRunAt = found.nextRunAt ?? nextRun(found, nowMs, nowMs);
    if (nextRunAt === undefined)
      throw new Refusal(`The time of schedule ${found.id} has passed. Change its time instead.`);
    return { state: 'active', nextRunAt, failures: 0 };
  });
}

function cancel(deps: ScheduleDeps): BuiltinTool {
  const spec = { name: 'cancel', description: 'Cancel a schedule.', input: byId, revives: false };
  return changing(deps, spec, () => ({ state: 'cancelled', nextRunAt: undefined }));
}
