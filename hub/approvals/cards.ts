// How a question is put to a person. An approval is written by code, from the stored call, with nothing left out.
import type { Outgoing } from '../channels/channel.ts';
import type { Question } from './questions.ts';

/** U+FE0F is left alone: it only makes an emoji of the sign before it. */
const HIDDEN = /(?!\ufe0f)[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]/gu;

/** `requester` says on whose behalf the call would be made. */
export function questionMessage({ id, text, call, choices = [], lasting }: Question, requester: string): Outgoing {
  if (!call) {
    const list = choices.map((choice, index) => `${isNumbered(choices) ? `${index + 1}.` : '-'} ${choice}`).join('\n');
    return {
      text: [text, list].filter(Boolean).join('\n\n'),
      note: `Question #${id}. Your next message answers it.`,
      buttons: choices.length > 0 ? choices.map((label, index) => ({ label, data: `#${id} ${index + 1}` })) : undefined,
    };
  }
  const answers = lasting ? ['yes', 'always', 'no'] : ['yes', 'no'];
  const how = lasting ? 'Answer yes, always (for this tool in this group) or no.' : 'Answer yes or no.';
  return {
    note: [`Approval #${id}: may I run ${call.tool} for ${requester}?`, visibleJson(call.args), `${text} ${how}`].join(
      '\n\n',
    ),
    buttons: answers.map((answer) => ({
      label: answer.charAt(0).toUpperCase() + answer.slice(1),
      data: `#${id} ${answer}`,
    })),
  };
}

/** Whether a number picks a choice by its position. Where a choice is a number, a number means itself. */
export function isNumbered(choices: string[]): boolean {
  return !choices.some((choice) => /^\d+$/.test(choice));
}

/** JSON in which characters that hide or reorder text are spelt out. */
export function visibleJson(value: unknown): string {
  const spell = (char: string): string => `\\u{${char.codePointAt(0)?.toString(16)}}`;
  return JSON.stringify(value, undefined, 2).replace(HIDDEN, spell);
}
