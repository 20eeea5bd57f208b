// What a tab held when it was last shown. A call is judged by this, before anything is done in the page.
import type { Frame, Page } from 'playwright-core';
import { z } from 'zod';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import type { Place, View } from './effects.ts';
import { mayBeLoggedIn, type Stored } from './logins.ts';
import { elementsOf, frameOf } from './outline.ts';

const ANSWER_MS = 3000;
const READ_STORAGE = `(async () => [
  ...[localStorage, sessionStorage].flatMap(Object.entries).map(([name, value]) => ({ name, chars: value.length })),
  ...(await indexedDB.databases()).map(({ name }) => ({ name, chars: 1000 })),
])()`;
const storageEntries = z.array(z.object({ name: z.string(), chars: z.number() }));
const UNREAD = [{ name: 'unread', chars: Infinity }];

export async function viewOf(page: Page, outline: string): Promise<Pick<View, 'page' | 'elements'>> {
  const cookies = await page.context().cookies();
  const top = placeOf(page.mainFrame(), cookies);
  const frames = await Promise.all(
    [...Map.groupBy(elementsOf(outline), ({ ref }) => frameOf(ref)).values()].map(async (elements) => {
      const frame = page.frames().length > 1 ? await frameWith(page, elements[0]?.ref) : page.mainFrame();
      if (!frame) return [];
      const place = await (frame === page.mainFrame() ? top : placeOf(frame, cookies));
      return elements.map((element) => ({ ...element, place }));
    }),
  );
  return { page: await top, elements: frames.flat() };
}

async function frameWith(page: Page, ref = ''): Promise<Frame | null> {
  try {
    await using handle = await page.locator(`aria-ref=${ref}`).elementHandle({ timeout: ANSWER_MS });
    return (await handle?.ownerFrame()) ?? null;
  } catch {
    return null;
  }
}

async function placeOf(frame: Frame, cookies: Stored['cookies']): Promise<Place> {
  const url = new URL(frame.url().replace(/^blob:(?=http)/, '') || 'about:blank');
  // A frame without an address of its own was written by its parent.
  const parent = frame.parentFrame();
  if (!url.host && parent) return placeOf(parent, cookies);
  const read = await unlessAborted(frame.evaluate(READ_STORAGE), AbortSignal.timeout(ANSWER_MS)).catch(() => undefined);
  return { url, loggedIn: mayBeLoggedIn(url, { cookies, entries: storageEntries.safeParse(read).data ?? UNREAD }) };
}
