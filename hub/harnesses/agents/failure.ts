import type { Model } from '../../models/models.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { Refusal } from '../../runtime/errors.ts';
import { oneLine } from '../../runtime/text.ts';
import type { RunningAgent } from '../../sandboxes/sandbox.ts';

/** How long the sandbox gets to say why the agent ended. */
const CAUSE_MS = 3000;

/** The sandbox usually knows a better cause than `seen`, a moment later. */
export function causeOfEnd({ exited }: RunningAgent, seen: string, signal: AbortSignal): Promise<string> {
  return unlessAborted(exited, AbortSignal.any([AbortSignal.timeout(CAUSE_MS), signal])).catch(() => seen);
}

export function modelFailed({ name }: Model, reason: string): Refusal {
  return new Refusal(`The model ${name} could not answer (${oneLine(reason, 300)}). If it happens again, send /new.`);
}
