// Tells an open page that something has changed. It says nothing of what: the page asks the gateway again.
import type { EventEmitter } from 'node:events';
import type { ServerResponse } from 'node:http';
import { OWNER_PRINCIPAL } from '../access/caller.ts';
import type { CallEntry, Journal } from '../access/journal.ts';
import type { Questions } from '../approvals/questions.ts';
import type { Sessions as AgentSessions } from '../sessions/sessions.ts';
import type { LocalChannel } from '../channels/local/index.ts';
import type { Groups } from '../directory/groups.ts';
import type { Catalog } from '../gateway/catalog.ts';
import type { Usage } from '../models/usage.ts';
import type { Outbox } from '../outbound/outbox.ts';
import type { Schedules } from '../schedules/schedules.ts';
import type { Tasks } from '../queue/tasks.ts';
import { Alarm, SECOND_MS, type Clock } from '../runtime/clock.ts';

/** A burst of events becomes one. */
const GATHER_MS = 200;
const PULSE_MS = 2 * SECOND_MS;
const UNSENT_WATCHED = 100;

export interface LiveDeps {
  tasks: Tasks;
  outbox: Outbox;
  questions: Questions;
  schedules: Schedules;
  groups: Groups;
  catalog: Catalog;
  journal: Journal;
  sessions: AgentSessions;
  local: LocalChannel;
  usage: Usage;
  health: () => unknown;
  clock: Clock;
}

/** `progress` is a change of a running turn's draft or checklist, which only the chat shows. */
type News = 'changed' | 'progress' | 'pulse';

/** The hub's side of its open pages. It listens to the modules only while there is one. */
export class Live {
  readonly #deps: LiveDeps;
  readonly #pages = new Set<(event: News) => void>();
  #stop?: () => void;

  constructor(deps: LiveDeps) {
    this.#deps = deps;
  }

  serve(response: ServerResponse, signedIn: () => boolean): void {
    response.writeHead(200, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
    const page = (event: News): void => {
      if (response.writableEnded) return;
      if (!signedIn()) response.end();
      // A page that has stopped reading, such as on a sleeping laptop, has news enough waiting.
      else if (!response.writableNeedDrain) response.write(`event: ${event}\ndata: {}\n\n`);
    };
    this.#pages.add(page);
    this.#stop ??= this.#listen();
    response.on('close', () => {
      this.#pages.delete(page);
      if (this.#pages.size === 0) this.close();
    });
    page('changed');
  }

  close(): void {
    this.#stop?.();
    this.#stop = undefined;
  }

  #listen(): () => void {
    const { tasks, outbox, questions, schedules, groups, catalog, journal, local, clock } = this.#deps;
    let gathering: News | undefined;
    const gathered = new Alarm(clock, () => {
      for (const page of this.#pages) page(gathering ?? 'changed');
      gathering = undefined;
    });
    const gather = (news: News) => (): void => {
      if (!gathering) gathered.set(clock.now() + GATHER_MS);
      if (gathering !== 'changed') gathering = news;
    };
    const [changed, progressed] = [gather('changed'), gather('progress')];
    // What the owner reads must not make the page read again.
    const called = ({ changes, caller }: CallEntry): void => {
      if (changes || caller.via !== 'client' || caller.principal !== OWNER_PRINCIPAL) changed();
    };
    let seen = this.#unannounced();
    const pulse = new Alarm(clock, () => {
      const before = seen;
      seen = this.#unannounced();
      for (const page of this.#pages) page(seen === before ? 'pulse' : 'changed');
      pulse.set(clock.now() + PULSE_MS);
    });
    pulse.set(clock.now() + PULSE_MS);

    const sources: [EventEmitter, string[]][] = [
      [tasks, ['waiting', 'ended']],
      [outbox, ['waiting']],
      [questions, ['opened', 'closed']],
      [schedules, ['changed']],
      [groups, ['changed', 'deleted']],
      [catalog, ['changed']],
      [journal, ['finished']],
      [local, ['started']],
    ];
    const each = (method: 'on' | 'off'): void => {
      for (const [source, events] of sources) for (const event of events) source[method](event, changed);
      journal[method]('added', called);
      local[method]('draft', progressed)[method]('checklist', progressed);
    };
    each('on');
    return () => {
      each('off');
      gathered.set(undefined);
      pulse.set(undefined);
    };
  }

  /** What changes with no event: health, how far sends have come, and a running turn's model calls. */
  #unannounced(): string {
    const { health, outbox, sessions, usage } = this.#deps;
    return JSON.stringify([
      health(),
      outbox.unsent(UNSENT_WATCHED).map(({ id, state, error }) => [id, state, error]),
      sessions.turns().map(({ caller: { taskId } }) => [taskId, usage.ofTask(taskId).length]),
    ]);
  }
}
