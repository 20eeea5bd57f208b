// What a pod's status means for the hub, in words for a chat.
import { z } from 'zod';
import { PROBE_FOUND_OPEN } from '../../../agent/contract.ts';
import { oneLine } from '../../runtime/text.ts';

const told = z.object({ reason: z.string().default(''), message: z.string().default('') });
const containers = z
  .array(
    z.object({
      state: z.object({
        waiting: told.optional(),
        running: z.object({}).optional(),
        terminated: told.extend({ exitCode: z.number() }).optional(),
      }),
    }),
  )
  .default([]);

export const podSchema = z.object({
  metadata: z.object({ deletionTimestamp: z.string().optional() }),
  status: told.extend({
    phase: z.string(),
    conditions: z.array(told.extend({ type: z.string(), status: z.string() })).default([]),
    initContainerStatuses: containers,
    containerStatuses: containers,
  }),
});
/** `undefined` is a pod that is gone. */
export type Pod = z.infer<typeof podSchema> | undefined;

export type Progress =
  | { kind: 'running' | 'starting' }
  | { kind: 'unschedulable' | 'unpullable' | 'open-network' | 'failed' | 'lost'; cause: string };

const UNPULLABLE = /^(ErrImage|ImagePullBackOff|InvalidImageName|RegistryUnavailable|SignatureValidationFailed)/;
const brief = (text: string): string => oneLine(text, 300).replace(/\.$/, '');

export function progressOf(pod: Pod): Progress {
  const loss = lossOf(pod);
  if (loss || !pod) return { kind: 'lost', cause: loss ?? '' };
  const { conditions, initContainerStatuses, containerStatuses } = pod.status;
  const scheduling = conditions.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (scheduling)
    return {
      kind: 'unschedulable',
      cause: brief(scheduling.message.replace(/ (no new claims|preemption:|not found$).*/, '')),
    };
  for (const { state } of [...initContainerStatuses, ...containerStatuses]) {
    const { waiting, terminated } = state;
    if (waiting && UNPULLABLE.test(waiting.reason)) return { kind: 'unpullable', cause: brief(waiting.message) };
    if (terminated?.exitCode === PROBE_FOUND_OPEN) return { kind: 'open-network', cause: brief(terminated.message) };
    if (terminated && terminated.exitCode !== 0)
      return { kind: 'failed', cause: brief(terminated.message) || `exit code ${terminated.exitCode}` };
  }
  if (hasEnded(pod)) return { kind: 'failed', cause: brief(pod.status.message) || 'it ended at once' };
  return { kind: containerStatuses[0]?.state.running ? 'running' : 'starting' };
}

/** What the cluster or a person did to the pod, to follow "ended with". */
export function lossOf(pod: Pod): string | undefined {
  const disruption = pod?.status.conditions.find(
    ({ type, status }) => type === 'DisruptionTarget' && status === 'True',
  );
  const eviction = pod?.status.reason === 'Evicted' ? pod.status : disruption;
  if (eviction) return `the eviction of its pod (${brief(eviction.message)})`;
  return !pod || pod.metadata.deletionTimestamp ? 'the deletion of its pod' : undefined;
}

export function hasEnded(pod: Pod): boolean {
  return (
    !pod || ['Failed', 'Succeeded'].includes(pod.status.phase) || !!pod.status.containerStatuses[0]?.state.terminated
  );
}

export function ranOutOfMemory(pod: Pod): boolean {
  return pod?.status.containerStatuses[0]?.state.terminated?.reason === 'OOMKilled';
}
