// Reads Playwright's outline of a page. Pure.
import { oneLine, parseJson } from '../../hub/runtime/text.ts';

export interface Element {
  ref: string;
  role: string;
  /** What a person would call it. Never what was typed into it. */
  name: string;
  focused: boolean;
  /** Where the link leads that it is, or is part of, as the page wrote that. */
  href?: string;
}

// A page's own words come only in the quoted name and after the colon, so they cannot pass for a ref.
const LINE = /^( *)- ('?)(\/?[\w-]+)(?: ("(?:[^"\\]|\\.)*"|\/.*?\/))?((?: \[[^\]]*\])*)\2(?:: ?(.*))?$/;
const FIELDS = /^(textbox|searchbox|combobox|spinbutton|slider)$/;

function unquoted(text: string): string {
  const parsed = text.startsWith('"') && parseJson(text);
  return typeof parsed === 'string' ? parsed : text;
}

export function elementsOf(outline: string): Element[] {
  const elements: Element[] = [];
  const around: { depth: number; element: Element }[] = [];
  for (const line of outline.split('\n')) {
    const [, indent = '', quote, role, written = '', marks = '', value = ''] = LINE.exec(line) ?? [];
    if (!role) continue;
    while ((around.at(-1)?.depth ?? -1) >= indent.length) around.pop();
    const parent = around.at(-1)?.element;
    if (role === '/url' && parent) parent.href = unquoted(value);
    if (role.startsWith('/')) continue;
    const label = unquoted(quote ? written.replaceAll("''", "'") : written);
    const name = oneLine(label || (FIELDS.test(role) ? '' : unquoted(value)), 100);
    if (parent && !FIELDS.test(parent.role)) parent.name ||= name;
    const ref = /\[ref=(\w+)\]/.exec(marks)?.[1] ?? '';
    const element = { ref, role, name, focused: marks.includes('[active]'), href: parent?.href };
    around.push({ depth: indent.length, element });
    if (ref) elements.push(element);
  }
  return elements;
}

/** Refs of one frame start alike. */
export const frameOf = (ref: string): string => ref.replace(/e\d+$/, '');
