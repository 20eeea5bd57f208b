// Gathers what policy has to know of a call, and turns its decision into a refusal, a question or a call to be made.
import { hash } from 'node:crypto';
import type { Caller } from '../access/caller.ts';
import { unapproved } from '../access/flow.ts';
import { fingerprintOf, type CallEntry } from '../access/journal.ts';
import { decide, withheld, type Ask } from '../access/policy.ts';
import type { Grant, Grants } from '../approvals/grants.ts';
import type { Asking, Questions, StoredCall } from '../approvals/questions.ts';
import type { Groups } from '../directory/groups.ts';
import type { Tasks } from '../queue/tasks.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import { canonicalJson, oneLine, shorten } from '../runtime/text.ts';
import { factsOf, type Catalog, type CatalogTool } from './catalog.ts';
import type { ToolCall } from './journalled-call.ts';
import type { Assessment } from './upstream.ts';

/** A call that policy has not refused. */
export interface Admitted {
  entry: CatalogTool;
  record: CallEntry;
  assessment: Assessment;
  /** Set if a person has to approve it. */
  asking?: Asking & { call: StoredCall };
}

export interface AdmissionDeps {
  catalog: Catalog;
  groups: Groups;
  tasks: Tasks;
  questions: Questions;
  grants: Grants;
}

export class Admission {
  readonly #deps: AdmissionDeps;

  constructor(deps: AdmissionDeps) {
    this.#deps = deps;
  }

  /** The tools that the caller may use. */
  visible(caller: Caller): CatalogTool[] {
    const group = this.#deps.groups.get(caller.groupId);
    return this.#deps.catalog.tools().filter((entry) => !withheld(caller, factsOf(entry, caller, group)));
  }

  /** What policy makes of the call, or the reason for refusing it. */
  async admit(call: ToolCall): Promise<Admitted | string> {
    const { catalog, groups } = this.#deps;
    const { caller, turn, tool, args, signal } = call;
    const entry = catalog.find(tool);
    if (!entry) return this.#missing(caller, tool);
    const facts = factsOf(entry, caller, groups.get(caller.groupId));
    // Before `assess`, whose refusals would tell a caller about things that it may not see.
    const hidden = withheld(caller, facts);
    if (hidden) return hidden;
    try {
      const assessment = await entry.tool.assess(args, caller, signal, call);
      const { subject, effects, grantsFor = tool } = assessment;
      const grants = caller.via === 'agent' && effects?.length ? this.#grantsOf(caller, entry, grantsFor) : [];
      const decision = decide(caller, facts, { ...assessment, grants, linksFollowed: turn?.linksFollowed });
      if (decision.kind === 'refuse') return decision.reason;
      if (turn && decision.kind === 'allow' && effects?.some(({ link }) => link)) turn.followLink();
      // With `reading`, the owner has taken the server's word that this tool changes nothing.
      const changes = facts.changes && !grants.some(({ definition }) => definition);
      const listed = changes && subject !== undefined ? oneLine(subject, 100) : undefined;
      const record = { caller, tool, args, secrets: entry.tool.secrets, changes, subject: listed, run: turn?.run ?? 0 };
      const asking = decision.kind === 'ask' ? this.#asking(call, entry, assessment, decision) : undefined;
      return { entry, record, assessment, asking };
    } catch (error) {
      return error instanceof Refusal ? error.message : `${tool} cannot take this call (${describeError(error)}).`;
    }
  }

  /** Whether some call of a third-party tool would ask, in a session that has read outside data. */
  async mayAsk(asker: Caller, entry: CatalogTool): Promise<boolean> {
    const caller = { ...asker, taskId: undefined };
    const { effects = [] } = await entry.tool.assess({}, caller);
    const grants = this.#grantsOf(caller, entry, entry.name);
    return unapproved({ labels: { outside: true, private: true }, effects, grants, linksFollowed: 0 }).length > 0;
  }

  /** Why it is not asked again. Two questions about one call would let it run twice, and a schedule's would pile up. */
  alreadyAsked({ caller, tool, args }: ToolCall): string | undefined {
    const { questions, tasks } = this.#deps;
    const fingerprint = fingerprintOf(tool, args);
    const open = questions.open().filter(({ groupId }) => groupId === caller.groupId);
    const same = open.find(({ call }) => call && fingerprintOf(call.tool, call.args) === fingerprint);
    if (same) return `This very call already waits for the answer to #${same.id}.`;
    const scheduleId = tasks.get(caller.taskId ?? 0)?.scheduleId;
    const earlier = scheduleId && open.find(({ taskId = 0 }) => tasks.get(taskId)?.scheduleId === scheduleId);
    return earlier ? `This needs approval, and #${earlier.id} from an earlier run is still open.` : undefined;
  }

  #asking({ caller, tool, args }: ToolCall, entry: CatalogTool, assessment: Assessment, ask: Ask): Admitted['asking'] {
    const { summary, details, plan, grantsFor, effects = [] } = assessment;
    const destinations = new Set(effects.flatMap(({ destination }) => destination ?? []));
    const target = assessment.target ?? entry.tool.targetOf?.(args) ?? [...destinations].toSorted().join();
    const offersReading = entry.tool.claimsToRead && ask.grantable.some(({ kind }) => kind === 'calls');
    const reading = offersReading
      ? this.visible(caller)
          .filter((each) => each.upstream === entry.upstream && each.tool.claimsToRead)
          .map((each) => ({ tool: each.name, definition: definitionHash(each) }))
      : undefined;
    // Whoever grants calls for a recipient or a site grants sending there too, and is not asked a second time.
    const places = new Set(ask.grantable.flatMap(({ destination }) => destination ?? []));
    const implied = effects.filter((each) => each.kind === 'sends' && places.has(each.destination ?? ''));
    const card = {
      summary,
      details,
      plan,
      target,
      grantsFor,
      effects: [...new Set([...ask.grantable, ...implied])],
      reading,
    };
    const call = { tool, args, definition: definitionHash(entry), ...card };
    return { decider: ask.decider, text: ask.why, lasting: ask.grantable.length > 0, manages: ask.manages, call };
  }

  #grantsOf(caller: Caller, entry: CatalogTool, tool: string): Grant[] {
    const found = this.#deps.grants.of(caller, tool);
    return found.filter(({ definition }) => !definition || definition === definitionHash(entry));
  }

  #missing({ operator, admin, via }: Caller, tool: string): string {
    const health = operator || (admin && via === 'agent') ? this.#deps.catalog.ownerOf(tool)?.health() : undefined;
    if (health?.state === 'down') return `The server ${health.name} is down: ${health.detail}`;
    return `There is no tool called ${shorten(tool, 100)}. List the tools to see what there is.`;
  }
}

export function definitionHash({ tool }: CatalogTool): string {
  return hash('sha256', canonicalJson(tool.definition));
}
