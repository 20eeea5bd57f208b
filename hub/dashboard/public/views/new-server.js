import { useState } from 'preact/hooks';
import { call, dataOf } from '../api.js';
import { checkbox, field, form, select } from '../controls.js';
import { h } from '../dom.js';
import { card } from '../parts.js';

const KINDS = { registry: 'Name in the registry', command: 'Command', url: 'URL', image: 'Container image' };
const PLAIN = /** @type {const} */ ({ autocomplete: 'off', autocapitalize: 'off', spellcheck: false });

/** In two steps: the owner sees what will run before they type a secret for it. */
export function NewServer() {
  const [next, setNext] = useState(/** @type {import('../types.js').Child} */ (undefined));
  /** @param {import('../controls.js').Values} values */
  const submit = async ({ text }) => {
    const pairs = text('env')
      .split('\n')
      .filter((line) => line.trim())
      .map((line) => line.split(/=(.*)/, 2));
    const wish = {
      name: text('name'),
      [text('kind')]: text('what'),
      secrets: text('secrets')
        .split(/[\s,]+/)
        .filter(Boolean),
      env: Object.fromEntries(pairs.map(([variable = '', value = '']) => [variable.trim(), value])),
    };
    const preview = await dataOf('admin_server_add', { ...wish, dry_run: true });
    setNext(confirmation(wish, preview, (said) => setNext(h('p', 'prose', said))));
  };
  const first = form(
    { label: 'Preview', submit, onInput: () => setNext(undefined) },
    h(
      'div',
      'fields',
      field('Name', h('input', { ...PLAIN, name: 'name', required: true, placeholder: 'github' })),
      field('Kind', select('kind', Object.entries(KINDS))),
      field(
        'Names of its secrets',
        h('input', { ...PLAIN, name: 'secrets', placeholder: 'API_KEY, or Authorization' }),
      ),
    ),
    field('Registry name, command, URL or image', h('input', { ...PLAIN, name: 'what', required: true })),
    field('Variables, one a line', h('textarea', { ...PLAIN, name: 'env', rows: 2, placeholder: 'NAME=value' })),
  );
  return card('New server', h('div', 'stack padded', first, h('div', { class: 'outcome', role: 'status' }, next)));
}

/**
 * @param {Record<string, unknown>} wish
 * @param {import('../types.js').Results['admin_server_add']} preview
 * @param {(text: string) => void} added
 */
function confirmation(wish, { lines, notes, secrets, version }, added) {
  /** @param {import('../controls.js').Values} values */
  const submit = async ({ text, checked }) => {
    const typed = Object.fromEntries(secrets.map(({ name }) => [name, text(`secret ${name}`)]));
    added((await call('admin_server_add', { ...wish, version, typed, allow_reading: checked('reading') })).text);
  };
  return form(
    { label: 'Add server', submit, beside: checkbox('reading', 'Do not ask for its read-only tools') },
    h('pre', {}, lines.join('\n')),
    h('p', 'prose', notes.join(' ')),
    secrets.map(({ name, description, required }) =>
      field(
        [name, !required && '(optional)', description].filter(Boolean).join(' '),
        h('input', { name: `secret ${name}`, type: 'password', autocomplete: 'off', required }),
      ),
    ),
  );
}
