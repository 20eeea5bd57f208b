// The head of a SKILL.md. It is meant to be YAML, but people write prose in it, such as "Use when: a guest comes".

const fieldsOf = (head: string): string[] => head.split(/\n(?=[\w"'-]+ *:)/);

/** The fields but the name and the description, as they are written. */
export function otherFields(head: string): string[] {
  return fieldsOf(head).filter((field) => field.trim() && !/^["']?(name|description)["']? *:/.test(field));
}

/** Many published skills have a name such as "Brew Tea", which the format does not allow. */
export function withPlainName(text: string): string {
  return text.replace(/^name:(.*)$/m, (line, written: string) => {
    const name = written
      .replace(/ #.*/, '')
      .toLowerCase()
      .match(/[\p{L}\d]+/gu)
      ?.join('-');
    return name && !/^\s*(["']?)[\p{Ll}\p{Lo}\d-]+\1\s*$/u.test(written) ? `name: ${name}` : line;
  });
}

/** Each field is read by itself, so that one which is not YAML, such as `argument-hint: [a] [b]`, spoils no other. */
export async function readFrontMatter(head: string): Promise<Record<string, unknown>> {
  const { parseDocument } = await import('yaml');
  const fields = fieldsOf(head).flatMap((field): [string, unknown][] => {
    const [, key, written = ''] = /^["']?([\w-]+)["']? *:(.*)$/s.exec(field) ?? [];
    if (!key) return [];
    const asYaml = (): unknown => {
      const document = parseDocument(`value: ${written}`);
      return document.errors.length > 0 ? undefined : document.toJS().value;
    };
    if (key === 'metadata') return [[key, asYaml()]];
    const prose = written.replace(/\n#.*/g, '').trim();
    // In a description, YAML would drop all from "#12" on, as a comment.
    const isProse = /^[*&!]/.test(prose) || (key === 'description' && !/^["'|>]/.test(prose));
    const value = isProse ? prose : asYaml();
    return [[key, typeof value === 'string' ? value : prose]];
  });
  return Object.fromEntries(fields);
}
