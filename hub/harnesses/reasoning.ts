/** A model's text without the reasoning that some models write into it. It also serves for an unfinished text. */
export function withoutReasoning(text: string): string {
  // Code is matched first and kept, since an answer may well be about these tags.
  const kept = text.replace(/(```[^]*?```|`[^`\n]*`)|<(think|thinking|reasoning)>[^]*?(?:<\/\2>|$)/gi, '$1');
  // Some servers put the opening tag into the prompt, so that only the closing one is seen.
  return kept.replace(/^[^]*?(?<!`)<\/think>(?=\s*\n|$)/i, (before) => (before.includes('```') ? before : '')).trim();
}
