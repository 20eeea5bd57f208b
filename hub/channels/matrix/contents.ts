// A message as the contents of Matrix events.
import { Lexer, type Token } from 'marked';
import { withoutSchemes } from '../addresses.ts';
import { plainText, type Outgoing } from '../channel.ts';
import { toHtml } from '../html.ts';

/** An event takes 65,536 bytes. Encryption adds a third, and the homeserver its signatures. */
export const MAX_CONTENT_BYTES = 40_000;

type Words = Pick<Outgoing, 'text' | 'note'>;

export interface TextContent {
  msgtype: 'm.text';
  body: string;
  format: 'org.matrix.custom.html';
  formatted_body: string;
}

/** The proposed way to say "no previews", under both its names. Few apps know it yet. */
const NO_PREVIEWS = { 'm.url_previews': [], 'com.beeper.linkpreviews': [] };

/** Every text that the hub sends is made here, so that none causes a preview. */
export function textContent(words: Words): TextContent {
  const shown = { format: 'org.matrix.custom.html', formatted_body: toHtml(words) } as const;
  return { msgtype: 'm.text', body: withoutSchemes(plainText(words)), ...shown, ...NO_PREVIEWS };
}

/** One content, or as many as it takes. Each is valid by itself, since the Markdown is cut and not the HTML. */
export function textContents({ text = '', note = '' }: Words, maxBytes = MAX_CONTENT_BYTES): TextContent[] {
  const body = plainText({ text, note });
  if (!body.trim()) return [];
  if (body.length <= maxBytes) {
    const content = textContent({ text, note });
    if (Buffer.byteLength(JSON.stringify(content)) <= maxBytes) return [content];
  }
  return halves(text, note).flatMap((half) => textContents(half, maxBytes));
}

function halves(text: string, note: string): Words[] {
  if (text && note) return [{ text }, { note }];
  return note ? halve(note).map((half) => ({ note: half })) : halveMarkdown(text).map((half) => ({ text: half }));
}

/** Between blocks if there are several. A code block that is cut is fenced twice. */
function halveMarkdown(markdown: string): string[] {
  const blocks = blocksOf(markdown);
  const middle = blocks[Math.floor(blocks.length / 2)];
  const at = middle && blocks.length > 1 ? startOf(middle, blocks, markdown) : 0;
  if (at > 0) return [markdown.slice(0, at), markdown.slice(at)];
  const [, opening, fence, code] = /^\n*((`{3,9}|~{3,9})[\w+#.-]{0,20}\n)(.{100,})$/s.exec(markdown) ?? [];
  if (!code) return halve(markdown);
  const [first, second] = halve(code);
  return [`${opening}${first.replace(/\n?$/, '\n')}${fence}`, `${opening}${second}`];
}

function blocksOf(markdown: string): Token[] {
  try {
    return Lexer.lex(markdown).filter(({ type }) => type !== 'space');
  } catch {
    return [];
  }
}

/** The parser tidies what it reads, so a block is looked up in the text, and is not always found. */
function startOf(block: Token, blocks: Token[], markdown: string): number {
  const earliest = blocks.slice(0, blocks.indexOf(block)).reduce((sum, { raw }) => sum + raw.length, 0);
  return markdown.indexOf(block.raw, earliest);
}

/** Near the middle: after a line, or else a word, or else a whole character. */
function halve(text: string): [string, string] {
  const middle = Math.floor(text.length / 2);
  const gap = ['\n', ' '].map((space) => text.lastIndexOf(space, middle) + 1).find((after) => after > middle / 2);
  const at = gap ?? middle - (/[\udc00-\udfff]/.test(text.charAt(middle)) ? 1 : 0);
  return [text.slice(0, at), text.slice(at)];
}
