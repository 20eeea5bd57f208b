/** @import { Hook } from '../form-types.js' */
/** @import { Place, Results } from '../types.js' */
import { useState } from 'preact/hooks';
import { dataOf } from '../api.js';
import { field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { change, chips, copyable, linesOf, linkButton, modelField, more, panel, PLAIN, side } from '../editing.js';
import { ago } from '../format.js';
import { allGroups, chatName } from '../names.js';
import { card, empty, page, table } from '../parts.js';
import { draftField, dropDraft } from './drafts.js';

const SIGNATURES = { '': 'None', github: 'GitHub', standard: 'Standard Webhooks' };

/** @param {Place} place */
export function hooks({ id }) {
  if (id) return page('New hook', 'Whatever is posted to its secret address starts the agent.', panel(h(NewHook, {})));
  return page(
    'Hooks',
    'Secret addresses at which other services start an agent.',
    h('div', 'row', linkButton('hooks/new', 'New hook', {}, 'primary')),
    region(
      () => dataOf('hooks_list'),
      (found) => card('', hookTable(found.hooks)),
    ),
  );
}

/** @param {Hook[]} rows */
function hookTable(rows) {
  return table(
    rows,
    ({ group, name }) => `${group} ${name}`,
    {
      Hook: ({ name, prompt, signature, model }) => [
        name,
        h('small', 'prose', prompt),
        h('small', {}, [signature && 'Signed', model && `On ${model}`].filter(Boolean).join(' · ')),
      ],
      Answers: ({ chat }) => `in ${chatName(chat)}`,
      Tools: ({ tools }) => (tools.length > 0 ? chips(tools) : h('span', 'muted', 'none')),
      'Last used': ({ last_delivery: at }) => (at ? ago(at) : h('span', 'muted', 'not lately')),
      Actions: ({ name, group }) =>
        change('Delete', ['hooks_delete', { name, group }], {
          done: 'The hook is deleted.',
          style: 'danger',
          confirm: `Delete the hook ${name}? Its address stops working.`,
        }),
    },
    empty('No hooks', 'With one, a failed build or a doorbell can tell your agent.'),
  );
}

function NewHook() {
  const [made, setMade] = useState(/** @type {Results['hooks_create'] | undefined} */ (undefined));
  if (made) return secrets(made);
  /** @param {import('../controls.js').Values} values */
  const submit = async ({ text }) => {
    const given = ['name', 'prompt', 'to', 'model', 'signature', 'signing_key'].map((name) => [
      name,
      text(name).trim() || undefined,
    ]);
    setMade(await dataOf('hooks_create', { ...Object.fromEntries(given), allow: linesOf(text('allow')) }));
    dropDraft('hook');
  };
  return form(
    { label: 'Create hook', submit, beside: linkButton('hooks', 'Back') },
    side(
      field('Name', h('input', { name: 'name', required: true, autocomplete: 'off', placeholder: 'builds' })),
      field('Answers go to', select('to', allGroups(), 'main')),
    ),
    draftField('hook', 'What to do with each delivery', {
      name: 'prompt',
      rows: 4,
      placeholder: 'Tell me why the build failed. Stay silent if it passed.',
    }),
    field(
      'Its tools',
      h('textarea', { ...PLAIN, name: 'allow', rows: 2, placeholder: 'none' }),
      'One a line: a tool, or a tool and a site or recipient, such as “web_fetch example.org”. Whoever has the address can make the agent use them.',
    ),
    more(
      'Signature and model',
      side(
        field('Signature', select('signature', Object.entries(SIGNATURES))),
        field(
          'Signing key',
          h('input', { name: 'signing_key', type: 'password', autocomplete: 'off' }),
          'Only if the sender makes it',
        ),
        modelField(),
      ),
    ),
  );
}

/** @param {Results['hooks_create']} made */
function secrets({ url, signing_key: key }) {
  const local = ['127.0.0.1', 'localhost', '[::1]'].includes(new URL(url).hostname);
  return [
    h('p', {}, 'Have the sender POST to this address. Keep it secret: it is not shown again.'),
    copyable(url, 'address'),
    local && h('small', {}, 'For a sender on another machine, set HUB_PUBLIC_URL and put that before /hooks.'),
    key && [h('p', {}, 'The sender signs with this key.'), copyable(key, 'key')],
    h('div', 'row', linkButton('hooks', 'Done')),
  ];
}
