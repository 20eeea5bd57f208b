// Buttons, forms and dialogs. Each runs one piece of work at a time, and stays busy until the page shows its outcome.
/** @import { Child } from './types.js' */
import { render } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { call } from './api.js';
import { refresh } from './data.js';
import { h } from './dom.js';
import { messageOf } from './errors.js';
import { notify } from './notices.js';

/** @typedef {{ style?: 'primary' | 'danger' | 'quiet', confirm?: string, name?: string }} ButtonOptions `name` is what a screen reader says. */

function useWork() {
  const running = useRef(false);
  const [busy, setBusy] = useState(false);
  /** @param {() => Promise<unknown>} work */
  const run = async (work) => {
    if (running.current) return;
    setBusy((running.current = true));
    await work();
    await refresh();
    setBusy((running.current = false));
  };
  return { run, state: { 'aria-disabled': busy || undefined, 'data-busy': busy || undefined } };
}

/** @param {ButtonOptions & { label: string, work: () => unknown }} props */
function Button({ label, work, style, confirm, name }) {
  const { run, state } = useWork();
  const attempt = async () => {
    if (!confirm || (await confirmed(confirm, label, style))) await work();
  };
  const onClick = () => void run(() => attempt().catch((error) => notify(messageOf(error), 'bad')));
  return h('button', { type: 'button', class: style, 'aria-label': name, onClick, ...state }, label);
}

/**
 * A button that does some work, and shows its failure.
 * @param {string} label
 * @param {() => unknown} work
 * @param {ButtonOptions} options
 */
export const button = (label, work, options = {}) => h(Button, { label, work, ...options });

/**
 * A button that calls a tool and shows what it said.
 * @param {string} label
 * @param {string} tool
 * @param {object} args
 * @param {ButtonOptions} options
 */
export const action = (label, tool, args, options = {}) =>
  button(label, async () => notify((await call(tool, args)).text, 'good'), options);

/** @typedef {{ text: (name: string) => string, checked: (name: string) => boolean, all: (name: string) => string[] }} Values By the `name` of each control. */

/**
 * @typedef {object} FormOptions
 * @property {string} label Of its button.
 * @property {(values: Values) => Child | void | Promise<Child | void>} submit What it returns stays below the form. So does what it throws.
 * @property {boolean} [reset] Whether a success empties the form.
 * @property {Child} [beside] What stands next to its button.
 * @property {'stack' | 'fields' | 'row'} [layout]
 * @property {'search'} [role]
 * @property {() => void} [onInput]
 */

/** @param {FormOptions & { children?: Child }} props */
function Form({ label, submit, reset, beside, layout = 'stack', role, onInput, children }) {
  const { run, state } = useWork();
  const [{ outcome, problem }, setEnd] = useState(/** @type {{ outcome?: Child, problem?: string }} */ ({}));
  /** @param {HTMLFormElement} element */
  const send = async (element) => {
    const data = new FormData(element);
    const all = (/** @type {string} */ name) => data.getAll(name).filter((value) => typeof value === 'string');
    try {
      const result = await submit({ all, text: (name) => all(name)[0] ?? '', checked: (name) => data.has(name) });
      setEnd({ outcome: result ?? undefined });
      if (reset) element.reset();
    } catch (error) {
      setEnd({ problem: messageOf(error) });
    }
  };
  /** @param {import('preact').TargetedSubmitEvent<HTMLFormElement>} event */
  const onSubmit = (event) => {
    event.preventDefault();
    const element = event.currentTarget;
    void run(() => send(element));
  };
  const buttons = h('div', 'row', h('button', { class: 'primary', ...state }, label), beside);
  return h(
    'div',
    'stack form',
    h('form', { class: layout, role, onSubmit, onInput }, children, buttons),
    h('p', { class: 'failure prose', role: 'alert' }, problem),
    h('div', { class: 'outcome prose', role: 'status' }, outcome),
  );
}

/**
 * Its controls keep what is typed through live updates: give them a `name` and a `defaultValue`, not a `value`.
 * @param {FormOptions} options
 * @param {Child[]} controls
 */
export const form = (options, ...controls) => h(Form, options, ...controls);

/**
 * @param {string} label
 * @param {Child} control
 * @param {Child} [hint]
 */
export const field = (label, control, hint) =>
  h('div', 'field', h('label', {}, h('span', {}, label), control), hint && h('small', {}, hint));

/**
 * @param {string} name
 * @param {Child} label
 */
export const checkbox = (name, label, defaultChecked = false) =>
  h('label', 'row', h('input', { type: 'checkbox', name, defaultChecked }), label);

/**
 * @param {string} name
 * @param {[value: string, label: string][]} choices
 * @param {string | null} [initial]
 */
export function select(name, choices, initial) {
  const options = choices.map(([value, label]) => {
    // Preact would set `selected` anew at each drawing, over what the person chose.
    const preselected = { defaultSelected: value === initial };
    return h('option', { key: value, value, ...preselected }, label);
  });
  return h('select', { name }, options);
}

/**
 * A modal dialog, open for as long as it is drawn. Escape calls `onClose`.
 * @param {{ title: string, onClose: () => void, children?: Child }} props
 */
export function Dialog({ title, onClose, children }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const id = `dialog-${useId()}-${title.length}`;
  useLayoutEffect(() => {
    const [dialog, opener] = [element.current, document.activeElement];
    dialog?.showModal();
    return () => {
      dialog?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return h(
    'dialog',
    { ref: element, class: 'card', 'aria-labelledby': id, onClose },
    h('h2', { id }, title),
    h('div', 'stack padded', children),
  );
}

/**
 * @param {string} question
 * @param {string} label Of the button that says yes.
 * @param {ButtonOptions['style']} style
 * @returns {Promise<boolean>}
 */
function confirmed(question, label, style = 'primary') {
  const place = document.body.appendChild(document.createElement('div'));
  return new Promise((resolve) => {
    const answer = (/** @type {boolean} */ yes) => () => {
      render(null, place);
      place.remove();
      resolve(yes);
    };
    const buttons = [
      h('button', { onClick: answer(false) }, 'Go back'),
      h('button', { class: style, onClick: answer(true) }, label),
    ];
    render(h(Dialog, { title: question, onClose: answer(false) }, h('div', 'row', buttons)), place);
  });
}
