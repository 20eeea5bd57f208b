import { expect, test } from 'vitest';
import { holding } from './telltale.ts';

test.for([
  ['zurich', 'Lives in Zürich'],
  ['Zürich', 'Lives in Zurich'],
  ['Hauptstraße', 'Wohnt in der Hauptstraße'],
  ['keys', 'The KEY is under the mat'],
  ['Андрей', 'Его зовут Андрей'],
  ['東京', '東京に住んでいる'],
])('the pattern for "%s" finds the line that goes, and no other', ([words = '', line = '']) => {
  const { isIn, pattern } = holding(words);
  expect([line, 'The car is blue'].map((each) => [isIn(each), new RegExp(pattern, 'iu').test(each)])).toEqual([
    [true, true],
    [false, false],
  ]);
});
