// The head of a SKILL.md. It is meant to be YAML, but people write prose in it, such as "Use when: a guest comes".

/** Each field is read by itself, so that one which is not YAML, such as `argument-hint: [a] [b]`, spoils no other. */
export async function readFrontMatter(head: string): Promise<Record<string, unknown>> {
  const { parseDocument } = await import('yaml');
  const fields = head.split(/\n(?=[\w"'-]+ *:)/).flatMap((field): [string, unknown][] => {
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
