// One turn's calls to its model. It cures the refusals that can be cured: of a long history, of files, of a schema,
// of a field.
import type { ModelSettings, Protocol } from '../../config/models.ts';
import { answerTokens, chatLimitField } from '../../models/answer-limit.ts';
import { providerWords, TOO_LONG, type Failure } from '../../models/failures.ts';
import type { Models } from '../../models/models.ts';
import { PROTOCOL_PATHS } from '../../models/provider.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Refusal } from '../../runtime/errors.ts';
import { formatDuration } from '../../runtime/time.ts';
import type { TurnInput } from '../harness.ts';
import { readCompletion, type Completion } from './completion.ts';
import { assumedContextTokens } from '../context-size.ts';
import { BYTES_A_TOKEN, writeRequest, type ChatFields, type Draft } from './request.ts';
import { asChunk, asResponses } from './responses.ts';
import { draftOf, type Mode } from './step.ts';

const MOST_SHRINKS = 4;
const NO_SCHEMA = /response_format|json.schema|grammar|structured output/i;
const NO_FILES = /image|vision|multimodal|content\[\]\.type/i;
const NEEDS_RESPONSES = /reasoning_effort|v1\/responses|Responses API|not a chat model/i;

/** Refusals that a change of fields cures. */
const CURES = [
  { refusal: /\bstream/i, fields: { stream: false, stream_options: undefined }, without: 'streaming' },
  // On this protocol, OpenAI's newer models take no tools together with the reasoning that is their default.
  { refusal: /reasoning_effort/, fields: { reasoning_effort: 'none' }, without: 'reasoning' },
];

export interface AskerDeps {
  settings: { models: ModelSettings };
  models: Models;
  clock: Clock;
}

export class Asker {
  mode: Mode;
  /** The model has refused chat completions, and is asked by its provider's own protocol. */
  viaResponses = false;
  readonly #deps: AskerDeps;
  readonly #input: TurnInput;
  #contextTokens: number;
  #filesRefused = false;
  readonly #cures: typeof CURES = [];

  constructor(deps: AskerDeps, input: TurnInput, mode: Mode) {
    this.#deps = deps;
    this.#input = input;
    this.mode = mode;
    this.#contextTokens = deps.settings.models.contextTokens ?? assumedContextTokens('lite', input.model);
  }

  async ask(content: Pick<Draft, 'prompts' | 'offers' | 'earlier' | 'rounds'>): Promise<Completion> {
    const { turn, model } = this.#input;
    const files = [
      this.#input.resumed ?? this.#input,
      ...content.rounds.flatMap((round) => ('request' in round ? round.request : [])),
    ].flatMap((request) => request.files);
    // On this protocol Anthropic drops a PDF without a word, and its model would answer as if there were none.
    const fit = model.provider.protocol !== 'messages' || files.every(({ mime }) => mime.startsWith('image/'));
    for (let shrinks = 0, breaks = 0; ;) {
      const withFiles = files.length > 0 && fit && !this.#filesRefused;
      const context = this.#contextTokens;
      const outputTokens = answerTokens(this.#deps.settings.models, context);
      const reserved = Math.min(outputTokens, context / 2);
      const draft = { ...content, input: this.#input, mode: this.mode, withFiles };
      const { fields, bytes } = writeRequest(draft, (context - reserved) * BYTES_A_TOKEN);
      const answer = await this.#send(fields, outputTokens, withFiles);
      if (!('status' in answer)) {
        if (answer.cutOff !== 'provider' || ++breaks > 1) return answer;
        turn.log.warn('llm', `The answer of ${model.name} broke off. Asking again.`);
        continue;
      }

      const words = providerWords(answer.body);
      const cure = CURES.find((each) => each.refusal.test(words) && !this.#cures.includes(each));
      if (answer.status === 413 || TOO_LONG.test(answer.body)) {
        if (++shrinks > MOST_SHRINKS) {
          throw new Refusal(
            `This does not fit into the context of ${model.name}, even without the history (${words}). Send less, or give the model a larger context and set AI_CONTEXT_TOKENS to it.`,
          );
        }
        // Two thirds of what was sent, and a quarter of the whole for the answer.
        this.#contextTokens = Math.ceil(Math.min(context * (2 / 3), (bytes / BYTES_A_TOKEN) * (8 / 9)));
        turn.log.warn('llm', `The request was too long for ${model.name}, so it is cut. Check AI_CONTEXT_TOKENS.`);
      } else if (cure && !this.viaResponses) {
        turn.log.warn('llm', `${model.name} refused the request. Trying without ${cure.without}.`);
        this.#cures.push(cure);
      } else if (this.#needsResponses(answer)) {
        turn.log.warn('llm', `${model.name} refused chat completions. Trying the responses protocol.`);
        this.viaResponses = true;
      } else if (withFiles && !(this.mode === 'rails' && NO_SCHEMA.test(answer.body))) {
        turn.log.warn('llm', `${model.name} refused a request with files. Trying without them.`);
        this.#filesRefused = true;
      } else if (this.mode === 'rails') {
        turn.log.warn('llm', `${model.name} refused a request with a JSON schema. Trying native tool calls.`);
        this.mode = 'native';
      } else {
        throw new Refusal(`The model ${model.name} refused the request (${answer.status}: ${words}).`);
      }
    }
  }

  #needsResponses({ body }: Failure): boolean {
    return this.#input.model.provider.protocol === 'responses' && !this.viaResponses && NEEDS_RESPONSES.test(body);
  }

  /** llama.cpp says 500 for an image that it cannot see, and OpenRouter 404. */
  #curable({ status, body }: Failure, withFiles: boolean): boolean {
    if (status !== 500 && status !== 404) return false;
    return (this.mode === 'rails' && NO_SCHEMA.test(body)) || (withFiles && NO_FILES.test(body));
  }

  #body(fields: ChatFields, outputTokens: number): object {
    const { id: model, provider } = this.#input.model;
    const common = { model, temperature: this.#deps.settings.models.temperature, stream: true };
    if (this.viaResponses) return { ...asResponses(fields), ...common, max_output_tokens: outputTokens };
    return {
      ...fields,
      ...common,
      [chatLimitField(provider.name)]: outputTokens,
      // Mistral refuses fields that it does not know, and counts tokens unasked.
      stream_options: provider.name === 'mistral' ? undefined : { include_usage: true },
      ...Object.assign({}, ...this.#cures.map((cure) => cure.fields)),
    };
  }

  async #send(fields: ChatFields, outputTokens: number, withFiles: boolean): Promise<Completion | Failure> {
    const { settings, models, clock } = this.#deps;
    const { turn, model, onDraft } = this.#input;
    const { timeoutMs } = settings.models;
    const body = JSON.stringify(this.#body(fields, outputTokens));
    const reason = `The model ${model.name} timed out after ${formatDuration(timeoutMs)}. Try again, or raise AI_TIMEOUT.`;
    const cancel = clock.at(clock.now() + timeoutMs, () => turn.end({ kind: 'provider-down', reason }));
    try {
      // Every provider serves chat completions beside its own protocol, with the key as a bearer token.
      const protocol: Protocol = this.viaResponses ? 'responses' : 'chat';
      const via = { ...model, provider: { ...model.provider, protocol } };
      const curable = (failure: Failure): boolean => this.#needsResponses(failure) || this.#curable(failure, withFiles);
      const answer = await models.request(turn, { model: via, path: PROTOCOL_PATHS[protocol], body, curable });
      if (answer.kind === 'refusal') return answer;
      const onText = (text: string): void => {
        const draft = draftOf(text, this.mode);
        if (draft) onDraft(draft);
      };
      return await readCompletion(answer.response, onText, this.viaResponses ? asChunk : undefined);
    } finally {
      cancel();
    }
  }
}
