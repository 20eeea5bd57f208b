import { dataOf } from '../api.js';
import { field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { goTo, linkButton, panel, PLAIN, side } from '../editing.js';
import { notify } from '../notices.js';
import { page } from '../parts.js';
import { useDraft } from './drafts.js';
import { breadcrumbs, nameOf, split } from './note-paths.js';

/** @param {string} [folder] */
export function newNote(folder) {
  const editor = region(
    () => dataOf('admin_notes'),
    ({ folders }) => panel(h(NewNote, { folder, tops: folders.map(({ uri }) => uri) })),
    { once: true },
  );
  return page('New note', breadcrumbs(folder), editor);
}

/** @param {{ folder?: string, tops: string[] }} props */
function NewNote({ folder, tops }) {
  const [draft, keep] = useDraft('new');
  const { top, path } = split(folder ?? '');
  /** @param {import('../controls.js').Values} values */
  const submit = async ({ text }) => {
    const name = text('path').trim();
    if (!name || name.endsWith('/')) throw new Error('Give the note a name, such as notes/car.');
    const saved = await dataOf('admin_note_save', { uri: text('top') + name, content: draft?.text ?? '' });
    keep();
    notify('The note is saved.', 'good');
    goTo('memory', { uri: saved.uri });
  };
  return form(
    { label: 'Save note', submit, beside: linkButton('memory', 'Back', { folder }) },
    side(
      field(
        'Where',
        select(
          'top',
          tops.map((each) => [each, nameOf(each)]),
          top,
        ),
      ),
      field(
        'Name',
        h('input', { ...PLAIN, name: 'path', required: true, defaultValue: path, placeholder: 'notes/car' }),
        'A slash makes a folder. The agent always has profile, persona and lessons in mind.',
      ),
    ),
    field(
      'Text',
      h('textarea', {
        class: 'text',
        value: draft?.text ?? '',
        onInput: (event) => keep({ text: event.currentTarget.value }),
      }),
    ),
  );
}
