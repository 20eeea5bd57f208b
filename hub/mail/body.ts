// A mail's words as plain text. Anyone can send HTML that takes minutes to convert, so all but the shortest is
// converted in a process that can be killed.
import { join } from 'node:path';
import type { ParsedMail } from 'mailparser';
import { z } from 'zod';
import { SECOND_MS } from '../runtime/clock.ts';
import { Refusal } from '../runtime/errors.ts';
import { runIsolated } from '../runtime/isolated.ts';
import { fromHtml } from './html.ts';

export const SHORT_HTML_CHARS = 16_000;
const UNREADABLE = '[Its HTML is too tangled to be read. It can be opened in a mail app.]';

export async function bodyOf({ text, html }: Pick<ParsedMail, 'text' | 'html'>): Promise<string> {
  const body = text?.trim() ? text : await converted(html || '');
  return body.replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ').trim();
}

async function converted(html: string): Promise<string> {
  if (html.length <= SHORT_HTML_CHARS) return fromHtml(html);
  return runIsolated({
    module: join(import.meta.dirname, 'html-child.ts'),
    input: html,
    output: z.string(),
    maxMemoryMb: 300,
    tooLarge: UNREADABLE,
    deadline: { afterMs: 15 * SECOND_MS, tooSlow: UNREADABLE },
    signal: new AbortController().signal,
  }).catch((error: unknown) => {
    if (error instanceof Refusal) return error.message;
    throw error;
  });
}
