import type { BuiltinServer } from '../../hub/gateway/builtin.ts';
import { backgroundTools } from './background.ts';
import { jobTools, type JobDeps } from './jobs.ts';
import { scheduleTools, type ScheduleDeps } from './schedules.ts';

export function tasksServer(deps: ScheduleDeps & JobDeps): BuiltinServer {
  return { name: 'tasks', tools: [...scheduleTools(deps), ...backgroundTools(deps), ...jobTools(deps)] };
}
