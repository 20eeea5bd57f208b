// WebDAV's answer about several resources.
import { XMLParser } from 'fast-xml-parser';
import { z } from 'zod';
import { Refusal } from '../../hub/runtime/errors.ts';

/** An element without content is read as an empty text. */
const element = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).optional().catch(undefined);
const text = z.union([z.string(), z.object({ '#text': z.string() }).transform((node) => node['#text'])]);
const links = element({ href: z.array(text) });
const names = z.record(z.string(), z.unknown()).catch({}).transform(Object.keys);

const properties = z.object({
  displayname: text.optional().catch(undefined),
  resourcetype: names.optional(),
  'current-user-principal': links,
  'calendar-home-set': links,
  'calendar-user-address-set': links,
  'schedule-outbox-URL': links,
  'supported-calendar-component-set': element({ comp: z.array(z.object({ '@_name': z.string() })) }),
  'current-user-privilege-set': element({ privilege: z.array(names) }),
  'calendar-data': text.optional().catch(undefined),
});
const response = z.object({
  href: z.array(text),
  propstat: z.array(z.object({ status: text, prop: properties.catch({}) })).default([]),
});
const multistatus = z.object({
  multistatus: z.union([
    z.string().transform(() => ({ response: [] })),
    z.object({ response: z.array(response).default([]) }),
  ]),
});

export type Resource = z.infer<typeof properties> & { href: string };

export function parseMultistatus(body: Uint8Array): Resource[] {
  const parser = new XMLParser({
    removeNSPrefix: true,
    ignoreAttributes: (name) => name !== 'name',
    parseTagValue: false,
    // Without it, a character written by its number stays so.
    htmlEntities: true,
    isArray: (name) => ['response', 'propstat', 'href', 'comp', 'privilege'].includes(name),
  });
  try {
    return multistatus.parse(parser.parse(new TextDecoder().decode(body))).multistatus.response.map((each) => {
      const found = each.propstat.filter(({ status }) => / 200\b/.test(status)).map(({ prop }) => prop);
      return found.reduce<Resource>((all, prop) => ({ ...all, ...prop }), { href: each.href[0] ?? '' });
    });
  } catch {
    throw new Refusal("Its server's answer is not CalDAV. Check its address.");
  }
}
