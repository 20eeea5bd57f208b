// `hubbub import resume`: starts the imported schedules that ran in their old home. Each is started once.
import { loadCommandSettings } from '../../hub/config/settings.ts';
import { textOf } from '../../hub/gateway/upstream.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { nextRun } from '../../hub/schedules/recurrence.ts';
import { Schedules, type Schedule } from '../../hub/schedules/schedules.ts';
import { lockFolder } from '../../hub/store/open.ts';
import { confirmation } from '../../servers/tasks/view.ts';
import { withHub } from '../hub-client.ts';
import { print } from '../output.ts';
import { Ledger } from './ledger.ts';
import { existingStore } from './move.ts';

const NONE = 'No imported schedule waits to be resumed.';
const RUNNING = 'A hub is running.';

export async function resume(): Promise<void> {
  const settings = loadCommandSettings();
  using opened = new DisposableStack();
  const store = existingStore(settings.hub.dataDir, opened);
  if (!store) return print(NONE);
  const [ledger, schedules] = [new Ledger(store), new Schedules(store)];
  const waiting = ledger
    .toResume()
    .flatMap((id) => schedules.get(id) ?? [])
    .filter(({ state }) => state === 'paused');
  if (waiting.length === 0) return print(NONE);

  try {
    opened.defer(lockFolder(settings.hub.dataDir, RUNNING));
  } catch (error) {
    if (!(error instanceof Refusal && error.message === RUNNING)) throw error;
    // Its scheduler has to hear of the change.
    return await withHub(async (hub) => {
      for (const { id } of waiting) {
        const result = await hub.call('tasks_resume', { id });
        if (!result.isError) ledger.resumed(id);
        print(textOf(result));
      }
    }, settings);
  }
  const nowMs = Date.now();
  const resumeStopped = (schedule: Schedule): Schedule => {
    const nextRunAt = nextRun(schedule, nowMs, nowMs);
    ledger.resumed(schedule.id);
    return nextRunAt === undefined ? schedule : schedules.update(schedule, { state: 'active', nextRunAt });
  };
  for (const schedule of store.transaction(() => waiting.map(resumeStopped))) {
    const passed = `The time of schedule ${schedule.id} has passed, so it stays paused.`;
    print(schedule.state === 'active' ? (await confirmation(schedule, nowMs)).text : passed);
  }
}
