// One note. It follows changes, and every save names the version that its person has seen.
/** @import { Note } from '../form-types.js' */
/** @import { Draft } from './drafts.js' */
import { useEffect, useState } from 'preact/hooks';
import { call, dataOf } from '../api.js';
import { button, Dialog, field, form } from '../controls.js';
import { region, useData } from '../data.js';
import { diff } from '../diff.js';
import { h } from '../dom.js';
import { choice, goTo, PLAIN } from '../editing.js';
import { ago } from '../format.js';
import { callerName } from '../names.js';
import { notify } from '../notices.js';
import { badge, card, empty, link, taskLink } from '../parts.js';
import { useDraft } from './drafts.js';
import { nameOf, parentOf, split } from './note-paths.js';

/** The hub announces no edit that is made in a note's file. */
const LOOK_MS = 3000;

/**
 * Readings are in the audit log, so a note is read again only when its version has changed. `null` is no note.
 * @param {string} uri
 */
function useNote(uri) {
  const [looks, setLooks] = useState(0);
  const [kept] = useState(/** @type {{ note?: Note | null }} */ ({}));
  useEffect(() => {
    const timer = setTimeout(() => setLooks(looks + 1), LOOK_MS);
    return () => clearTimeout(timer);
  }, [looks]);
  const load = async () => {
    if (document.hidden && kept.note !== undefined) return kept.note;
    const { version } = await dataOf('admin_note_version', { uri });
    if (!version) kept.note = null;
    else if (version !== kept.note?.version) kept.note = await dataOf('memory_read', { uri });
    return kept.note;
  };
  return useData(load, { on: looks });
}

/** @param {{ uri: string }} props */
export function OpenNote({ uri }) {
  const { data: note, problem } = useNote(uri);
  const [draft, keep] = useDraft(uri);
  const title = [
    nameOf(uri),
    h('span', 'row', note?.pinned && badge('always in mind'), note?.source?.outside && badge('outside data')),
  ];
  const gone = empty(
    'There is no such note',
    'If you deleted it here, it is in the ',
    link('memory/trash', 'trash'),
    '.',
  );
  const content = () => {
    if (draft) return h(Editor, { uri, note: note ?? undefined, draft, keep });
    return note ? h(Reader, { note, onEdit: () => keep({ text: note.content, base: note }) }) : gone;
  };
  return h(
    'div',
    { class: 'stack', 'aria-busy': note === undefined && !problem ? true : undefined },
    problem && h('p', { class: 'failure', role: 'alert' }, problem),
    note !== undefined && card(title, h('div', 'stack padded open-note', content())),
  );
}

/** @param {{ note: Note, onEdit: () => void }} props */
function Reader({ note, onEdit }) {
  const { uri, content, source, version, versions } = note;
  const [shown, show] = useState(/** @type {'versions' | 'rename' | undefined} */ (undefined));
  const close = () => show(undefined);
  const remove = async () => {
    await call('admin_note_delete', { uri, version });
    notify('The note is in the trash.', 'good');
    goTo('memory', { folder: parentOf(uri) });
  };
  const origin = source && [
    `Saved by ${source.by === 'hub' ? 'the hub' : callerName(source.by)} `,
    ago(source.at),
    source.task && [' in ', taskLink(source.task)],
    source.editedByHand && ', and edited in its file since',
  ];
  return [
    h(
      'div',
      'row',
      button('Edit', onEdit, { style: 'primary' }),
      button('Rename', () => show('rename')),
      versions > 0 && button('Earlier versions', () => show('versions')),
      button('Delete', remove, { style: 'danger' }),
    ),
    h('p', 'prose', content),
    origin && h('small', {}, origin),
    shown === 'rename' && h(Dialog, { title: 'Rename or move the note', onClose: close }, renaming(uri, close)),
    shown === 'versions' && h(Dialog, { title: 'Earlier versions', onClose: close }, h(Versions, { note, close })),
  ];
}

/**
 * @param {string} uri
 * @param {() => void} close
 */
function renaming(uri, close) {
  const { top, path } = split(uri);
  /** @param {import('../controls.js').Values} values */
  const submit = async ({ text }) => {
    const to = top + text('path').trim();
    if (to === uri) close();
    else goTo('memory', { uri: (await dataOf('admin_note_move', { uri, to })).uri });
  };
  return form(
    { label: 'Rename', submit, beside: button('Go back', close) },
    field(
      'Name',
      h('input', { ...PLAIN, name: 'path', required: true, defaultValue: path }),
      'A slash makes a folder.',
    ),
  );
}

/** @param {{ note: Note, close: () => void }} props */
function Versions({ note: { uri, content, version, versions }, close }) {
  const [back, setBack] = useState('1');
  /** @type {[string, string][]} */
  const choices = Array.from({ length: versions }, (_, at) => [
    String(at + 1),
    at ? `${at + 1} saves ago` : 'Before the last save',
  ]);
  /** @param {Note} earlier */
  const draw = (earlier) => {
    const restore = async () => {
      await call('admin_note_save', { uri, content: earlier.content, version });
      notify('The earlier text is back.', 'good');
      close();
    };
    const buttons = h('div', 'row', button('Restore', restore, { style: 'primary' }), button('Go back', close));
    return [h('small', {}, 'Restoring it changes the note like this:'), diff(content, earlier.content), buttons];
  };
  return [
    field('Version', choice(back, choices, setBack)),
    h(
      'div',
      { key: `${back} ${version}` },
      region(() => dataOf('memory_read', { uri, back: Number(back) }), draw, { once: true }),
    ),
  ];
}

/** @param {{ uri: string, note?: Note, draft: Draft, keep: (draft?: Draft) => void }} props */
function Editor({ uri, note, draft, keep }) {
  const { text, base } = draft;
  /** @param {string} [version] */
  const save = async (version) => {
    const said = await call('admin_note_save', { uri, content: text, version });
    keep();
    notify(said.text.replace(`Saved ${uri}`, 'The note is saved'), 'good');
  };
  const confirm = text === base?.content ? undefined : 'Throw away what you have typed?';
  const conflict =
    note?.version !== base?.version &&
    h(
      'div',
      { class: 'stack caution', role: 'alert' },
      h('strong', {}, `This note has been ${note ? 'changed' : 'deleted'} since you began to edit it.`),
      note && [
        diff(base?.content ?? '', note.content),
        h('p', {}, 'Your text lacks these changes. Put in what you want of them.'),
      ],
      h(
        'div',
        'row',
        button(note ? 'Save mine over it' : 'Save it as a new note', () => save(note?.version)),
      ),
    );
  return [
    form(
      { label: 'Save', submit: () => save(base?.version), beside: button('Discard', () => keep(), { confirm }) },
      h('textarea', {
        class: 'text',
        'aria-label': 'Text',
        value: text,
        onInput: (event) => keep({ base, text: event.currentTarget.value }),
      }),
    ),
    conflict,
  ];
}
