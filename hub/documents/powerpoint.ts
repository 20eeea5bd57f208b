import { graphicText, linked, picture, tableRow } from './drawing.ts';
import type { OfficePackage } from './office-package.ts';
import { child, findAll, isOn, type XmlElement } from './xml.ts';

/** Placeholders that repeat on every slide. */
const FURNITURE = ['sldNum', 'dt', 'hdr', 'sldImg'];

/** The slides in the order of the show, which is not that of their parts' names. */
export function powerPointText(office: OfficePackage): string {
  const slides = findAll(child(office.xml(office.main), 'sldIdLst'), 'sldId').map(({ attributes }, index) => {
    const path = office.target(office.main, attributes.rid) ?? '';
    const slide = office.xml(path);
    const notes = office.related(path, 'notesSlide').flatMap((each) => linesOf(office, each, office.xml(each)));
    const comments = office
      .related(path, 'comments')
      .flatMap((each) => findAll(office.xml(each), 'text', 'txBody'))
      .map((comment) => `[Comment: ${comment.text || linesOf(office, path, comment).join(' ')}]`);
    return [
      `## Slide ${index + 1}${isOn(slide.attributes.show ?? '1') ? '' : ' (hidden)'}`,
      ...linesOf(office, path, slide),
      ...(notes.length > 0 ? ['Notes:', ...notes] : []),
      ...comments,
    ].join('\n');
  });
  return slides.join('\n\n');
}

function linesOf(office: OfficePackage, path: string, within: XmlElement): string[] {
  const run = (element: XmlElement): string => {
    if (element.name === 'br') return '\n';
    const link = child(element, 'rPr', 'hlinkClick')?.attributes.rid;
    const address = office.relationships(path).get(link);
    return linked(child(element, 't')?.text ?? '', address?.type === 'hyperlink' ? address.target : undefined);
  };
  const lines = findAll(within, 'sp', 'p', 'tr', 'pic', 'chart', 'relIds').flatMap((element) => {
    switch (element.name) {
      case 'sp':
        return FURNITURE.includes(findAll(element, 'ph')[0]?.attributes.type ?? '')
          ? []
          : linesOf(office, path, element);
      case 'p': {
        const level = Math.min(Number(child(element, 'pPr')?.attributes.lvl ?? 0), 8);
        return '  '.repeat(level) + findAll(element, 'r', 'fld', 'br').map(run).join('');
      }
      case 'tr':
        return tableRow(findAll(element, 'tc').map((cell) => linesOf(office, path, cell).join('\n')));
      case 'pic':
        return picture(findAll(element, 'cNvPr')[0]?.attributes.descr);
      default:
        return graphicText(office, path, element);
    }
  });
  return lines.filter((line) => line.trim());
}
