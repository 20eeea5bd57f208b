// Styled text in Discord's own Markdown. Every mark is written here; those in the text are escaped.
import { splitStyled, type Style, type StyledText } from '../styled-text.ts';

/** Discord takes 2,000 characters; the rest is room for the resend mark. */
const PART_CHARS = 1985;
/** The time to write a part grows with the square of this. */
const PART_SPANS = 100;

/** Marks and escapes take room too. */
export function toParts(text: StyledText): string[] {
  return splitStyled(
    text,
    PART_CHARS,
    (part) => part.spans.length <= PART_SPANS && write(part).length <= PART_CHARS,
  ).map(write);
}

function marks(style: Style): [open: string, close: string] {
  if (style.type === 'pre') return [`\`\`\`${style.language?.slice(0, 20) ?? ''}\n`, '\n```'];
  if (style.type === 'text_link') return ['[', `](<${style.url.replaceAll('>', '%3E')}>)`];
  if (style.type === 'blockquote') return ['> ', ''];
  const mark = { bold: '**', italic: '*', strikethrough: '~~', code: '``' }[style.type];
  return [mark, mark];
}

function write({ text, spans }: StyledText): string {
  const edges = [...new Set([0, text.length, ...spans.flatMap(({ offset, length }) => [offset, offset + length])])];
  const pieces = edges
    .toSorted((a, b) => a - b)
    .map((at, index, sorted) => {
      const closing = spans.filter(({ offset, length }) => offset + length === at).map((span) => marks(span)[1]);
      const opening = spans.filter(({ offset }) => offset === at).map((span) => marks(span)[0]);
      const within = spans.filter(({ offset, length }) => offset <= at && at < offset + length).map(({ type }) => type);
      const words = text.slice(at, sorted[index + 1]);
      // Code knows no escapes, so a backtick in it is kept from its neighbours by an invisible space.
      const safe = within.includes('pre') || within.includes('code') ? apart(words) : escape(words);
      const body = opening.join('') + safe;
      return closing.toReversed().join('') + (within.includes('blockquote') ? body.replaceAll('\n', '\n> ') : body);
    });
  return pieces.join('');
}

const apart = (code: string): string => code.replace(/^(?=`)|(?<=`)(?=`|$)/g, '\u200b');

/** A web address takes no backslash, which would become part of it. In angle brackets it gets no preview. */
function escape(words: string): string {
  const marked = /(https?:\/\/(?:[^\s<>`*|[\]\\()]|\([\w%,.-]*\))+(?<![.,:;!?'"]))|[\\*_~`|[\]<]|(?<=^ *)[>#-]/gim;
  return words.replace(marked, (found, address?: string) => (address ? `<${address}>` : `\\${found}`));
}
