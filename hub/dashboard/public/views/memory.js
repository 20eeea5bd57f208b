/** @import { Child, Place, Results } from '../types.js' */
import { dataOf } from '../api.js';
import { form } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { change, goTo, linkButton } from '../editing.js';
import { ago, number } from '../format.js';
import { card, empty, link, page, table } from '../parts.js';
import { newNote } from './new-note.js';
import { breadcrumbs, fullName, nameOf, parentOf } from './note-paths.js';
import { OpenNote } from './note.js';

const LEAD = "Your own notes, those of main and of the rooms, and the shared ones. Other people's stay theirs.";

/** @param {Place} place */
export function memory({ id, query }) {
  const [words, uri, folder] = ['q', 'uri', 'folder'].map((name) => query.get(name) ?? undefined);
  const at = Number(query.get('page') ?? 1);
  if (id === 'new') return newNote(folder);
  if (id === 'trash') return trash();
  if (uri) return page('Memory', breadcrumbs(parentOf(uri)), h(OpenNote, { uri }));
  const search = form(
    { label: 'Search', layout: 'row', role: 'search', submit: ({ text }) => goTo('memory', { q: text('q').trim() }) },
    h('input', {
      type: 'search',
      name: 'q',
      defaultValue: words,
      'aria-label': 'Search memory',
      placeholder: 'Words to look for',
    }),
  );
  const links = h('div', 'row', linkButton('memory/new', 'New note', { folder }), linkButton('memory/trash', 'Trash'));
  // Searches are in the audit log, so each is made once.
  const list = words
    ? region(
        () => dataOf('memory_search', { query: words, page: at }),
        (found) => matches(found, words, at),
        { once: true },
      )
    : region(
        () => dataOf('admin_notes', { folder, page: at }),
        (found) => contents(found, folder),
      );
  return page('Memory', folder || words ? breadcrumbs(folder) : LEAD, h('div', 'row toolbar', search, links), list);
}

/**
 * @param {string} label
 * @param {Record<string, string>} query
 * @param {Child} remark
 */
const entry = (label, query, remark) =>
  h(
    'li',
    { key: label },
    h('a', { class: 'entry', href: `#/memory?${new URLSearchParams(query)}` }, label),
    h('small', {}, remark),
  );

/**
 * @param {Results['admin_notes']} found
 * @param {string} [folder]
 */
function contents({ folders, notes, page: at, pages }, folder) {
  const items = [
    ...folders.map(({ uri, notes: count }) =>
      entry(
        `${nameOf(uri)}${folder ? '/' : ''}`,
        { folder: uri },
        count === 1 ? '1 note' : `${count ? number(count) : 'No'} notes`,
      ),
    ),
    ...notes.map(({ uri, changed }) => entry(nameOf(uri), { uri }, ago(changed))),
  ];
  const nothing = empty(
    'No notes here',
    'Write one, or tell your agent something to remember in the ',
    link('chat', 'chat'),
    '.',
  );
  return [card('', items.length > 0 ? h('ul', 'list entries', items) : nothing), paging({ folder }, at, pages)];
}

/**
 * @param {Results['memory_search']} found
 * @param {string} words
 * @param {number} at
 */
function matches({ results, pages }, words, at) {
  if (results.length === 0) return card('', empty('Nothing found', 'Try fewer or other words.'));
  const items = results.map(({ uri, snippet }) =>
    h('li', {}, h('div', {}, link('memory', fullName(uri), { uri }), h('small', {}, snippet))),
  );
  return [card('Matches', h('ul', 'list', items)), paging({ q: words }, at, pages)];
}

/**
 * @param {Record<string, string | undefined>} query
 * @param {number} at
 * @param {number} pages
 */
function paging(query, at, pages) {
  const to = (/** @type {number} */ other, /** @type {string} */ label) =>
    other >= 1 && other <= pages && link('memory', label, { ...query, page: other });
  return pages > 1 && h('p', 'row pager', to(at - 1, '← Previous'), `Page ${at} of ${pages}`, to(at + 1, 'Next →'));
}

function trash() {
  /** @param {Results['admin_trash']} found */
  const draw = ({ notes }) =>
    table(
      notes,
      ({ uri, deleted }) => deleted + uri,
      {
        Name: ({ uri }) => fullName(uri),
        Deleted: ({ deleted }) => ago(deleted),
        Actions: (note) => [
          change('Restore', ['admin_note_restore', note], { done: 'The note is back.' }),
          change('Delete for good', ['admin_note_erase', note], {
            done: 'The note is gone.',
            style: 'danger',
            confirm: `Delete ${nameOf(note.uri)} for good, with its earlier versions?`,
          }),
        ],
      },
      empty('The trash is empty', 'Notes that you delete here wait in it until you delete them for good.'),
    );
  const list = region(
    () => dataOf('admin_trash'),
    (found) => card('', draw(found)),
  );
  return page('Trash', ['No agent finds these notes. Back to ', link('memory', 'all notes'), '.'], list);
}
