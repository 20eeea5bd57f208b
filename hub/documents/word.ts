// A Word file as Markdown, with tracked changes accepted.
import { graphicText, linked, picture, tableRow } from './drawing.ts';
import type { OfficePackage } from './office-package.ts';
import { WordStyles } from './word-styles.ts';
import { child, findAll, isOn, valueAt, type XmlElement } from './xml.ts';

/** Elements that stand for a character. */
const CHARACTERS = new Map(Object.entries({ tab: '\t', ptab: '\t', br: '\n', cr: '\n', noBreakHyphen: '-' }));
/** Formatting, what has been deleted or moved away, and the reading aid above a Japanese word. */
const UNSEEN = new Set(['pPr', 'rPr', 'sdtPr', 'del', 'moveFrom', 'rt']);
/** Word's limit for a table. */
const MAX_COLUMNS = 63;

export function wordText(office: OfficePackage): string {
  const styles = new WordStyles(office);
  const parts = (type: string): Part[] =>
    office.related(office.main, type).map((path) => new Part(office, path, styles));
  const margins = (type: string, label: string): string[] =>
    parts(type).flatMap((part) => {
      const text = part.blocks().join(' ');
      return text ? `[${label}: ${text}]` : [];
    });
  const body = new Part(office, office.main, styles).blocks();
  const notes = ['footnote', 'endnote', 'comment'].flatMap((kind) => parts(`${kind}s`).flatMap((part) => part.notes()));
  return [...new Set(margins('header', 'Header')), ...body, ...notes, ...new Set(margins('footer', 'Footer'))].join(
    '\n\n',
  );
}

/** The body, a header or the footnotes. Each has its own links. */
class Part {
  readonly #office: OfficePackage;
  readonly #path: string;
  readonly #styles: WordStyles;

  constructor(office: OfficePackage, path: string, styles: WordStyles) {
    this.#office = office;
    this.#path = path;
    this.#styles = styles;
  }

  blocks(within = this.#office.xml(this.#path)): string[] {
    const block = (element: XmlElement): string => {
      if (element.name === 'altChunk') return '[Embedded content that cannot be read. Open and save the file in Word.]';
      return element.name === 'tbl' ? this.#table(element) : this.#paragraph(element);
    };
    return findAll(within, 'p', 'tbl', 'altChunk').map(block).filter(Boolean);
  }

  notes(): string[] {
    return this.#office.xml(this.#path).children.flatMap((note) => {
      const { id, author } = note.attributes;
      const text = this.blocks(note).join(' ');
      return text ? `[^${note.name}-${id}]: ${author ? `${author}: ` : ''}${text}` : [];
    });
  }

  #paragraph(paragraph: XmlElement): string {
    const text = this.#inline(paragraph).trim();
    const properties = child(paragraph, 'pPr');
    if (!text && (child(properties, 'rPr', 'del') ?? child(properties, 'rPr', 'moveFrom'))) return '';
    // An empty paragraph takes a number too.
    const prefix = this.#styles.prefixOfNext(properties);
    return text && prefix + text;
  }

  #table(table: XmlElement): string {
    const blanks = (count = 0): string[] => Array.from({ length: Math.min(count, MAX_COLUMNS) }, () => '');
    const rows = findAll(table, 'tr').filter((row) => !child(row, 'trPr', 'del'));
    const cells = (row: XmlElement): string[] => [
      ...blanks(Number(valueAt(row, 'trPr', 'gridBefore') ?? 0)),
      ...findAll(row, 'tc').flatMap((cell) => [
        this.blocks(cell).join('\n'),
        ...blanks(Number(valueAt(cell, 'tcPr', 'gridSpan') ?? 1) - 1),
      ]),
    ];
    return rows.map((row) => tableRow(cells(row))).join('\n');
  }

  #inline(element: XmlElement): string {
    const { name, attributes } = element;
    const inner = (): string => element.children.map((each) => this.#inline(each)).join('');
    switch (name) {
      case 't':
        return element.text;
      case 'r':
        return isSet(child(element, 'rPr', 'strike')) ? `~~${inner()}~~` : inner();
      case 'hyperlink':
        return linked(inner(), this.#office.target(this.#path, attributes.rid));
      case 'instrText':
        return fieldLink(element.text);
      case 'footnoteReference':
      case 'endnoteReference':
      case 'commentReference':
        return `[^${name.replace('Reference', '')}-${attributes.id}]`;
      case 'checkBox':
        return isSet(child(element, 'checked') ?? child(element, 'default')) ? '☒' : '☐';
      case 'txbxContent':
        return `\n${this.blocks(element).join('\n')}\n`;
      case 'pic':
      case 'imagedata':
        return picture(findAll(element, 'cNvPr')[0]?.attributes.descr);
      case 'chart':
      case 'relIds':
        return `\n${graphicText(this.#office, this.#path, element)}\n`;
      // The parts of an equation.
      case 'num':
        return `(${inner()})/`;
      case 'den':
        return `(${inner()})`;
      case 'sup':
        return `^(${inner()})`;
      case 'sub':
        return `_(${inner()})`;
      default:
        return UNSEEN.has(name) ? '' : (CHARACTERS.get(name) ?? inner());
    }
  }
}

/** A property without a value is on. */
function isSet(property: XmlElement | undefined): boolean {
  return property !== undefined && isOn(property.attributes.val ?? '1');
}

/** A link can also be a field, whose instruction comes before its words. */
function fieldLink(instruction: string): string {
  const [, address] = /HYPERLINK "(\w+:[^"]+)"/.exec(instruction) ?? [];
  return address ? `<${address}> ` : '';
}
