import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import { expect, test } from 'vitest';
import { watchEnding } from './ending.ts';

const RESET = Symbol('the connection breaks');
type Sent = object | '[DONE]' | typeof RESET;

const chat = (delta: object, finish_reason: string | null = null) => ({ choices: [{ delta, finish_reason }] });
const HALF = chat({ content: 'It is at' });
const TEXT = { type: 'content_block_delta', delta: { type: 'text_delta', text: 'It is.' } };
const stopped = (stop_reason: string) => ({ type: 'message_delta', delta: { stop_reason } });
const DELTA = { type: 'response.output_text.delta', delta: 'It is.' };
const response = (status: string, reason?: string) => ({
  type: `response.${status}`,
  response: { error: null, incomplete_details: reason ? { reason } : null },
});

async function cutsOf(events: Sent[]) {
  const answer = new PassThrough();
  const cuts: string[] = [];
  watchEnding(answer, true, (cut) => cuts.push(cut));
  for (const event of events.filter((each) => each !== RESET))
    answer.emit('data', Buffer.from(`data: ${typeof event === 'string' ? event : JSON.stringify(event)}\r\n\r\n`));
  if (events.includes(RESET)) answer.destroy(new Error('aborted'));
  else answer.end();
  await finished(answer).catch(() => {});
  return cuts;
}

test.for<[string, Sent[], string[]]>([
  ['chat that finishes', [HALF, chat({}, 'stop')], []],
  ['chat that is reset when it is over', [HALF, chat({}, 'stop'), '[DONE]', RESET], []],
  ['chat with a sentence and no reason', [HALF, chat({ content: ' noon.' }), chat({ content: '\n' }), '[DONE]'], []],
  ['chat with a call and no reason', [HALF, chat({ tool_calls: [{ id: 'c' }] }), '[DONE]'], []],
  ['chat that closes', [HALF], ['provider']],
  ['chat that a gateway closes', [HALF, chat({ content: ' ' }), '[DONE]'], ['provider']],
  ['chat that is reset', [HALF, RESET], ['provider']],
  ['chat that fails', [HALF, { error: { message: 'Overloaded' } }, '[DONE]'], ['provider']],
  ['chat that is filtered', [HALF, chat({}, 'content_filter'), '[DONE]'], ['provider']],
  ['chat at the limit', [HALF, chat({}, 'length'), RESET], ['limit']],
  ['messages that finishes', [TEXT, stopped('end_turn'), { type: 'message_stop' }, RESET], []],
  ['messages that closes', [TEXT], ['provider']],
  ['messages that fails', [TEXT, { type: 'error', error: { type: 'overloaded_error' } }], ['provider']],
  ['messages at the limit', [TEXT, stopped('max_tokens'), { type: 'message_stop' }], ['limit']],
  ['responses that finishes', [response('created'), DELTA, response('completed'), RESET], []],
  ['responses that closes', [response('created'), DELTA], ['provider']],
  ['responses that fails', [DELTA, response('failed')], ['provider']],
  ['responses at the limit', [DELTA, response('incomplete', 'max_output_tokens')], ['limit']],
])('a stream of %s', async ([, events, cuts]) => {
  expect(await cutsOf(events)).toEqual(cuts);
});
