// How a built-in server is written: a name, and tools that say what they need. `in-process.ts` serves it over MCP.
import type { ContentBlock, Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { Caller } from '../access/caller.ts';
import type { Group } from '../directory/groups.ts';
import { Refusal } from '../runtime/errors.ts';
import type { Health } from '../runtime/health.ts';
import { counted, oneLine } from '../runtime/text.ts';
import type { Turn } from '../sessions/turn.ts';
import type { Arguments, Assessed, Assessment, UpstreamTool } from './upstream.ts';

export interface ToolContext {
  caller: Caller;
  /** The turn that makes the call. An approved call is made before its turn, and has none. */
  turn?: Turn;
  /** A person has seen this very call on a card, and said yes. */
  approved: boolean;
  /** The `plan` that `assess` gave: for an approved call, the one of its card. */
  plan?: unknown;
  /** Aborts when the caller gives up, or its turn ends. */
  signal: AbortSignal;
  /** Tells a caller that listens how the call is going. */
  progress: (message: string) => void;
}

export interface ToolOutput {
  /** For a model or a person. */
  text: string;
  /** The same, for a program. An image comes without. */
  data?: Record<string, unknown>;
  /** Further content, such as an image. */
  content?: ContentBlock[];
  /** In an agent's turn, the person gets `text` unedited. */
  verbatim?: boolean;
}

interface ToolSpec<Input> extends Pick<
  UpstreamTool,
  | 'needs'
  | 'proposable'
  | 'only'
  | 'excludedWith'
  | 'secrets'
  | 'public'
  | 'deferred'
  | 'shownWhile'
  | 'addendum'
  | 'destinationNamed'
> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** `destructive` is a hint to clients. Whether an agent must ask is up to `assess`. */
  effect: 'reads' | 'changes' | 'destructive';
  outside?: boolean;
  assess?(input: Input, caller: Caller, signal?: AbortSignal, call?: Assessed): Assessment | Promise<Assessment>;
  /** Throws a `Refusal` to answer with an error that says what to do. */
  run(input: Input, context: ToolContext): ToolOutput | Promise<ToolOutput>;
}

export interface BuiltinTool extends UpstreamTool {
  name: string;
  run(args: Arguments, context: ToolContext): ToolOutput | Promise<ToolOutput>;
}

/** What a built-in server offers as MCP resources. It shows each caller only what that caller may read. */
export interface BuiltinResources {
  /** The URI scheme that is this server's alone, such as `memory`. */
  scheme: string;
  list(caller: Caller): { uri: string; name: string; mimeType: string }[];
  read(uri: string, context: Pick<ToolContext, 'caller' | 'turn'>): { text: string; mimeType: string };
}

export interface BuiltinServer {
  name: string;
  tools: BuiltinTool[];
  /** Further tools, which only the owner's terminal and dashboard may use. They are loaded when first wanted. */
  operatorTools?(): Promise<BuiltinTool[]>;
  /** As `deferred` on each of its tools. */
  deferred?: boolean;
  resources?: BuiltinResources;
  /** Every group, unless this says otherwise. */
  offeredTo?(group: Group): boolean;
  health?(): Health;
  close?(): Promise<void>;
}

export function tool<Input>(spec: ToolSpec<Input>): BuiltinTool {
  const definition = define(spec);
  let brief: Tool | undefined;
  const parse = (args: Arguments, { via }: Caller): Input => {
    // Models often write null for an argument that they mean to leave out.
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null));
    const unknown = unknownArguments(given, Object.keys(definition.inputSchema.properties ?? {}));
    if (unknown) throw new Refusal(via === 'agent' ? `${unknown} Call it again.` : unknown);
    const parsed = spec.input.safeParse(given, { error: plainProblem });
    if (parsed.success) return parsed.data;
    const problems = parsed.error.issues.map(({ path, message }) =>
      [path.join('.'), message].filter(Boolean).join(': '),
    );
    const listed = problems.join('; ');
    throw new Refusal(
      via === 'agent' ? `The arguments need mending (${listed}). Call it again.` : `Nothing was done. Check ${listed}.`,
    );
  };
  return {
    name: spec.name,
    needs: spec.needs,
    proposable: spec.proposable,
    only: spec.only,
    excludedWith: spec.excludedWith,
    secrets: spec.secrets,
    public: spec.public,
    deferred: spec.deferred,
    shownWhile: spec.shownWhile,
    addendum: spec.addendum,
    destinationNamed: spec.destinationNamed,
    changes: spec.effect !== 'reads',
    outside: spec.outside ?? false,
    definition,
    forAgents: () => (brief ??= withoutLooseBounds(definition)),
    assess(args, caller, signal, call) {
      const input = parse(args, caller);
      return spec.assess?.(input, caller, signal, call) ?? { subject: '' };
    },
    run: (args, context) => spec.run(parse(args, context.caller), context),
  };
}

/** Words for what people get wrong in a form. The rest keeps zod's. */
function plainProblem(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  if (issue.code === 'too_small' && issue.origin === 'string')
    return issue.minimum === 1 ? 'cannot be empty' : `takes at least ${counted(Number(issue.minimum), 'character')}`;
  if (issue.code === 'too_big' && issue.origin === 'string')
    return `takes at most ${counted(Number(issue.maximum), 'character')}`;
  return undefined;
}

/** An argument that was ignored would give the answer to another question, such as a listing without its filter. */
export function unknownArguments(given: Arguments, known: string[]): string | undefined {
  const unknown = Object.keys(given).filter((name) => given[name] !== null && !known.includes(name));
  if (unknown.length === 0) return undefined;
  const named = oneLine(unknown.map((name) => `"${name}"`).join(' or '), 200);
  return `This tool has no argument ${named}. It takes: ${known.join(', ') || 'none'}.`;
}

const objectSchema = z.object({
  type: z.literal('object'),
  properties: z.record(z.string(), z.json()).default({}),
  required: z.array(z.string()).optional(),
});

/** Writing a schema out is slow, and most tools are only ever asked for their names. */
function define<Input>({ name, description, input, effect }: ToolSpec<Input>): Tool {
  let schema: Tool['inputSchema'] | undefined;
  return {
    name,
    description,
    get inputSchema() {
      return (schema ??= jsonSchemaOf(input));
    },
    annotations: effect === 'reads' ? { readOnlyHint: true } : { destructiveHint: effect === 'destructive' },
  };
}

function jsonSchemaOf(input: z.ZodType): Tool['inputSchema'] {
  const schema = z.toJSONSchema(input, {
    io: 'input',
    // The bounds of a safe integer would only cost tokens.
    override: ({ jsonSchema }) => {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return objectSchema.parse(schema);
}

/** A sensible call keeps to these bounds unasked, and one that breaks them is told so. */
function withoutLooseBounds(definition: Tool): Tool {
  const isLoose = (keyword: string, bound: number): boolean =>
    ({ minLength: bound === 1, minItems: bound === 1, maxLength: bound >= 200, maxItems: bound >= 20 })[keyword] ===
    true;
  const schema = JSON.stringify(definition.inputSchema, (key, value: unknown) =>
    typeof value === 'number' && isLoose(key, value) ? undefined : value,
  );
  return { ...definition, inputSchema: JSON.parse(schema) };
}

/** An id as a number, which models and people also write as `"12"` or `"#12"`. */
export const idInput = z.preprocess(
  (value) => (typeof value === 'string' ? Number(value.replace(/^#/, '')) : value),
  z.int(),
);
