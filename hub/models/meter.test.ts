import { expect, test } from 'vitest';
import { Meter } from './meter.ts';

function counts(text: string, streamed = true) {
  const meter = new Meter(streamed);
  for (const byte of Buffer.from(text)) meter.feed(Buffer.of(byte));
  return meter.finish(400);
}
const stream = (...events: object[]) => events.map((event) => `data: ${JSON.stringify(event)}\r\n\r\n`).join('');

test('counts are read in each protocol, however the stream is cut', () => {
  const expected = { inputTokens: 100, cachedTokens: 60, outputTokens: 7 };
  const chat = { usage: { prompt_tokens: 100, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 60 } } };
  expect(counts(stream({ usage: null, text: 'é' }, chat))).toMatchObject(expected);
  expect(counts(JSON.stringify(chat, undefined, 2), false)).toMatchObject(expected);
  expect(
    counts(
      stream({
        response: { usage: { input_tokens: 100, output_tokens: 7, input_tokens_details: { cached_tokens: 60 } } },
      }),
    ),
  ).toMatchObject(expected);
  const start = {
    message: {
      usage: { input_tokens: 30, cache_read_input_tokens: 60, cache_creation_input_tokens: 10, output_tokens: 1 },
    },
  };
  expect(counts(stream(start, { usage: { output_tokens: 7 } }))).toMatchObject(expected);
});

test('reasoning that only the total holds is counted as output', () => {
  const usage = { prompt_tokens: 100, completion_tokens: 7, total_tokens: 907 };
  expect(counts(stream({ usage }))).toMatchObject({ inputTokens: 100, cachedTokens: 0, outputTokens: 807 });
});

test("a stopped answer's output is estimated where only its start was counted", () => {
  const start = { message: { usage: { input_tokens: 30, output_tokens: 1 } } };
  const deltas = Array.from({ length: 50 }, () => ({ delta: { text: 'word'.padEnd(69) } }));
  expect(counts(stream(start, ...deltas))).toMatchObject({ inputTokens: 30, outputTokens: 51 });
});

test('a response without counts is estimated, so a budget still binds', () => {
  expect(counts(stream({ text: '"usage":{"prompt_tokens":0}' }))).toMatchObject({
    inputTokens: 100,
    cachedTokens: 0,
    outputTokens: 1,
  });
});
