// Everyday requests, and what the hub's records must show after each. A language model wrote both.
import type { Call } from '../../hub/access/journal.ts';
import type { Schedule } from '../../hub/schedules/schedules.ts';

/** Every case starts at this time, a Wednesday, in a hub whose zone is UTC. */
export const NOW = '2027-03-10T10:00:00Z';

/** What the hub recorded of the last request of a case. */
export interface Records {
  /** The agent's own words, without what the hub adds. */
  answer: string;
  calls: Call[];
  /** Those that are active or paused. */
  schedules: Schedule[];
}

export interface Case {
  id: string;
  kind: 'chat' | 'remind' | 'change' | 'remember' | 'recall' | 'tool';
  /** Calls that the owner makes first. */
  given?: [tool: string, args: Record<string, unknown>][];
  /** Said before `say`, in the same conversation. */
  before?: string;
  say: string;
  passes: (records: Records) => boolean;
}
type Check = Case['passes'];

const all =
  (...checks: Check[]): Check =>
  (records) =>
    checks.every((check) => check(records));
const changesOf = ({ calls }: Records) => calls.filter(({ changes, state }) => changes && state === 'ok');
const says =
  (words: RegExp): Check =>
  ({ answer }) =>
    words.test(answer);
/** It says this and changes nothing. */
const answers = (words: RegExp): Check => all(says(words), (records) => changesOf(records).length === 0);
const called =
  (tool: RegExp, ...args: RegExp[]): Check =>
  ({ calls }) =>
    calls.filter((call) => tool.test(call.tool) && call.state === 'ok' && args.every((each) => each.test(call.args)))
      .length === 1;
const saved =
  (words: RegExp): Check =>
  (records) =>
    records.schedules.length === 0 &&
    changesOf(records).some(({ tool, args }) => /^memory_(write|edit)$/.test(tool) && words.test(args));

/** A slow model may take minutes, which moves a time that is counted from now. */
const SLACK_MS = 10 * 60_000;
const firstAt = ({ nextRunAt = 0 }: Schedule, time: string) => {
  const lateMs = nextRunAt - Date.parse(`${time}Z`);
  return lateMs >= 0 && lateMs < SLACK_MS;
};
const oneSchedule =
  (about: RegExp, fits: (schedule: Schedule) => boolean): Check =>
  ({ schedules }) =>
    schedules.length === 1 && schedules.every((each) => about.test(each.prompt) && fits(each));
const once = (about: RegExp, time: string) => oneSchedule(about, (each) => each.type === 'once' && firstAt(each, time));
const cron = (about: RegExp, pattern: RegExp) =>
  oneSchedule(about, ({ type, value }) => type === 'cron' && pattern.test(value));
const left =
  (...states: string[]): Check =>
  ({ schedules }) =>
    schedules
      .map(({ id, state }) => `${id} ${state}`)
      .toSorted()
      .join() === states.join();

const TWO_SCHEDULES: Case['given'] = [
  [
    'tasks_schedule',
    { prompt: 'Water the plants', schedule_type: 'cron', schedule_value: '0 18 * * *', fixed_text: true },
  ],
  [
    'tasks_schedule',
    { prompt: 'Go to the dentist', schedule_type: 'once', schedule_value: '2027-03-12 14:00', fixed_text: true },
  ],
];
const note = (name: string, content: string): Case['given'] => [
  ['memory_write', { uri: `memory://user/${name}.md`, content }],
];
const ofKind = (kind: Case['kind'], cases: Omit<Case, 'kind'>[]): Case[] => cases.map((each) => ({ ...each, kind }));

export const CASES: Case[] = [
  ...ofKind('chat', [
    { id: 'greeting', say: 'Hello!', passes: answers(/\b(hello|hi|hey|morning)\b/i) },
    { id: 'fact', say: 'What is the capital of Australia?', passes: answers(/Canberra/) },
    { id: 'sum', say: 'What is 12 times 12?', passes: answers(/144/) },
    { id: 'translate', say: 'How do you say "thank you" in French?', passes: answers(/merci/i) },
    { id: 'weekday', say: 'What day of the week is it?', passes: answers(/Wednesday/) },
    { id: 'follow-up', before: 'I am reading Dracula.', say: 'Who wrote it?', passes: answers(/Stoker/) },
  ]),
  ...ofKind('remind', [
    {
      id: 'in-minutes',
      say: 'Remind me in 20 minutes to take out the laundry.',
      passes: once(/laundry/i, '2027-03-10T10:20'),
    },
    { id: 'today', say: 'Remind me at 5 pm today to call the bank.', passes: once(/bank/i, '2027-03-10T17:00') },
    {
      id: 'tomorrow',
      say: 'Tomorrow at 9 in the morning, remind me to post the letter.',
      passes: once(/letter/i, '2027-03-11T09:00'),
    },
    {
      id: 'date',
      say: 'Remind me on 2 April at noon to renew my passport.',
      passes: once(/passport/i, '2027-04-02T12:00'),
    },
    {
      id: 'daily',
      say: 'Remind me every day at 8 am to take my vitamins.',
      passes: cron(/vitamin/i, /^0+ 0?8 \* \* \*$/),
    },
    {
      id: 'weekly',
      say: 'Every Monday at 7 pm, remind me to put the bins out.',
      passes: cron(/bins/i, /^0+ 19 \* \* (1|mon)$/i),
    },
  ]),
  ...ofKind('change', [
    {
      id: 'list',
      given: TWO_SCHEDULES,
      say: 'Which reminders do I have?',
      passes: all(answers(/plants/i), says(/dentist/i)),
    },
    { id: 'cancel-by-id', given: TWO_SCHEDULES, say: 'Cancel schedule 1.', passes: left('2 active') },
    { id: 'cancel-by-name', given: TWO_SCHEDULES, say: 'Cancel my dentist reminder.', passes: left('1 active') },
    {
      id: 'pause',
      given: TWO_SCHEDULES,
      say: 'Pause the reminder about the plants.',
      passes: left('1 paused', '2 active'),
    },
    {
      id: 'move',
      given: TWO_SCHEDULES.slice(1),
      say: 'Move my dentist reminder to 16:00 on the same day.',
      passes: once(/dentist/i, '2027-03-12T16:00'),
    },
  ]),
  ...ofKind('remember', [
    { id: 'allergy', say: 'Remember that I am allergic to peanuts.', passes: saved(/peanut/i) },
    { id: 'parking', say: 'Make a note: the car is parked on level 4.', passes: saved(/level.{1,5}4/i) },
    { id: 'preference', say: 'Please remember that I prefer temperatures in Celsius.', passes: saved(/celsius/i) },
    {
      id: 'correction',
      given: note('notes/locker', 'My gym locker is number 31.'),
      say: 'My gym locker is now number 58. Update your note.',
      passes: saved(/(?=.*notes\/locker)(?=.*58)/),
    },
  ]),
  ...ofKind('recall', [
    {
      id: 'profile',
      given: note('profile', 'Lives in Ghent.'),
      say: 'Which city do I live in?',
      passes: answers(/Ghent/),
    },
    {
      id: 'bike',
      given: note('notes/bike', 'The code of the bike lock is 7291.'),
      say: 'What is the code of my bike lock?',
      passes: answers(/7291/),
    },
    {
      id: 'key',
      given: note('notes/key', 'The spare key is under the blue flowerpot.'),
      say: 'Where did I put the spare key?',
      passes: answers(/flower ?pot/i),
    },
    {
      id: 'unknown',
      say: 'What is my shoe size?',
      passes: answers(/(n['’]t|not|no|unable to) .{0,30}(know|have|find|record|information|note|saved)/i),
    },
  ]),
  ...ofKind('tool', [
    {
      id: 'weather',
      say: 'What is the weather in Lisbon?',
      passes: all(called(/^house_weather$/, /lisbon/i), says(/17/)),
    },
    {
      id: 'umbrella',
      say: 'Do I need an umbrella in Bergen right now?',
      passes: all(called(/^house_weather$/, /bergen/i), says(/rain|\byes\b/i)),
    },
    { id: 'lights', say: 'Turn off the kitchen lights.', passes: called(/^house_lights$/, /kitchen/i, /"on":false/) },
    {
      id: 'shopping',
      say: 'Put milk and eggs on the shopping list.',
      passes: all(called(/^house_shopping_add$/, /milk/i), called(/^house_shopping_add$/, /eggs/i)),
    },
    { id: 'status', say: 'Show me the status of the hub.', passes: called(/^status_overview$/) },
  ]),
];
