// A provider refuses a whole request over one tool's schema, so agents are shown third-party schemas in a form that all
// of them take. It only ever admits more than the original did, and the server still checks its own arguments.
import type { Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { shorten } from '../runtime/text.ts';

type Json = Record<string, unknown>;
interface Schema extends Json {
  type?: string;
  description?: string;
  properties?: Record<string, Schema>;
  required?: string[];
  anyOf?: Schema[];
}

const TYPES = new Set<unknown>(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);
const BOUNDS = ['minimum', 'maximum', 'minLength', 'maxLength', 'minItems', 'maxItems'];
/** Providers each refuse some values of these, so the model reads them in the description. */
const TOLD = ['format', 'pattern', 'default', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'];
/** Anthropic takes no other name for an argument. */
const NAME = /^[\w.-]{1,64}$/;
/** References can make a small schema unfold without bound. Past these, a value may be anything. */
const MOST = { references: 50, depth: 12 };

const isJson = (value: unknown): value is Json => typeof value === 'object' && value !== null && !Array.isArray(value);
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const sentences = (...texts: unknown[]): string | undefined =>
  texts.filter((text) => typeof text === 'string' && text).join(' ') || undefined;

export function withPortableSchema(tool: Tool): Tool {
  const { anyOf: forms = [], ...own } = new Mender(tool.inputSchema).mend(tool.inputSchema, []);
  const { properties = {}, required = [], additionalProperties, description } = both(own, either(forms));
  const odd = Object.entries(properties).filter(([name]) => !NAME.test(name));
  const needs = forms.flatMap((form) => form.required?.join(' + ') || []);
  const inputSchema = {
    type: 'object' as const,
    properties: z
      .record(z.string(), z.json())
      .parse(
        JSON.parse(JSON.stringify(Object.fromEntries(Object.entries(properties).filter(([name]) => NAME.test(name))))),
      ),
    required: required.filter((name) => NAME.test(name) && Object.hasOwn(properties, name)),
    additionalProperties: odd.length > 0 || additionalProperties,
  };
  const told = sentences(
    tool.description ?? description,
    needs.length > 1 && needs.length === forms.length && `Give one of: ${needs.join('; ')}.`,
    odd.length > 0 && `It also takes these arguments: ${JSON.stringify(Object.fromEntries(odd))}`,
  );
  return { ...tool, description: told, inputSchema };
}

class Mender {
  readonly #root: Json;
  #references = 0;

  constructor(root: Json) {
    this.#root = root;
  }

  /** `within` are the schemas that it lies in. */
  mend(given: unknown, within: Json[]): Schema {
    if (!isJson(given)) return {};
    if (within.includes(given) || within.length > MOST.depth) return given.type === 'object' ? { type: 'object' } : {};
    const inner = (value: unknown): Schema => this.mend(value, [...within, given]);
    const parts = [this.#target(given.$ref), ...listOf(given.allOf)].filter(isJson).map(inner);
    const forms = [...listOf(given.anyOf), ...listOf(given.oneOf)].map(inner);
    // What holds only under a condition is offered, and not required.
    const conditional = [given.then, given.else].filter(isJson).map((each) => ({ properties: inner(each).properties }));
    return [...parts, ...conditional].reduce(both, {
      ...plain(given, inner),
      ...(forms.length > 0 && { anyOf: forms }),
    });
  }

  #target(reference: unknown): unknown {
    if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference) || ++this.#references > MOST.references) return;
    const keys = reference.split('/').slice(1);
    return keys.reduce<unknown>(
      (at, key) =>
        at instanceof Object ? Reflect.get(at, key.replaceAll('~1', '/').replaceAll('~0', '~')) : undefined,
      this.#root,
    );
  }
}

/** A schema's own keywords, without those that combine it with others. */
function plain(given: Json, inner: (value: unknown) => Schema): Schema {
  const types = [given.type].flat().filter((type): type is string => TYPES.has(type));
  if (types.length === 0 && isJson(given.properties)) types.push('object');
  if (types.length === 0 && given.items) types.push('array');
  const told = TOLD.filter((key) => given[key] !== undefined && given[key] !== null).map(
    (key) => `(${key}: ${shorten(JSON.stringify(given[key]), 200)})`,
  );
  const description = sentences(given.description, ...told);
  const forms = [...new Set(types)].map((type) => ofType(type, given, inner));
  const values = 'const' in given ? [given.const] : listOf(given.enum);
  const simple = values.length > 0 && values.every((value) => !(value instanceof Object));
  return {
    ...(forms.length > 1 ? { anyOf: forms } : (forms[0] ?? requiredOf(given))),
    ...(description && { description }),
    ...(simple && { enum: values }),
    ...(simple && forms.length === 0 && values.every((value) => typeof value === 'string') && { type: 'string' }),
  };
}

function ofType(type: string, given: Json, inner: (value: unknown) => Schema): Schema {
  const bounds = Object.fromEntries(
    BOUNDS.flatMap((key) => (typeof given[key] === 'number' ? [[key, given[key]]] : [])),
  );
  if (type === 'array') {
    const items = [given.prefixItems, given.items].flat().filter(isJson).map(inner);
    return { type, ...bounds, items: items.length > 1 ? { anyOf: items } : (items[0] ?? {}) };
  }
  if (type !== 'object') return { type, ...(type !== 'null' && bounds) };
  const properties = Object.entries(isJson(given.properties) ? given.properties : {});
  const others = given.patternProperties ? true : given.additionalProperties;
  return {
    type,
    properties: Object.fromEntries(properties.map(([name, each]) => [name, inner(each)])),
    ...requiredOf(given),
    ...(others !== undefined && { additionalProperties: isJson(others) ? inner(others) : others !== false }),
  };
}

function requiredOf({ required }: Json): Schema {
  const names = [...new Set(listOf(required))].filter((name) => typeof name === 'string');
  return names.length > 0 ? { required: names } : {};
}

/** What fits both. Where they differ, the first counts. */
function both(first: Schema, second: Schema): Schema {
  const properties = { ...second.properties, ...first.properties };
  for (const [name, each] of Object.entries(second.properties ?? {}))
    properties[name] = both(properties[name] ?? {}, each);
  return {
    ...second,
    ...first,
    ...((first.properties ?? second.properties) && { properties }),
    ...requiredOf({ required: [...(first.required ?? []), ...(second.required ?? [])] }),
  };
}

/** One object that admits each of these. */
function either(forms: Schema[]): Schema {
  const flat = forms.map(({ anyOf, ...own }) => (anyOf ? both(own, either(anyOf)) : own));
  const byName = Map.groupBy(
    flat.flatMap(({ properties = {} }) => Object.entries(properties)),
    ([name]) => name,
  );
  const properties = [...byName].map(([name, entries]) => {
    const distinct = [...new Map(entries.map(([, each]) => [JSON.stringify(each), each])).values()];
    return [name, distinct.length > 1 ? { anyOf: distinct } : distinct[0]];
  });
  const required = flat[0]?.required?.filter((name) => flat.every((form) => form.required?.includes(name)));
  return { properties: Object.fromEntries(properties), required };
}
