// A new version that is at hand, and the way to it and back.
import { Lexer } from 'marked';

export interface Release {
  from: string;
  to: string;
  /** The text of CHANGELOG.md in each. */
  changelogs: { from: string; to: string };
  /** Does what can be done while the old hub runs. */
  prepare?(signal: AbortSignal): Promise<void>;
  /** Puts the new code in place. */
  apply(): Promise<void>;
  /** Puts the old code and its dependencies back, however far `apply` got. */
  revert(): Promise<void>;
  /** Removes what was kept for the way there and back. */
  discard(): void;
}

/** What stands under an "Upgrading" heading in the new changelog and did not in the old, with the subheadings above it. */
export function upgradeSteps({ from, to }: Release['changelogs']): string[] {
  const known = new Set(stepsIn(from).map(({ text }) => text));
  const fresh = stepsIn(to).filter(({ text }) => !known.has(text));
  return [...Map.groupBy(fresh, ({ subheading }) => subheading)].map(([subheading, steps]) =>
    [...(subheading ? [`${subheading}:`] : []), ...steps.map(({ text }) => text)].join('\n'),
  );
}

function stepsIn(changelog: string): { subheading: string; text: string }[] {
  let upgradingDepth = Infinity;
  let subheading = '';
  return Lexer.lex(changelog).flatMap((token) => {
    if (token.type === 'heading') {
      subheading = token.depth > upgradingDepth ? token.text : '';
      if (!subheading) upgradingDepth = token.text === 'Upgrading' ? token.depth : Infinity;
    }
    if (upgradingDepth === Infinity || ['heading', 'space'].includes(token.type)) return [];
    const parts: { raw: string }[] = token.type === 'list' ? token.items : [token];
    return parts.map(({ raw }) => ({ subheading, text: raw.trim() }));
  });
}
