import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { draftOf, readStep, type Mode } from './step.ts';

const read = (text: string, mode: Mode) =>
  readStep({ text, reasoning: '', signatures: [], calls: [] }, mode, ['tasks_list']);
const LIST = { kind: 'calls', calls: [{ tool: 'tasks_list', args: {} }] };

test.for([
  ['{"tool": "tasks_list"}', LIST],
  ['```json\n{"tool": "tasks_list", "args": {}}\n```', LIST],
  ['<think>{"reply": "no"}</think>\n{"tool": "tasks_list", "args": null}', LIST],
  ['{"reply": "Write <think> to think."}', { kind: 'reply', text: 'Write <think> to think.' }],
  ['Hello!', { kind: 'reply', text: 'Hello!', free: true }],
  ['{"reply": 5}', { kind: 'violation' }],
  ['{"reply": "Done", "action": "tasks_list"}', { kind: 'violation' }],
  ['{"tool": "tasks_list", "args": "all"}', { kind: 'violation' }],
  ['{"reply": "unfinis', { kind: 'violation' }],
] as const)('under a schema, %j is read as %j', ([text, step]) => {
  expect(read(text, 'rails')).toMatchObject(step);
});

test.for([
  'tasks_list()',
  '[tasks_list(include_finished=true)]',
  '{"name": "tasks_list", "arguments": {}}',
  '```json\n{"name": "tasks_list"}\n```',
  'One moment. <tool_call>{"name": "anything"}</tool_call>',
])('a call written as text is a violation: %j', (text) => {
  expect(read(text, 'native').kind).toBe('violation');
});

test.for(['I can use tasks_list() for that.', '{"name": "Ann"}', 'Qwen writes `<tool_call>` tags.', 'print("hi")'])(
  'text that only resembles a call is a reply: %j',
  (text) => {
    expect(read(text, 'native')).toEqual({ kind: 'reply', text });
  },
);

test.for(['', 'null', '{}'])('a native call whose arguments are %j has none', (args) => {
  const calls = [{ id: '1', name: 'tasks_list', args }];
  expect(readStep({ text: '', reasoning: '', signatures: [], calls }, 'native', [])).toMatchObject(LIST);
});

test('a draft is always a beginning of the reply, wherever the stream stands', async () => {
  await fc.assert(
    fc.property(fc.string({ unit: 'binary' }), fc.nat(), (reply, cut) => {
      const json = JSON.stringify({ reply });
      expect(reply.startsWith(draftOf(json.slice(0, cut % json.length), 'rails'))).toBe(true);
      expect(draftOf(json, 'rails')).toBe(reply);
    }),
  );
});
