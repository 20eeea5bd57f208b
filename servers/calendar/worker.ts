// Runs one job in a process of its own, so that no file or rule can stall the hub. It is given no credential.
import { z } from 'zod';
import { Refusal } from '../../hub/runtime/errors.ts';
import { answerParent } from '../../hub/runtime/isolated-child.ts';
import { JOBS } from './jobs.ts';

const job = z.object({
  name: z.enum(['read', 'createEvent', 'updateEvent', 'deleteEvent', 'answerEvent']),
  args: z.array(z.unknown()),
});

await answerParent((input) => {
  const { name, args } = job.parse(input);
  try {
    return Reflect.apply(JOBS[name], undefined, args);
  } catch (error) {
    // A parser's own message would quote a stranger's text.
    throw error instanceof Refusal ? error : new Refusal('It holds data that cannot be read. Use a calendar app.');
  }
});
