import { expect, test } from 'vitest';
import { toMarkdown } from './markdown.ts';

const read = async (body: string) =>
  (await toMarkdown(`<html><body>${body}</body></html>`, 'https://a.example/', new AbortController().signal)).markdown;
const FILLER = `<p>${'More words. '.repeat(20)}</p>`;

test('streamed content takes the place of its placeholder, and other hidden text stays out', async () => {
  const markdown = await read(`<h1>First</h1>
    <!--$?--><template id="B:0"></template><!--$--><p>Loading…</p><!--/$--><p>Wait</p><!--/$-->
    <table><tbody><template id="app-P:a"></template></tbody></table><p>Fifth</p>${FILLER}<div hidden id="menu">Unseen</div>
    <div hidden id="S:1"><p>Third</p></div>
    <div hidden id="S:0"><p>Second</p><!--$?--><template id="B:1"></template>Loading…<!--/$--></div>
    <table hidden><tbody id="app-S:a"><tr><td>Fourth</td></tr></tbody></table><script>$RC("B:0","S:0")</script>
    <template id="0-1"><p>Sixth</p></template><script>$df("0-1")</script>
    <div><template shadowrootmode="open"><p>Seventh</p></template></div>
    <div hidden="until-found">Eighth</div><div hidden id="S:7">Ninth</div>`);
  expect(markdown).toMatch(/First.*Second.*Third.*Fourth.*Fifth.*Sixth.*Seventh.*Eighth.*Ninth$/s);
  expect(markdown).not.toMatch(/Loading|Wait|Unseen/);
});

test('a page whose scripts hold back its content points to the browser', async () => {
  const pages = ['<p>Lädt…</p>', `${FILLER}<main hidden>${FILLER.repeat(5)}</main>`];
  for (const markdown of await Promise.all(pages.map((page) => read(`${page}<script src="app.js"></script>`))))
    expect(markdown).toContain('only the browser runs');
});
