import { join } from 'node:path';
import type { ContextBuilder } from '../../hub/turns/context.ts';
import type { BuiltinServer } from '../../hub/gateway/builtin.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { Archive, type ArchiveDeps } from './archive.ts';
import type { ByMeaning, MeaningDeps } from './by-meaning.ts';
import type { LessonDeps } from './lessons.ts';
import { Notes } from './notes.ts';
import { matching, pinned } from './recall.ts';
import { SearchIndex } from './search-index.ts';
import { changingTools, noteResources, readingTools, type ToolDeps } from './tools.ts';

type MemoryDeps = Omit<ToolDeps & ArchiveDeps & LessonDeps & MeaningDeps, 'notes' | 'index'> & {
  contextBuilder: ContextBuilder;
};

export function memoryServer(hub: MemoryDeps): BuiltinServer {
  const { settings, contextBuilder, clock, log } = hub;
  const { dataDir } = settings.hub;
  const notes = new Notes(join(dataDir, 'memory'));
  const index = new SearchIndex({ dataDir, clock, log });
  const deps = { ...hub, notes, index };
  notes.on('changed', (file) => index.changed(file));
  contextBuilder.addSource((turn) => pinned(deps, turn));
  contextBuilder.addSource((turn, _, request) => matching(deps, turn, request));

  const closing = new AbortController();
  const archive = new Archive(deps);
  let reflecting = Promise.resolve();
  if (settings.memory.reflect) {
    archive.on('saved', (saved) => {
      reflecting = reflecting
        .then(async () => (await import('./lessons.ts')).reflect(deps, saved, closing.signal))
        .catch((error: unknown) => log.warn('llm', `No lessons were drawn: ${describeError(error)}`));
    });
  }
  archive.start();

  const { openViking } = settings.memory;
  let byMeaning: ByMeaning | undefined;
  const loading =
    openViking && import('./by-meaning.ts').then((module) => (byMeaning = new module.ByMeaning(hub, openViking)));
  if (loading) {
    contextBuilder.addSource(async (turn, _, request) => (await loading).recall(turn, request));
    hub.tasks.on('ended', (task) => byMeaning?.store(task));
  }

  return {
    name: 'memory',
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
