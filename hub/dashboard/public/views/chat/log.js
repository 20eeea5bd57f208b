/** @import { Child } from '../../types.js' */
import { useLayoutEffect, useRef } from 'preact/hooks';
import { h } from '../../dom.js';
import { isOnButtonIn } from '../../pointer.js';

const NEAR_END_PX = 40;

/**
 * Follows its end for as long as the reader is there, but never moves a button away from under the pointer.
 * @param {{ first?: string, own?: string, children?: Child }} props
 *   The keys of the first message, and of the owner's last.
 */
export function Log({ first, own, children }) {
  const element = useRef(/** @type {HTMLDivElement | null} */ (null));
  const place = useRef({ atEnd: true, top: 0, height: 0, first, own }).current;
  const settle = () => {
    const log = element.current;
    if (!log) return;
    if (place.atEnd && !isOnButtonIn(log)) log.scrollTop = log.scrollHeight;
    Object.assign(place, { top: log.scrollTop, height: log.scrollHeight });
  };
  const onScroll = () => {
    const { scrollTop: top = 0, scrollHeight = 0, clientHeight = 0 } = element.current ?? {};
    // The event for a scroll to the end can come after more has been added, so only going up leaves the end.
    place.atEnd = scrollHeight - top - clientHeight < NEAR_END_PX || (place.atEnd && top >= place.top);
    place.top = top;
  };
  // A scroll's event comes with the next frame. A drawing before that must not take the reader back to the end.
  onScroll();
  useLayoutEffect(() => {
    const log = element.current;
    if (log && place.first !== first) log.scrollTop += log.scrollHeight - place.height;
    Object.assign(place, { first, own, atEnd: place.atEnd || place.own !== own });
    settle();
  });
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(settle);
    for (const each of [element.current, element.current?.firstElementChild]) if (each) sizes.observe(each);
    return () => sizes.disconnect();
  }, []);
  return h(
    'div',
    {
      ref: element,
      class: 'log',
      role: 'region',
      'aria-label': 'Conversation',
      tabIndex: 0,
      onScroll,
      onPointerLeave: settle,
    },
    h('div', 'stack', children),
  );
}
