// One page's text.
import type { IncomingMessage } from 'node:http';
import type { LimitFunction } from 'p-limit';
import { formatOf, HEAD_BYTES, refuseIfOversized } from '../../hub/documents/index.ts';
import { LIMITS } from '../../hub/documents/limits.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { request, unpacked, type RequestOptions } from '../web-request.ts';

const MAX_BYTES = 5 * 2 ** 20;
const READABLE = /^$|^text\/|[/+](json|xml|yaml|javascript)$/;
const HEADERS = {
  accept: 'text/markdown, text/html;q=0.9, */*;q=0.5',
  'accept-encoding': 'gzip, br',
};

export type Download = {
  /** Where the redirects ended. */
  url: string;
} & (
  | {
      text: string;
      isHtml: boolean;
      /** The page went on past the size limit. */
      truncated: boolean;
    }
  | { document: Buffer }
);

interface DownloadOptions extends RequestOptions {
  /** Runs the download of a document, which may be ten times a page's size, once there is room for it. */
  whenRoom: LimitFunction;
}

export function download(start: URL, { whenRoom, ...options }: DownloadOptions): Promise<Download> {
  return request(start, { ...options, headers: HEADERS }, (response, url) => read(response, url, whenRoom));
}

async function read(response: IncomingMessage, url: URL, whenRoom: LimitFunction): Promise<Download> {
  const contentType = response.headers['content-type']?.toLowerCase() ?? '';
  const mime = contentType.replace(/;.*/, '').trim();
  const body = unpacked(response)[Symbol.asyncIterator]();
  const chunks: Buffer[] = [];
  let size = 0;
  const readPast = async (maxBytes: number): Promise<void> => {
    while (size <= maxBytes) {
      const { done, value } = await body.next();
      if (done) return;
      chunks.push(value);
      size += value.length;
    }
  };
  await readPast(HEAD_BYTES);
  // Servers send documents under any type.
  if (formatOf(Buffer.concat(chunks))) {
    refuseIfOversized(Number(response.headers['content-length']), url.href);
    await whenRoom(readPast, LIMITS.fileMb * 2 ** 20);
    refuseIfOversized(size, url.href);
    return { url: url.href, document: Buffer.concat(chunks) };
  }
  if (!READABLE.test(mime))
    throw new Refusal(`${url.href} is ${oneLine(mime, 80)}. Only HTML, text, PDF and Office files can be read.`);
  await readPast(MAX_BYTES);
  const bytes = Buffer.concat(chunks, Math.min(size, MAX_BYTES));
  const head = bytes.toString('latin1', 0, 2048);
  const isHtml = mime ? mime.includes('html') : /^\s*<(!doctype html|html)/i.test(head);
  const charset =
    /charset="?([\w-]+)/.exec(contentType) ?? /<(?:meta[^>]+charset|\?xml[^>]+encoding)=["']?([\w-]+)/i.exec(head);
  return { url: url.href, text: decode(bytes, charset?.[1]), isHtml, truncated: size > MAX_BYTES };
}

function decode(bytes: Buffer, charset = 'utf-8'): string {
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    return bytes.toString();
  }
}
