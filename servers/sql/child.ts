// The process in which a statement runs, so that neither an endless one nor a huge row touches the hub.
import { answerParent } from '../../hub/runtime/isolated-child.ts';
import { jobSchema, perform } from './job.ts';

await answerParent((input) =>
  perform(jobSchema.parse(input), (connection) => {
    // SQLite never yields to a handler, and needs none: its statement ends with the process.
    if (connection.cancel) process.once('SIGTERM', () => void connection.cancel?.().finally(() => process.exit(1)));
  }),
);
