// Every sheet as a table with Excel's own row numbers and column letters. Empty rows and columns are left out.
import { tableRow } from './drawing.ts';
import { builtInFormat, numberWriter, plain, type NumberWriter } from './numbers.ts';
import type { OfficePackage } from './office-package.ts';
import { child, findAll, isOn, type XmlElement } from './xml.ts';

interface Workbook {
  strings: string[];
  /** By the index of a cell's style. */
  writers: NumberWriter[];
  /** It asks Excel to calculate on opening. Programs that cannot calculate then save 0 for each formula. */
  uncalculated: boolean;
}

export function excelText(office: OfficePackage): string {
  const main = office.xml(office.main);
  const strings: string[] = [];
  const visit = (item: XmlElement): void => void strings.push(stringOf(item));
  office.xml(office.related(office.main, 'sharedStrings')[0], { name: 'si', visit });
  const styles = office.xml(office.related(office.main, 'styles')[0]);
  const own = new Map(
    child(styles, 'numFmts')?.children.map(({ attributes }) => [attributes.numFmtId, attributes.formatCode]),
  );
  const from1904 = isOn(child(main, 'workbookPr')?.attributes.date1904);
  const writers = findAll(child(styles, 'cellXfs'), 'xf').map(({ attributes: { numFmtId = '0' } }) =>
    numberWriter(own.get(numFmtId) ?? builtInFormat(Number(numFmtId)), from1904),
  );
  const workbook = { strings, writers, uncalculated: isOn(child(main, 'calcPr')?.attributes.fullCalcOnLoad) };
  const sheets = findAll(child(main, 'sheets'), 'sheet').map(({ attributes: { name, rid, state = 'visible' } }) => {
    const path = office.target(office.main, rid);
    const lines = path ? [...table(office, path, workbook), ...annotations(office, path)] : [];
    return `## Sheet: ${name}${state === 'visible' ? '' : ' (hidden)'}\n${lines.join('\n') || 'It is empty.'}`;
  });
  return sheets.join('\n\n');
}

function table(office: OfficePackage, path: string, workbook: Workbook): string[] {
  const rows: { number: number; cells: string[] }[] = [];
  const used = new Set<number>();
  let number = 0;
  const visit = (row: XmlElement): void => {
    number = Number(row.attributes.r ?? number + 1);
    const cells: string[] = [];
    let column = -1;
    for (const cell of row.children) {
      column = cell.attributes.r ? columnOf(cell.attributes.r) : column + 1;
      const text = cellText(cell, workbook);
      if (!text) continue;
      cells[column] = text;
      used.add(column);
    }
    if (cells.length > 0) rows.push({ number, cells });
  };
  const sheet = office.xml(path, { name: 'row', visit });
  if (rows.length === 0) return [];
  const columns = [...used].toSorted((a, b) => a - b);
  const links = findAll(sheet, 'hyperlink').flatMap(({ attributes: { ref, rid } }) =>
    rid ? `[Link in ${ref}: ${office.target(path, rid)} ]` : [],
  );
  return [
    tableRow(['row', ...columns.map(lettersOf)]),
    ...rows.map((row) => tableRow([String(row.number), ...columns.map((column) => row.cells[column] ?? '')])),
    ...links,
  ];
}

/** Comments and text boxes. */
function annotations(office: OfficePackage, path: string): string[] {
  const inParts = (type: string, name: string): XmlElement[] =>
    office.related(path, type).flatMap((part) => findAll(office.xml(part), name));
  const boxes = inParts('drawing', 'txBody').map((box) => findAll(box, 'p').map(stringOf).join(' ').trim());
  return [
    ...inParts('comments', 'comment').map((comment) => `[Comment on ${comment.attributes.ref}: ${stringOf(comment)}]`),
    ...boxes.filter(Boolean).map((text) => `[Text box: ${text}]`),
  ];
}

function cellText(cell: XmlElement, { strings, writers, uncalculated }: Workbook): string {
  const { t: type = 'n', s: style = '0' } = cell.attributes;
  if (type === 'inlineStr') return stringOf(cell);
  const value = child(cell, 'v')?.text ?? '';
  const formula = child(cell, 'f');
  if (formula && type === 'n' && (value === '' || (uncalculated && value === '0')))
    return `=${formula.text || '…'} (not calculated)`;
  if (value === '') return '';
  if (type === 's') return strings[Number(value)] ?? '';
  if (type === 'b') return isOn(value) ? 'TRUE' : 'FALSE';
  return type === 'n' ? (writers[Number(style)] ?? plain)(Number(value)) : value;
}

/** `rPh` holds the reading of a Japanese word. Control characters are written as in `_x000D_`. */
function stringOf(element: XmlElement): string {
  return findAll(element, 't', 'rPh')
    .map(({ name, text }) => (name === 't' ? text : ''))
    .join('')
    .replace(/_x([\da-f]{4})_/gi, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
}

function columnOf(reference: string): number {
  const letters = reference.replace(/[^A-Z]/g, '');
  return Array.from(letters).reduce((column, letter) => column * 26 + letter.charCodeAt(0) - 64, 0) - 1;
}

function lettersOf(column: number): string {
  return (column >= 26 ? lettersOf(Math.floor(column / 26) - 1) : '') + String.fromCharCode(65 + (column % 26));
}
