import { expect, test } from 'vitest';
import { withPortableSchema } from './portable-schema.ts';

const mended = (schema: object) => withPortableSchema({ name: 't', inputSchema: { type: 'object', ...schema } });
const argument = (a: unknown, more = {}) => mended({ properties: { a }, ...more }).inputSchema.properties?.a;
const text = { type: 'string' };

test.for<[unknown, object]>([
  [
    { type: 'integer', minimum: 1, description: 'A page.' },
    { type: 'integer', minimum: 1, description: 'A page.' },
  ],
  [{ type: 'array' }, { type: 'array', items: {} }],
  [{ type: ['array', 'null'] }, { anyOf: [{ type: 'array', items: {} }, { type: 'null' }] }],
  [
    { oneOf: [{ items: text }, { const: 'all' }] },
    {
      anyOf: [
        { type: 'array', items: text },
        { ...text, enum: ['all'] },
      ],
    },
  ],
  [
    { ...text, pattern: '^(?!-)', format: null },
    { ...text, description: '(pattern: "^(?!-)")' },
  ],
  [{ type: 'any', enum: [], required: true }, {}],
  [{ $ref: '#/$defs/missing' }, {}],
  [{ $ref: '#' }, { type: 'object' }],
  [true, {}],
])('the argument %j becomes %j', ([given, expected]) => {
  expect(argument(given)).toEqual(expected);
});

test('choices at the root become one object, which requires only what all of them do', () => {
  const form = (kind: string, name: string) => ({
    properties: { kind: { const: kind }, [name]: text },
    required: ['kind', name],
  });
  const { description, inputSchema } = mended({
    allOf: [{ $ref: '#/definitions/base' }, { oneOf: [form('mail', 'to'), form('call', 'number')] }],
    definitions: { base: { properties: { note: text }, required: ['note', 'gone'] } },
  });
  const kind = { anyOf: ['mail', 'call'].map((each) => ({ ...text, enum: [each] })) };
  expect(inputSchema).toEqual({
    type: 'object',
    properties: { note: text, kind, to: text, number: text },
    required: ['note', 'kind'],
  });
  expect(description).toBe('Give one of: kind + to; kind + number.');
});

test('references that would unfold without bound stay small', () => {
  const level = (at: number) => ({
    properties: Object.fromEntries('abcdefgh'.split('').map((name) => [name, { $ref: `#/$defs/${at + 1}` }])),
  });
  const $defs = Object.fromEntries(Array.from({ length: 30 }, (_, at) => [at, level(at)]));
  expect(JSON.stringify(argument({ $ref: '#/$defs/0' }, { $defs })).length).toBeLessThan(10_000);
});
