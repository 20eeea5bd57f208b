// What the Office formats share: tables, charts, diagrams and pictures.
import { numberWriter } from './numbers.ts';
import type { OfficePackage } from './office-package.ts';
import { child, findAll, isOn, valueAt, type XmlElement } from './xml.ts';

/** A cell keeps to its line and its column. */
export function tableRow(cells: string[]): string {
  const inLine = (cell: string): string =>
    cell
      .trim()
      .replaceAll('|', '\\|')
      .replace(/[\r\n]+/g, '<br>');
  return `| ${cells.map(inLine).join(' | ')} |`;
}

export const linked = (text: string, address: string | undefined): string =>
  address && text.trim() && address !== text ? `[${text}](${address})` : text;

export const picture = (description: string | undefined): string =>
  description ? `[Picture: ${description}]` : '[Picture]';

/** The words of a chart or a SmartArt diagram that the part at `path` shows, which lie in a part of their own. */
export function graphicText(office: OfficePackage, path: string, { name, attributes }: XmlElement): string {
  const part = office.xml(office.target(path, name === 'chart' ? attributes.rid : attributes.dm));
  const paragraphs = findAll(part, 'p').map((paragraph) => textsIn(paragraph, 't').join(''));
  const words = paragraphs.filter(Boolean).join('; ');
  if (name !== 'chart') return `[Diagram: ${words}]`;
  const from1904 = isOn(valueAt(part, 'date1904'));
  const rows = findAll(part, 'ser').flatMap((series) => [
    tableRow(['', ...points(child(series, 'cat') ?? child(series, 'xVal'), from1904)]),
    tableRow([
      textsIn(child(series, 'tx'), 'v').join(' '),
      ...points(child(series, 'val') ?? child(series, 'yVal'), from1904),
    ]),
  ]);
  return [words ? `[Chart: ${words}]` : '[Chart]', ...new Set(rows)].join('\n');
}

const textsIn = (element: XmlElement | undefined, name: string): string[] =>
  findAll(element, name).map(({ text }) => text);

/** A point without a value is left out of the file, and must still take its column. */
function points(data: XmlElement | undefined, from1904: boolean): string[] {
  const [pattern] = textsIn(data, 'formatCode');
  const write = pattern === undefined ? undefined : numberWriter(pattern, from1904);
  const values: (string | undefined)[] = [];
  for (const point of findAll(data, 'pt')) {
    const text = child(point, 'v')?.text ?? '';
    values[Number(point.attributes.idx)] ??=
      write && text && Number.isFinite(Number(text)) ? write(Number(text)) : text;
  }
  return Array.from(values, (value = '') => value);
}
