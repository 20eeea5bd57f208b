// Runs in a process of its own. A refusal's sentence goes on from the file's name.
import { Refusal } from '../runtime/errors.ts';
import { answerParent } from '../runtime/isolated-child.ts';
import { counted } from '../runtime/text.ts';
import { LIMITS, SPLIT_IT } from './limits.ts';

async function parse(format: unknown, bytes: Uint8Array): Promise<string> {
  if (format === 'pdf') return (await import('./pdf.ts')).pdfText(bytes);
  const { OfficePackage } = await import('./office-package.ts');
  const office = new OfficePackage(bytes);
  switch (office.kind) {
    case 'word':
      return (await import('./word.ts')).wordText(office);
    case 'excel':
      return (await import('./excel.ts')).excelText(office);
    case 'powerpoint':
      return (await import('./powerpoint.ts')).powerPointText(office);
  }
}

await answerParent(async (input) => {
  if (!(input instanceof Object && 'format' in input && 'bytes' in input && input.bytes instanceof Uint8Array))
    throw new Error('The parser needs a format and bytes.');
  const text = await parse(input.format, input.bytes).catch((error: unknown) => {
    throw error instanceof Refusal ? error : new Refusal('is damaged or incomplete. Save or download it again.');
  });
  if (text.length > LIMITS.textChars)
    throw new Refusal(`holds over ${counted(LIMITS.textChars, 'character')}. ${SPLIT_IT}`);
  if (!text.trim()) throw new Refusal('holds no text.');
  return text;
});
