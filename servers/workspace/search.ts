import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { plainText } from '../../hub/documents/index.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { readSmallFile } from '../text-file.ts';
import type { Place } from '../areas.ts';

const MAX_MATCHES = 50;
const MAX_FILES = 20_000;
const DOCUMENT = /\.(pdf|docx|xlsx|pptx)$/i;

/** Without a line, it is the file's name that matches. */
interface Match {
  path: string;
  line?: number;
  text?: string;
}

async function* filesBelow(place: Place): AsyncGenerator<Place> {
  if ((await stat(place.path).catch(() => undefined))?.isFile()) return yield place;
  for (const entry of await readdir(place.path, { withFileTypes: true }).catch(() => [])) {
    const below = { ...place, path: join(place.path, entry.name), label: `${place.label}/${entry.name}` };
    if (entry.name.startsWith('.') || entry.name === 'node_modules' || place.isOffLimits(below.path)) continue;
    if (entry.isDirectory()) yield* filesBelow(below);
    else if (entry.isFile()) yield below;
  }
}

function matchesIn({ path, label }: Place, wanted: RegExp, maxBytes: number): Match[] {
  const named = wanted.test(label.slice(label.lastIndexOf('/') + 1)) ? [{ path: label }] : [];
  let lines: string[];
  try {
    lines = plainText(readSmallFile(path, label, maxBytes))?.split('\n') ?? [];
  } catch {
    return named;
  }
  const found = lines.flatMap((text, index) => {
    const at = text.search(wanted);
    return at < 0 ? [] : { path: label, line: index + 1, text: oneLine(text.slice(Math.max(0, at - 80)), 200) };
  });
  return [...named, ...found.slice(0, MAX_MATCHES + 1)];
}

/** Finds plain text in names and contents, whatever its case. Links and hidden folders are not entered. */
export async function searchFiles(
  places: Place[],
  query: string,
  { maxBytes, signal }: { maxBytes: number; signal: AbortSignal },
): Promise<{ matches: Match[]; complete: boolean; documents: number }> {
  const wanted = new RegExp(RegExp.escape(query), 'iu');
  const matches: Match[] = [];
  let files = 0;
  let documents = 0;
  for (const place of places) {
    for await (const file of filesBelow(place)) {
      await breathe(undefined, { signal });
      if (DOCUMENT.test(file.path)) documents++;
      matches.push(...matchesIn(file, wanted, maxBytes));
      if (matches.length > MAX_MATCHES || ++files > MAX_FILES)
        return { matches: matches.slice(0, MAX_MATCHES), complete: false, documents };
    }
  }
  return { matches, complete: true, documents };
}
