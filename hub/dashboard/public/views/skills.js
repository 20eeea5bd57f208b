/** @import { Values } from '../controls.js' */
/** @import { Child, Place, Results } from '../types.js' */
import { useState } from 'preact/hooks';
import { call, dataOf } from '../api.js';
import { field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { change, chips, goTo, linkButton, panel, PLAIN, side } from '../editing.js';
import { visible } from '../format.js';
import { allGroups, groupName } from '../names.js';
import { notify } from '../notices.js';
import { card, code, empty, page, table } from '../parts.js';
import { draftField, dropDraft } from './drafts.js';

const whose = (group = 'all') => (group === 'all' ? 'every group' : groupName(group));
const groupField = () => field('For', select('group', [['all', 'Every group, guests included'], ...allGroups()]));

/** @param {Place} place */
export function skills({ id, query }) {
  const [name, group] = [query.get('name'), query.get('group') ?? 'all'];
  if (id === 'install')
    return page('Install a skill', 'You see all of it before it is installed.', panel(h(Install, {})));
  if (id === 'new') return page('New skill', 'Instructions that agents follow for a kind of work.', panel(editor()));
  if (name) {
    const found = region(
      () => dataOf('admin_skill', { name, group }),
      (skill) => panel(editor({ ...skill, name, group })),
      { once: true },
    );
    return page(name, `A skill of ${whose(group)}.`, found);
  }
  return page(
    'Skills',
    'Instructions that agents follow for kinds of work.',
    h(
      'div',
      'row',
      linkButton('skills/new', 'New skill', {}, 'primary'),
      linkButton('skills/install', 'Install a skill'),
    ),
    region(
      () => dataOf('admin_skills'),
      (found) => [found.problems.map((problem) => h('p', 'failure', problem)), card('', skillTable(found.skills))],
    ),
  );
}

/** @param {Results['admin_skills']['skills']} rows */
function skillTable(rows) {
  return table(
    rows.toSorted((a, b) => Number(a.shipped) - Number(b.shipped)),
    ({ name, group }) => `${group} ${name}`,
    {
      Name: ({ name, description }) => [name, h('small', {}, visible(description))],
      For: ({ group, shipped }) => [whose(group), shipped && h('small', {}, 'built in')],
      Actions: ({ name, group = 'all', shipped, private: hidden }) => [
        !hidden && linkButton('skills', 'Edit', { name, group }),
        !shipped &&
          change('Delete', ['skills_delete', { name, group }], {
            done: 'The skill is deleted.',
            style: 'danger',
            confirm: `Delete the skill ${name} of ${whose(group)}, with its files?`,
          }),
      ],
    },
    empty('No skills', 'Write one, or install one.'),
  );
}

/** @param {Results['admin_skill'] & { name: string, group: string }} [skill] */
function editor(skill) {
  const draftKey = skill ? `skill ${skill.group} ${skill.name}` : 'skill';
  /** @param {Values} values */
  const submit = async ({ text }) => {
    const { name, group, version } = skill ?? { name: text('name'), group: text('group'), version: undefined };
    await call('admin_skill_save', { name, group, version, description: text('description'), text: text('text') });
    dropDraft(draftKey);
    notify('The skill is saved.', 'good');
    goTo('skills');
  };
  return form(
    { label: 'Save skill', submit, beside: linkButton('skills', 'Back') },
    !skill &&
      side(
        field(
          'Name',
          h('input', { ...PLAIN, name: 'name', required: true, placeholder: 'brew-tea' }),
          'Lower-case words with hyphens',
        ),
        groupField(),
      ),
    field(
      'When to use it',
      h('textarea', { name: 'description', rows: 2, required: true, defaultValue: skill?.description }),
    ),
    draftField(draftKey, 'Instructions', { class: 'text', name: 'text' }, skill?.text),
    skill && skill.files.length > 0 && [h('small', {}, 'Its other files:'), chips(skill.files)],
  );
}

function Install() {
  const [next, setNext] = useState(/** @type {Child} */ (undefined));
  /** @param {Values} values */
  const submit = async ({ text }) => {
    const wish = { source: text('source').trim(), group: text('group') };
    setNext(showing(wish, await dataOf('admin_skill_install', wish)));
  };
  const first = form(
    { label: 'Show it', submit, onInput: () => setNext(undefined), beside: linkButton('skills', 'Back') },
    field(
      'Source',
      h('input', { ...PLAIN, name: 'source', required: true }),
      'The address of a git repository or an archive, or clawhub:NAME. Add #FOLDER to pick one of several.',
    ),
    groupField(),
  );
  return [first, next];
}

/**
 * @param {{ source: string, group: string }} wish
 * @param {Results['admin_skill_install']} skill
 */
function showing(wish, { name, files, left_out: leftOut, replaces, digest }) {
  const submit = async () => {
    await call('admin_skill_install', { ...wish, digest });
    notify('The skill is installed.', 'good');
    goTo('skills');
  };
  return form(
    { label: 'Install', submit },
    h('h2', {}, `${name}, for ${whose(wish.group)}`),
    h(
      'p',
      'warn',
      'Agents will follow what it says. Read it first.',
      replaces && ' It replaces your skill of this name.',
    ),
    files.map(({ path, text }) => h('div', 'change', h('h3', {}, code(visible(path))), h('pre', {}, visible(text)))),
    leftOut.length > 0 && [h('small', {}, 'These are not text, and are left out:'), chips(leftOut.map(visible))],
  );
}
