import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';

/** A file that `test/fixtures/documents/make.py` wrote. */
export const sampleDocument = (name: string) => readFileSync(join(import.meta.dirname, '../fixtures/documents', name));

/** An Office file in which the named parts are rewritten. */
export function edited(name: string, changes: Record<string, (xml: string) => string>): Buffer {
  const parts = unzipSync(sampleDocument(name));
  for (const [path, change] of Object.entries(changes)) parts[path] = strToU8(change(strFromU8(parts[path]!)));
  return Buffer.from(zipSync(parts, { level: 1 }));
}

export const withBody = (body: string) => (xml: string) => xml.replace(/(?<=<w:body>).*(?=<\/w:body>)/s, () => body);

export const wordFile = (paragraphs: string[]) =>
  edited('lease-libreoffice.docx', {
    'word/document.xml': withBody(paragraphs.map((text) => `<w:p><w:r><w:t>${text}</w:t></w:r></w:p>`).join('')),
  });
