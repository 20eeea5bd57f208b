import type { Event } from '@opencode-ai/sdk/v2/client';
import { expect, test } from 'vitest';
import { AnswerTracker } from './answer.ts';

const event = (type: string, properties: object, sessionID = 's') =>
  ({ type, properties: { sessionID, ...properties } }) as Event;
const status = (type: string) => event('session.status', { status: { type } });
const message = (id: string, summary = false) => event('message.updated', { info: { id, role: 'assistant', summary } });
const part = (messageID: string, type: string, text = '') =>
  event('message.part.updated', { part: { id: text, messageID, type, text } });

function follow(...events: Event[]) {
  const tracker = new AnswerTracker('s');
  return events.flatMap((each) => tracker.feed(each) ?? []);
}

test('the answer is the last attempt of the last message, and never a summary or an earlier turn', () => {
  const progress = follow(
    status('idle'),
    status('busy'),
    message('m2'),
    part('m2', 'text', 'failed attempt'),
    part('m2', 'step-start'),
    part('m2', 'text', 'answer'),
    message('m1'),
    part('m1', 'text', 'earlier'),
    message('m3', true),
    part('m3', 'text', 'summary'),
    event('message.part.delta', { partID: 'summary', delta: '!' }),
    event('session.status', { status: { type: 'idle' } }, 'another'),
    status('idle'),
  );
  expect(progress).toEqual([{ kind: 'done', text: 'answer' }]);
});

test('an error before the work has begun ends the turn, since the session never goes idle', () => {
  expect(follow(event('session.error', { error: { data: { message: 'no agent' } } }))).toEqual([
    { kind: 'failed', reason: 'no agent' },
  ]);
});

test('the drafts of an answer in many pieces add up to a multiple of its length, not to its square', () => {
  const drafted = (pieces: number) => {
    const tracker = new AnswerTracker('s');
    const deltas = Array<Event>(pieces).fill(event('message.part.delta', { partID: '', delta: 'ab ' }));
    const progress = [status('busy'), message('m'), part('m', 'text'), ...deltas].map((each) => tracker.feed(each));
    return progress.reduce((sum, each) => sum + (each?.kind === 'draft' ? each.text.length : 0), 0);
  };
  expect(drafted(15_000) / drafted(1500)).toBeLessThan(12);
});

test('an answer that stopped at the token limit says so', () => {
  const finish = event('message.part.updated', { part: { messageID: 'm', type: 'step-finish', reason: 'length' } });
  expect(follow(status('busy'), message('m'), part('m', 'text', 'half'), finish, status('idle'))).toEqual([
    { kind: 'done', text: expect.stringMatching(/^half…\s+\(Cut off at the token limit/) },
  ]);
});
