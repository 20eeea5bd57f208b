/** @import { Place, Results } from '../types.js' */
import { dataOf } from '../api.js';
import { form } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago } from '../format.js';
import { callerName } from '../names.js';
import { addressOf, badge, card, empty, link, page, taskLink } from '../parts.js';

/** @param {Place} place */
export function memory({ query }) {
  const words = query.get('q') ?? '';
  const uri = query.get('uri');
  const number = Number(query.get('page') ?? 1);
  const input = h('input', {
    name: 'q',
    type: 'search',
    defaultValue: words,
    'aria-label': 'Search memory',
    placeholder: 'Words to look for',
  });
  /** @param {import('../controls.js').Values} values */
  const submit = ({ text }) => {
    location.hash = addressOf('memory', { q: text('q').trim() });
  };
  const find = async () => {
    if (!words) return dataOf('memory_list', { page: number });
    const { results, ...paging } = await dataOf('memory_search', { query: words, page: number });
    return { notes: results, ...paging };
  };
  // Searches and readings are in the audit log, so each is made once. Only the plain list stays live.
  const list = region(find, (found) => noteList(found, words, number), { once: Boolean(words) });
  const note = uri && region(() => dataOf('memory_read', { uri }), noteCard, { once: true });
  return page(
    'Memory',
    "Your own notes, those of main and of the rooms, and the shared ones. Other people's stay theirs.",
    form({ label: 'Search', layout: 'row', role: 'search', submit }, input),
    note ? h('div', 'split', note, list) : list,
  );
}

/**
 * @param {{ notes: { uri: string, snippet?: string }[], total: number, pages: number }} found
 * @param {string} words
 * @param {number} number
 */
function noteList({ notes, total, pages }, words, number) {
  if (notes.length === 0) {
    return words
      ? card('', empty('Nothing found', 'Try fewer or other words.'))
      : card('', empty('No notes yet', 'Tell your agent something to remember in the ', link('chat', 'chat'), '.'));
  }
  const items = notes.map(({ uri, snippet }) => {
    const name = link('memory', uri.replace('memory://', ''), {
      q: words,
      uri,
      page: number > 1 ? String(number) : '',
    });
    return h('li', { key: uri }, h('div', {}, name, snippet && h('small', {}, snippet)));
  });
  const next = number < pages && link('memory', 'Next page', { q: words, page: String(number + 1) });
  const more = pages > 1 && h('li', 'muted', `${total} in all, page ${number} of ${pages}. `, next);
  return card(words ? 'Matches' : 'Notes', h('ul', 'list', items, more));
}

/** @param {Results['memory_read']} note */
function noteCard({ uri, content, source }) {
  const origin = source && [
    `Saved by ${callerName(source.by)} `,
    ago(source.at),
    source.task && [' in ', taskLink(source.task)],
  ];
  return card(
    [uri, source?.outside && badge('outside data')],
    h('div', 'stack padded', h('p', 'prose', content), origin && h('small', {}, origin)),
  );
}
