// A Word, Excel or PowerPoint file is a zip of XML parts, which name each other through relationships.
import { posix } from 'node:path';
import { unzipSync } from 'fflate';
import { Refusal } from '../runtime/errors.ts';
import { LIMITS, SPLIT_IT } from './limits.ts';
import { findAll, parseXml, type Streamed, type XmlElement } from './xml.ts';

const KINDS = { wordprocessingml: 'word', spreadsheetml: 'excel', presentationml: 'powerpoint' } as const;

export interface Relationship {
  /** The last word of its type, such as `footnotes`. */
  type: string;
  /** A part's path, or a link's address. */
  target: string;
}

export class OfficePackage {
  readonly kind: (typeof KINDS)[keyof typeof KINDS];
  /** The path of the document, workbook or presentation. */
  readonly main: string;
  readonly #parts = new Map<string, Uint8Array>();
  readonly #relationships = new Map<string, Map<string | undefined, Relationship>>();

  constructor(bytes: Uint8Array) {
    const isXml = ({ name }: { name: string }): boolean => /\.(xml|rels)$/i.test(name);
    let unpackedBytes = 0;
    // The sizes come first, from the zip's directory. No part is unpacked beyond the size that it states.
    unzipSync(bytes, {
      filter(entry) {
        if (isXml(entry)) unpackedBytes += entry.originalSize;
        return false;
      },
    });
    if (unpackedBytes > LIMITS.unpackedMb * 2 ** 20)
      throw new Refusal(`unpacks to over ${LIMITS.unpackedMb} MB, as a zip bomb would. ${SPLIT_IT}`);
    for (const [path, part] of Object.entries(unzipSync(bytes, { filter: isXml }))) this.#parts.set(keyOf(path), part);

    this.main = this.related('', 'officeDocument')[0] ?? '';
    const start = new TextDecoder().decode(this.#parts.get(keyOf(this.main))?.subarray(0, 16_384));
    const kind = Object.entries(KINDS).find(([namespace]) => start.includes(`/${namespace}/`))?.[1];
    if (!kind) throw this.#whyNot();
    this.kind = kind;
  }

  #whyNot(): Error {
    if (this.main.endsWith('.bin') || this.#parts.has('meta-inf/manifest.xml'))
      return new Refusal(
        'is in a format that cannot be read, such as .odt, .ods or .xlsb. Save it as .docx, .xlsx, .pptx or PDF.',
      );
    return this.main
      ? new Error('The main part is of no known kind.')
      : new Refusal('is a zip archive, and no Word, Excel or PowerPoint file. Unpack it, or export it as PDF.');
  }

  /** Without a path, an empty element. */
  xml(path: string | undefined, streamed?: Streamed): XmlElement {
    const part = path === undefined ? undefined : this.#parts.get(keyOf(path));
    if (path !== undefined && !part) throw new Error(`The part ${path} is missing.`);
    return parseXml(part, streamed);
  }

  /** What the part at `path` refers to, by id. */
  relationships(path: string): Map<string | undefined, Relationship> {
    const known = this.#relationships.get(path);
    if (known) return known;
    const { dir, base } = posix.parse(path);
    const list = parseXml(this.#parts.get(keyOf(`${dir}/_rels/${base}.rels`)));
    const found = new Map<string | undefined, Relationship>();
    for (const { attributes } of findAll(list, 'Relationship')) {
      const { Id, Type = '', Target = '', TargetMode } = attributes;
      const target = TargetMode === 'External' ? Target : posix.resolve('/', dir, Target);
      found.set(Id, { type: posix.basename(Type), target });
    }
    this.#relationships.set(path, found);
    return found;
  }

  related(path: string, wanted: string): string[] {
    return [...this.relationships(path).values()].flatMap(({ type, target }) => (type === wanted ? target : []));
  }

  target(path: string, id: string | undefined): string | undefined {
    return this.relationships(path).get(id)?.target;
  }
}

function keyOf(path: string): string {
  return path.replaceAll('\\', '/').replace(/^\/+/, '').toLowerCase();
}
