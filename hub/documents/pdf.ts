import { extractFormFields, extractText, getDocumentProxy, inspectPages } from 'unpdf';
import { Refusal } from '../runtime/errors.ts';
import { LOCKED } from './limits.ts';
import { PICTURE_PAGE, SCAN } from './pictures.ts';

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;

/** A scanner's app stamps its name or a number on each page. */
const STAMP_CHARS = 100;
const MISSING_FONT = '[Some text is missing: the PDF does not include its Chinese, Japanese or Korean font.]';

/** What PDF.js tells of an annotation. */
interface Annotation {
  url?: string;
  subtype?: string;
  contentsObj?: { str: string };
}

export async function pdfText(bytes: Uint8Array): Promise<string> {
  const warnings = new Set<string>();
  // PDF.js has no other way to tell that it has left text out.
  console.warn = (warning: unknown) => {
    if (/cmap/i.test(String(warning))) warnings.add(MISSING_FONT);
  };
  const pdf = await getDocumentProxy(new Uint8Array(bytes)).catch((error: unknown) => {
    const locked = error instanceof Error && error.name === 'PasswordException';
    throw locked ? new Refusal(LOCKED) : error;
  });
  const { text: bodies } = await extractText(pdf);
  const fields = Map.groupBy(await extractFormFields(pdf), ({ pageNumber }) => pageNumber);
  const pages: { text: string; picture: boolean }[] = [];
  for (const [index, body] of bodies.entries()) {
    const filled = (fields.get(index + 1) ?? []).flatMap(({ name, value }) =>
      value ? `[Field ${name}: ${value}]` : [],
    );
    const text = [body.trim(), ...filled, ...(await annotations(pdf, index + 1))].join('\n').trim();
    pages.push({ text, picture: await isPicture(pdf, index + 1, body.trim()) });
  }
  const stamps = new Set(pages.map(({ text }) => text.replace(/\d/g, '')).filter(Boolean));
  if (pages.every(({ picture }) => picture) && stamps.size <= 1 && warnings.size === 0) throw new Refusal(SCAN);
  const shown = pages.map(({ text, picture }, index) =>
    [`## PDF page ${index + 1} of ${pages.length}`, text, picture && PICTURE_PAGE].filter(Boolean).join('\n'),
  );
  return [...warnings, ...shown].join('\n\n');
}

/** Links, comments and what was typed onto the page are no part of its text. */
async function annotations(pdf: Pdf, pageNumber: number): Promise<Set<string>> {
  const found: Annotation[] = await (await pdf.getPage(pageNumber)).getAnnotations();
  return new Set(
    found.flatMap(({ url, subtype, contentsObj }) => {
      if (url) return `[Link: ${url} ]`;
      return contentsObj?.str && subtype !== 'Popup' && subtype !== 'Link' ? `[Comment: ${contentsObj.str}]` : [];
    }),
  );
}

async function isPicture(pdf: Pdf, pageNumber: number, text: string): Promise<boolean> {
  if (!text || text.length > STAMP_CHARS) return !text;
  const [page] = (await inspectPages(pdf, { pages: [pageNumber] })).pages;
  // It would keep the decoded images.
  (await pdf.getPage(pageNumber)).cleanup();
  return page !== undefined && page.imageCoverage > 0.7 && page.invisibleTextLength === 0;
}
