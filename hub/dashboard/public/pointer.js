// One gesture is one action, and no row moves under a pointer that is about to act.
/** @import { Child } from './types.js' */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { h } from './dom.js';

/** How long a button that has just come under the pointer takes no click. */
const SETTLE_MS = 700;
/** A finger that has lifted may come down again. */
const TOUCH_HOLD_MS = 1500;

const holds = new EventTarget();
/** @type {Element | undefined} The row with buttons that the pointer is on. */
let held;
/** @type {{ x: number, y: number, button: Element | null, label?: string } | undefined} */
let pointer;

/** @param {Element | undefined} row */
function hold(row) {
  if (row === held) return;
  held = row;
  holds.dispatchEvent(new Event('moved'));
}

/** @param {EventTarget | null} target */
const buttonAt = (target) => (target instanceof Element ? target.closest('button') : null);

/** @param {Element} element */
export const isOnButtonIn = (element) => element.contains(pointer?.button ?? null);

export function guardGestures() {
  let lifted = 0;
  const track = (/** @type {PointerEvent} */ { clientX: x, clientY: y, target, pointerType }) => {
    const button = buttonAt(target);
    pointer = { x, y, button, label: button?.textContent };
    // A row that is gone is inert, so it is never an event's target.
    const box = held?.getBoundingClientRect();
    const stays = box && x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
    if (!stays) hold((target instanceof Element && target.closest('[data-row]:has(button)')) || undefined);
    clearTimeout(lifted);
    if (pointerType !== 'mouse') lifted = setTimeout(leave, TOUCH_HOLD_MS);
  };
  const leave = () => {
    pointer = undefined;
    hold(undefined);
  };
  addEventListener('pointermove', track, true);
  addEventListener('pointerdown', track, true);
  document.documentElement.addEventListener('pointerleave', (event) => event.pointerType === 'mouse' && leave());
  for (const type of ['keydown', 'wheel']) addEventListener(type, leave, { capture: true, passive: true });

  /** @type {Set<HTMLButtonElement>} */
  const settling = new Set();
  /** @param {HTMLButtonElement} button */
  const settle = (button) => {
    settling.add(button);
    setTimeout(() => {
      settling.delete(button);
      if (!button.dataset.busy) button.ariaDisabled = null;
    }, SETTLE_MS);
  };
  new MutationObserver(() => {
    if (held && !held.isConnected) hold(undefined);
    if (pointer) {
      const button = buttonAt(document.elementFromPoint(pointer.x, pointer.y));
      if (button && (button !== pointer.button || button.textContent !== pointer.label)) settle(button);
      pointer = { ...pointer, button, label: button?.textContent };
    }
    // Set again where the end of a button's own work has cleared it, as when Pause has become Resume.
    for (const button of settling) button.ariaDisabled ??= 'true';
  }).observe(document.body, {
    childList: true,
    characterData: true,
    subtree: true,
    attributeFilter: ['aria-disabled'],
  });

  /** @param {Event} event */
  const swallow = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  // A browser counts the clicks of one gesture by their place, whichever button is there by then.
  addEventListener(
    'click',
    (event) => {
      const button = buttonAt(event.target);
      if (button && (event.detail > 1 || button.ariaDisabled)) swallow(event);
    },
    true,
  );
  addEventListener(
    'keydown',
    (event) =>
      event.repeat && event.key === 'Enter' && !(event.target instanceof HTMLTextAreaElement) && swallow(event),
    true,
  );
}

/**
 * A row, and the attributes for its element. One that is gone stays, out of reach, while the pointer needs its place.
 * @template Row
 * @typedef {{ row: Row, attributes: { key: string, 'data-row': string, inert?: true, 'aria-hidden'?: true } }} Placed
 */

/**
 * Rows down to the pointer's keep their places. Those below it change freely.
 * @template Row
 * @param {{ rows: Row[], keyOf: (row: Row) => string | number, draw: (rows: Placed<Row>[]) => Child, class?: string }} props
 */
export function SteadyRows({ rows, keyOf, draw, class: className }) {
  const element = useRef(/** @type {HTMLDivElement | null} */ (null));
  const shown = useRef(/** @type {[string, Row][]} */ ([]));
  const [, redraw] = useState({});
  const current = new Map(rows.map((row) => [String(keyOf(row)), row]));
  const kept = new Map(shown.current.slice(0, keptRows(element.current, shown.current, current.size)));
  const above = isAbovePointer(element.current);
  shown.current = [...new Map([...kept, ...[...current].filter(([key]) => !above || kept.has(key))])];
  const behind = String([...current.keys()]) !== String(shown.current.map(([key]) => key));
  useLayoutEffect(() => {
    const catchUp = () => behind && redraw({});
    holds.addEventListener('moved', catchUp);
    return () => holds.removeEventListener('moved', catchUp);
  }, [behind]);
  const placed = shown.current.map(([key, row]) => {
    const gone = current.has(key) ? undefined : /** @type {const} */ (true);
    return { row, attributes: { key, 'data-row': key, inert: gone, 'aria-hidden': gone } };
  });
  return h('div', { ref: element, class: className }, draw(placed));
}

/** @param {Element | null} list */
function isAbovePointer(list) {
  return Boolean(held?.isConnected && list && list.getBoundingClientRect().bottom <= held.getBoundingClientRect().top);
}

/**
 * @param {Element | null} list
 * @param {[string, unknown][]} shown
 * @param {number} remaining
 */
function keptRows(list, shown, remaining) {
  if (isAbovePointer(list)) return shown.length;
  if (!held || !list?.contains(held) || remaining === 0) return 0;
  return shown.findIndex(([key]) => key === held?.getAttribute('data-row')) + 1;
}
