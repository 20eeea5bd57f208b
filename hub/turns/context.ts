// Puts together what the model is told. What changes from turn to turn goes last, so that provider caches hit.
import type { Journal } from '../access/journal.ts';
import type { Cursor } from '../sessions/session.ts';
import type { Learnt } from '../sessions/sessions.ts';
import type { Turn } from '../sessions/turn.ts';
import type { HubSettings } from '../config/hub.ts';
import { defused, tagged, type Prompts } from '../config/prompts.ts';
import type { AttachedFiles } from './attached-files.ts';
import type { Recalled, Recalls } from './recalls.ts';
import type { Task, Tasks } from '../queue/tasks.ts';
import { IN_HISTORY, type Message, type Transcript } from '../queue/transcript.ts';
import { platformOf, type Platform } from '../runtime/address.ts';
import type { Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import { excerpt, oneLine, shorten } from '../runtime/text.ts';
import { localTime } from '../runtime/time.ts';
import type { Request, Resumed, TurnContext } from '../harnesses/harness.ts';

const EARLIER = { messages: 30, chars: 32_000, charsEach: 12_000 };
const CHANNEL_NAMES: Record<Platform, string> = {
  tg: 'Telegram',
  mx: 'Matrix',
  email: 'email',
  dc: 'Discord',
  local: 'the terminal',
};

/** What a source adds to a turn's context. */
export interface Contribution extends Partial<Pick<TurnContext, 'system' | 'skills' | 'files'>> {
  /** What bears on this request alone, such as recalled memories. */
  context?: string;
  /** The memories in it, for the task's trace. */
  recalled?: Recalled[];
}

/** Something that has to be known before a turn, and that lives above this layer: memory, skills, servers. */
export type ContextSource = (turn: Turn, task: Task, request: string) => Contribution | Promise<Contribution>;

/** What a turn goes on from: the tasks that came before it, and what their calls returned. */
export interface Past extends Learnt {
  tasks: Task[];
}

interface ContextDeps {
  attachedFiles: AttachedFiles;
  journal: Journal;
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

  async build(turn: Turn, task: Task, past: Past | undefined): Promise<TurnContext> {
    const { settings, prompts, transcript, recalls, attachedFiles } = this.#deps;
    const said = this.#said(task);
    const mark = { messageId: transcript.latest(task.conversationId, 1)[0]?.id ?? 0, taskId: task.id };
    const withGuest = !turn.caller.groupPersonId && transcript.holdsGuest(task.conversationId);
    // To everyone else in a room, a guest is a stranger.
    if (withGuest && turn.caller.tier !== 'guest' && !task.backgroundId) turn.taint();
    const [attached, resumed, contributions] = await Promise.all([
      attachedFiles(turn, said, { toWorkspace: true }),
      past && this.#resumed(turn, past),
      this.#contributions(turn, task, said.map(({ text }) => text).join('\n') || (task.prompt ?? '')),
    ]);
    const added: Contribution[] = [attached, ...contributions];
    if (added.some(({ recalled }) => recalled?.length)) turn.label({ private: true });
    recalls.record(
      task.id,
      added.flatMap(({ recalled }) => recalled ?? []),
    );
    const context: TurnContext = {
      instructions: prompts.render('system', { name: settings.assistantName }),
      system: paragraphs(added.map(({ system }) => system)),
      skills: added.flatMap(({ skills }) => skills ?? []),
      files: added.flatMap(({ files }) => files ?? []),
      prompt: paragraphs([
        ...added.map((each) => each.context),
        this.#situation(turn, said),
        this.#recovery(task),
        this.#jobOf(task),
        ...said.map(markSpeaker),
      ]),
      // A background task starts from its brief alone.
      earlier: (since) => (task.backgroundId ? [] : this.#earlier(turn, task, past, since, mark.messageId)),
      recount: (messages) =>
        messages.length > 0 ? prompts.render('earlier', { messages: messages.map(markSpeaker).join('\n') }) : '',
      resumed,
      catchUp: (since) => this.#catchUp(context, since),
      withGuest,
      mark,
    };
    return context;
  }

  async steer(turn: Turn, messages: Message[]): Promise<Request> {
    const { context, files = [] } = await this.#deps.attachedFiles(turn, messages, { toWorkspace: true });
    return { prompt: paragraphs([context, this.#deps.prompts.render('steer'), ...messages.map(markSpeaker)]), files };
  }

  #jobOf({ kind, prompt }: Task): string | undefined {
    return kind === 'background' ? this.#deps.prompts.render('background', { brief: prompt ?? '' }) : prompt;
  }

  #said({ id }: Task): Message[] {
    return this.#deps.transcript.ofTask(id).filter(({ role }) => role === 'person');
  }

  /** The changing calls of attempts that did not finish. An approved call is told of in the task's prompt. */
  #recovery({ id, runs }: Task): string | undefined {
    const { journal, prompts } = this.#deps;
    const calls = (runs > 1 ? journal.madeBefore(id, runs) : [])
      .filter(({ run }) => run !== 0)
      .map(
        ({ tool, args, state }) =>
          `- ${tool} ${defused(shorten(args, 300))}: ${state === 'started' ? 'outcome unknown' : state}`,
      );
    return calls.length > 0 ? prompts.render('recovery', { calls: calls.join('\n') }) : undefined;
  }

  async #resumed(turn: Turn, { tasks, steps, cacheId }: Past): Promise<Resumed> {
    const { prompts, attachedFiles } = this.#deps;
    const said = tasks.map((task) => this.#said(task));
    // The workspace has these files, and the agent may have changed them there.
    const { context, files = [] } = await attachedFiles(turn, said.flat(), { toWorkspace: false });
    const job = paragraphs([
      context,
      ...tasks.flatMap((task, at) => [this.#jobOf(task), ...(said[at] ?? []).map(markSpeaker)]),
    ]);
    return { prompt: prompts.render('resumed', { job }), files, steps, cacheId };
  }

  #catchUp(context: TurnContext, since: Cursor | undefined): Request {
    const lacking = since && since.cacheId === context.resumed?.cacheId ? undefined : context.resumed;
    const steps = (lacking?.steps ?? []).map(
      ({ tool, args, result }) =>
        `${tool} ${defused(shorten(JSON.stringify(args), 1000))}\n${tagged('outside-data', { from: tool }, result)}`,
    );
    const learnt = steps.length > 0 ? this.#deps.prompts.render('learnt', { steps: steps.join('\n') }) : undefined;
    return {
      prompt: paragraphs([context.recount(context.earlier(since)), lacking?.prompt, learnt, context.prompt]),
      files: [...(lacking?.files ?? []), ...context.files],
    };
  }

  /** A source that fails is left out: the person still gets an answer. */
  #contributions(turn: Turn, task: Task, request: string): Promise<Contribution[]> {
    const ask = async (source: ContextSource): Promise<Contribution> => {
      try {
        return await source(turn, task, request);
      } catch (error) {
        turn.log.warn('system', `Part of the context is missing: ${describeError(error)}`);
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
  #earlier(turn: Turn, task: Task, past: Past | undefined, since: Cursor | undefined, untilId: number): Message[] {
    const { transcript, tasks } = this.#deps;
    // A request that is open or resumed is put in its own place, and a copy knows all of its own last turn.
    const elsewhere = new Set([...tasks.open(task.groupId), ...(past?.tasks ?? [])].map(({ id }) => id));
    const unseen = ({ role, taskId = 0 }: Message): boolean =>
      role === 'hub' || (taskId !== since?.taskId && !(role === 'person' && elsewhere.has(taskId)));
    const kept: Message[] = [];
    let chars = 0;
    for (const message of transcript
      .latest(task.conversationId, EARLIER.messages, since?.messageId)
      .filter((message) => message.id <= untilId && unseen(message))
      .toReversed()) {
      const text = excerpt(message.text, EARLIER.charsEach, IN_HISTORY);
      chars += text.length + (message.quote?.length ?? 0);
      if (chars > EARLIER.chars) break;
      kept.unshift({ ...message, text });
    }
    turn.label({ outside: kept.some(({ outside }) => outside), private: kept.length > 0 });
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
