// What an action had to say. A short success goes by itself; a failure or a long result stays until it is dismissed.
import { useLayoutEffect, useState } from 'preact/hooks';
import { h } from './dom.js';

const BRIEF_MS = 6000;
const BRIEF_CHARS = 80;

/** @type {{ text: string, tone: 'good' | 'bad' }[]} */
let notices = [];
let redraw = () => {};

/** @param {typeof notices} next */
function show(next) {
  notices = next;
  redraw();
}

/**
 * @param {string} text
 * @param {'good' | 'bad'} tone
 */
export function notify(text, tone) {
  const notice = { text, tone };
  show([...notices.filter((each) => each.text !== text), notice]);
  if (isBrief(notice)) setTimeout(() => show(notices.filter((each) => each !== notice)), BRIEF_MS);
}

/** @param {(typeof notices)[number]} notice */
const isBrief = ({ text, tone }) => tone === 'good' && text.length <= BRIEF_CHARS && !text.includes('\n');

export function Notices() {
  const [, update] = useState({});
  useLayoutEffect(() => {
    redraw = () => update({});
    return () => show([]);
  }, []);
  const items = notices.map((notice) => {
    const onClick = () => show(notices.filter((each) => each !== notice));
    return h(
      'div',
      { key: notice.text, class: `notice ${notice.tone} ${isBrief(notice) ? 'brief' : ''}` },
      h('p', 'prose', notice.text),
      !isBrief(notice) && h('button', { type: 'button', onClick }, 'Dismiss'),
    );
  });
  return h('div', { id: 'notices', role: 'status' }, items);
}
