/** @import { TaskSummary } from '../../step.ts' */
/** @import { Child, Place } from '../types.js' */
import { useState } from 'preact/hooks';
import { dataOf } from '../api.js';
import { field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago, cost, duration, number } from '../format.js';
import { allGroups, groupName } from '../names.js';
import { addressOf, badge, card, empty, link, page, pager, table } from '../parts.js';

const KINDS = {
  message: 'message',
  schedule: 'schedule',
  background: 'background task',
  run: 'client’s job',
  event: 'event or hook',
};
const STATES = {
  running: 'running',
  waiting: 'queued',
  parked: 'needs an answer',
  done: 'done',
  stopped: 'stopped',
  failed: 'failed',
};
const FILTERS = ['text', 'group', 'kind', 'state', 'from', 'to'];

/** @param {string} kind */
export const kindName = (kind) => new Map(Object.entries(KINDS)).get(kind) ?? 'continuation';

/** @param {string} state A task's. */
export const stateBadge = (state) => badge(state, new Map(Object.entries(STATES)).get(state));

/** @param {Place} place */
export function turns({ query }) {
  const filter = Object.fromEntries(['before', ...FILTERS].map((name) => [name, query.get(name) || undefined]));
  const filtered = FILTERS.some((name) => filter[name]);
  const [repeats, setRepeats] = useState(0);
  const found = region(
    () =>
      dataOf('admin_requests', { ...filter, limit: 50, from: midnight(filter.from, 0), to: midnight(filter.to, 1) }),
    ({ requests, next }) => [
      card(
        '',
        requestTable(requests, { whenEmpty: filtered ? empty('No turn matches', 'Loosen the filter.') : undefined }),
      ),
      pager('turns', query, next),
    ],
    // A search for words may read every message, so it is not made again at each change.
    { once: Boolean(filter.text), on: repeats },
  );
  return page(
    'Turns',
    'Everything that an agent was asked. Open one to see it step by step.',
    filters(query, filtered, () => setRepeats(repeats + 1)),
    found,
  );
}

/**
 * The start of a day, or of one so many days later, in the browser's time zone.
 * @param {string | undefined} day
 * @param {number} later
 */
function midnight(day, later) {
  if (!day) return undefined;
  const start = new Date(`${day}T00:00`);
  if (Number.isNaN(start.setDate(start.getDate() + later)))
    throw new Error(`${day} is not a date. Pick one in the filter.`);
  return start.toISOString();
}

/**
 * @param {URLSearchParams} query
 * @param {boolean} filtered
 * @param {() => void} repeat For a search that is the same as the last, which leaves the address as it is.
 */
function filters(query, filtered, repeat) {
  /** @param {import('../controls.js').Values} values */
  const submit = ({ text }) => {
    const before = location.hash;
    location.hash = addressOf('turns', Object.fromEntries(FILTERS.map((name) => [name, text(name).trim()])));
    if (location.hash === before) repeat();
  };
  /**
   * @param {string} name
   * @param {[string, string][]} choices
   */
  const choice = (name, choices) => select(name, [['', 'any'], ...choices], query.get(name));
  const day = (/** @type {string} */ name) => h('input', { name, type: 'date', defaultValue: query.get(name) ?? '' });
  const words = {
    name: 'text',
    maxLength: 200,
    defaultValue: query.get('text') ?? '',
    placeholder: 'In a request or its answer',
  };
  return form(
    { label: 'Search', layout: 'fields', role: 'search', submit, beside: filtered && link('turns', 'Clear') },
    field('Words', h('input', { type: 'search', ...words })),
    h(
      'details',
      {
        class: 'filters',
        open: FILTERS.slice(1).some((name) => query.has(name)) || matchMedia('(width >= 680px)').matches,
      },
      h('summary', 'muted', 'Filters'),
      h(
        'div',
        'fields',
        field('Group', choice('group', allGroups())),
        field('Kind', choice('kind', Object.entries(KINDS))),
        field('State', choice('state', Object.entries(STATES))),
        field('From', day('from')),
        field('To', day('to')),
      ),
    ),
  );
}

/** @param {{ id: number, kind: string, request: string }} task */
export function requestCell({ id, kind, request }) {
  return [
    h('div', 'clip', link(`turns/${id}`, request || `Task ${id}`)),
    kind !== 'message' && h('small', {}, kindName(kind)),
  ];
}

/**
 * @param {TaskSummary[]} rows
 * @param {{ brief?: boolean, whenEmpty?: Child }} options
 */
export function requestTable(rows, { brief, whenEmpty }) {
  /** @type {Record<string, (row: TaskSummary) => string>} */
  const figures = brief
    ? {}
    : { Took: (row) => duration(row.duration_ms), Tokens: (row) => number(row.tokens), Cost: cost };
  const listed = table(
    rows,
    ({ id }) => id,
    {
      Request: requestCell,
      Group: ({ group }) => groupName(group),
      State: ({ state }) => stateBadge(state),
      ...figures,
      When: ({ created }) => ago(created),
    },
    whenEmpty ??
      empty('No turns yet', 'Say something in the ', link('chat', 'chat'), ', or write to the bot from your phone.'),
  );
  return h('div', 'requests', listed);
}
