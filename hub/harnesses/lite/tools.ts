// The tools as a small model meets them: a short list to read, and a schema that leaves it no other way to answer.
import type { Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { oneLine } from '../../runtime/text.ts';

export const TOOL_KINDS = ['read', 'write', 'external'] as const;

export interface Offer {
  tool: Tool;
  kind: (typeof TOOL_KINDS)[number];
}

/**
 * The part of JSON Schema that every server can turn into a grammar. Lengths, patterns and references make some of
 * them fail; the tool still checks those itself.
 */
interface Shape {
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  const?: unknown;
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: unknown;
  items?: Shape;
  anyOf?: Shape[];
}

const shape: z.ZodType<Shape> = z
  .lazy(() =>
    z.object({
      type: z.union([z.string(), z.array(z.string())]).optional(),
      description: z.string().optional(),
      enum: z.array(z.unknown()).optional(),
      const: z.unknown().optional(),
      properties: z.record(z.string(), shape).optional(),
      required: z.array(z.string()).optional(),
      additionalProperties: z.unknown().transform(Boolean).optional(),
      items: shape.optional(),
      anyOf: z.array(shape).optional(),
    }),
  )
  .catch({});

/** One line for each tool, under a heading for each kind. */
export function toolList(offers: Offer[]): string {
  const line = ({ tool }: Offer): string =>
    `- ${tool.name}(${fields(shape.parse(tool.inputSchema))}) ${oneLine(tool.description ?? '', 300)}`.trimEnd();
  return TOOL_KINDS.flatMap((kind) => {
    const lines = offers.filter((offer) => offer.kind === kind).map(line);
    return lines.length > 0 ? [`${kind}:`, ...lines] : [];
  }).join('\n');
}

function fields({ properties = {}, required = [] }: Shape): string {
  const field = ([name, inner]: [string, Shape]): string => {
    const type = inner.type === 'string' && !inner.enum ? '' : `: ${typeOf(inner)}`;
    const hint = inner.description ? ` [${oneLine(inner.description, 160)}]` : '';
    return `${oneLine(name, 100)}${required.includes(name) ? '' : '?'}${type}${hint}`;
  };
  return Object.entries(properties).map(field).join(', ');
}

function typeOf(inner: Shape): string {
  if (inner.enum) return oneLine(inner.enum.map(String).join('|'), 300);
  if (inner.anyOf) return inner.anyOf.map(typeOf).join('|');
  if (inner.items) return `${typeOf(inner.items)}[]`;
  return inner.properties ? `{${fields(inner)}}` : [inner.type ?? 'any'].flat().join('|');
}

/** Admits `{reply}`, or `{tool, args}` for one of these tools. */
export function stepSchema(tools: Tool[]): object {
  const reply = { properties: { reply: { type: 'string' } }, required: ['reply'], additionalProperties: false };
  const calls = tools.map(({ name, inputSchema }) => ({
    properties: { tool: { const: name }, args: undescribed(shape.parse(inputSchema)) },
    required: ['tool', 'args'],
  }));
  return { type: 'object', anyOf: [reply, ...calls] };
}

/** A server does not show its model the schema, so descriptions in it would only add bytes. */
function undescribed({ properties, items, anyOf, ...rest }: Shape): Shape {
  const inner = Object.entries(properties ?? {}).map(([name, each]) => [name, undescribed(each)]);
  return {
    ...rest,
    description: undefined,
    properties: properties && Object.fromEntries(inner),
    items: items && undescribed(items),
    anyOf: anyOf?.map(undescribed),
  };
}

/** A tool in the protocol's own form. */
export function nativeTool(
  { name, description, inputSchema }: Tool,
  provider: string,
): { type: 'function'; function: object } {
  if (provider !== 'gemini') return { type: 'function', function: { name, description, parameters: inputSchema } };
  const parameters = forGemini(shape.parse(inputSchema));
  return { type: 'function', function: { name, description, parameters: parameters.properties && parameters } };
}

/** Gemini refuses a request over any keyword outside its part of OpenAPI, a list of types, or empty properties. */
function forGemini({ type, description, properties = {}, required, items, anyOf, ...rest }: Shape): Shape {
  const inner = Object.entries(properties).map(([name, each]) => [name, forGemini(each)]);
  const values = rest.const === undefined ? rest.enum : [rest.const];
  const single = [type].flat().find((each) => each !== 'null');
  return {
    type: single,
    description,
    enum: values?.every((value) => typeof value === 'string') ? values : undefined,
    properties: inner.length > 0 ? Object.fromEntries(inner) : undefined,
    required: required?.filter((name) => name in properties),
    items:
      single === 'array' ? forGemini(items?.type || items?.anyOf ? items : { ...items, type: 'string' }) : undefined,
    anyOf: anyOf?.filter((each) => each.type !== 'null').map(forGemini),
  };
}
