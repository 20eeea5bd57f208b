// One page's bytes, with the address rule applied to every hop.
import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import type { LimitFunction } from 'p-limit';
import { siteOf, webAddress } from '../../hub/access/addresses.ts';
import { formatOf, HEAD_BYTES, refuseIfOversized } from '../../hub/documents/index.ts';
import { LIMITS } from '../../hub/documents/limits.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { VERSION } from '../../hub/runtime/package.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import type { AddressRule } from '../../hub/sandboxes/address-rule.ts';

const MAX_BYTES = 5 * 2 ** 20;
const MAX_REDIRECTS = 10;
const READABLE = /^$|^text\/|[/+](json|xml|yaml|javascript)$/;
const HEADERS = {
  'user-agent': `Mozilla/5.0 (compatible; Hubbub/${VERSION})`,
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

export interface DownloadOptions {
  rule: AddressRule;
  guest: boolean;
  /** The one site that may get the address. A redirect to another is not followed. */
  stayOn?: string;
  /** Runs the download of a document, which may be ten times a page's size, once there is room for it. */
  whenRoom: LimitFunction;
  signal: AbortSignal;
}

export async function download(start: URL, options: DownloadOptions): Promise<Download> {
  const { rule, guest, stayOn, whenRoom, signal } = options;
  let url = start;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const lookup = await unlessAborted(rule.admit(url, { guest }), signal);
    const get = url.protocol === 'https:' ? getHttps : getHttp;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get(url, { lookup, signal, headers: HEADERS, agent: false }, resolve).on('error', reject);
    });
    try {
      const { statusCode = 0, headers } = response;
      if (statusCode < 300) return await read(response, url, whenRoom);
      if (statusCode >= 400 || !headers.location)
        throw new Refusal(`${url.href} answered ${statusCode}. Check the address, or try another source.`);
      // Node reads a header as Latin-1, and browsers read this one as UTF-8.
      url = webAddress(Buffer.from(headers.location, 'latin1').toString(), url);
      if (stayOn && siteOf(url) !== stayOn)
        throw new Refusal(`${start.href} redirects to another site. To go on, open ${oneLine(url.href, 2000)}`);
    } finally {
      response.destroy();
    }
  }
  throw new Refusal(`${start.href} redirects more than ${MAX_REDIRECTS} times. It may need cookies: try the browser.`);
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

function unpacked(response: IncomingMessage): Readable {
  const encoding = response.headers['content-encoding']?.toLowerCase() ?? '';
  if (!['gzip', 'deflate', 'br'].includes(encoding)) return response;
  const unpack: Transform = encoding === 'br' ? createBrotliDecompress() : createUnzip();
  // A failure reaches whoever reads the last stream.
  return pipeline(response, unpack, () => {});
}

function decode(bytes: Buffer, charset = 'utf-8'): string {
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    return bytes.toString();
  }
}
