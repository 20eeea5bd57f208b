// A module for `runIsolated` that misbehaves as it is told to.
import { writeFileSync } from 'node:fs';
import { Refusal } from '../../hub/runtime/errors.ts';
import { answerParent } from '../../hub/runtime/isolated-child.ts';

await answerParent((input) => {
  const { act, value } = input as { act: string; value: any };
  console.log('What a library prints is no part of the answer.');
  if (act === 'refuse') throw new Refusal(value);
  if (act === 'spin') for (writeFileSync(value, String(process.pid)); ;);
  if (act === 'hoard') return Array.from({ length: 100 }, () => Buffer.alloc(2 ** 23, 1)).length;
  return value;
});
