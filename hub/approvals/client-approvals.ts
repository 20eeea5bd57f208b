// An outside client has no turn to park, so its call stays open while the owner is asked.
import type { Caller } from '../access/caller.ts';
import { questionMessage } from './cards.ts';
import type { Asking, Question, Questions } from './questions.ts';
import type { Directory } from '../directory/directory.ts';
import type { Messenger } from '../outbound/messenger.ts';
import { SECOND_MS, sleep, type Clock } from '../runtime/clock.ts';
import type { Store } from '../store/store.ts';

/** Well inside the minute after which clients give up on a silent call. */
const PROGRESS_EVERY_MS = 10 * SECOND_MS;

interface WaitingClient {
  signal?: AbortSignal;
  onprogress?: (progress: { progress: number; message: string }) => void;
}

interface ClientApprovalDeps {
  store: Store;
  questions: Questions;
  directory: Directory;
  messenger: Messenger;
  clock: Clock;
}

export class ClientApprovals {
  readonly #deps: ClientApprovalDeps;

  constructor(deps: ClientApprovalDeps) {
    this.#deps = deps;
  }

  /** Resolves with why the call may not run, or with `undefined` once the owner has said yes. */
  async ask(caller: Caller, asking: Asking, { signal, onprogress }: WaitingClient): Promise<string | undefined> {
    const { store, questions, directory, messenger, clock } = this.#deps;
    const question = store.transaction(() => {
      const added = questions.add(asking, { groupId: caller.groupId, chat: directory.ownerChat() });
      messenger.send(
        added.chat,
        questionMessage(added, { requester: `the client ${caller.name}`, groups: directory.groups }),
        {
          questionId: added.id,
        },
      );
      return added;
    });
    const closed = new AbortController();
    const listener = ({ id }: Question): void => (id === question.id ? closed.abort() : undefined);
    questions.on('closed', listener);
    const over = signal ? AbortSignal.any([closed.signal, signal]) : closed.signal;
    for (let progress = 1; !over.aborted; progress++) {
      onprogress?.({ progress, message: `Waiting for the owner to answer approval #${question.id}` });
      await sleep(clock, PROGRESS_EVERY_MS, over);
    }
    questions.off('closed', listener);
    if (!closed.signal.aborted) questions.close(question, { state: 'withdrawn' });
    const answer = questions.get(question.id)?.answer;
    if (answer === 'yes') return undefined;
    return answer ? 'The owner said no.' : 'The owner did not answer, so the call was not made.';
  }
}
