import { unzipSync, zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { edited, sampleDocument, withBody } from '../../test/support/documents.ts';
import { Refusal } from '../runtime/errors.ts';
import { excelText } from './excel.ts';
import { documentText } from './index.ts';
import { OfficePackage } from './office-package.ts';
import { powerPointText } from './powerpoint.ts';
import { wordText } from './word.ts';

const read = (name: string, bytes: Uint8Array = sampleDocument(name)) =>
  documentText(bytes, name, new AbortController().signal);
const office = (name: string) => new OfficePackage(sampleDocument(name));

test.each(['lease.docx', 'lease-libreoffice.docx'])('%s keeps its clause numbers, table and comment', (name) => {
  expect(wordText(office(name)).split('\n\n')).toEqual([
    '[Header: Lease 2027/14]',
    '# Lease',
    '1. The rent is 950 € <net> & due monthly.',
    'A paragraph between two clauses.',
    '2. Notice takes three months.[^comment-0]',
    '- Keys: 鍵',
    '| Room | Size | Floor |\n| Kitchen |  | tiles \\| wood |\n| Sum |  | 2 |',
    '[^comment-0]: Tenant: Too short?',
  ]);
});

test('clauses are counted by level, a list can start again, and a text box is read once', () => {
  const level = (depth: number, format: string, text: string) =>
    `<w:lvl w:ilvl="${depth}"><w:start w:val="1"/><w:numFmt w:val="${format}"/><w:lvlText w:val="${text}"/></w:lvl>`;
  const numbering = `<w:numbering><w:abstractNum w:abstractNumId="0">
    ${level(0, 'upperRoman', '%1.')}${level(1, 'lowerLetter', '%1(%2)')}</w:abstractNum>
    <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/>
    <w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num></w:numbering>`;
  const clause = ([list, depth]: string) => `<w:p><w:pPr><w:numPr><w:ilvl w:val="${depth}"/><w:numId w:val="${list}"/>
    </w:numPr></w:pPr><w:r><w:t>x</w:t></w:r></w:p>`;
  const box = '<w:txbxContent><w:p><w:r><w:rPr><w:strike/></w:rPr><w:t>Void</w:t></w:r></w:p></w:txbxContent>';
  const body = `${['10', '11', '11', '10', '11', '20', '20'].map(clause).join('')}
    <w:p><mc:AlternateContent><mc:Choice>${box}</mc:Choice><mc:Fallback>${box}</mc:Fallback></mc:AlternateContent></w:p>`;
  const bytes = edited('lease.docx', { 'word/numbering.xml': () => numbering, 'word/document.xml': withBody(body) });
  expect(wordText(new OfficePackage(bytes)).split('\n\n').slice(1, -1).join(' ')).toBe(
    'I. x I(a) x I(b) x II. x II(a) x IX. x X. x ~~Void~~',
  );
});

test.each([
  ['costs.xlsx', '=B2*2 (not calculated)'],
  ['costs-libreoffice.xlsx', '2469.134'],
])('%s gives every sheet, and each value as it is meant', (name, formula) => {
  expect(excelText(office(name))).toBe(`## Sheet: Costs
| row | A | B | C | D | E | F | G | H |
| 1 | Item | Price | Tax | Due | At | Worked | Postcode | Paid |
| 2 | Rent<br>flat | 1234.567 € | 7.5% | 2027-02-01 | 09:30 | 37:30 | 01067 | TRUE |
| 4 | Twice | ${formula} |  | #DIV/0! |  |  |  |  |
[Comment on A2: Rises in May]

## Sheet: Empty
It is empty.

## Sheet: Übrig (hidden)
| row | A | XFD |
| 1 | 0.3 |  |
| 1048576 |  | corner |`);
});

test('dates may count from 1904, and a formula that was never calculated is not shown as 0', () => {
  expect(excelText(office('from-1904.xlsx'))).toContain('| 1 | 2027-02-01 18:05 | =1+1 (not calculated) |');
});

test.each(['plan.pptx', 'plan-libreoffice.pptx'])('%s gives slides in the order of the show', (name) => {
  expect(powerPointText(office(name)).replace('Chart: Rent', 'Chart')).toBe(`## Slide 1
Plan
Move in March
Notes:
Mention the deposit

## Slide 2
Figures
| Van | 120 |
[Chart]
|  | Jan | Feb | Mar |
| Rent | 900 |  | 950 |`);
});

test("a chart's numbers are written as their format means them", () => {
  const chart = Object.keys(unzipSync(sampleDocument('plan.pptx'))).find((path) =>
    /charts\/chart\d*\.xml$/.test(path),
  )!;
  const bytes = edited('plan.pptx', { [chart]: (xml) => xml.replace('>General<', '>mm/dd/yy<') });
  expect(powerPointText(new OfficePackage(bytes))).toContain('| Rent | 1902-06-18 |  | 1902-08-07 |');
});

test('a PDF gives its form fields and links too, whatever its name, and says what it leaves out', async () => {
  const [invoice, japanese] = await Promise.all([read('noname', sampleDocument('invoice.pdf')), read('japanese.pdf')]);
  expect(invoice).toBe(`## PDF page 1 of 1
Invoice 4711: 86.40 € for Müller
[Field iban: DE02 1203]
[Link: https://pay.example/4711 ]`);
  expect(japanese).toMatch(/^\[Some text is missing.*Receipt$/s);
});

/** A Word file whose directory says that its body unpacks to 2 GB. */
function zipBomb(): Buffer {
  const bytes = Buffer.from(zipSync(unzipSync(sampleDocument('lease-libreoffice.docx')), { level: 0 }));
  bytes.writeUInt32LE(2 ** 31, bytes.lastIndexOf('word/document.xml') - 22);
  return bytes;
}

test.concurrent.for<[string, RegExp, Uint8Array?]>([
  ['locked.xlsx', /^locked.xlsx is protected by a password/],
  ['from-1904-libreoffice.xls', /old Office format.*Save it as/],
  ['bomb.docx', /unpacks to over 300 MB, as a zip bomb would/, zipBomb()],
  ['half.docx', /damaged or incomplete/, edited('lease.docx', { 'word/document.xml': (xml) => xml.slice(0, -200) })],
  ['failed-export.xlsx', /is empty/, new Uint8Array()],
  ['huge.pdf', /over 50 MB/, new Uint8Array(51 * 2 ** 20)],
  ['image/png', /^image\/png is neither text nor a document/, Buffer.from('89504e470d0a1a0a0000', 'hex')],
])('%s gets a clear sentence', async ([name, sentence, bytes], { expect }) => {
  const error = await read(name, bytes).catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(Refusal);
  expect(error).toHaveProperty('message', expect.stringMatching(sentence));
});

test('an export with a stray NUL is still text', async () => {
  const csv = 'name,price,date\nCafé,12.50,2027-03-01\nMüller,1300.25,2027-03-14\n';
  expect(await read('a.csv', Buffer.from(csv.replace('Café', 'Café\0')))).toBe(csv);
});

test('an OpenDocument file is told from a damaged one', () => {
  expect(() => office('lease-libreoffice.odt')).toThrow(/\.odt.*Save it as/);
});
