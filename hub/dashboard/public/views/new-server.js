import { call, dataOf } from '../api.js';
import { fill, h } from '../dom.js';
import { attempt, card, field } from '../parts.js';

const KINDS = { registry: 'Name in the registry', command: 'Command', url: 'URL', image: 'Container image' };
const PLAIN = { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };

/** In two steps: the owner sees what will run before they type a secret for it. */
export function newServer() {
  const name = h('input', { ...PLAIN, required: true, placeholder: 'github' });
  const kind = h(
    'select',
    {},
    Object.entries(KINDS).map(([value, label]) => h('option', { value }, label)),
  );
  const what = h('input', { ...PLAIN, required: true });
  const secrets = h('input', { ...PLAIN, placeholder: 'API_KEY, or Authorization' });
  const env = h('textarea', { ...PLAIN, rows: '2', placeholder: 'NAME=value' });
  const outcome = h('div', { class: 'outcome', role: 'status' });
  const submit = attempt(async () => {
    const pairs = env.value
      .split('\n')
      .filter((line) => line.trim())
      .map((line) => line.split(/=(.*)/, 2));
    const wish = {
      name: name.value,
      [kind.value]: what.value,
      secrets: secrets.value.split(/[\s,]+/).filter(Boolean),
      env: Object.fromEntries(pairs.map(([variable = '', value = '']) => [variable.trim(), value])),
    };
    const preview = await dataOf('admin_server_add', { ...wish, dry_run: true });
    const added = (/** @type {string} */ text) => {
      form.reset();
      fill(outcome, h('p', 'prose', text));
    };
    fill(outcome, confirmation(wish, preview, added));
  });
  const form = h(
    'form',
    { class: 'stack', submit, input: () => fill(outcome, []) },
    h('div', 'fields', field('Name', name), field('Kind', kind), field('Names of its secrets', secrets)),
    field('Registry name, command, URL or image', what),
    field('Variables, one a line', env),
    h('div', 'row', h('button', {}, 'Preview')),
  );
  return card('New server', h('div', 'stack padded', form, outcome));
}

/**
 * @param {Record<string, unknown>} wish
 * @param {import('../types.js').Results['admin_server_add']} preview
 * @param {(text: string) => void} added
 */
function confirmation(wish, { lines, notes, secrets, version }, added) {
  const inputs = secrets.map((secret) => ({
    ...secret,
    input: h('input', { type: 'password', autocomplete: 'off', required: secret.required }),
  }));
  const reading = h('input', { type: 'checkbox' });
  const submit = attempt(async () => {
    const typed = Object.fromEntries(inputs.map(({ name, input }) => [name, input.value]));
    added((await call('admin_server_add', { ...wish, version, typed, allow_reading: reading.checked })).text);
  });
  return h(
    'form',
    { class: 'stack', submit },
    h('pre', {}, lines.join('\n')),
    h('p', 'prose', notes.join(' ')),
    inputs.map(({ name, description, required, input }) =>
      field([name, !required && '(optional)', description].filter(Boolean).join(' '), input),
    ),
    h(
      'div',
      'row',
      h('button', 'primary', 'Add server'),
      h('label', 'row', reading, 'Do not ask for its read-only tools'),
    ),
  );
}
