// The owner's conversation in main, across all their channels. All of it is read from the hub, so a reload loses
// nothing, and no message keeps a connection open.
import { useRef } from 'preact/hooks';
import { dataOf } from '../api.js';
import { button } from '../controls.js';
import { useData } from '../data.js';
import { h } from '../dom.js';
import { code, empty, page } from '../parts.js';
import { Composer } from './chat/composer.js';
import { Conversation } from './chat/conversation.js';
import { entryItem } from './chat/entry.js';
import { Log } from './chat/log.js';
import { drafts, openTasks } from './chat/progress.js';

export function chat() {
  const conversation = useRef(new Conversation()).current;
  const { data: { entries, older } = {}, problem } = useData(() => conversation.readNewest());
  const { data: { tasks = [] } = {} } = useData(() => dataOf('admin_progress'), { progress: true });
  const log = h(
    Log,
    {
      first: entries?.[0]?.key,
      own: entries?.findLast(({ role }) => role === 'person')?.key,
    },
    older &&
      h(
        'div',
        'row pager',
        button('Older messages', () => conversation.readOlder()),
      ),
    entries?.length === 0 && empty('Say hello', 'Ask anything, or type ', code('/help'), ' for the commands.'),
    entries
      ? h(
          'div',
          { class: 'stack', role: 'log', 'aria-label': 'Messages', 'aria-relevant': 'additions' },
          entries.map(entryItem),
        )
      : !problem && h('div', { class: 'stack', 'aria-busy': true }),
    drafts(tasks),
    problem && h('p', { class: 'failure', role: 'alert' }, problem),
  );
  return page(
    'Chat',
    'The same conversation as in your terminal and on your phone.',
    h('div', 'card chat', log, openTasks(tasks), h(Composer, {})),
  );
}
