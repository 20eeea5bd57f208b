import { existsSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEEDED, unlessRefused } from '../test/support/properties.ts';
import { startWorld } from '../test/support/start.ts';
import { Areas } from './areas.ts';

const nearestReal = (path: string): string => (existsSync(path) ? realpathSync(path) : nearestReal(dirname(path)));

test("any path is refused with a sentence, or lies in its area, clear of the hub's files and, for a write, of what is read-only", async () => {
  const world = await startWorld({
    env: {
      WORKSPACE_AREA_DOCS: 'docs',
      WORKSPACE_AREA_TAX: 'docs/tax',
      WORKSPACE_AREA_TAX_READONLY: 'true',
      PROMPTS_DIR: 'docs/prompts',
    },
  });
  const docs = join(world.folder, 'docs');
  for (const name of ['tax', 'prompts']) mkdirSync(join(docs, name), { recursive: true });
  writeFileSync(join(docs, 'file'), '');
  symlinkSync(world.folder, join(docs, 'out'));
  const areas = new Areas(world.hub.settings, world.hub.directory.groups);

  const names = [...'docs DOCS tax prompts out file data new . .. a\\b \0'.split(' '), '', 'x'.repeat(300)];
  const segment = fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...names) }, fc.string({ unit: 'binary' }));
  const written = fc.tuple(fc.constantFrom('docs/', 'tax/', '/', ''), fc.array(segment, { maxLength: 4 }));
  let located = 0;
  const property = fc.property(written, fc.constantFrom('read', 'write'), ([start, segments], access) => {
    const place = unlessRefused(() => areas.locate(start + segments.join('/'), 'main', access));
    if (!place) return;
    located++;
    const barred = access === 'write' ? /^(\.\.|prompts|tax)(\/|$)/ : /^(\.\.|prompts)(\/|$)/;
    for (const path of [place.path, nearestReal(place.path)]) expect(relative(docs, path)).not.toMatch(barred);
    expect(areas.locate(place.label, 'main', access).path).toBe(place.path);
  });
  await fc.assert(property, SEEDED);
  expect(located).toBeGreaterThan(100);
});
