// A delivery's body as text for a model. JSON stays as it was sent, so that no number loses a digit.
import { isUtf8 } from 'node:buffer';
import { MIMEType } from 'node:util';
import { decodeText } from '../../config/env-file.ts';
import { describeError } from '../../runtime/errors.ts';
import { HttpError } from '../../runtime/http.ts';

/** `curl -d` calls anything a form, and reading JSON or a sentence as one would change its `+`, `%` and `&`. */
const FORM = /^[\w%.[\]-]+=\S*$/;

export async function payloadText(body: Buffer, contentType = 'text/plain'): Promise<string> {
  const text = await read(body, contentType).catch((error: unknown) => {
    throw new HttpError(415, `The body cannot be read as its Content-Type says (${describeError(error)}).`);
  });
  if (text === undefined) throw new HttpError(415, 'The body is a binary file. Send JSON, a form or text.');
  return text;
}

async function read(body: Buffer, contentType: string): Promise<string | undefined> {
  const { essence, params } = new MIMEType(contentType);
  if (essence === 'multipart/form-data') return formText(body, contentType);
  const text = textOf(body, params.get('charset'));
  if (essence !== 'application/x-www-form-urlencoded' || !FORM.test(text ?? '')) return text;
  const fields = await formText(body, contentType);
  // Escapes that are not UTF-8 would be lost.
  return fields.includes('\ufffd') ? text : fields;
}

/** A file is judged by its content, since curl calls a log `application/octet-stream`. */
async function formText(body: Buffer, contentType: string): Promise<string> {
  const form = await new Response(body, { headers: { 'content-type': contentType } }).formData();
  const lines = [...form].map(async ([name, value]) => {
    if (typeof value === 'string') return `${name}: ${value}`;
    const text = textOf(await value.bytes());
    return `${name}: the file ${value.name}${text === undefined ? `, of ${value.size} bytes, not shown` : `\n${text}`}`;
  });
  return (await Promise.all(lines)).join('\n');
}

/** `undefined` for what is no text. */
function textOf(bytes: Uint8Array, charset?: string | null): string | undefined {
  const text = charset ? new TextDecoder(charset).decode(bytes) : decodeText(bytes);
  return text.includes('\0') && !isUtf8(bytes) ? undefined : text;
}
