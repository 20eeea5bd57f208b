/** @import { Results } from '../types.js' */
import { useState } from 'preact/hooks';
import { dataOf } from '../api.js';
import { checkbox, field, form, select } from '../controls.js';
import { useData } from '../data.js';
import { h } from '../dom.js';
import { chips, choice, copyable, linkButton, PLAIN, side, wordsOf } from '../editing.js';
import { allGroups } from '../names.js';

const ACCESS = { read: 'Read only', change: 'Read and change' };
const LIVES = {
  '': 'Never',
  '1d': 'In a day',
  '7d': 'In a week',
  '30d': 'In 30 days',
  '90d': 'In 90 days',
  '365d': 'In a year',
};

/** @param {string[]} tools */
export const toolCount = ({ length }) => (length === 1 ? '1 tool' : `${length} tools`);

export function NewToken() {
  const [made, setMade] = useState(/** @type {Results['admin_token_create'] | undefined} */ (undefined));
  const [access, setAccess] = useState('read');
  const [group, setGroup] = useState('main');
  const [patterns, setPatterns] = useState('');
  const tools = wordsOf(patterns);
  const reach = { tools, group, read_only: access === 'read' };
  const offered = useData(() => dataOf('admin_token_preview', { tools: ['*'], group }), { on: group, once: true });
  if (made) return secret(made);

  /** @param {import('../controls.js').Values} values */
  const submit = async ({ text, checked }) => {
    const given = { name: text('name').trim(), expires: text('expires') || undefined, ask: checked('ask') };
    if (tools.length === 0) throw new Error('Choose what it may use.');
    setMade(await dataOf('admin_token_create', { ...given, ...reach }));
  };
  /**
   * @param {string} label
   * @param {string} glob
   */
  const tick = (label, glob) => {
    const checked = tools.includes(glob);
    const onInput = () => setPatterns((checked ? tools.filter((each) => each !== glob) : [...tools, glob]).join(', '));
    return h('label', { key: glob }, h('input', { type: 'checkbox', checked, onInput }), label);
  };
  const servers = offered.data?.servers.map((name) => tick(name, `${name}_*`));
  return form(
    { label: 'Create token', submit, beside: linkButton('tokens', 'Back') },
    side(
      field('Name', h('input', { name: 'name', required: true, autocomplete: 'off', placeholder: 'laptop' })),
      field('Access', choice(access, Object.entries(ACCESS), setAccess)),
    ),
    side(
      field('Group', choice(group, allGroups(), setGroup), 'Whose notes, schedules and accounts it uses'),
      field('Expires', select('expires', Object.entries(LIVES))),
    ),
    h('fieldset', 'ticks', h('legend', {}, 'It may use'), tick('Everything', '*'), servers),
    field(
      'As patterns',
      h('input', { ...PLAIN, value: patterns, onInput: (event) => setPatterns(event.currentTarget.value) }),
      'One that starts with ! leaves tools out, as in memory_*, !memory_delete',
    ),
    access === 'change' && checkbox('ask', 'Ask me before each change'),
    h(Resolved, { reach }),
  );
}

/** @param {{ reach: { tools: string[], read_only: boolean } }} props */
function Resolved({ reach }) {
  const load = async () => reach.tools.length > 0 && dataOf('admin_token_preview', reach);
  const { data, problem } = useData(load, { on: JSON.stringify(reach), once: true });
  const said = data && [
    h('strong', {}, `It gets ${toolCount(data.tools)}`),
    chips(data.tools),
    data.unmatched.length > 0 &&
      h('p', 'warn', `No tool ${reach.read_only ? 'that only reads ' : ''}matches ${data.unmatched.join(', ')}.`),
    h('small', {}, reach.read_only ? 'It keeps exactly these.' : 'It also gets later tools that match.'),
  ];
  const content = problem ? h('p', 'bad', problem) : said || h('p', 'muted', 'Its tools are listed here.');
  return h('div', { class: 'preview', role: 'status' }, content);
}

/** @param {Results['admin_token_create']} made */
function secret({ token, url, tools }) {
  return [
    h('strong', {}, 'Copy this token now. It is not shown again.'),
    copyable(token, 'token'),
    h('p', {}, 'The client sends it as a bearer token to this address:'),
    copyable(url, 'address'),
    h('p', {}, `It can use ${toolCount(tools)}:`),
    chips(tools),
    h('div', 'row', linkButton('tokens', 'Done')),
  ];
}
