// What stands before a paragraph. A file holds no numbers of clauses: a reader has to count them, as Word does.
import type { OfficePackage } from './office-package.ts';
import { child, findAll, valueAt, type XmlElement } from './xml.ts';

const MAX_LEVEL = 8;
const ROMAN = { m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1 };

type ById = Map<string | undefined, XmlElement>;
const byId = (elements: XmlElement[], key: string): ById =>
  new Map(elements.map((element) => [element.attributes[key], element]));

export class WordStyles {
  readonly #styles: ById;
  readonly #lists: ById;
  readonly #definitions: ById;
  /** By definition: lists that share one count on from each other, unless they say where to start. */
  readonly #counts = new Map<XmlElement | undefined, number[]>();
  readonly #begun = new Set<string>();

  constructor(office: OfficePackage) {
    const part = (type: string): XmlElement => office.xml(office.related(office.main, type)[0]);
    const numbering = part('numbering');
    this.#styles = byId(findAll(part('styles'), 'style'), 'styleId');
    this.#lists = byId(findAll(numbering, 'num'), 'numId');
    this.#definitions = byId(findAll(numbering, 'abstractNum'), 'abstractNumId');
  }

  /** The heading marks and the number or bullet of a paragraph with these properties. Call it in reading order. */
  prefixOfNext(properties: XmlElement | undefined): string {
    const styles = new Set<XmlElement>();
    let style = this.#styles.get(valueAt(properties, 'pStyle'));
    for (; style && !styles.has(style); style = this.#styles.get(valueAt(style, 'basedOn'))) styles.add(style);
    const inherited = (...path: string[]): string | undefined =>
      [properties, ...[...styles].map((each) => child(each, 'pPr'))]
        .map((each) => valueAt(each, ...path))
        .find(Boolean);
    const outline = Number(inherited('outlineLvl') ?? MAX_LEVEL + 1);
    const heading = outline >= 0 && outline <= MAX_LEVEL ? `${'#'.repeat(outline + 1)} ` : '';
    return heading + this.#number(inherited('numPr', 'numId'), Number(inherited('numPr', 'ilvl') ?? 0));
  }

  #number(listId: string | undefined, depth: number): string {
    const list = this.#lists.get(listId);
    if (!list || !(depth >= 0 && depth <= MAX_LEVEL)) return '';
    const definition = this.#definitionOf(list);
    const at = (within: XmlElement | undefined, level: number): XmlElement | undefined =>
      within?.children.find(({ attributes }) => attributes.ilvl === String(level));
    const level = (index: number): XmlElement | undefined => child(at(list, index), 'lvl') ?? at(definition, index);
    const start = (index: number): number => Number(valueAt(level(index), 'start') ?? 1);
    if (valueAt(level(depth), 'numFmt') === 'bullet') return `${'  '.repeat(depth)}- `;

    const counts = this.#counts.get(definition)?.slice(0, depth + 1) ?? [];
    const restart = this.#begun.has(`${listId} ${depth}`) ? undefined : valueAt(at(list, depth), 'startOverride');
    for (let above = 0; above < depth; above++) counts[above] ??= start(above);
    counts[depth] = restart ? Number(restart) : (counts[depth] ?? start(depth) - 1) + 1;
    this.#counts.set(definition, counts);
    this.#begun.add(`${listId} ${depth}`);
    const legal = child(level(depth), 'isLgl') !== undefined;
    const label = valueAt(level(depth), 'lvlText')?.replace(/%(\d)/g, (_, digit: string) => {
      const index = Number(digit) - 1;
      return spelled(counts[index] ?? start(index), legal ? 'decimal' : valueAt(level(index), 'numFmt'));
    });
    return label ? `${label} ` : '';
  }

  /** A definition may only point to a list style, which has the real one. */
  #definitionOf(list: XmlElement): XmlElement | undefined {
    const own = this.#definitions.get(valueAt(list, 'abstractNumId'));
    const style = this.#styles.get(valueAt(own, 'numStyleLink'));
    const linked = this.#lists.get(valueAt(style, 'pPr', 'numPr', 'numId'));
    return this.#definitions.get(valueAt(linked, 'abstractNumId')) ?? own;
  }
}

function spelled(count: number, format = 'decimal'): string {
  if (format === 'none') return '';
  if (format === 'decimalZero') return String(count).padStart(2, '0');
  if (!/Letter|Roman/.test(format) || !(count >= 1 && count < 4000)) return String(count);
  const lower = format.endsWith('Roman')
    ? roman(count)
    : String.fromCharCode(97 + ((count - 1) % 26)).repeat(Math.ceil(count / 26));
  return format.startsWith('upper') ? lower.toUpperCase() : lower;
}

function roman(count: number): string {
  const [letters, value] = Object.entries(ROMAN).find(([, each]) => each <= count) ?? [];
  return value ? letters + roman(count - value) : '';
}
