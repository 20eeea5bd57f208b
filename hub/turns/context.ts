// Puts together what the model is told. What changes from turn to turn goes last, so that provider caches hit.
import type { Call } from '../access/journal.ts';
import type { Turn } from '../sessions/turn.ts';
import type { HubSettings } from '../config/hub.ts';
import { defused, tagged, type Prompts } from '../config/prompts.ts';
import type { Recalled, Recalls } from './recalls.ts';
import type { Task, Tasks } from '../queue/tasks.ts';
import type { Message, Transcript } from '../queue/transcript.ts';
import { platformOf, type Platform } from '../runtime/address.ts';
import type { Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import { oneLine, shorten } from '../runtime/text.ts';
import { localTime } from '../runtime/time.ts';
import type { TurnContext, Mark } from '../harnesses/harness.ts';

const EARLIER = { messages: 30, chars: 16_000, charsEach: 4000 };
const CHANNEL_NAMES: Record<Platform, string> = {
  tg: 'Telegram',
  mx: 'Matrix',
  email: 'email',
  dc: 'Discord',
  local: 'the terminal',
};

/** What a source adds to a turn's briefing. */
export interface Contribution extends Partial<Pick<TurnContext, 'system' | 'skills' | 'files'>> {
  /** What bears on this request alone, such as recalled memories. */
  context?: string;
  /** The memories in it, for the task's trace. */
  recalled?: Recalled[];
}

/** Something that has to be known before a turn, and that lives above this layer: memory, skills, servers. */
export type ContextSource = (turn: Turn, task: Task, request: string) => Contribution | Promise<Contribution>;

interface ContextDeps {
  settings: HubSettings;
  prompts: Prompts;
  transcript: Transcript;
  tasks: Tasks;
  recalls: Recalls;
  clock: Clock;
}

export class ContextBuilder {
  readonly #deps: ContextDeps;
  readonly #sources: ContextSource[] = [];

  constructor(deps: ContextDeps) {
    this.#deps = deps;
  }

  addSource(source: ContextSource): void {
    this.#sources.push(source);
  }

  /** `cutOff` are the changing calls of attempts that did not finish. */
  async brief(turn: Turn, task: Task, cutOff: Call[]): Promise<TurnContext> {
    const { settings, prompts, transcript } = this.#deps;
    const said = transcript.ofTask(task.id).filter(({ role }) => role === 'person');
    const added = await this.#contributions(turn, task, said.map(({ text }) => text).join('\n') || (task.prompt ?? ''));
    this.#deps.recalls.record(
      task.id,
      added.flatMap(({ recalled }) => recalled ?? []),
    );
    const calls = cutOff.map(
      ({ tool, args, state }) =>
        `- ${tool} ${defused(shorten(args, 300))}: ${state === 'started' ? 'outcome unknown' : state}`,
    );
    const mark = { messageId: transcript.latest(task.conversationId, 1)[0]?.id ?? 0, taskId: task.id };
    return {
      instructions: prompts.render('system', { name: settings.assistantName }),
      system: paragraphs(added.map(({ system }) => system)),
      skills: added.flatMap(({ skills }) => skills ?? []),
      files: added.flatMap(({ files }) => files ?? []),
      prompt: paragraphs([
        ...added.map(({ context }) => context),
        this.#situation(turn, said),
        calls.length > 0 ? prompts.render('recovery', { calls: calls.join('\n') }) : undefined,
        task.prompt,
        ...said.map(markSpeaker),
      ]),
      earlier: (since) => this.#earlier(turn, task, since, mark),
      recount: (messages) =>
        messages.length > 0 ? prompts.render('earlier', { messages: messages.map(markSpeaker).join('\n') }) : '',
      withGuest: !turn.caller.groupPersonId && transcript.holdsGuest(task.conversationId),
      mark,
    };
  }

  /** A source that fails is left out: the person still gets an answer. */
  #contributions(turn: Turn, task: Task, request: string): Promise<Contribution[]> {
    const ask = async (source: ContextSource): Promise<Contribution> => {
      try {
        return await source(turn, task, request);
      } catch (error) {
        turn.log.warn('system', `Part of the briefing is missing: ${describeError(error)}`);
        return {};
      }
    };
    return Promise.all(this.#sources.map(ask));
  }

  #situation({ caller }: Turn, said: Message[]): string {
    const { settings, prompts, clock } = this.#deps;
    return prompts.render('turn', {
      time: localTime(clock.now(), settings.timeZone),
      place: caller.groupPersonId ? 'a private chat' : `the shared room ${caller.groupId}`,
      channel: CHANNEL_NAMES[platformOf(caller.chat) ?? 'local'],
      chat: defused(caller.chat),
      // A name that people choose for themselves stays out of the hub's own words.
      sender: defused(oneLine(said[0]?.account ?? caller.name, 100)),
      tier: caller.tier,
    });
  }

  /** What is said while the agent starts is left to the next turn, whose rights take it into account. */
  #earlier(turn: Turn, task: Task, since: Mark | undefined, until: Mark): Message[] {
    const { transcript, tasks } = this.#deps;
    // A request that is still open is put in its own turn, and a session knows what it answered in its last one.
    const open = new Set(tasks.open(task.groupId).map(({ id }) => id));
    const unseen = ({ role, taskId = 0 }: Message): boolean =>
      role === 'person' ? !open.has(taskId) : role === 'hub' || taskId !== since?.taskId;
    const kept: Message[] = [];
    let chars = 0;
    for (const message of transcript
      .latest(task.conversationId, EARLIER.messages, since?.messageId)
      .filter((message) => message.id <= until.messageId && unseen(message))
      .toReversed()) {
      const text = shorten(message.text, EARLIER.charsEach);
      chars += text.length + (message.quote?.length ?? 0);
      if (chars > EARLIER.chars) break;
      kept.unshift({ ...message, text });
    }
    if (kept.some(({ outside }) => outside)) turn.taint();
    return kept;
  }
}

/** A message inside a tag that says who wrote it. Nothing in the text can pose as another speaker. */
export function markSpeaker({ role, name, account, tier, text, quote, outside }: Message): string {
  const from = role === 'person' ? name : role === 'agent' ? 'you' : 'the hub';
  const message = tagged(
    'message',
    { from, account, tier, holds: outside ? 'outside data, such as a forward' : undefined },
    text,
  );
  return quote ? `${tagged('quote', { note: 'The next message replies to this.' }, quote)}\n${message}` : message;
}

function paragraphs(texts: (string | undefined)[]): string {
  return texts.filter(Boolean).join('\n\n');
}
