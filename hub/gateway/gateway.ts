// The one door: caller → policy → (approval) → server → journal. Tools pass through `call`, and resources
// and prompts through `read`.
import { hash } from 'node:crypto';
import type { CallToolResult, Tool } from '@modelcontextprotocol/server';
import { labelsOf, type Caller } from '../access/caller.ts';
import { mayLeak, unapproved } from '../access/flow.ts';
import { fingerprintOf, type CallEntry } from '../access/journal.ts';
import { decide, withheld, type Ask } from '../access/policy.ts';
import type { Grant, Grants } from '../approvals/grants.ts';
import type { Asking, Questions, StoredCall } from '../approvals/questions.ts';
import type { Groups } from '../directory/groups.ts';
import type { Tasks } from '../queue/tasks.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import { canonicalJson, oneLine, shorten } from '../runtime/text.ts';
import type { Turn } from '../sessions/turn.ts';
import { factsOf, type CatalogTool } from './catalog.ts';
import type { ClientApprovals } from '../approvals/client-approvals.ts';
import { callJournalled, readJournalled, type CallDeps, type ToolCall } from './journalled-call.ts';
import { resultText, storedResult, type AgentResults } from './results.ts';
import { CALL_TOOL, isOverBudget, SEARCH_TOOL, search, standIns, unwrap } from './search.ts';
import {
  errorResult,
  REFUSED,
  RpcError,
  textOf,
  type Assessment,
  type CallOptions,
  type Upstream,
} from './upstream.ts';

const STEERED =
  'Not run: the person has just written again. Read their message, then call again if this is still wanted.';

interface GatewayDeps extends CallDeps {
  groups: Groups;
  tasks: Tasks;
  questions: Questions;
  grants: Grants;
  clientApprovals: ClientApprovals;
  agentResults: AgentResults;
}

/** A call that policy has not refused. */
interface Admitted {
  entry: CatalogTool;
  record: CallEntry;
  assessment: Assessment;
  ask?: Ask;
}

export class Gateway {
  readonly #deps: GatewayDeps;

  constructor(deps: GatewayDeps) {
    this.#deps = deps;
  }

  /** The tools that the caller may use. */
  visible(caller: Caller): CatalogTool[] {
    const group = this.#deps.groups.get(caller.groupId);
    return this.#deps.catalog.tools().filter((entry) => !withheld(caller, factsOf(entry, caller, group)));
  }

  mayUse(caller: Caller, upstream: Upstream): boolean {
    return this.visible(caller).some((entry) => entry.upstream === upstream);
  }

  /** What the caller is shown, under catalog names. An agent with many third-party tools gets a search in their place. */
  tools(caller: Caller): Tool[] {
    const visible = this.visible(caller);
    const named = ({ name, tool }: CatalogTool): Tool => ({ ...tool.definition, name });
    if (caller.via !== 'agent') return visible.map(named);
    const own = visible.filter((entry) => !isThirdParty(entry)).map(named);
    const others = visible.filter(isThirdParty);
    // A result that has been marked or cut no longer fits the server's schema.
    const listed = others.map((entry) => ({ ...named(entry), outputSchema: undefined }));
    return [...own, ...(isOverBudget(listed) ? standIns(others) : listed)];
  }

  /**
   * A refusal is a result with `isError`. It throws when a refusal or a question cannot be stored, and to hand a
   * server's JSON-RPC error to a call's `peer`.
   */
  async call(given: ToolCall): Promise<CallToolResult> {
    const { caller, turn } = given;
    if (caller.via !== 'agent') {
      await this.#serverStarted(given);
      return this.#forClient(given);
    }
    if (!turn?.spend('tool')) return this.refuse(given, 'Tools can be called only while a turn is running.');
    if (turn.noTools) return errorResult(turn.noTools);
    const signal = given.signal ? AbortSignal.any([given.signal, turn.signal]) : turn.signal;
    return turn.during(async () => {
      const result = await this.#inTurn({ ...given, signal }, turn);
      turn.learn({ tool: given.tool, args: given.args, result: resultText(result) });
      return result;
    });
  }

  async #inTurn(given: ToolCall, turn: Turn): Promise<CallToolResult> {
    const inner = given.tool === CALL_TOOL ? unwrap(given.args) : undefined;
    if (typeof inner === 'string') return this.refuse(given, inner);
    const call = { ...given, ...inner };
    if (call.tool === SEARCH_TOOL) return this.#search(call);
    await this.#serverStarted(call);
    const admitted = this.#replay(call) ?? this.#admit(call);
    if (typeof admitted === 'string') return this.refuse(call, admitted);
    // What the hub itself says of a call that it has not made is no outside data.
    const unmade = 'record' in admitted ? this.#unmade(call, admitted, turn) : undefined;
    if (unmade) return unmade;
    const result = 'record' in admitted ? await callJournalled(this.#deps, call, admitted) : admitted.replayed;
    const entry = this.#deps.catalog.find(call.tool);
    if (!result.isError) turn.checklist.succeeded(call.tool);
    return entry ? this.#deps.agentResults.prepare(result, entry, turn) : result;
  }

  /** Makes a call that a person has approved, if the caller still may and the tool is still the same. */
  async callApproved(caller: Caller, stored: StoredCall, options: CallOptions): Promise<CallToolResult> {
    const call = { ...options, caller, tool: stored.tool, args: stored.args };
    await this.#serverStarted(call);
    const admitted = this.#admit(call);
    if (typeof admitted === 'string') return this.refuse(call, admitted);
    if (definitionHash(admitted.entry) !== stored.definition) {
      return this.refuse(call, `${stored.tool} has changed since the question was asked, so it was not run.`);
    }
    return callJournalled(this.#deps, call, admitted);
  }

  /** Nobody is asked about a resource or a prompt, so an agent is refused what it would have to ask for. */
  mayRead({ caller, turn, tool: name }: Omit<ToolCall, 'args'>, upstream: Upstream): boolean {
    if (caller.via === 'agent' && !turn) return false;
    const tool = { needs: 'member', changes: false } as const;
    const facts = factsOf({ name, upstream, tool }, caller, this.#deps.groups.get(caller.groupId));
    return decide(caller, facts, {}).kind === 'allow';
  }

  /** Reads a resource or a prompt with `get`. A refusal is thrown. */
  async read<T>(call: ToolCall, upstream: Upstream, get: () => Promise<T>): Promise<T> {
    if (call.turn?.spend('tool') === false || !this.mayRead(call, upstream))
      throw new RpcError(REFUSED, textOf(this.refuse(call, `${call.tool} cannot be read now.`)));
    call.turn?.label({ outside: upstream.trust !== 'builtin', private: true });
    return readJournalled(this.#deps, call, get);
  }

  /** After a crash, a call that was made before gets what it got then. */
  #replay({ caller, turn, tool, args }: ToolCall): { replayed: CallToolResult } | undefined {
    const earlier = turn?.takeEarlier(fingerprintOf(tool, args));
    if (!earlier) return undefined;
    const secrets = this.#deps.catalog.find(tool)?.tool.secrets;
    this.#deps.journal.add({ caller, tool, args, secrets, changes: true, run: turn?.run }, { state: 'replayed' });
    return { replayed: storedResult(earlier) };
  }

  /** A client has no turn to park, so its call stays open while the owner is asked. */
  async #forClient(call: ToolCall): Promise<CallToolResult> {
    const admitted = this.#admit(call);
    if (typeof admitted === 'string') return this.refuse(call, admitted);
    if (!admitted.ask) return callJournalled(this.#deps, call, admitted);
    const asking = this.#asking(call, admitted, admitted.ask);
    this.#deps.journal.add(admitted.record, { state: 'parked' });
    const refusal = await this.#deps.clientApprovals.ask(call.caller, asking, call);
    return refusal ? this.refuse(call, refusal) : this.callApproved(call.caller, asking.call, call);
  }

  /** The answer to an agent's call that is not to be made now, or `undefined` if it is. */
  #unmade(call: ToolCall, admitted: Admitted, turn: Turn): CallToolResult | undefined {
    const { ask, record, assessment } = admitted;
    const { journal } = this.#deps;
    if ((ask || record.changes) && turn.steered) {
      // The model chose it without knowing what the person has said since, which may be "no, don't".
      journal.add({ ...record, subject: undefined }, { state: 'refused', detail: STEERED });
      return errorResult(STEERED);
    }
    if (!ask) {
      if (mayLeak(labelsOf(turn.caller)) && assessment.effects?.some(({ link }) => link)) turn.linksFollowed++;
      return undefined;
    }
    const waiting = this.#alreadyAsked(call);
    if (waiting) return this.refuse(call, waiting);
    if (!turn.park(this.#asking(call, admitted, ask)))
      return this.refuse(
        call,
        'This needs approval, and another call waits for one already. Make it again after that.',
      );
    journal.add(record, { state: 'parked' });
    return errorResult(
      turn.deferred
        ? 'This call waits for approval, and the hub will ask. Go on without it: answer with what you have, and say what is missing.'
        : 'This call waits for approval. The hub is asking, and will tell you the outcome in a new turn.',
    );
  }

  #asking({ caller, tool, args }: ToolCall, { entry, assessment }: Admitted, ask: Ask): Asking & { call: StoredCall } {
    const { summary, details, grantsFor, effects = [] } = assessment;
    const target =
      assessment.target ?? [...new Set(effects.flatMap(({ destination }) => destination ?? []))].toSorted().join();
    const offersReading = entry.tool.claimsToRead && ask.grantable.some(({ kind }) => kind === 'calls');
    const reading = offersReading
      ? this.visible(caller)
          .filter((each) => each.upstream === entry.upstream && each.tool.claimsToRead)
          .map((each) => ({ tool: each.name, definition: definitionHash(each) }))
      : undefined;
    const card = { summary, details, target, grantsFor, effects: ask.grantable, reading };
    const call = { tool, args, definition: definitionHash(entry), ...card };
    return { decider: ask.decider, text: ask.why, lasting: ask.grantable.length > 0, manages: ask.manages, call };
  }

  /** Two questions about one call would let it run twice, and a schedule's would pile up. */
  #alreadyAsked({ caller, tool, args }: ToolCall): string | undefined {
    const { questions, tasks } = this.#deps;
    const fingerprint = fingerprintOf(tool, args);
    const open = questions.open().filter(({ groupId }) => groupId === caller.groupId);
    const same = open.find(({ call }) => call && fingerprintOf(call.tool, call.args) === fingerprint);
    if (same) return `This very call already waits for the answer to #${same.id}.`;
    const scheduleId = tasks.get(caller.taskId ?? 0)?.scheduleId;
    const earlier = scheduleId && open.find(({ taskId = 0 }) => tasks.get(taskId)?.scheduleId === scheduleId);
    return earlier ? `This needs approval, and #${earlier.id} from an earlier run is still open.` : undefined;
  }

  /** Whether some call of a third-party tool would ask, in a session that has read outside data. */
  mayAsk(asker: Caller, entry: CatalogTool): boolean {
    const caller = { ...asker, taskId: undefined };
    const { effects = [] } = entry.tool.assess({}, caller);
    const labels = { outside: true, private: true };
    return (
      unapproved({ labels, effects, grants: this.#grantsOf(caller, entry, entry.name), linksFollowed: 0 }).length > 0
    );
  }

  #grantsOf(caller: Pick<Caller, 'groupId' | 'taskId'>, entry: CatalogTool, tool: string): Grant[] {
    return this.#deps.grants
      .of(caller, tool)
      .filter(({ definition }) => !definition || definition === definitionHash(entry));
  }

  /** What policy makes of the call, or the reason for refusing it. */
  #admit({ caller, turn, tool, args }: ToolCall): Admitted | string {
    const { catalog, groups } = this.#deps;
    const entry = catalog.find(tool);
    if (!entry) return this.#missing(caller, tool);
    const facts = factsOf(entry, caller, groups.get(caller.groupId));
    // Before `assess`, whose refusals would tell a caller about things that it may not see.
    const hidden = withheld(caller, facts);
    if (hidden) return hidden;
    try {
      const assessment = entry.tool.assess(args, caller);
      const { subject, grantsFor = tool } = assessment;
      const grants =
        caller.via === 'agent' && assessment.effects?.length ? this.#grantsOf(caller, entry, grantsFor) : [];
      const decision = decide(caller, facts, { ...assessment, grants, linksFollowed: turn?.linksFollowed });
      if (decision.kind === 'refuse') return decision.reason;
      // With `reading`, the owner has taken the server's word that this tool changes nothing.
      const changes = facts.changes && !grants.some(({ definition }) => definition);
      const listed = changes && subject !== undefined ? oneLine(subject, 100) : undefined;
      const record = { caller, tool, args, secrets: entry.tool.secrets, changes, subject: listed, run: turn?.run ?? 0 };
      return { entry, record, assessment, ask: decision.kind === 'ask' ? decision : undefined };
    } catch (error) {
      return error instanceof Refusal ? error.message : `${tool} cannot take this call (${describeError(error)}).`;
    }
  }

  /** A call that comes with the hub's start waits for its server's first attempt. */
  async #serverStarted({ tool }: ToolCall): Promise<void> {
    const { catalog } = this.#deps;
    if (!catalog.find(tool)) await catalog.ownerOf(tool)?.started?.();
  }

  #missing(caller: Caller, tool: string): string {
    const health =
      caller.operator || (caller.admin && caller.via === 'agent')
        ? this.#deps.catalog.ownerOf(tool)?.health()
        : undefined;
    if (health?.state === 'down') return `The server ${health.name} is down: ${health.detail}`;
    return `There is no tool called ${shorten(tool, 100)}. List the tools to see what there is.`;
  }

  #search(call: ToolCall): CallToolResult {
    const { caller, turn, tool, args } = call;
    this.#deps.journal.add({ caller, tool, args, changes: false, run: turn?.run }, { state: 'ok' });
    return search(this.visible(caller).filter(isThirdParty), args);
  }

  /** Puts a refusal on record. */
  refuse({ caller, turn, tool, args }: ToolCall, why: string): CallToolResult {
    // It may quote an argument of any length.
    const reason = shorten(why, 4000);
    const { changes = false, secrets } = this.#deps.catalog.find(tool)?.tool ?? {};
    const record = {
      caller,
      tool: shorten(tool, 100),
      args,
      secrets,
      changes,
      subject: changes ? '' : undefined,
      run: turn?.run ?? 0,
    };
    this.#deps.journal.add(record, { state: 'refused', detail: reason });
    (turn?.log ?? this.#deps.log).info('action', `${record.tool} was refused: ${reason}`, { by: caller.principal });
    return errorResult(reason);
  }
}

function isThirdParty({ upstream }: CatalogTool): boolean {
  return upstream.trust !== 'builtin';
}

function definitionHash({ tool }: CatalogTool): string {
  return hash('sha256', canonicalJson(tool.definition));
}
