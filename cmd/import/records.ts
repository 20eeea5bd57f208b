// Stores people, rooms and schedules. A plan is this same work in a transaction that is rolled back.
import { personPrincipal } from '../../hub/access/caller.ts';
import { CAPS } from '../../hub/access/caps.ts';
import { findModel, LOCAL_PROVIDER } from '../../hub/config/models.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { Directory } from '../../hub/directory/directory.ts';
import { MAIN_GROUP } from '../../hub/directory/groups.ts';
import { OWNER_ID } from '../../hub/directory/people.ts';
import { LOCAL_CHAT, platformOf, splitThread } from '../../hub/runtime/address.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { localTime } from '../../hub/runtime/time.ts';
import { describeTiming, planTiming } from '../../hub/schedules/recurrence.ts';
import { Schedules } from '../../hub/schedules/schedules.ts';
import type { Store } from '../../hub/store/store.ts';
import type { Home, Job } from './home.ts';
import { Ledger } from './ledger.ts';
import type { Plan } from './plan.ts';

/** The words with which the old agents' jobs say that there is nothing to tell. */
const SILENCE = /\[SILENT\]|\b(NO_REPLY|HEARTBEAT_OK)\b/g;

export interface RecordOptions {
  program: string;
  /** As they are with the imported variables. */
  settings: Settings;
  /** The accounts that the person has named as their own. */
  owner: string[];
  nowMs: number;
}

interface Deps extends RecordOptions {
  directory: Directory;
  schedules: Schedules;
  ledger: Ledger;
  plan: Plan;
}

export function addRecords(home: Home, store: Store, options: RecordOptions): Plan {
  const plan: Plan = { carried: [], left: [] };
  const directory = new Directory(store, () => true);
  const deps = { ...options, directory, schedules: new Schedules(store), ledger: new Ledger(store), plan };
  // A hub that has never started has no owner's group yet.
  if (!directory.people.get(OWNER_ID)) directory.people.applySettings(options.settings.people);
  addPeople(home, deps);
  const written = home.jobs.flatMap(({ to }) => (to?.startsWith('tg:-') ? splitThread(to).base : []));
  for (const room of [...home.rooms, ...written.map((chat) => ({ chat, alwaysRespond: false }))])
    leavingBehind(plan, `The room ${room.chat}`, () => addRoom(room, deps));
  for (const job of home.jobs) leavingBehind(plan, `The job "${job.name}"`, () => addSchedule(job, deps));
  return plan;
}

function leavingBehind(plan: Plan, what: string, add: () => void): void {
  try {
    add();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    plan.left.push(`${what}: ${error.message}`);
  }
}

function addPeople(home: Home, { directory: { people }, settings, owner, ledger, plan }: Deps): void {
  const found = home.people;
  const accounts = [...new Set([...owner, ...found.map(({ account }) => account)])];
  const owned = (): string[] =>
    [...people.accountsOf(OWNER_ID), ...settings.people.ownerAccounts].filter((each) => each !== LOCAL_CHAT);
  const inSettings = [...settings.people.ownerAccounts, ...[...settings.people.identities.values()].flat()];
  const named = owner.length > 0 ? owner : found.filter((each) => each.owner).map(({ account }) => account);
  // An agent that only one account could write to was that account's.
  const alone = accounts.length === 1 && !home.ownerMayBeOther;
  const owners = named.length === 0 && alone && owned().length === 0 ? accounts : named;

  for (const account of new Set([...owners, ...accounts])) {
    const key = `account ${account}`;
    const holder = people.withAccount(account);
    if (holder && holder.id !== OWNER_ID && owner.includes(account))
      plan.left.push(`${account} as the owner: it is ${holder.name}'s. groups_unpair frees it.`);
    if (holder || inSettings.includes(account) || (ledger.has(key) && !owner.includes(account))) continue;
    const ownerIsHere = owned().some((each) => platformOf(each) === platformOf(account));
    // Hubbub has one owner. A second account on one channel is another person, unless the owner says otherwise.
    if (owner.includes(account) || (owners.includes(account) && !ownerIsHere)) {
      people.addAccount(OWNER_ID, account);
      plan.carried.push(`${account}: you, the owner`);
    } else if (ownerIsHere) {
      const name = found.find((each) => each.account === account && each.name)?.name ?? account.replace(':', ' ');
      people.addAccount(people.create(name, 'member').id, account);
      plan.carried.push(`${account}: the member "${name}", with notes of their own`);
    } else {
      plan.left.push(`${account}: it may be you or somebody else. Import again with --owner and your own accounts.`);
      continue;
    }
    ledger.add(key);
  }
}

function addRoom({ chat, alwaysRespond }: Home['rooms'][number], { directory, ledger, plan }: Deps): void {
  const key = `room ${chat}`;
  if (ledger.has(key) || directory.groups.roomOf(chat)) return;
  directory.checkRoom(chat);
  const { id } = directory.groups.create({ name: 'room', chat, alwaysRespond });
  ledger.add(key);
  plan.carried.push(`${chat}: the group "${id}", in which people whom Hubbub does not know are guests`);
}

function addSchedule(job: Job, { program, settings, directory, schedules, ledger, nowMs, plan }: Deps): void {
  const key = `${program} job ${job.id}`;
  if (ledger.has(key)) return;
  if (!job.prompt.trim()) throw new Refusal('It has no prompt.');
  const { nextRunAt, ...timing } = planTiming(job.timing, nowMs);
  const holder = job.to === undefined ? undefined : directory.people.withAccount(job.to);
  const group = job.to === undefined ? undefined : directory.groupOf(job.to);
  const groupId = group?.id ?? holder?.groupId ?? MAIN_GROUP;
  if (schedules.count(groupId) >= CAPS.schedules) throw new Refusal(`A group has at most ${CAPS.schedules} schedules.`);

  // At each run, what is no chat of the group's gives way to the one that it has by then.
  const chat = job.to ?? groupId;
  const prompt = job.prompt.startsWith(job.name) ? job.prompt : `${job.name}: ${job.prompt}`;
  // A local server would take any name for one of its own.
  const found = job.model === undefined ? undefined : findModel(job.model, settings.models.providers);
  const model = found && 'name' in found && found.provider.name !== LOCAL_PROVIDER ? found.name : undefined;
  const caveats = [
    ...job.caveats,
    ...(job.model && !model ? [`It ran on ${job.model}, and here runs on its group's model.`] : []),
  ];
  const added = schedules.add({
    ...timing,
    groupId,
    chat,
    model,
    // What writes to a member runs as that member, so that it cannot hand them the owner's notes.
    principal: personPrincipal(directory.groups.named(groupId).personId ?? OWNER_ID),
    prompt: prompt.replace(SILENCE, 'NOTHING_TO_SAY'),
    context: job.isolated ? 'isolated' : 'group',
    byEmail: false,
    tainted: false,
    private: true,
    fixedText: false,
  });
  schedules.update(added, { state: 'paused' });
  ledger.add(key, job.enabled ? added.id : undefined);

  const when = timing.type === 'once' ? localTime(nextRunAt, timing.timeZone) : describeTiming(timing);
  const zone = timing.type === 'cron' ? ` in ${timing.timeZone}` : '';
  const where = group || holder ? job.to : `your chat${job.to ? `, until ${job.to} is known as yours` : ''}`;
  const state = job.enabled ? 'paused' : 'paused until you resume it by itself';
  plan.carried.push(
    [`Schedule ${added.id}, "${job.name}": ${when}${zone}, to ${where}; ${state}.`, ...caveats].join(' '),
  );
}
