import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Server } from '../server.ts';
import { Archive, type ArchiveDeps } from './archive.ts';
import type { OpenVikingRecall, OpenVikingDeps } from './openviking-recall.ts';
import { Records, type RecordDeps } from './forgetting-records.ts';
import { forgettingTools } from './forgetting-tools.ts';
import { Forgetting, type ForgettingDeps } from './forgetting.ts';
import { Learner } from './learner.ts';
import type { LearningDeps } from './learning.ts';
import type { LessonDeps } from './lessons.ts';
import { Notes } from './notes.ts';
import { pinned, type PinnedDeps } from './pinned.ts';
import { matching } from './recall.ts';
import { searchTools } from './search-tools.ts';
import { SearchIndex, type IndexDeps } from './search-index.ts';
import { changingTools, noteResources, readingTools, type ToolDeps } from './tools.ts';
import { Trash } from './trash.ts';

type MemoryDeps = Omit<
  ToolDeps &
    ArchiveDeps &
    LessonDeps &
    LearningDeps &
    OpenVikingDeps &
    PinnedDeps &
    ForgettingDeps &
    RecordDeps &
    Pick<IndexDeps, 'usage'>,
  'notes' | 'index' | 'records' | 'forgetElsewhere'
>;

export function memoryServer(hub: MemoryDeps): Server {
  const { settings, usage, clock, log } = hub;
  const { dataDir } = settings.hub;
  const notes = new Notes(join(dataDir, 'memory'));
  const trash = new Trash(join(dataDir, 'memory'), notes);
  const index = new SearchIndex({ dataDir, usage, clock, log, embedding: settings.memory.embedding });
  const deps = { ...hub, notes, index };
  const archive = new Archive(deps);
  const closing = new AbortController();
  const learner = new Learner(deps, closing.signal);
  let reflecting = Promise.resolve();
  let viking: OpenVikingRecall | undefined;
  let loading: Promise<OpenVikingRecall> | undefined;

  const records = new Records(hub);
  const forgetting = new Forgetting({
    ...deps,
    records,
    forgetElsewhere: async (...what) => (await loading)?.forget(...what),
  });

  /** A failure here must not undo the end of a task. */
  function finish(taskId: number | undefined): boolean {
    try {
      return records.finish(taskId);
    } catch (error) {
      log.error('system', `Task ${taskId} may still hold what was forgotten: ${describeError(error)}`);
      return true;
    }
  }

  function start(): void {
    const { learn, reflect, openViking } = settings.memory;
    notes.on('changed', (file) => index.changed(file));
    if (existsSync(join(dataDir, 'memory'))) index.changed('');
    archive.on('saved', (saved) => {
      if (learn) learner.catchUp();
      if (!reflect) return;
      reflecting = reflecting
        .then(async () => (await import('./lessons.ts')).reflect(deps, saved, closing.signal))
        .catch((error: unknown) => log.warn('llm', `No lessons were drawn: ${describeError(error)}`));
    });
    hub.tasks.on('ended', (task) => finish(task.id) || viking?.store(task));
    hub.questions.on('closed', ({ taskId }) => finish(taskId));
    archive.start();
    if (learn) learner.catchUp();
    if (!openViking) return;
    loading = import('./openviking-recall.ts').then(
      (module) => (viking = new module.OpenVikingRecall(hub, openViking)),
    );
  }

  return {
    name: 'memory',
    context: [
      (turn) => pinned(deps, turn),
      (turn, _, request) => matching(deps, turn, request),
      async (turn, _, request) => (await loading)?.recall(turn, request) ?? {},
    ],
    start,
    tools: [
      ...changingTools(deps),
      ...forgettingTools(deps, forgetting, trash),
      ...readingTools(deps),
      ...searchTools(deps),
    ],
    adminTools: async () => (await import('./admin-tools.ts')).noteAdminTools(deps, trash),
    resources: noteResources(deps),
    health() {
      const detail = [index.problem, viking?.problem].filter(Boolean).join(' ');
      return detail
        ? { name: 'memory', state: 'degraded', detail: settings.secrets.hide(detail) }
        : { name: 'memory', state: 'ok' };
    },
    async close() {
      closing.abort();
      archive.stop();
      await (await loading)?.close();
      await Promise.all([reflecting, learner.close()]);
      await index.close();
    },
  };
}
