// `documentText` for a running hub: few parsers at a time, and a document that is read page by page is parsed once.
import { hash } from 'node:crypto';
import pLimit from 'p-limit';
import { unlessAborted } from '../runtime/abort.ts';
import { MINUTE_MS } from '../runtime/clock.ts';
import { documentText, formatOf } from './index.ts';
import { LIMITS } from './limits.ts';

const KEPT = { documents: 20, chars: LIMITS.textChars, ms: 10 * MINUTE_MS };

export class DocumentReader {
  readonly #parsing = pLimit(2);
  /** By the hash of the bytes, oldest first. */
  readonly #texts = new Map<string, string>();
  #forgetting?: NodeJS.Timeout;

  async text(bytes: Uint8Array, label: string, signal: AbortSignal): Promise<string> {
    const parse = (): Promise<string> => documentText(bytes, label, signal);
    if (!formatOf(bytes)) return parse();
    const key = hash('sha256', bytes);
    const text = this.#texts.get(key) ?? (await unlessAborted(this.#parsing(parse), signal));
    this.#keep(key, text);
    return text;
  }

  #keep(key: string, text: string): void {
    const texts = this.#texts;
    texts.delete(key);
    texts.set(key, text);
    for (const oldest of texts.keys()) {
      const chars = texts.values().reduce((sum, each) => sum + each.length, 0);
      if (texts.size > KEPT.documents || chars > KEPT.chars) texts.delete(oldest);
    }
    clearTimeout(this.#forgetting);
    this.#forgetting = setTimeout(() => texts.clear(), KEPT.ms).unref();
  }
}
