import { EventEmitter, once } from 'node:events';
import type { Health } from '../../runtime/health.ts';
import type { Activity, Channel, ChannelHost, Part } from '../channel.ts';

interface Progress {
  draft?: string;
  checklist?: string;
}

/**
 * The terminal and the dashboard. They read their messages from the outbox, which keeps them, so a message has
 * arrived as soon as it is stored.
 */
export class LocalChannel
  extends EventEmitter<{
    started: [];
    draft: [taskId: number, text: string];
    checklist: [taskId: number, text: string];
  }>
  implements Channel
{
  readonly platform = 'local';
  readonly #progress = new Map<number, Progress>();

  constructor() {
    super();
    this.setMaxListeners(0);
  }

  async run(_host: ChannelHost, signal: AbortSignal): Promise<void> {
    if (!signal.aborted) await once(signal, 'abort');
  }

  health(): Health {
    return { name: 'terminal', state: 'ok' };
  }

  render(): Part[] {
    return [async ({ key }) => key];
  }

  activity(_chat: string, taskId: number): Activity {
    const progress: Progress = {};
    this.#progress.set(taskId, progress);
    this.emit('started');
    const show = (kind: keyof Progress) => (text: string) => {
      progress[kind] = text;
      this.emit(kind, taskId, text);
    };
    return { draft: show('draft'), checklist: show('checklist'), end: async () => void this.#progress.delete(taskId) };
  }

  /** How far a running turn has come, for a page that was opened after it began. */
  progressOf(taskId: number): Progress | undefined {
    return this.#progress.get(taskId);
  }
}
