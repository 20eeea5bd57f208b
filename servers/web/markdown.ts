import { join } from 'node:path';
import { z } from 'zod';
import { Refusal } from '../../hub/runtime/errors.ts';
import { runIsolated } from '../../hub/runtime/isolated.ts';

const WORKER = join(import.meta.dirname, 'markdown-worker.ts');
const MAX_MEMORY_MB = 768;
/** Each link is made absolute, so the text can be far longer than the page. */
const MAX_RESULT_CHARS = 16 * 2 ** 20;
const converted = z.object({ title: z.string(), markdown: z.string() });

/** A page's readable content, with absolute links. */
export async function toMarkdown(html: string, url: string, signal: AbortSignal): Promise<z.infer<typeof converted>> {
  const tooLarge = `${url} is too complex to be converted within ${MAX_MEMORY_MB} MB. Try another source.`;
  const page = await runIsolated({
    module: WORKER,
    input: { html, url },
    output: converted,
    maxMemoryMb: MAX_MEMORY_MB,
    tooLarge,
    signal,
  });
  if (page.markdown.length > MAX_RESULT_CHARS) throw new Refusal(tooLarge);
  return page;
}
