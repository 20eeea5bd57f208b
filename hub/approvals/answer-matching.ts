// Whether a message answers an open question, and which. Pure.
import { isNumbered } from './cards.ts';
import type { Question } from './questions.ts';

export interface Utterance {
  text: string;
  /** The question whose message it replies or reacts to. */
  repliesTo?: number;
  /** Whose message it replies to, if it is a reply. */
  follows?: 'hub' | 'person';
  /** Old mail can be sent on to the hub, so an approval by email has to refer to its question. */
  byEmail: boolean;
}

export type Match =
  | { kind: 'answer'; id: number; answer: string }
  /** It is an answer, but does not say to which of these. */
  | { kind: 'which'; among: Question[] }
  | { kind: 'none' };

const NONE: Match = { kind: 'none' };

/** The verdict, if the text is that word and nothing else. `/task` is none, since it is one letter from a command. */
export function verdictOf(text: string): string | undefined {
  return /^[\s*_]*(?:\/(?!task))?(yes|task|reading|always|no)(?:,? (?:please|thanks|thank you))?[\s.!*_]*$/i
    .exec(text)?.[1]
    ?.toLowerCase();
}

/** `open` are the questions that this sender may answer here. */
export function matchAnswer({ text, repliesTo, follows, byEmail }: Utterance, open: Question[]): Match {
  const named = namedQuestion(text);
  const id = named?.id ?? repliesTo;
  const answer = named?.answer ?? text.trim();
  const verdict = verdictOf(answer);
  if (id !== undefined) {
    const question = open.find((each) => each.id === id);
    if (question && !question.call) return { kind: 'answer', id, answer };
    // A verdict on a question that is closed, or somebody else's, is still no message for the agent.
    return verdict ? { kind: 'answer', id, answer: verdict } : NONE;
  }
  if (follows === 'person') return NONE;
  const [only, ...others] = verdict ? open : open.filter(({ call }) => !call);
  if (!only) return NONE;
  if (others.length > 0) return verdict || isChoice(answer, open) ? { kind: 'which', among: open } : NONE;
  // A yes to something else that the hub said may or may not mean the approval.
  if (only.call && (byEmail || follows)) return { kind: 'which', among: open };
  return { kind: 'answer', id: only.id, answer: only.call && verdict ? verdict : answer };
}

/** Reads `#12 blue`, `yes 12` and `yes #12`. */
export function namedQuestion(text: string): { id: number; answer: string } | undefined {
  const { id, answer } =
    (
      /^#(?<id>\d{1,12})[\s:,]+(?<answer>.+)$/s.exec(text.trim()) ??
      /^\/?(?<answer>yes|always|reading|no|task(?=[\s,]+#))[\s,]+#?(?<id>\d{1,12})[.!]?$/i.exec(text.trim())
    )?.groups ?? {};
  return id && answer ? { id: Number(id), answer } : undefined;
}

/** The choice that an answer picks by its number, or else the answer itself. */
export function chosen({ choices = [] }: Question, answer: string): string {
  return isNumbered(choices) && /^\d+$/.test(answer) ? (choices[Number(answer) - 1] ?? answer) : answer;
}

function isChoice(answer: string, open: Question[]): boolean {
  return open.some((question) =>
    question.choices?.some((choice) => choice.toLowerCase() === chosen(question, answer).toLowerCase()),
  );
}
