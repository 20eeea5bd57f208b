// Markdown as text plus styled ranges. Ranges can be cut anywhere, so every part of a split message is valid.
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import { numbersOf } from './list-numbers.ts';

/** Room for a surrogate pair. */
const LEAST_CHARS = 2;
/** A range cannot be cut inside its address, so a longer one is written out, to fit any platform's message. */
const LINK_CHARS = 1500;

export type Style =
  | { type: 'bold' | 'italic' | 'strikethrough' | 'code' | 'blockquote' }
  | { type: 'pre'; language?: string }
  | { type: 'text_link'; url: string };

export interface StyledText {
  text: string;
  /** Offsets and lengths count UTF-16 units. */
  spans: (Style & { offset: number; length: number })[];
}

export function plain(text: string): StyledText {
  return { text, spans: [] };
}

export function joinStyled(pieces: StyledText[], separator = ''): StyledText {
  const joined = plain('');
  for (const { text, spans } of pieces.filter((piece) => piece.text !== '')) {
    if (joined.text) joined.text += separator;
    for (const span of spans) joined.spans.push({ ...span, offset: span.offset + joined.text.length });
    joined.text += text;
  }
  return joined;
}

export function fromMarkdown(markdown: string): StyledText {
  try {
    const rendered = blocks(Lexer.lex(markdown, { gfm: true }), 0);
    return rendered.text.trim() ? rendered : plain(markdown);
  } catch {
    // The parser gives up on thousands of nested quotes. The words still have to arrive.
    return plain(markdown);
  }
}

/** Parts of at most `maxChars`, cut between paragraphs, lines or words where possible, and shortened until each `fits`. */
export function splitStyled(whole: StyledText, maxChars: number, fits: (part: StyledText) => boolean): StyledText[] {
  const parts: StyledText[] = [];
  for (let start = 0, room = maxChars; start < whole.text.length;) {
    const end = cutPoint(whole.text, start, room);
    const part = slice(whole, start, end);
    if (room > LEAST_CHARS && !fits(part)) {
      room = Math.max(LEAST_CHARS, Math.floor((end - start) * 0.8));
      continue;
    }
    if (part.text) parts.push(part);
    [start, room] = [end, maxChars];
  }
  return parts;
}

function slice({ text, spans }: StyledText, start: number, end: number): StyledText {
  // A half of a surrogate pair has no UTF-8, and a platform refuses the whole message for it.
  const kept = text.slice(start, end).trimEnd().toWellFormed();
  const clipped = spans.flatMap((span) => {
    const offset = Math.max(span.offset - start, 0);
    const length = Math.min(span.offset + span.length - start, kept.length) - offset;
    return length > 0 ? { ...span, offset, length } : [];
  });
  return { text: kept, spans: clipped };
}

function cutPoint(text: string, start: number, maxChars: number): number {
  if (text.length - start <= maxChars) return text.length;
  const window = text.slice(start, start + maxChars);
  for (const gap of ['\n\n', '\n', ' ']) {
    const at = window.lastIndexOf(gap);
    if (at > maxChars / 2) return start + at + gap.length;
  }
  return start + maxChars - (/[\ud800-\udbff]$/.test(window) ? 1 : 0);
}

function styled(style: Style, { text, spans }: StyledText): StyledText {
  // Platforms refuse a range inside another of its own kind.
  return {
    text,
    spans: [{ ...style, offset: 0, length: text.length }, ...spans.filter(({ type }) => type !== style.type)],
  };
}

const blocks = (tokens: Token[], depth: number, gap = '\n\n'): StyledText => joinStyled(each(tokens, depth), gap);
const inline = (tokens: Token[]): StyledText => joinStyled(each(tokens, 0));
const each = (tokens: Token[], depth: number): StyledText[] =>
  tokens.filter(isBuiltIn).map((token) => render(token, depth));
/** Without extensions the lexer makes no other kind. */
const isBuiltIn = (token: Token): token is MarkedToken => token.type !== 'generic';

function render(token: MarkedToken, depth: number): StyledText {
  switch (token.type) {
    case 'space':
      return plain('');
    case 'br':
      return plain('\n');
    case 'hr':
      return plain('———');
    case 'paragraph':
      return inline(token.tokens);
    case 'text':
      return token.tokens ? inline(token.tokens) : plain(token.text);
    case 'escape':
      return plain(token.text);
    case 'heading':
    case 'strong':
      return styled({ type: 'bold' }, inline(token.tokens));
    case 'em':
      return styled({ type: 'italic' }, inline(token.tokens));
    case 'del':
      // One tilde on each side is more often "about 5 to about 10" than a strike.
      return token.raw.startsWith('~~') ? styled({ type: 'strikethrough' }, inline(token.tokens)) : plain(token.raw);
    case 'codespan':
      return styled({ type: 'code' }, plain(token.text));
    case 'code':
      if (!token.text.trim()) return plain(token.lang ?? '');
      return /^[\w+#.-]*$/.test(token.lang ?? '')
        ? styled({ type: 'pre', language: token.lang || undefined }, plain(token.text))
        : styled({ type: 'pre' }, plain(`${token.lang}\n${token.text}`));
    case 'blockquote':
      return styled({ type: 'blockquote' }, blocks(token.tokens, depth));
    case 'link':
    case 'image':
      return link(token);
    case 'list':
      return list(token, depth);
    case 'checkbox':
      return plain('');
    case 'table':
      return table(token);
    default:
      // HTML and link definitions stay visible as they were written.
      return plain(token.raw.replace(/\n+$/, ''));
  }
}

/** An image becomes a link: nothing is fetched unless the reader asks for it. */
function link({ raw, href, title, tokens }: Tokens.Link | Tokens.Image): StyledText {
  if (!/^!?\[/.test(raw)) return plain(raw);
  const label = inline(tokens);
  const shown =
    /^https?:\/\/[^\s/]+\.\S+$/i.test(href) && href.length <= LINK_CHARS && label.text.trim()
      ? styled({ type: 'text_link', url: href }, plain(label.text))
      : joinStyled([label, plain(href && `(${href})`)], ' ');
  return joinStyled([shown, plain(title ?? '')], ' ');
}

function list(token: Tokens.List, depth: number): StyledText {
  const numbers = token.ordered && numbersOf(token);
  const lines = token.items.map((item, index) => {
    const bullet = numbers ? `${numbers[index]}.` : '•';
    const box = item.task ? (item.checked ? '☑ ' : '☐ ') : '';
    return joinStyled([plain(`${'   '.repeat(depth)}${bullet} ${box}`), blocks(item.tokens, depth + 1, '\n')]);
  });
  return joinStyled(lines, '\n');
}

function table({ header, rows, raw }: Tokens.Table): StyledText {
  // The parser drops cells beyond the header's, so a ragged table is shown as it was written.
  const widest = Math.max(
    ...raw.split('\n').map(
      (line) =>
        line
          .trim()
          .replace(/^\||\|$/g, '')
          .split('|').length,
    ),
  );
  if (widest > header.length) return styled({ type: 'pre' }, plain(raw.trimEnd()));
  const cells = [header, ...rows].map((row) => row.map((cell) => withUrls(inline(cell.tokens))));
  const widths = header.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  const lines = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(Math.min(widths[column] ?? 0, 40)))
      .join(' | ')
      .trimEnd(),
  );
  return styled({ type: 'pre' }, plain(lines.join('\n')));
}

/** The bare text, with the addresses of its links after it. */
export function withUrls({ text, spans }: StyledText): string {
  return [text, ...spans.flatMap((span) => (span.type === 'text_link' ? [`(${span.url})`] : []))].join(' ');
}
