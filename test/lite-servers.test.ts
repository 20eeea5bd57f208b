// The lite harness against model servers that each depart from the protocol in their own way.
import type { ServerResponse } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { json, serve } from './support/serve.ts';
import { startWorld } from './support/start.ts';

type Answering = (response: ServerResponse, body: any) => void;

async function start(answer: Answering, env = (url: string): Record<string, string> => ({ AI_PROVIDER_URL: url })) {
  const server = await serve((_, response, raw) => answer(response, JSON.parse(String(raw))));
  onTestFinished(async () => {
    await server.close();
  });
  return startWorld({ harness: 'lite', env: env(server.url) });
}

const whole = (response: ServerResponse, message: object) =>
  json(response, 200, { choices: [{ message, finish_reason: 'stop' }] });
const streamed = (response: ServerResponse, delta: object, type = 'text/event-stream') =>
  void response
    .writeHead(200, { 'content-type': type })
    .end(`: ping\r\n\r\ndata: ${JSON.stringify({ choices: [{ delta }] })}\r\n\r\ndata: [DONE]\r\n\r\n`);
const refuse = (response: ServerResponse, message: string) => json(response, 400, { error: { message } });
const HI = '{"reply": "Hi."}';

test.for<[string, Answering]>([
  ['does not stream', (response) => whole(response, { content: HI })],
  ['does not stream, and writes plain text', (response) => whole(response, { content: 'Hi.' })],
  ['streams under another content type', (response) => streamed(response, { content: HI }, 'text/plain')],
  [
    'calls a whole answer a stream',
    (response) =>
      void response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .end(JSON.stringify({ choices: [{ message: { content: HI } }] }, undefined, 2)),
  ],
  [
    'refuses to stream',
    (response, { stream, stream_options }) =>
      stream || stream_options ? refuse(response, 'Streaming is not supported') : whole(response, { content: HI }),
  ],
  [
    'takes tools only without reasoning',
    (response, { reasoning_effort }) =>
      reasoning_effort === 'none'
        ? streamed(response, { content: HI })
        : refuse(response, "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'."),
  ],
  ['files the answer under reasoning', (response) => streamed(response, { content: '', reasoning_content: HI })],
  [
    'says nothing under a schema',
    (response, body) => streamed(response, body.response_format ? { reasoning_content: 'Hm.' } : { content: 'Hi.' }),
  ],
  [
    'keeps to the form of the schema once it has been dropped',
    (response, body) => streamed(response, { content: body.response_format ? 'tasks_list()' : HI }),
  ],
  [
    'makes a native call under a schema, without streaming',
    (response, { messages }) =>
      messages.at(-1).role === 'tool'
        ? whole(response, { content: 'Hi.' })
        : whole(response, { content: null, tool_calls: [{ function: { name: 'tasks_list', arguments: {} } }] }),
  ],
])('the reply arrives from a server that %s', async ([, answer]) => {
  const world = await start(answer);
  expect(await world.say('hello')).toBe('Hi.');
});

test("Anthropic's model is told of a PDF that it would never get", async () => {
  const world = await start(
    (response, { messages }) => whole(response, { content: JSON.stringify(messages.at(-1).content).slice(1, 300) }),
    (url) => ({ MODEL: 'anthropic/test', ANTHROPIC_API_KEY: 'anthropic-test-key', ANTHROPIC_BASE_URL: url }),
  );
  world.hub.contextBuilder.addSource(() => ({
    files: [{ name: 'a.pdf', mime: 'application/pdf', bytes: Buffer.from('%PDF') }],
  }));
  expect(await world.say('sum it up')).toContain('cannot open');
});

test('Gemini gets tools without the schema keywords that it refuses', async () => {
  let offered: any[] = [];
  const world = await start(
    (response, { response_format, tools = [] }) => {
      offered = tools;
      const unknown =
        /"(\$schema|const|additionalProperties|propertyNames|exclusiveMinimum)":|"type":\[|"properties":\{\}/;
      const found = unknown.exec(JSON.stringify([response_format, tools]))?.[0];
      return found ? refuse(response, `Unknown name ${found}`) : whole(response, { content: 'Hi.' });
    },
    (url) => ({ MODEL: 'gemini/test', GEMINI_API_KEY: 'gemini-test-key', GEMINI_BASE_URL: url }),
  );
  expect(await world.say('hello')).toBe('Hi.');
  const { parameters } = offered.find((tool) => tool.function.name === 'tasks_schedule').function;
  expect(parameters.properties.schedule_type.enum).toContain('cron');
  expect(parameters.required).toContain('prompt');
});

test('a stream that breaks is not taken as whole: not before [DONE], in a tool call or by a reset', async () => {
  let answer: Answering;
  const world = await start((...request) => answer(...request));
  for (const content of ['The train leaves at 1', 'Bring these:', '会议在三点，', 'बैठक कल सुबह दस बजे']) {
    answer = (response) => streamed(response, { content });
    expect(await world.say('when?')).toContain('(Cut off');
  }
  for (const content of ['At 10.', '三点。', 'Yes 👍']) {
    answer = (response) => streamed(response, { content });
    expect(await world.say('when?')).toBe(content);
  }
  const event = (delta: object) => `data: ${JSON.stringify({ choices: [{ delta }] })}\n\n`;
  answer = (response) => response.end(event({ tool_calls: [{ id: 'a', function: { name: 'tasks_list' } }] }));
  expect(await world.say('when?')).toContain('broke off before the arguments');

  answer = (response) => {
    answer = (next) => whole(next, { content: 'At noon.' });
    response.write(event({ content: 'At' }), () => response.destroy());
  };
  expect(await world.say('when?')).toMatch(/^At noon\./);
});
