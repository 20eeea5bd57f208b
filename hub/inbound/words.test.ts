import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Question } from '../approvals/questions.ts';
import { matchAnswer, namedQuestion, verdictOf } from '../approvals/answer-matching.ts';
import { parseCommand } from './commands.ts';
import { hasTrigger, withoutCall } from './trigger.ts';

const SEEDED = { seed: 1, numRuns: 500 };
/** Each new trigger compiles a pattern over all of Unicode, which takes milliseconds. */
const FEW = { ...SEEDED, numRuns: 60 };
const anyText = fc.string({ unit: 'binary' });
const verdict = fc.mixedCase(fc.constantFrom('yes', 'always', 'no'));
const approval = (id: number) => ({ id, call: { tool: 't' } }) as Question;

test.for([
  ['Hey, ANDY!', '@Andy', true],
  ['@andy hi', 'Andy', true],
  ['candy and andyish', 'andy', false],
  ['привет, БОТ', 'бот', true],
  ['работа', 'бот', false],
  ['andyé', 'andy', false],
  ['请问小助手在吗', '小助手', true],
  ['c++? yes', 'c++', true],
  ['aXb', 'a.b', false],
] as const)('"%s" holds the trigger "%s": %s', ([text, trigger, held]) => expect(hasTrigger(text, trigger)).toBe(held));

test('any text can be a trigger, and is found between spaces', async () => {
  const trigger = fc.oneof(fc.string({ minLength: 1 }), fc.string({ unit: 'grapheme', minLength: 1 }));
  const property = fc.property(trigger, anyText, anyText, (word, before, after) => {
    expect(hasTrigger(`${before} ${word} ${after}`, word)).toBe(true);
  });
  await fc.assert(property, FEW);
});

test('a trigger counts in any case, never inside a word, and comes off the start of an answer', async () => {
  const written = fc.mixedCase(fc.stringMatching(/^[a-zäéб-я]{2,9}$/));
  const property = fc.property(written, fc.constantFrom('x', 'ж', '7', '_'), (word, letter) => {
    const trigger = word.toLowerCase();
    const texts = [`${word}!`, letter + word, word + letter];
    expect(texts.map((text) => hasTrigger(text, trigger))).toEqual([true, false, false]);
    expect(withoutCall({ text: `${word}, yes` }, `@${trigger}`)).toBe('yes');
    expect(withoutCall({ text: `@${word}${letter} yes` }, trigger)).toBe(`@${word}${letter} yes`);
  });
  await fc.assert(property, FEW);
});

test('a verdict is that word alone, in any case, and with any other word it is none', async () => {
  const ending = fc.constantFrom('', '.', '!!', ' ', ', please', ' thanks!');
  const property = fc.property(verdict, ending, fc.stringMatching(/^[a-z]{1,5}$/), (word, end, other) => {
    expect(verdictOf(word + end)).toBe(word.toLowerCase());
    for (const text of [`${other} ${word}`, `${word} ${other}`, word + other, `${word}?`])
      expect(matchAnswer({ text, byEmail: false }, [approval(1)])).toEqual({ kind: 'none' });
  });
  await fc.assert(property, SEEDED);
});

test('among several approvals, an answer decides the one that it names and no other', async () => {
  const ids = fc.uniqueArray(fc.integer({ min: 1 }), { minLength: 2 });
  const property = fc.property(verdict, ids, fc.nat(), fc.boolean(), (word, all, pick, byEmail) => {
    const open = all.map(approval);
    const id = all[pick % all.length];
    const decided = { kind: 'answer', id, answer: word.toLowerCase() };
    for (const text of [`${word} ${id}`, `${word} #${id}`, `#${id} ${word}`])
      expect(matchAnswer({ text, repliesTo: all[0], byEmail }, open)).toEqual(decided);
    expect(matchAnswer({ text: word, repliesTo: id, byEmail }, open)).toEqual(decided);
    expect(matchAnswer({ text: word, byEmail }, open).kind).toBe('which');
  });
  await fc.assert(property, SEEDED);
});

test("the answer after a question's number is kept whole", async () => {
  const property = fc.property(fc.nat(), anyText, (id, rest) => {
    expect(namedQuestion(`#${id} a${rest}`)).toEqual({ id, answer: `a${rest}`.trim() });
  });
  await fc.assert(property, SEEDED);
});

test('a command is a slash, a name and the rest of the text, and nothing else is one', async () => {
  const property = fc.property(fc.stringMatching(/^[a-zA-Z]{7,12}$/), anyText, (name, rest) => {
    expect(parseCommand(`/${name} ${rest}`)).toEqual({ name: name.toLowerCase(), argument: rest.trim() });
    expect([parseCommand(`x /${name}`), parseCommand(`/${name}/${rest}`)]).toEqual([undefined, undefined]);
  });
  await fc.assert(property, SEEDED);
});

test('an approval by email has to refer to its question', () => {
  const open = [approval(3)];
  expect(matchAnswer({ text: 'Yes', byEmail: true }, open).kind).toBe('which');
  expect(matchAnswer({ text: 'Yes', byEmail: true, repliesTo: 3 }, open)).toEqual({
    kind: 'answer',
    id: 3,
    answer: 'yes',
  });
  expect(matchAnswer({ text: 'Yes, but not that file', byEmail: true, repliesTo: 3 }, open).kind).toBe('none');
});
