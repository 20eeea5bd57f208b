// Office's XML as a small tree. Writers choose their own prefixes, so names come without them.
import { Parser } from 'htmlparser2';

const CHUNK_BYTES = 2 ** 20;

export interface XmlElement {
  name: string;
  /** A relationship's `r:id` is `rid`, since an element can have a plain `id` too. */
  attributes: Record<string, string | undefined>;
  children: XmlElement[];
  text: string;
}

/** Elements of this name are handed over one at a time and left out of the tree, which so stays small. */
export interface Streamed {
  name: string;
  visit(element: XmlElement): void;
}

const unprefixed = (name: string): string => name.slice(name.indexOf(':') + 1);

export function parseXml(bytes: Uint8Array = new Uint8Array(), streamed?: Streamed): XmlElement {
  const root: XmlElement = { name: '', attributes: {}, children: [], text: '' };
  const open = [root];
  let ended = false;
  const parser = new Parser(
    {
      onopentag(name, written) {
        const attributes: XmlElement['attributes'] = {};
        for (const key in written) attributes[key === 'r:id' ? 'rid' : unprefixed(key)] = written[key];
        open.push({ name: unprefixed(name), attributes, children: [], text: '' });
      },
      ontext(text) {
        (open.at(-1) ?? root).text += text;
      },
      onclosetag() {
        if (ended) throw new Error('The XML ends inside an element.');
        const element = open.pop() ?? root;
        if (element.name === streamed?.name) streamed.visit(element);
        // It repeats the content beside it, for older programs.
        else if (element.name !== 'Fallback') open.at(-1)?.children.push(element);
      },
    },
    { xmlMode: true },
  );
  const decoder = new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8');
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES)
    parser.write(decoder.decode(bytes.subarray(at, at + CHUNK_BYTES), { stream: true }));
  ended = true;
  parser.end();
  return root.children[0] ?? root;
}

/** The outermost elements with one of these names, at any depth. */
export function findAll(within: XmlElement | undefined, ...names: string[]): XmlElement[] {
  return within?.children.flatMap((each) => (names.includes(each.name) ? each : findAll(each, ...names))) ?? [];
}

/** The element at the end of a path of children. */
export function child(parent: XmlElement | undefined, ...path: string[]): XmlElement | undefined {
  return path.reduce((at, name) => at?.children.find((each) => each.name === name), parent);
}

export const valueAt = (parent: XmlElement | undefined, ...path: string[]): string | undefined =>
  child(parent, ...path)?.attributes.val;

export const isOn = (flag: string | undefined): boolean => flag === '1' || flag === 'true';
