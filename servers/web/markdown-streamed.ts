// Many sites send a placeholder first, then the content in a hidden element, and a script that swaps the two.
import type { parseHTML } from 'linkedom';

type Document = ReturnType<typeof parseHTML>['document'];
type Element = Document['body'];

const COMMENT_NODE = 8;
/** React's `S:1` takes the place of `B:1`, a boundary with a placeholder, or of `P:1`, a gap. */
const SEGMENT = /^(.*)S:([\da-f]+)$/;
const HIDDEN = 'template, [hidden], [style*="display:none"], [style*="display: none"]';

/** Shows what a browser would, and leaves hidden what stays so. */
export function showStreamed(document: Document): void {
  const named: Element[] = [...document.querySelectorAll('[id]')];
  const byId = new Map(named.map((element) => [element.id, element]));
  for (const element of named) {
    const [, prefix, number] = SEGMENT.exec(element.id) ?? [];
    const place = number && (byId.get(`${prefix}B:${number}`) ?? byId.get(`${prefix}P:${number}`));
    if (place && !element.contains(place)) {
      removePlaceholder(place);
      unwrap(element, place);
    } else if (element.matches(HIDDEN) && (number || isUsedByNextScript(element))) unwrap(element, element);
  }
  for (const shown of document.querySelectorAll('template[shadowrootmode], template[for], [hidden="until-found"]'))
    unwrap(shown, shown);
}

/** As Solid, Marko and others stream. */
function isUsedByNextScript({ id, nextElementSibling: next }: Element): boolean {
  return next?.localName === 'script' && [`"${id}"`, `'${id}'`].some((quoted) => next.textContent?.includes(quoted));
}

/** It ends at the comment `/$` that closes its boundary, and may hold other boundaries. */
function removePlaceholder(place: Element): void {
  if (!/B:[\da-f]+$/.test(place.id)) return;
  const placeholder = [];
  for (let node = place.nextSibling, depth = 0; node; node = node.nextSibling) {
    const comment = node.nodeType === COMMENT_NODE ? (node.textContent ?? '') : '';
    if (comment === '/$' && depth-- === 0) return placeholder.forEach((each) => each.remove());
    if (comment.startsWith('$')) depth++;
    placeholder.push(node);
  }
}

function unwrap(element: Element, place: Element): void {
  for (const child of Array.from(element.childNodes)) place.before(child);
  place.remove();
  element.remove();
}
