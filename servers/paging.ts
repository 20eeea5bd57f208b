// Long text is read a page at a time, so that one result cannot fill a small model's context.
import { z } from 'zod';
import { Refusal } from '../hub/runtime/errors.ts';
import { counted, PAGE_CHARS } from '../hub/runtime/text.ts';

export const pageInput = z.preprocess((value) => Number(value), z.int().min(1)).optional();

export interface Page {
  /** The content, with a last line that says how to read on. */
  text: string;
  data: { content: string; page: number; pages: number };
}

/** Pages end with a line or a word where one ends near, and together they are the whole text. */
export function splitIntoPages(whole: string, pageChars: number): string[] {
  const pages: string[] = [];
  let rest = whole;
  while (rest.length > pageChars) {
    const most = rest.slice(0, pageChars).replace(/[\ud800-\udbff]$/, '');
    const lineEnd = most.lastIndexOf('\n') + 1;
    const end = [lineEnd, most.lastIndexOf(' ') + 1].find((at) => at > pageChars / 2) ?? most.length;
    pages.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  return [...pages, rest];
}

export function pageOf(whole: string, tool: string, page = 1, pageChars = PAGE_CHARS): Page {
  const pages = splitIntoPages(whole, pageChars);
  const content = pages[page - 1];
  if (content === undefined) throw new Refusal(`There is no page ${page}. It has ${counted(pages.length, 'page')}.`);
  const more = page < pages.length ? ` Call ${tool} with page ${page + 1} for more.` : '';
  const text = pages.length > 1 ? `${content}\n[Page ${page} of ${pages.length}.${more}]` : content;
  return { text, data: { content, page, pages: pages.length } };
}
