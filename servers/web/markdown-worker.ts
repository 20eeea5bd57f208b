// Runs in a process of its own, so that a huge page cannot stall the hub. A thread that runs out of memory can end it.
import { Readability } from '@mozilla/readability';
import { parseHTML } from 'linkedom';
import Turndown from 'turndown';
import { z } from 'zod';
import { answerParent } from '../../hub/runtime/isolated-child.ts';
import { showStreamed } from './markdown-streamed.ts';

/** Less text than this is no article. */
const ARTICLE_CHARS = 500;
const STUB_CHARS = 200;
const NEEDS_BROWSER = '[This page may show more with JavaScript, which only the browser runs.]';

await answerParent((input) => convert(z.object({ html: z.string(), url: z.string() }).parse(input)));

function convert({ html, url }: { html: string; url: string }): { title: string; markdown: string } {
  // Unlike a browser, the parser does not supply the elements that HTML lets an author leave out.
  const whole = /<html[\s>]/i.test(html) && /<body[\s>]/i.test(html);
  const { document } = parseHTML(
    whole ? html : `<html><body>${html.replace(/<(!doctype|\/?(html|head|body))\b[^>]*>/gi, '')}</body></html>`,
  );
  const title: string = document.querySelector('title')?.textContent ?? '';
  const base = URL.parse(document.querySelector('base')?.getAttribute('href') ?? '', url)?.href ?? url;
  const textChars = (): number => (document.body.textContent ?? '').replace(/\s+/g, ' ').length;
  const remove = (selector: string): void => {
    for (const unseen of document.querySelectorAll(selector)) unseen.remove();
  };
  const scripted = document.querySelector('script') !== null;
  showStreamed(document);
  const unfinished = document.querySelector('template[id*="B:"]') !== null;
  remove('title, script, style, noscript, svg');
  const withHidden = textChars();
  remove('template, [hidden]');
  const shown = textChars();
  const needsBrowser =
    scripted && (unfinished || shown < STUB_CHARS || withHidden - shown > Math.max(shown, ARTICLE_CHARS));
  for (const link of document.querySelectorAll('a[href]')) {
    const target = URL.parse(link.getAttribute('href') ?? '', base);
    if (target && /^(https?|mailto):$/.test(target.protocol)) link.setAttribute('href', target.href);
    else link.removeAttribute('href');
  }

  const body: string = document.body.innerHTML;
  const article = new Readability(document).parse();
  // A shop's page or a list of links has no article, and what looks like one would leave out the rest.
  const content = article?.content && (article.length ?? 0) >= ARTICLE_CHARS ? article.content : body;

  const text = new Turndown({ headingStyle: 'atx', codeBlockStyle: 'fenced', bulletListMarker: '-' })
    .addRule('image', { filter: 'img', replacement: (_, image) => image.getAttribute('alt') ?? '' })
    .addRule('cell', { filter: ['th', 'td'], replacement: (text) => ` ${text.trim().replace(/\n+/g, ' ')} |` })
    .addRule('row', { filter: 'tr', replacement: (cells) => `\n|${cells}\n` })
    .turndown(content);
  const markdown = needsBrowser && text.trim() ? `${text}\n\n${NEEDS_BROWSER}` : text;
  return { title, markdown };
}
