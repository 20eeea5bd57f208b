// A model provider whose answers a test scripts. It refuses a wrong key and an unknown model, as providers do.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json, serve } from '../support/serve.ts';
import { NO_WORKSPACE, schemaRefusal, type Dialect } from './model-dialects.ts';
import { PROTOCOLS, schemaOf, type Answer, type Entry } from './model-protocols.ts';

export const MODEL_KEY = 'sk-provider-secret-key';

export interface ModelRequest {
  path: string;
  model: string;
  body: any;
  bytes: number;
  tools: string[];
  entries: Entry[];
  /** All that the model was given, as one text. */
  everything: string;
  /** The last user message, whole. */
  prompt: string;
  /** What the person or the schedule asks for in it. */
  said: string;
  /** Results of tool calls since then. */
  results: string[];
}

export type Step =
  | { text: string }
  /** These very characters, whatever schema was asked for. */
  | { raw: string; cutOff?: boolean }
  /** The stream closes after this text and call, with no reason for finishing. With `reset`, its connection breaks. */
  | { brokenOff: string; reset?: boolean; call?: string; args?: object }
  /** `before` is what the model writes ahead of the call. */
  | { call: string; args?: object; before?: string }
  | { status: number; error: string; headers?: object };
export type Script = (request: ModelRequest) => Step | Promise<Step>;

export const NEVER = new Promise<never>(() => {});

/** A line that makes `obey` call a tool. */
export const calling = (tool: string, args: object = {}) => `CALL ${tool} ${JSON.stringify(args)}`;

/** Does each `CALL tool {json}` line of the request in turn, then answers with its `SAY` line, the results, or an echo. */
export const obey: Script = ({ said, results }) => {
  const [, call, args = '{}'] = [...said.matchAll(/\bCALL (\S+) (\{.*\})$/gm)][results.length] ?? [];
  if (call) return { call, args: JSON.parse(args) };
  const [, named] = /^This is a test of tool calling\. Call the tool `(\w+)`/.exec(said) ?? [];
  if (named && results.length === 0) return { call: named };
  return {
    text:
      /\bSAY ?(.*)$/m.exec(said)?.[1] ?? (results.length > 0 ? `Results: ${results.join(' | ')}` : `You said: ${said}`),
  };
};

export class FakeModel {
  url = '';
  close = async (): Promise<unknown> => undefined;
  script: Script = obey;
  /** What the server does with a `json_schema` response format. */
  jsonSchema: 'follows' | 'ignores' | 'refuses' = 'follows';
  dialect?: Dialect;
  listed = ['test-model', 'text-embedding-small', 'other-model'];
  /** Set, it is Ollama, with every model loaded at this context. */
  ollamaContext?: number;
  /** It is Anthropic, and the key is not tied to a workspace. */
  needsWorkspace = false;
  readonly requests: ModelRequest[] = [];
  #calls = 0;

  static async start() {
    const fake = new FakeModel();
    return Object.assign(fake, await serve((...request) => fake.#handle(...request)));
  }

  get last() {
    return this.requests.at(-1)!;
  }

  async #handle({ url: path = '', headers }: IncomingMessage, response: ServerResponse, raw: Buffer) {
    const refuse = (status: number, message: string, more = {}) => json(response, status, { error: { message } }, more);
    if (this.needsWorkspace && !headers['anthropic-workspace-id']) return refuse(400, NO_WORKSPACE);
    if (path === '/api/ps' && this.ollamaContext) {
      const models = this.listed.map((id) => ({ name: `${id}:latest`, context_length: this.ollamaContext }));
      return json(response, 200, { models });
    }
    if (path === '/v1/models') {
      return headers['x-api-key'] === MODEL_KEY || headers.authorization === `Bearer ${MODEL_KEY}`
        ? json(response, 200, { object: 'list', data: this.listed.map((id) => ({ id })) })
        : refuse(401, 'Incorrect API key provided');
    }
    const protocol = PROTOCOLS[path as keyof typeof PROTOCOLS];
    if (!protocol) return refuse(404, 'Not found');
    const key = path === '/v1/messages' ? headers['x-api-key'] : headers.authorization?.replace('Bearer ', '');
    if (key !== MODEL_KEY) return refuse(401, `Incorrect API key provided: ${String(key)}`);
    if (path === '/v1/messages' && !headers['anthropic-version'])
      return refuse(400, 'anthropic-version: header is required');
    const body = JSON.parse(raw.toString());
    if (body.model.includes('missing')) return refuse(404, `The model ${body.model} does not exist`);

    if (schemaOf(body) && this.jsonSchema === 'refuses')
      return refuse(400, "'response_format' of type 'json_schema' is not supported with this model");
    const refusal = this.dialect?.refusal(body, headers) ?? schemaRefusal(body);
    if (refusal) return typeof refusal === 'string' ? refuse(400, refusal) : refuse(...refusal);

    const request = {
      path,
      model: body.model,
      body,
      bytes: raw.length,
      tools: protocol.tools(body),
      ...digest(protocol.read(body)),
    };
    this.requests.push(request);
    const step = await this.script(request);
    if ('status' in step) return refuse(step.status, step.error, step.headers);
    const answer = { ...this.#answer(step, request), id: String(this.requests.indexOf(request)) };
    const reset = 'reset' in step && step.reset;
    if (!body.stream && reset) return response.write('{"id":', () => response.destroy());
    if (!body.stream) return json(response, 200, protocol.whole(answer));
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const events = protocol.stream(answer, this.dialect);
    const ofAnswer = answer.calls[0] ? /"tool_calls":|block_stop|item\.done/ : /"content":"|text[_.]delta/;
    const last = events.findLastIndex(([, data]) => ofAnswer.test(JSON.stringify(data)));
    for (const [name, data] of 'brokenOff' in step ? events.slice(0, last + 1) : events) {
      response.write(
        `${name ? `event: ${name}\n` : ''}data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`,
      );
    }
    return reset ? response.write('\n', () => response.destroy()) : response.end();
  }

  #answer(step: Exclude<Step, { status: number }>, request: ModelRequest): Answer {
    const { body, tools } = request;
    if ('brokenOff' in step) {
      if (step.call) return this.#answer({ call: step.call, args: step.args, before: step.brokenOff }, request);
      const railed = schemaOf(body) && this.jsonSchema === 'follows';
      return { text: railed ? JSON.stringify({ reply: step.brokenOff }).slice(0, -2) : step.brokenOff, calls: [] };
    }
    if ('raw' in step) return { text: step.raw, calls: [], cutOff: step.cutOff };
    if (schemaOf(body) && this.jsonSchema === 'follows') {
      const chosen = 'text' in step ? { reply: step.text } : { tool: step.call, args: step.args ?? {} };
      return { text: JSON.stringify(chosen), calls: [] };
    }
    if ('text' in step) return { text: step.text, calls: [] };
    const call = { id: `call_${++this.#calls}`, ...asOffered(step.call, body, tools), args: step.args ?? {} };
    return { text: step.before, calls: [call] };
  }
}

/** OpenCode and Claude Code put the endpoint's name before each tool's, and Codex lists the tools under it. */
function asOffered(name: string, body: any, tools: string[]) {
  if (tools.includes(name)) return { name };
  if (body.tools?.some((tool: any) => tool.name === 'mcp__hub')) return { name, namespace: 'mcp__hub' };
  const prefix = ['hub_', 'mcp__hub__'].find((each) => tools.some((tool) => tool.startsWith(each))) ?? '';
  return { name: prefix + name };
}

function digest(entries: Entry[]) {
  const at = entries.findLastIndex(({ role }) => role === 'user');
  const prompt = entries[at]?.text ?? '';
  const request = prompt
    .split('</hub>')
    .at(-1)!
    .replace(/<quote[^]*?<\/quote>/g, '');
  const said = request.replace(/<\/?message[^>]*>\n?/g, '').trim();
  const results = entries.slice(at + 1).flatMap(({ role, text }) => (role === 'tool' ? [text] : []));
  return { entries, everything: entries.map(({ text }) => text).join('\n'), prompt, said, results };
}
