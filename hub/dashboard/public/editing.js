// What the pages with forms share.
/** @import { Child } from './types.js' */
import { useRef } from 'preact/hooks';
import { call } from './api.js';
import { button, field } from './controls.js';
import { h } from './dom.js';
import { notify } from './notices.js';
import { addressOf, card, code } from './parts.js';

/** For what is not prose, which a phone must not correct. */
export const PLAIN = /** @type {const} */ ({ autocomplete: 'off', autocapitalize: 'off', spellcheck: false });

/** @param {string} text */
export const wordsOf = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {string} text */
export const linesOf = (text) => text.split('\n').flatMap((line) => line.trim() || []);

/**
 * A form sends only what its person has changed, so that it undoes nothing that happened while it was open.
 * @param {Record<string, unknown>} before
 * @param {Record<string, unknown>} after
 */
export function changedFields(before, after) {
  return Object.fromEntries(
    Object.entries(after).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name])),
  );
}

/**
 * @param {string} path
 * @param {Parameters<typeof addressOf>[1]} query
 */
export function goTo(path, query = {}) {
  location.hash = addressOf(path, query);
}

/**
 * A link that looks like a button.
 * @param {string} path
 * @param {string} label
 * @param {Parameters<typeof addressOf>[1]} query
 * @param {'primary' | ''} style
 */
export const linkButton = (path, label, query = {}, style = '') =>
  h('a', { class: `button ${style}`, href: addressOf(path, query) }, label);

/**
 * A button that calls a tool and then says `done`, for tools whose own answer is worded for a model.
 * @param {string} label
 * @param {[tool: string, args: object]} request
 * @param {import('./controls.js').ButtonOptions & { done: string, leaveFor?: string }} options
 */
export function change(label, [tool, args], { done, leaveFor, ...options }) {
  const work = async () => {
    await call(tool, args);
    notify(done, 'good');
    if (leaveFor) goTo(leaveFor);
  };
  return button(label, work, options);
}

/** @param {Child[]} content */
export const panel = (...content) => card('', h('div', 'stack padded editor', ...content));

/** @param {Child[]} content */
export const side = (...content) => h('div', 'fields top', ...content);

/**
 * @param {string} summary
 * @param {Child[]} content
 */
export const more = (summary, ...content) =>
  h('details', 'more', h('summary', {}, summary), h('div', 'stack', ...content));

/**
 * A select that shows a component's state.
 * @param {string} value
 * @param {[value: string, label: string][]} choices
 * @param {(value: string) => void} onChoice
 */
export function choice(value, choices, onChoice) {
  const options = choices.map(([each, label]) => h('option', { key: each, value: each }, label));
  return h('select', { value, onInput: (event) => onChoice(event.currentTarget.value) }, options);
}

/** @param {string} [model] */
export const modelField = (model = '', usual = "the group's") =>
  field('Model', h('input', { ...PLAIN, name: 'model', defaultValue: model, placeholder: usual }), 'provider/model');

/** @param {string[]} names */
export const chips = (names) => h('div', 'row chips', names.map(code));

/** @param {{ text: string, what: string }} props */
function Copyable({ text, what }) {
  const element = useRef(/** @type {HTMLPreElement | null} */ (null));
  const copy = async () => {
    if (element.current) getSelection()?.selectAllChildren(element.current);
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // A page on plain HTTP has that clipboard only on the hub's own machine.
      if (!document.execCommand('copy')) throw new Error('This browser does not copy. The text is selected for you.');
    }
    notify(`Copied the ${what}.`, 'good');
  };
  const shown = h('pre', { class: 'secret', ref: element }, text);
  return h('div', 'copyable', shown, button('Copy', copy, { name: `Copy the ${what}` }));
}

/**
 * @param {string} text
 * @param {string} what
 */
export const copyable = (text, what) => h(Copyable, { text, what });
