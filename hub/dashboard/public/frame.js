// The navigation, and the view that the address names.
/** @import { IconName } from './icons.js' */
/** @import { Child, Place } from './types.js' */
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { dataOf, follow, signOut } from './api.js';
import { button } from './controls.js';
import { onNews, useData } from './data.js';
import { h } from './dom.js';
import { icon } from './icons.js';
import { loadNames } from './names.js';
import { Notices } from './notices.js';
import { approvals } from './views/approvals.js';
import { audit } from './views/audit.js';
import { chat } from './views/chat.js';
import { grants } from './views/grants.js';
import { hooks } from './views/hooks.js';
import { memory } from './views/memory.js';
import { overview } from './views/overview.js';
import { people } from './views/people.js';
import { queue } from './views/queue.js';
import { schedules } from './views/schedules.js';
import { servers } from './views/servers.js';
import { skills } from './views/skills.js';
import { tokens } from './views/tokens.js';
import { trace } from './views/trace.js';
import { turns } from './views/turns.js';

/** Relative times are drawn anew this often. */
const TICK_MS = 20_000;

/**
 * Each view is a component. It starts afresh whenever the address changes.
 * @type {[IconName, string, (place: Place) => Child][]}
 */
const VIEWS = [
  ['overview', 'Overview', overview],
  ['chat', 'Chat', chat],
  ['approvals', 'Approvals', approvals],
  ['queue', 'Queue', queue],
  ['turns', 'Turns', (place) => h(place.id ? trace : turns, place)],
  ['schedules', 'Schedules', schedules],
  ['hooks', 'Hooks', hooks],
  ['servers', 'Servers', servers],
  ['skills', 'Skills', skills],
  ['memory', 'Memory', memory],
  ['people', 'People', people],
  ['grants', 'Grants', grants],
  ['tokens', 'Access tokens', tokens],
  ['audit', 'Audit log', audit],
];

const focusHeading = () => document.querySelector('h1')?.focus({ preventScroll: true });

export function Frame() {
  const address = useAddress();
  const { data: counts, problem } = useData(loadCounts);
  const [path = '', search] = address.slice(2).split('?');
  const [named, id] = path.split('/');
  const [current, title, view] = VIEWS.find(([name]) => name === named) ?? ['overview', 'Overview', overview];

  const before = useRef(path);
  useLayoutEffect(() => {
    document.title = `${title} · Hubbub`;
    document.querySelector('nav [aria-current]')?.scrollIntoView({ inline: 'center', block: 'nearest' });
    scrollTo(0, 0);
    if (before.current !== path || document.activeElement === document.body) focusHeading();
    before.current = path;
  }, [address]);

  const links = VIEWS.map(([name, label]) =>
    h(
      'a',
      { key: name, href: `#/${name}`, 'aria-current': name === current ? 'page' : undefined },
      icon(name),
      label,
      Boolean(counts?.[name]) && h('span', 'count', counts?.[name], h('span', 'unseen', ' to look at')),
    ),
  );
  return h(
    'div',
    'frame',
    h('button', { class: 'skip', onClick: focusHeading }, 'Skip to content'),
    h(
      'aside',
      {},
      h('div', 'brand', h('img', { src: 'assets/logo.svg', alt: '' }), 'Hubbub'),
      h('nav', { 'aria-label': 'Sections' }, links),
      h('div', 'session', h(Connection, {}), button('Sign out', signOut, { style: 'quiet' })),
    ),
    // A view is drawn once the names that it shows are known.
    h(
      'main',
      { 'aria-busy': counts || problem ? undefined : true },
      (counts || problem) && h(view, { key: address, id, query: new URLSearchParams(search) }),
    ),
    h(Notices, {}),
  );
}

/** @returns {Promise<Record<string, number>>} What waits for the owner in each view. */
async function loadCounts() {
  const [{ queue: now, servers: health }, { approvals: open }] = await Promise.all([
    dataOf('status_overview'),
    dataOf('admin_approvals'),
    loadNames(),
  ]);
  return {
    approvals: open.filter(({ answerable }) => answerable).length,
    queue: now.set_aside + now.failed_sends,
    servers: health.filter(({ state }) => state === 'down' || state === 'degraded').length,
  };
}

function useAddress() {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const update = () => redraw({});
    const ticking = setInterval(update, TICK_MS);
    addEventListener('hashchange', update);
    return () => {
      clearInterval(ticking);
      removeEventListener('hashchange', update);
    };
  }, []);
  return location.hash;
}

/** Keeps the page live, and says whether it is. A hidden tab lets go, since a browser has six connections for a host. */
function Connection() {
  const [connected, setConnected] = useState(/** @type {boolean | undefined} */ (undefined));
  useEffect(() => {
    let following = new AbortController();
    const update = () => {
      following.abort();
      following = new AbortController();
      if (!document.hidden) void follow(following.signal, setConnected, onNews);
    };
    document.addEventListener('visibilitychange', update);
    update();
    return () => {
      document.removeEventListener('visibilitychange', update);
      following.abort();
    };
  }, []);
  const [text, tone] = connected === undefined ? ['Connecting', ''] : connected ? ['Live', 'good'] : ['Offline', 'bad'];
  return h('span', { class: `state ${tone}`, role: 'status' }, text);
}
