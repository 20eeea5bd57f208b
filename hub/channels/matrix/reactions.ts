// Matrix has no buttons, so a reaction stands for an answer.
import type { Outgoing } from '../channel.ts';

/** The first of each is the one that a card names. */
const REACTIONS = new Map([
  ['yes', ['👍', '✅', '✔']],
  ['task', ['⏳', '⌛']],
  ['reading', ['📖']],
  ['always', ['♾']],
  ['no', ['👎', '❌']],
]);

/** The hub's own reaction to a question that takes no more answers. */
export const CLOSED = '🔒';

export function answerOf(reaction: string): string | undefined {
  const bare = reaction.replace(/\ufe0f|\p{Emoji_Modifier}/gu, '');
  return REACTIONS.entries().find(([, emoji]) => emoji.includes(bare))?.[0];
}

/** The line that names the reactions for these buttons, if they have any. */
export function reactionsFor(buttons: Outgoing['buttons'] = []): string | undefined {
  const offered = buttons.flatMap(({ data }) => {
    const answer = data.split(' ').at(-1) ?? '';
    const [emoji] = REACTIONS.get(answer) ?? [];
    return emoji ? `${emoji} ${answer}` : [];
  });
  return offered.length > 0 ? `Or react: ${offered.join(', ')}` : undefined;
}
