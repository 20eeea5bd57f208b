// A schedule's timing as a person chooses it, with what the hub makes of that.
/** @import { Timing } from '../form-types.js' */
import { useState } from 'preact/hooks';
import { dataOf } from '../api.js';
import { field } from '../controls.js';
import { useData } from '../data.js';
import { h } from '../dom.js';
import { choice, PLAIN, side } from '../editing.js';

const KINDS = {
  once: 'Once',
  weekly: 'On days of the week',
  monthly: 'On a day of the month',
  interval: 'At an interval',
  cron: 'By a cron expression',
};
/** Cron's numbers for them count from 1. */
const DAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];
const EVERY_DAY = [1, 2, 3, 4, 5, 6, 7];

/**
 * @param {string} iso
 * @param {string} timeZone
 */
export function inZone(iso, timeZone) {
  const day = /** @type {const} */ ({ weekday: 'short', day: 'numeric', month: 'short' });
  return new Date(iso).toLocaleString('en-GB', { ...day, hour: '2-digit', minute: '2-digit', timeZone });
}

/** @param {string} written Such as `1-5` or `0,6`. */
function daysOf(written) {
  const ranges = written.split(',').map((range) => range.split('-').map(Number));
  const has = (/** @type {number} */ day) => ranges.some(([from = 0, to = from]) => from <= day && day <= to);
  return written === '*' ? EVERY_DAY : EVERY_DAY.filter((day) => has(day) || has(day % 7));
}

/**
 * The controls' values for a timing. A cron expression that they cannot show stays one.
 * @param {Timing} timing
 */
function choicesOf({ schedule_type: type, schedule_value: value, timezone: zone }) {
  const usual = { kind: type, zone, moment: '', time: '08:00', days: EVERY_DAY, day: '1', interval: '2h', cron: '' };
  if (type === 'interval') return { ...usual, interval: value };
  if (type === 'once')
    return {
      ...usual,
      moment: new Date(value).toLocaleString('sv', { timeZone: zone }).slice(0, 16).replace(' ', 'T'),
    };
  const [, minute = '', hour = '', day, days] =
    /^(\d\d?) (\d\d?) (?:(\d\d?) \* \*|\* \* ([\d,-]+|\*))$/.exec(value) ?? [];
  const time = `${hour.padStart(2, '0')}:${minute.padStart(2, '0')}`;
  if (day) return { ...usual, cron: value, kind: 'monthly', time, day };
  return days ? { ...usual, cron: value, kind: 'weekly', time, days: daysOf(days) } : { ...usual, cron: value };
}

/**
 * Its value is empty while a choice is missing.
 * @param {ReturnType<typeof choicesOf>} choices
 * @returns {Timing}
 */
function timingOf({ kind, zone, moment, time, days, day, interval, cron }) {
  const at = time.split(':').map(Number).toReversed().join(' ');
  const weekdays = days.length === 7 ? '*' : days.join().replace(/^1,2,3,4,5$/, '1-5');
  /** @type {Record<string, string>} */
  const values = {
    once: moment,
    weekly: time && weekdays && `${at} * * ${weekdays}`,
    monthly: time && day && `${at} ${day} * *`,
    interval,
    cron,
  };
  const type = kind === 'once' || kind === 'interval' ? kind : 'cron';
  return { schedule_type: type, schedule_value: values[kind]?.trim() ?? '', timezone: zone };
}

/** @param {{ first: Timing, timing: Timing, onTiming: (timing: Timing) => void }} props */
export function TimingFields({ first, timing, onTiming }) {
  const [choices, setChoices] = useState(() => choicesOf(first));
  const [zones] = useState(() => [...new Set([first.timezone, 'UTC', ...Intl.supportedValuesOf('timeZone')])]);
  /** @param {Partial<typeof choices>} changes */
  const choose = (changes) => {
    setChoices({ ...choices, ...changes });
    onTiming(timingOf({ ...choices, ...changes }));
  };
  /**
   * @param {string} label
   * @param {'moment' | 'time' | 'day' | 'interval' | 'cron'} name
   * @param {object} attributes
   * @param {string} [hint]
   */
  const input = (label, name, attributes, hint) => {
    /** @param {import('preact').TargetedInputEvent<HTMLInputElement>} event */
    const onInput = (event) => choose({ [name]: event.currentTarget.value });
    return field(label, h('input', { ...attributes, key: name, required: true, value: choices[name], onInput }), hint);
  };
  const { kind, days } = choices;
  const ticks = DAYS.map((name, at) => {
    const onInput = () => choose({ days: EVERY_DAY.filter((day) => days.includes(day) !== (day === at + 1)) });
    return h('label', {}, h('input', { type: 'checkbox', checked: days.includes(at + 1), onInput }), name);
  });
  const lateDay = Number(choices.day) > 28 ? 'Shorter months are skipped.' : undefined;
  return [
    side(
      field(
        'Runs',
        choice(kind, Object.entries(KINDS), (chosen) => choose({ kind: chosen })),
      ),
      kind === 'once' && input('Date and time', 'moment', { type: 'datetime-local' }),
      kind === 'monthly' && input('Day', 'day', { type: 'number', min: 1, max: 31 }, lateDay),
      (kind === 'weekly' || kind === 'monthly') && input('At', 'time', { type: 'time' }),
      kind === 'interval' && input('Every', 'interval', PLAIN, 'Such as 30m, 2h or 3 days'),
      kind === 'cron' && input('Expression', 'cron', PLAIN, 'Minute, hour, day, month, weekday'),
      field(
        'Time zone',
        choice(
          choices.zone,
          zones.map((zone) => [zone, zone]),
          (zone) => choose({ zone }),
        ),
      ),
    ),
    kind === 'weekly' && h('fieldset', 'ticks', h('legend', {}, 'Days'), ticks),
    h(Preview, timing),
  ];
}

/** @param {Timing} timing */
function Preview({ schedule_type, schedule_value, timezone }) {
  const load = async () => schedule_value && dataOf('admin_timing', { schedule_type, schedule_value, timezone });
  const { data, problem } = useData(load, { on: [schedule_type, schedule_value, timezone].join(), once: true });
  const said = data && [
    h('strong', {}, `${data.timing} (${data.timezone})`),
    h('small', {}, `Next: ${data.runs.map((run) => inZone(run, data.timezone)).join(' · ')}`),
  ];
  const content = problem ? h('p', 'bad', problem) : said || h('p', 'muted', 'Say when it runs.');
  return h('div', { class: 'preview', role: 'status' }, content);
}
