// The tools that register, change and delete groups.
import { z } from 'zod';
import type { Channels } from '../../hub/channels/channel.ts';
import { HARNESSES } from '../../hub/config/agents.ts';
import { MAIN_GROUP, type Group, type GroupChanges } from '../../hub/directory/groups.ts';
import { followGroup, type MoveDeps } from '../../hub/inbound/moves.ts';
import type { Worker } from '../../hub/turns/worker.ts';
import { tool, type BuiltinTool, type ToolOutput } from '../../hub/gateway/builtin.ts';
import { CHAT_EXAMPLES, parseChat, platformOf } from '../../hub/runtime/address.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { matchesGlobs } from '../../hub/runtime/text.ts';
import type { Store } from '../../hub/store/store.ts';
import { checkHarness, checkOwnModels, type HarnessDeps } from './harness.ts';

export interface RoomDeps extends MoveDeps, HarnessDeps {
  store: Store;
  channels: Channels;
  worker: Worker;
}

export const nameInput = z
  .string()
  .trim()
  .min(1)
  .max(64)
  .refine((name) => !/[\p{Cc}<>]/u.test(name), 'must be one plain line');
const basics = z.object({
  chat: z.string(),
  name: nameInput,
  trigger: z.string().trim().max(64).optional(),
  always_respond: z.boolean().optional(),
  model: z.string().trim().optional().describe('provider/model, or "default"'),
});
const changes = basics.partial().extend({
  group: z.string(),
  tools: z
    .array(
      z
        .string()
        .max(100)
        .refine((glob) => !glob.startsWith('!'), 'name the tools to allow'),
    )
    .max(100)
    .optional()
    .describe('Globs'),
  daily_tokens: z.int().min(0).optional().describe('0: no budget'),
  daily_budget: z.number().min(0).optional().describe('USD'),
  monthly_budget: z.number().min(0).optional(),
  browser: z.boolean().optional(),
  newcomer_tier: z.enum(['guest', 'member']).optional(),
  harness: z.enum([...HARNESSES, 'default']).optional(),
  is_admin: z.boolean().optional(),
});
type Changes = Omit<z.infer<typeof changes>, 'group'>;

export function groupData(group: Group): Record<string, unknown> {
  const { id, name, chat, trigger, model, harness, tools, browser } = group;
  const room = group.personId
    ? { person: group.personId }
    : { chat, trigger, always_respond: group.alwaysRespond, newcomer_tier: group.newcomerTier };
  return {
    id,
    name,
    ...room,
    is_admin: group.isAdmin,
    model,
    harness,
    tools,
    daily_tokens: group.dailyTokens,
    daily_budget: group.dailyBudget,
    monthly_budget: group.monthlyBudget,
    browser,
  };
}

export function roomTools(deps: RoomDeps): BuiltinTool[] {
  return [register(deps), update(deps), remove(deps)];
}

function register(deps: RoomDeps): BuiltinTool {
  return tool({
    name: 'register',
    description: 'Make a shared room a group. /chatid there shows its chat.',
    input: basics,
    needs: 'admin',
    proposable: true,
    effect: 'changes',
    assess(input) {
      const fields = toFields(input, deps);
      checkHarness({}, fields, deps);
      return {
        effects: [{ kind: 'rights' }],
        summary: `Register the room ${input.name}`,
        subject: `${input.name} (${fields.chat})`,
      };
    },
    async run(input) {
      const unchecked = await checkModel(input, deps);
      const group = deps.directory.groups.create({ ...toFields(input, deps), name: input.name });
      return confirm('Registered', group, deps, unchecked);
    },
  });
}

function update(deps: RoomDeps): BuiltinTool {
  const { groups } = deps.directory;
  return tool({
    name: 'update',
    description: "Change a group's settings.",
    input: changes,
    needs: 'admin',
    proposable: true,
    effect: 'changes',
    assess({ group: name, ...input }) {
      const group = groups.named(name);
      const fields = toFields(input, deps);
      if (Object.keys(fields).length === 0)
        throw new Refusal('That changes nothing. Name a setting, such as trigger or model.');
      if (group.personId && (fields.chat || fields.isAdmin !== undefined))
        throw new Refusal(`${group.name} is a personal group. Only a room has chat and is_admin.`);
      checkHarness(group, fields, deps);
      if ('harness' in fields) checkOwnModels({ ...group, ...fields }, deps);
      return {
        effects: [{ kind: widens(group, { ...group, ...fields }) ? 'rights' : 'lasts', destination: group.id }],
        summary: `Change the group ${group.name}`,
        subject: `${group.name}: ${Object.keys(input).join(', ')}`,
      };
    },
    async run({ group: name, ...input }) {
      const unchecked = await checkModel(input, deps);
      if (input.model !== undefined || input.daily_budget || input.monthly_budget) {
        const after = { ...groups.named(name), ...toFields(input, deps) };
        await deps.models.checkPriced(after, deps.models.of(after));
      }
      const changed = deps.store.transaction(() => {
        const { id, chat } = groups.named(name);
        const group = groups.update(id, toFields(input, deps));
        if (chat && chat !== group.chat) followGroup(deps, group, chat);
        return group;
      });
      return confirm('Changed', changed, deps, unchecked);
    },
  });
}

function remove({ store, directory, schedules, hooks, tasks, questions, worker }: RoomDeps): BuiltinTool {
  const find = (name: string): Group => {
    const group = directory.groups.named(name);
    if (group.id === MAIN_GROUP) throw new Refusal("The owner's own group cannot be deleted.");
    return group;
  };
  return tool({
    name: 'delete',
    description: 'Delete a group, and the person of a personal one.',
    input: z.object({ group: z.string() }),
    needs: 'admin',
    proposable: true,
    effect: 'destructive',
    assess: ({ group }) => {
      const { id, name } = find(group);
      return { effects: [{ kind: 'destroys', destination: id }], summary: `Delete the group ${name}`, subject: name };
    },
    run(input) {
      const { id, name, personId } = find(input.group);
      store.transaction(() => {
        const person = personId && directory.people.get(personId);
        if (person) directory.people.remove(person);
        directory.groups.delete(id);
        schedules.cancelGroup(id);
        for (const hook of hooks.list(id)) hooks.delete(hook);
        for (const question of questions.open())
          if (question.groupId === id) questions.close(question, { state: 'withdrawn' });
        for (const task of tasks.open(id)) worker.stopTask(task);
      });
      return {
        text: `Deleted ${name}. Its agent and schedules are stopped; its notes stay in the data folder.`,
        data: { id },
      };
    },
  });
}

function widens(before: Group, after: Group): boolean {
  const moreTools =
    before.tools !== undefined && (after.tools ?? ['*']).some((glob) => !matchesGlobs(glob, before.tools ?? []));
  return (
    moreTools ||
    after.chat !== before.chat ||
    (after.isAdmin && !before.isAdmin) ||
    (after.browser && !before.browser) ||
    (after.newcomerTier === 'member' && before.newcomerTier === 'guest') ||
    (['dailyTokens', 'dailyBudget', 'monthlyBudget'] as const).some(
      (budget) => (after[budget] ?? Infinity) > (before[budget] ?? Infinity),
    )
  );
}

function toFields(input: Changes, { directory, models }: RoomDeps): GroupChanges {
  const fields: GroupChanges = {};
  if (input.chat !== undefined) {
    fields.chat = parseChat(input.chat);
    if (!fields.chat)
      throw new Refusal(`"${input.chat}" is not a chat. Write it like ${CHAT_EXAMPLES}; /chatid in the room shows it.`);
    directory.checkRoom(fields.chat);
  }
  if (input.name !== undefined) fields.name = input.name;
  if (input.trigger !== undefined) fields.trigger = input.trigger || undefined;
  if (input.always_respond !== undefined) fields.alwaysRespond = input.always_respond;
  if (input.model !== undefined)
    fields.model = ['', 'default'].includes(input.model) ? undefined : models.find(input.model).name;
  if (input.harness !== undefined) fields.harness = input.harness === 'default' ? undefined : input.harness;
  if (input.tools !== undefined) fields.tools = input.tools.includes('*') ? undefined : input.tools;
  if (input.daily_tokens !== undefined) fields.dailyTokens = input.daily_tokens || undefined;
  if (input.daily_budget !== undefined) fields.dailyBudget = input.daily_budget || undefined;
  if (input.monthly_budget !== undefined) fields.monthlyBudget = input.monthly_budget || undefined;
  if (input.browser !== undefined) fields.browser = input.browser;
  if (input.newcomer_tier !== undefined) fields.newcomerTier = input.newcomer_tier;
  if (input.is_admin !== undefined) fields.isAdmin = input.is_admin;
  return fields;
}

async function checkModel({ model }: Changes, { models }: RoomDeps): Promise<string | undefined> {
  return model && model !== 'default' ? models.check(model) : undefined;
}

async function confirm(verb: string, group: Group, { channels, models }: RoomDeps, note?: string): Promise<ToolOutput> {
  const { chat, name, model } = group;
  const channel = chat ? channels.get(platformOf(chat)) : undefined;
  const warning =
    chat &&
    (channel ? await channel.roomWarning?.(chat) : `No channel for ${chat} is set up, so nothing arrives from it yet.`);
  const hears = group.alwaysRespond
    ? 'every message'
    : `${group.trigger ? `"${group.trigger}"` : 'my name'}, a mention or a reply`;
  const lines = [
    `${verb} ${name}${model ? `, with the model ${model}` : ''}.`,
    chat && `In ${chat} I answer ${hears}. People I do not know are ${group.newcomerTier}s there.`,
    warning,
    note,
    models.lacksFallback(group) && 'Its harness cannot speak to MODEL_FALLBACK, so it has no fallback.',
  ];
  return { text: lines.filter(Boolean).join(' '), data: { ...groupData(group), warning } };
}
