import { join } from 'node:path';
import type { Briefer } from '../../hub/turns/context.ts';
import type { BuiltinServer } from '../../hub/gateway/builtin.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { Archive, type ArchiveParts } from './archive.ts';
import type { ByMeaning, MeaningParts } from './by-meaning.ts';
import type { LessonParts } from './lessons.ts';
import { Notes } from './notes.ts';
import { matching, pinned } from './recall.ts';
import { SearchIndex } from './search-index.ts';
import { changingTools, noteResources, readingTools, type ToolParts } from './tools.ts';

type MemoryParts = Omit<ToolParts & ArchiveParts & LessonParts & MeaningParts, 'notes' | 'index'> & {
  briefer: Briefer;
};

export function memoryServer(hub: MemoryParts): BuiltinServer {
  const { settings, briefer, clock, log } = hub;
  const { dataDir } = settings.hub;
  const notes = new Notes(join(dataDir, 'memory'));
  const index = new SearchIndex({ dataDir, clock, log });
  const parts = { ...hub, notes, index };
  notes.on('changed', (file) => index.changed(file));
  briefer.addSource((turn) => pinned(parts, turn));
  briefer.addSource((turn, _, request) => matching(parts, turn, request));

  const closing = new AbortController();
  const archive = new Archive(parts);
  let reflecting = Promise.resolve();
  if (settings.memory.reflect) {
    archive.on('saved', (saved) => {
      reflecting = reflecting
        .then(async () => (await import('./lessons.ts')).reflect(parts, saved, closing.signal))
        .catch((error: unknown) => log.warn('llm', `No lessons were drawn: ${describeError(error)}`));
    });
  }
  archive.start();

  const { openViking } = settings.memory;
  let byMeaning: ByMeaning | undefined;
  const loading =
    openViking && import('./by-meaning.ts').then((module) => (byMeaning = new module.ByMeaning(hub, openViking)));
  if (loading) {
    briefer.addSource(async (turn, _, request) => (await loading).recall(turn, request));
    hub.tasks.on('ended', (task) => byMeaning?.store(task));
  }

  return {
    name: 'memory',
    tools: [...changingTools(parts), ...readingTools(parts)],
    resources: noteResources(parts),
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
