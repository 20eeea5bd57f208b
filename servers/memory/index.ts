import { join } from 'node:path';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Server } from '../server.ts';
import { Archive, type ArchiveDeps } from './archive.ts';
import type { ByMeaning, MeaningDeps } from './by-meaning.ts';
import type { LessonDeps } from './lessons.ts';
import { Notes } from './notes.ts';
import { pinned, type PinnedDeps } from './pinned.ts';
import { matching } from './recall.ts';
import { SearchIndex } from './search-index.ts';
import { changingTools, noteResources, readingTools, type ToolDeps } from './tools.ts';

type MemoryDeps = Omit<ToolDeps & ArchiveDeps & LessonDeps & MeaningDeps & PinnedDeps, 'notes' | 'index'>;

export function memoryServer(hub: MemoryDeps): Server {
  const { settings, clock, log } = hub;
  const { dataDir } = settings.hub;
  const notes = new Notes(join(dataDir, 'memory'));
  const index = new SearchIndex({ dataDir, clock, log });
  const deps = { ...hub, notes, index };
  const archive = new Archive(deps);
  const closing = new AbortController();
  let reflecting = Promise.resolve();
  let byMeaning: ByMeaning | undefined;
  let loading: Promise<ByMeaning> | undefined;

  function start(): void {
    const { reflect, openViking } = settings.memory;
    notes.on('changed', (file) => index.changed(file));
    if (reflect) {
      archive.on('saved', (saved) => {
        reflecting = reflecting
          .then(async () => (await import('./lessons.ts')).reflect(deps, saved, closing.signal))
          .catch((error: unknown) => log.warn('llm', `No lessons were drawn: ${describeError(error)}`));
      });
    }
    archive.start();
    if (!openViking) return;
    loading = import('./by-meaning.ts').then((module) => (byMeaning = new module.ByMeaning(hub, openViking)));
    hub.tasks.on('ended', (task) => byMeaning?.store(task));
  }

  return {
    name: 'memory',
    context: [
      (turn) => pinned(deps, turn),
      (turn, _, request) => matching(deps, turn, request),
      async (turn, _, request) => (await loading)?.recall(turn, request) ?? {},
    ],
    start,
    tools: [...changingTools(deps), ...readingTools(deps)],
    resources: noteResources(deps),
    health: () => byMeaning?.health() ?? { name: 'memory', state: 'ok' },
    async close() {
      closing.abort();
      archive.stop();
      await (await loading)?.close();
      await reflecting;
      index.close();
    },
  };
}
