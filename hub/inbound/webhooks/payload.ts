// A delivery's body as text for a model. JSON stays as it was sent, so that no number loses a digit.
import { MIMEType } from 'node:util';
import { describeError } from '../../runtime/errors.ts';
import { HttpError } from '../../runtime/http.ts';

/** `curl -d` calls anything a form, and reading JSON or a sentence as one would change its `+`, `%` and `&`. */
const FORM = /^[\w%.[\]-]+=\S*$/;

export async function payloadText(body: Buffer, contentType = 'text/plain'): Promise<string> {
  try {
    const { essence, params } = new MIMEType(contentType);
    const text = new TextDecoder(params.get('charset') ?? 'utf-8').decode(body);
    const isForm =
      essence === 'application/x-www-form-urlencoded' ? FORM.test(text) : essence === 'multipart/form-data';
    if (!isForm) return text;
    const form = await new Response(body, { headers: { 'content-type': contentType } }).formData();
    const lines = [...form].map(async ([name, value]) => {
      if (typeof value === 'string') return `${name}: ${value}`;
      const isText = /^text\/|json$/.test(value.type);
      return `${name}: the file ${value.name}${isText ? `\n${await value.text()}` : `, of ${value.size} bytes, not shown`}`;
    });
    return (await Promise.all(lines)).join('\n');
  } catch (error) {
    throw new HttpError(415, `The body cannot be read as its Content-Type says (${describeError(error)}).`);
  }
}
