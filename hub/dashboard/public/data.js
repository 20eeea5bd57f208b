// Reading from the hub, and reading again whenever it says that something has changed.
/** @import { Child } from './types.js' */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { hub } from './api.js';
import { h } from './dom.js';
import { messageOf } from './errors.js';

/** @type {Map<() => Promise<void>, boolean>} Each reader, and whether it shows a turn's progress. */
const readers = new Map();

/** Has everything on the page read again. It resolves once all of it is current, and never rejects. */
export const refresh = () => Promise.all([...readers.keys()].map((read) => read()));

/** @param {string} event From the hub. */
export function onNews(event) {
  for (const [read, progress] of readers) if (event === 'changed' || (event === 'progress' && progress)) void read();
}

/**
 * Whoever asks while the work runs is served by one more run.
 * @param {() => Promise<void>} work
 */
function oneAtATime(work) {
  let last = Promise.resolve();
  /** @type {Promise<void> | undefined} */
  let next;
  return () =>
    (next ??= last = last.then(() => {
      next = undefined;
      return work();
    }));
}

/**
 * What was read last stays while a later reading fails.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {{ on?: unknown, once?: boolean, progress?: boolean }} options
 *   It reads again when `on` changes; unless `once`, when the hub does; and with `progress`, when a turn's draft does.
 */
export function useData(load, { on, once = false, progress = false } = {}) {
  const [state, setState] = useState(/** @type {{ data?: Data, problem?: string }} */ ({}));
  const latest = useRef(load);
  latest.current = load;
  useLayoutEffect(() => {
    let [wanted, succeeded] = [true, false];
    const read = oneAtATime(async () => {
      if (!wanted || (once && succeeded)) return;
      const outcome = await latest.current().then(
        (data) => ({ data, problem: undefined }),
        (error) => ({ problem: messageOf(error) }),
      );
      succeeded = outcome.problem === undefined;
      if (wanted) setState((before) => ({ ...before, ...outcome }));
    });
    if (!once) readers.set(read, progress);
    const recover = () => void read();
    hub.addEventListener('signed-in', recover);
    void read();
    return () => {
      wanted = false;
      hub.removeEventListener('signed-in', recover);
      readers.delete(read);
    };
  }, [on, once]);
  return state;
}

/**
 * @template Data
 * @param {{ load: () => Promise<Data>, draw: (data: Data) => Child, on?: unknown, once?: boolean }} props
 */
function Region({ load, draw, on, once }) {
  const { data, problem } = useData(load, { on, once });
  return h(
    'div',
    { class: 'stack', 'aria-busy': data === undefined && !problem ? true : undefined },
    problem && h('p', { class: 'failure', role: 'alert' }, problem),
    data !== undefined && draw(data),
  );
}

/**
 * A part of a view that stays current. `draw` is a plain function: what needs hooks is a component that it returns.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child} draw
 * @param {Parameters<typeof useData>[1]} options
 */
export const region = (load, draw, options = {}) => h(Region, { load, draw, ...options });
