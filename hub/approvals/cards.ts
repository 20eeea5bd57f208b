// How a question is put to a person. An approval is written by code, from the stored call, with nothing left out.
import type { Outgoing } from '../channels/channel.ts';
import { oneLine } from '../runtime/text.ts';
import { destinationName, type GroupNames } from './grants.ts';
import type { Question, StoredCall } from './questions.ts';

/** Characters that hide or reorder text. U+FE0F is left alone: it only makes an emoji of the sign before it. */
const HIDDEN = /(?![\ufe0f\n\t])[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{Zl}\p{Zp}]/gu;
/** Starts every line of a value, so that none can pass for a line of the hub's. */
const MARGIN = '│ ';

export type Verdict = 'yes' | 'task' | 'reading' | 'always' | 'no';

interface Circumstances {
  /** On whose behalf the call would be made. */
  requester: string;
  groups: GroupNames;
  /** The open questions whose place it takes. */
  replaces?: number[];
  /** The schedule or hook that an `always` is for, where it is not for the whole group. */
  onlyIn?: string;
}

export function questionMessage(
  question: Question,
  { requester, groups, replaces = [], onlyIn = 'this group' }: Circumstances,
): Outgoing {
  const { id, text, call, choices = [] } = question;
  if (!call) {
    const list = choices.map((choice, index) => `${isNumbered(choices) ? `${index + 1}.` : '-'} ${choice}`).join('\n');
    return {
      text: [text, list].filter(Boolean).join('\n\n'),
      note: `Question #${id}. Your next message answers it.`,
      buttons: choices.length > 0 ? choices.map((label, index) => ({ label, data: `#${id} ${index + 1}` })) : undefined,
    };
  }
  const answers = verdictsFor(question);
  const replaced = replaces.map((each) => ` It replaces #${each}.`).join('');
  const paragraphs = [
    `Approval #${id}: ${summaryOf(call)}\nThis is ${call.tool}, for ${requester}.${replaced}`,
    labelled(call.args),
    call.details && visible(call.details),
    `Why I ask: ${text}`,
    question.lasting
      ? ['Answer with:', ...answers.map((answer) => `${answer} - ${meaningOf(answer, call, onlyIn, groups)}`)].join(
          '\n',
        )
      : 'Answer yes or no.',
  ];
  return {
    note: paragraphs.filter(Boolean).join('\n\n'),
    buttons: answers.map((answer) => ({
      label: answer.charAt(0).toUpperCase() + answer.slice(1),
      data: `#${id} ${answer}`,
    })),
  };
}

export function summaryOf({ summary, tool }: StoredCall): string {
  return visible(oneLine(summary ?? `Run ${tool}`, 300));
}

/** The answers that an approval takes. */
export function verdictsFor({ lasting, call }: Pick<Question, 'lasting' | 'call'>): Verdict[] {
  if (!lasting) return ['yes', 'no'];
  return call?.reading ? ['yes', 'task', 'reading', 'always', 'no'] : ['yes', 'task', 'always', 'no'];
}

export function meaningOf(
  answer: Verdict,
  { tool: called, effects = [], reading = [] }: StoredCall,
  onlyIn: string,
  groups: GroupNames,
): string {
  const places = [...new Set(effects.flatMap(({ destination }) => destination ?? []))].map((place) =>
    destinationName(called, place, groups),
  );
  const such = `such calls${places.length > 0 ? ` for ${visible(oneLine(places.join(', '), Infinity))}` : ''}`;
  const meanings = {
    yes: effects.some(({ kind }) => kind === 'connects') ? 'until this task ends' : 'this once',
    task: `${such} until this task ends`,
    reading: `from now on, the tools that this server marks as read-only: ${reading.map(({ tool }) => tool).join(', ')}`,
    always: `${such} from now on, in ${onlyIn}`,
    no: 'do not do it',
  };
  return meanings[answer];
}

/** Whether a number picks a choice by its position. Where a choice is a number, a number means itself. */
export function isNumbered(choices: string[]): boolean {
  return !choices.some((choice) => /^\d+$/.test(choice));
}

/** Every argument as a label and its text, with real line breaks. */
export function labelled(args: Record<string, unknown>): string {
  return Object.entries(args)
    .flatMap(([name, value]) => linesOf(labelOf(name), value))
    .join('\n');
}

function linesOf(label: string, value: unknown): string[] {
  const inner = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  if (inner.length > 0) {
    const nameOf = (key: string): string =>
      !Array.isArray(value) ? `${label}.${labelOf(key)}` : inner.length > 1 ? `${label} ${Number(key) + 1}` : label;
    return inner.flatMap(([key, each]) => linesOf(nameOf(key), each));
  }
  const text = typeof value === 'string' && value ? visible(value.replaceAll('\r\n', '\n')) : JSON.stringify(value);
  return [text?.includes('\n') ? `${label}:\n${MARGIN}${text.replaceAll('\n', `\n${MARGIN}`)}` : `${label}: ${text}`];
}

/** The model chooses the names of a third-party call's arguments too, so one that is no plain word is quoted. */
function labelOf(name: string): string {
  return /^[\w-]+$/.test(name) ? name : visible(JSON.stringify(name));
}

/** The text with characters that hide or reorder it spelt out. */
export function visible(text: string): string {
  return text.replace(HIDDEN, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

/** JSON in which characters that hide or reorder text are spelt out. */
export function visibleJson(value: unknown): string {
  return visible(JSON.stringify(value, undefined, 2));
}
