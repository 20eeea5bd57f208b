// SIGKILL at random moments, under traffic from several chats. Each message has a mark; the model answers it with a
// side effect ("did MARK") and then a reply ("done MARK"). Messages overlap, so many steer, and every fifth is handed to a background task.
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { setTimeout as pause } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { descendants, isAlive } from '../support/processes.ts';
import { createWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { members, scaled, SEED, seededRandom } from './scale.ts';

const CHATS = [1, 2, 3];
const inBackground = (mark: string) => /[05]$/.test(mark);
const marksIn = (text: string): string[] => text.match(/m\d+x\d+/g) ?? [];

test.for(['lite', 'opencode'] as const)(
  '%s: no kill loses a message, repeats a side effect or leaves a process',
  async (harness) => {
    const random = seededRandom(SEED);
    const world = await createWorld({
      harness,
      ownProcess: true,
      env: { ...members(CHATS), MAX_AGENTS: harness === 'lite' ? '4' : '2', MAX_BACKGROUND_TASKS: '100' },
    });
    const { telegram, model } = world;
    let steps = 0;
    model.script = async ({ entries, everything }) => {
      steps++;
      await pause(steps % 7);
      // The turn began with the last message that tells the time. Each steer since is a message of its own.
      const turn = entries.slice(
        entries.findLastIndex(({ role, text }) => role === 'user' && text.includes('You are acting for')),
      );
      const marks = turn.flatMap(({ role, text }) => (role === 'user' ? marksIn(text.split('</hub>').at(-1)!) : []));
      const made = turn.filter(({ role, text }) => role === 'tool' && !text.includes('Not run')).length;
      const background = everything.includes('This is a background task');
      const mark = marks[made];
      if (!mark) return { text: `${background ? 'report' : 'done'} ${marks.join(' ')}` };
      return inBackground(mark) && !background
        ? { call: 'tasks_start', args: { prompt: mark } }
        : { call: 'messaging_send', args: { text: `did ${mark}` } };
    };
    const written: string[] = [];
    const write = (chat: number) => {
      written.push(`m${chat}x${written.length}`);
      telegram.write(written.at(-1), { from: chat });
    };

    const column = (sql: string) => {
      using database = new DatabaseSync(join(world.dataDir, 'hubbub.db'), { readOnly: true, timeout: 5000 });
      return database
        .prepare(sql)
        .all()
        .map((row) => String(Object.values(row)[0]));
    };
    const busy = `SELECT 1 FROM inbox UNION SELECT 1 FROM tasks WHERE ended_at IS NULL UNION SELECT 1 FROM outbox WHERE state != 'sent'`;
    const drained = () =>
      until(() => telegram.pending.length === 0 && column(busy).length === 0, 'the queue to empty', 300_000);

    const count = (where: string) => Number(column(`SELECT count(*) FROM tasks WHERE ${where}`)[0]);
    const cases = () => [`state = 'joined'`, `kind = 'background'`, 'runs > 1'].map(count);

    // Whether a message steers or a kill hits a task is up to timing, so a short run goes on until each has happened.
    let kills = 0;
    for (; kills < scaled(200) || (cases().includes(0) && kills < 60); kills++) {
      await world.start();
      // Every other kill falls into the recovery from the last. A third would set a task aside, as it is meant to.
      if (kills % 2 === 0) await drained();
      // A moment is so many model calls and sends after the start, and then a few milliseconds.
      const moment = steps + telegram.sent.length + random(14);
      const reached = () => steps + telegram.sent.length >= moment;
      do {
        const before = telegram.sent.length;
        write(CHATS[random(CHATS.length)]!);
        await until(() => reached() || telegram.sent.length > before, 'progress', 120_000);
      } while (!reached());
      const children = descendants(world.process!.pid!);
      write(CHATS[random(CHATS.length)]!);
      await pause(random(25));
      await world.stop('SIGKILL');
      await until(() => !children.some(({ pid }) => isAlive(pid)), 'the children to end');
    }

    await world.start();
    await drained();
    expect(column('PRAGMA integrity_check')).toEqual(['ok']);

    // Without the hub's notes, which name marks too.
    const firstLine = (text: string) => text.split('\n')[0] + (text.includes('(resent)') ? ' (resent)' : '');
    const texts = telegram.sent.map(({ text }) => firstLine(text));
    const done = new Set(texts.filter((text) => text.startsWith('done')).flatMap(marksIn));
    expect(written.filter((mark) => !done.has(mark))).toEqual([]);

    const unmarked = texts.filter((text) => !text.includes('(resent)'));
    const started = column(`SELECT prompt FROM tasks WHERE kind = 'background'`);
    expect(started).toEqual([...new Set(started)]);
    const reported = new Set(texts.filter((text) => text.startsWith('report')).flatMap(marksIn));
    expect(started.filter((mark) => !reported.has(mark))).toEqual([]);
    // A kill may fall between the record of a call and the call, which is then never made, and the chat is told so.
    const unknown = column(`SELECT args FROM calls WHERE state = 'started'`).flatMap(marksIn);
    expect(written.filter((mark) => inBackground(mark) && ![...started, ...unknown].includes(mark))).toEqual([]);
    for (const verb of ['did', 'done', 'report']) {
      const marks = unmarked.filter((text) => text.startsWith(verb)).flatMap(marksIn);
      expect(marks).toEqual([...new Set(marks)]);
    }
    const effects = column(`SELECT message FROM outbox WHERE message LIKE '{"text":"did %'`);
    expect(effects).toEqual([...new Set(effects)]);
    for (const chat of CHATS) {
      const order = [
        ...new Set(
          telegram
            .texts(chat)
            .map(firstLine)
            .filter((text) => text.startsWith('done'))
            .flatMap(marksIn),
        ),
      ];
      expect(order).toEqual(written.filter((mark) => mark.startsWith(`m${chat}x`)));
    }
    expect(cases()).not.toContain(0);
    const [steered, , resumed] = cases();
    const resent = texts.length - unmarked.length;
    console.log(
      `${harness}: ${kills} kills, ${written.length} messages, ${steered} steers, ${started.length} background tasks, ${resumed} tasks resumed, ${resent} resent`,
    );
  },
);
