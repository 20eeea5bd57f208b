// The harness for small models: a loop inside the hub, with no process and no shell. It keeps no history of its own.
import { randomBytes } from 'node:crypto';
import { resultText } from '../../gateway/results.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import type { Turn } from '../../sessions/turn.ts';
import type { Prompts } from '../../config/prompts.ts';
import type { Catalog } from '../../gateway/catalog.ts';
import type { Gateway } from '../../gateway/gateway.ts';
import { HOUR_MS } from '../../runtime/clock.ts';
import { Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { cutShort } from '../drafts.ts';
import type { Harness, TurnInput } from '../harness.ts';
import { Asker, type AskerDeps } from './asker.ts';
import type { MadeCall, Round } from './request.ts';
import { readStep, type Call } from './step.ts';
import type { Offer } from './tools.ts';

interface LiteDeps extends AskerDeps {
  gateway: Gateway;
  catalog: Catalog;
  prompts: Prompts;
}

export class LiteHarness implements Harness {
  readonly #deps: LiteDeps;
  /** A model whose server refused or ignored a schema gets none until this time, in case that was a passing fault. */
  readonly #nativeUntil = new Map<string, number>();
  /** The models that have refused chat completions. */
  readonly #viaResponses = new Set<string>();

  constructor(deps: LiteDeps) {
    this.#deps = deps;
  }

  async run(input: TurnInput): Promise<string> {
    const { turn, model } = input;
    const { prompts, catalog, clock } = this.#deps;
    input.onReady();
    // Anthropic ignores a schema on this protocol, and OpenAI takes none that is a choice at its root.
    const railed = model.provider.protocol === 'chat' && clock.now() >= (this.#nativeUntil.get(model.name) ?? 0);
    const asker = new Asker(this.#deps, input, railed ? 'rails' : 'native');
    asker.viaResponses = model.provider.plan !== undefined || this.#viaResponses.has(model.name);
    const earlier = input.earlier();
    const rounds = resumedRounds(input);
    /** Adds what the person has written since. `reply` is an answer that it came just too early for. */
    const steered = async (reply?: string): Promise<boolean> => {
      const steer = await unlessAborted(input.steers.next(), turn.signal);
      if (steer) rounds.push({ reply, request: steer });
      steer?.read();
      return steer !== undefined;
    };
    let corrected = false;
    for (;;) {
      await steered();
      const offers = this.#offers(turn);
      const completion = await asker.ask({ prompts, offers, earlier, rounds });
      const { text, reasoning, signatures, cutOff } = completion;
      if (asker.viaResponses) this.#viaResponses.add(model.name);
      if (reasoning) turn.log.debug('llm', 'Reasoning', { content: reasoning });
      const names = offers.map(({ tool }) => tool.name);
      const step = readStep(completion, asker.mode, names);
      if (step.free && asker.mode === 'rails') {
        turn.log.warn('llm', `${model.name} ignored the JSON schema. Using native tool calls.`);
        asker.mode = 'native';
      }
      if (railed && asker.mode === 'native') this.#nativeUntil.set(model.name, clock.now() + HOUR_MS);
      if (step.kind === 'reply') {
        if (await steered(step.text)) continue;
        return cutOff ? cutShort(step.text, cutOff) : step.text;
      }

      let problem: string | undefined;
      if (step.kind === 'violation') {
        problem = step.problem;
        rounds.push({ text, problem });
      } else {
        const calls: MadeCall[] = [];
        for (const call of step.calls) calls.push(await this.#call(turn, call));
        rounds.push({ text: completion.calls.length > 0 ? text : '', reasoning, signatures, calls });
        // The gateway's refusal is the correction.
        if (!calls.some(({ tool }) => names.includes(tool) || catalog.find(tool)))
          problem = 'named a tool that does not exist';
      }
      if (problem)
        turn.log.warn('llm', `Protocol violation: the answer of ${model.name} ${problem}`, { content: text });
      if (problem && corrected) {
        const mend =
          cutOff === 'limit' ? 'Ask for less, or raise AI_MAX_TOKENS.' : 'Ask in other words, or use a larger model.';
        throw new Refusal(`The answer of the model ${model.name} ${problem}, even after a correction. ${mend}`);
      }
      corrected = problem !== undefined;
    }
  }

  async release(): Promise<void> {}

  health(): Health[] {
    return [];
  }

  async close(): Promise<void> {}

  #offers({ caller }: Turn): Offer[] {
    const { gateway, catalog } = this.#deps;
    return gateway.tools(caller).map((tool) => {
      const entry = catalog.find(tool.name);
      const external = entry?.upstream.trust !== 'builtin' || entry.tool.outside;
      return { tool, kind: external ? 'external' : entry.tool.changes ? 'write' : 'read' };
    });
  }

  async #call(turn: Turn, call: Call): Promise<MadeCall> {
    const { caller, signal } = turn;
    signal.throwIfAborted();
    const result = await this.#deps.gateway.call({ caller, turn, tool: call.tool, args: call.args, signal });
    signal.throwIfAborted();
    return { ...call, id: call.id || newCallId(), result: resultText(result) };
  }
}

/** A resumed turn starts as its parked one ended: with the same calls and results, and then what has happened since. */
function resumedRounds({ resumed, prompt, files }: TurnInput): Round[] {
  if (!resumed) return [];
  const made = resumed.steps.map((step) => {
    return { text: '', reasoning: '', signatures: [], calls: [{ ...step, id: newCallId() }] };
  });
  return [...made, { request: { prompt, files }, outcome: true }];
}

/** Mistral's models take no id but one of nine letters and digits. */
function newCallId(): string {
  return randomBytes(5).toString('hex').slice(1);
}
