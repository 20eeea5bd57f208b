import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { openStore } from './open.ts';

const FIRST = { version: 1, sql: 'CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)' };

function folder() {
  const path = mkdtempSync(join(tmpdir(), 'hubbub-store-'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

test('a migration runs once, keeps the rows, and leaves nothing behind when it fails', () => {
  const path = folder();
  const first = openStore(path, [FIRST]);
  first.insert('notes', { text: 'kept' });
  first.database.close();
  const second = { version: 2, sql: 'ALTER TABLE notes ADD COLUMN seen INTEGER DEFAULT 7' };
  expect(() => openStore(path, [FIRST, second, { version: 2, sql: 'NONSENSE' }])).toThrow('cannot be opened');
  const store = openStore(path, [second, FIRST]);
  expect([store.number('PRAGMA user_version'), store.number(`SELECT seen FROM notes WHERE text = 'kept'`)]).toEqual([
    2, 7,
  ]);
  store.database.close();
});

test('what waits for a commit runs after the outermost one, and never after a rollback', () => {
  const store = openStore(folder(), [FIRST]);
  const heard: string[] = [];
  const write = (text: string, fails: boolean) =>
    store.transaction(() => {
      store.insert('notes', { text });
      store.afterCommit(() => heard.push(text));
      if (fails) throw new Error('no');
    });
  store.transaction(() => {
    write('kept', false);
    expect(() => write('undone', true)).toThrow('no');
    expect(heard).toEqual([]);
  });
  expect([heard, store.number('SELECT count(*) FROM notes')]).toEqual([['kept'], 1]);
  store.database.close();
});

test('only an unflushed transaction does not wait for the disk, whatever came before', async () => {
  const store = openStore(folder(), [FIRST]);
  const waits = () => store.database.prepare('PRAGMA synchronous').get()?.synchronous === 2;
  expect([store.unflushed(waits), store.transaction(waits), await store.batched(waits)]).toEqual([false, true, false]);
  expect(store.transaction(() => store.unflushed(waits))).toBe(true);
  expect(() => store.unflushed(() => store.run('NONSENSE'))).toThrow('NONSENSE');
  store.insert('notes', { text: 'by itself' });
  expect(waits()).toBe(true);
  store.database.close();
});

test('what is batched as the store closes is stored', async () => {
  const path = folder();
  const store = openStore(path, [FIRST]);
  const add = () => store.batched(() => store.insert('notes', { text: 'late' }));
  await Promise.all([add(), store.close(), add()]);
  const again = openStore(path, [FIRST]);
  expect(again.number('SELECT count(*) FROM notes')).toBe(2);
  await again.close();
});

test('a cached row outlives no write and no rollback, and a write of another process by a second at most', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const path = folder();
  const [store, other] = [openStore(path, [FIRST]), openStore(path, [FIRST])];
  const note = store.cached(z.object({ text: z.string() }), 'SELECT text FROM notes WHERE id = ?');
  expect(note(1)).toBeUndefined();
  other.insert('notes', { text: 'first' });
  const first = note(1);
  await store.batched(() => store.insert('notes', { text: 'journal' }));
  expect(note(1)).toBe(first);

  store.update('notes', 1, { text: 'second' });
  expect(note(1)).toEqual({ text: 'second' });
  const undone = () => {
    store.update('notes', 1, { text: 'undone' });
    throw new Error(note(1)?.text);
  };
  expect(() => store.transaction(undone)).toThrow('undone');
  expect(note(1)).toEqual({ text: 'second' });

  other.update('notes', 1, { text: 'third' });
  vi.advanceTimersByTime(1001);
  expect(note(1)).toEqual({ text: 'third' });
  store.number('DELETE FROM notes WHERE id = 1 RETURNING id');
  expect(note(1)).toBeUndefined();
  await Promise.all([store.close(), other.close()]);
});

test('a query is compiled once, and still uses its index', () => {
  const store = openStore(folder(), [
    FIRST,
    { version: 1, sql: 'CREATE INDEX by_text ON notes (text) WHERE text NOT NULL' },
  ]);
  for (const text of ['a', 'b', 'b']) store.insert('notes', { text });
  const sql = 'SELECT id FROM notes WHERE text = ? AND id > ? ORDER BY id DESC LIMIT ?';
  const ids = () => store.all(z.object({ id: z.number() }), sql, 'b', 0, 1);
  // SQLite asks the authorizer only while it compiles.
  const compiling = vi.fn(() => 0);
  store.database.setAuthorizer(compiling);
  ids();
  compiling.mockClear();
  expect(ids()).toEqual([{ id: 3 }]);
  expect(compiling).not.toHaveBeenCalled();
  expect(store.get(z.object({ detail: z.string() }), `EXPLAIN QUERY PLAN ${sql}`, 'b', 0, 1)?.detail).toContain(
    'by_text',
  );
  store.database.close();
});
