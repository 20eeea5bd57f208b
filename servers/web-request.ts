// One GET, with the address rule applied to every hop.
import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { siteOf, webAddress } from '../hub/access/addresses.ts';
import { unlessAborted } from '../hub/runtime/abort.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { VERSION } from '../hub/runtime/package.ts';
import { oneLine } from '../hub/runtime/text.ts';
import type { AddressRule } from '../hub/sandboxes/address-rule.ts';

const MAX_REDIRECTS = 10;
const USER_AGENT = `Mozilla/5.0 (compatible; Hubbub/${VERSION})`;

export interface RequestOptions {
  rule: AddressRule;
  guest: boolean;
  /** The one site that may get the address. A redirect to another is not followed. */
  stayOn?: string;
  headers?: Record<string, string>;
  signal: AbortSignal;
}

/** `read` gets the answer, and the address at which the redirects ended. */
export async function request<T>(
  start: URL,
  { rule, guest, stayOn, headers, signal }: RequestOptions,
  read: (response: IncomingMessage, url: URL) => Promise<T>,
): Promise<T> {
  let url = start;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const lookup = await unlessAborted(rule.admit(url, { guest }), signal);
    const get = url.protocol === 'https:' ? getHttps : getHttp;
    const options = { lookup, signal, headers: { 'user-agent': USER_AGENT, ...headers }, agent: false };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get(url, options, resolve).on('error', reject);
    });
    try {
      const { statusCode = 0 } = response;
      const { location } = response.headers;
      if (statusCode < 300) return await read(response, url);
      if (statusCode >= 400 || !location)
        throw new Refusal(`${url.href} answered ${statusCode}. Check the address, or try another source.`);
      // Node reads a header as Latin-1, and browsers read this one as UTF-8.
      url = webAddress(Buffer.from(location, 'latin1').toString(), url);
      if (stayOn && siteOf(url) !== stayOn)
        throw new Refusal(`${start.href} redirects to another site. To go on, open ${oneLine(url.href, 2000)}`);
    } finally {
      response.destroy();
    }
  }
  throw new Refusal(`${start.href} redirects more than ${MAX_REDIRECTS} times. It may need cookies: try the browser.`);
}

export function unpacked(response: IncomingMessage): Readable {
  const encoding = response.headers['content-encoding']?.toLowerCase() ?? '';
  if (!['gzip', 'deflate', 'br'].includes(encoding)) return response;
  const unpack: Transform = encoding === 'br' ? createBrotliDecompress() : createUnzip();
  // A failure reaches whoever reads the last stream.
  return pipeline(response, unpack, () => {});
}
