// The one door: caller → policy → (approval) → server → journal. Tools pass through `call`, and resources
// and prompts through `read`.
import type { CallToolResult, Tool } from '@modelcontextprotocol/server';
import { OWNER_PRINCIPAL, type Caller } from '../access/caller.ts';
import type { Effect } from '../access/flow.ts';
import { fingerprintOf, type CallEntry } from '../access/journal.ts';
import { decide } from '../access/policy.ts';
import type { Asking, StoredCall } from '../approvals/questions.ts';
import { PRIVATE } from '../directory/groups.ts';
import { shorten } from '../runtime/text.ts';
import type { Turn } from '../sessions/turn.ts';
import { Admission, definitionHash, type AdmissionDeps, type Admitted } from './admission.ts';
import { factsOf, type CatalogTool } from './catalog.ts';
import type { ClientApprovals } from '../approvals/client-approvals.ts';
import { callJournalled, readJournalled, type CallDeps, type ToolCall } from './journalled-call.ts';
import { withPortableSchema } from './portable-schema.ts';
import { resultText, storedResult, type AgentResults } from './results.ts';
import { CALL_TOOL, isOverBudget, SEARCH_TOOL, search, standIns, unwrap } from './search.ts';
import {
  definitionFor,
  isDeferredFor,
  errorResult,
  REFUSED,
  RpcError,
  textOf,
  type CallOptions,
  type Upstream,
} from './upstream.ts';

const STEERED =
  'Not run: the person has just written again. Read their message, then call again if this is still wanted.';

const PARKED = 'This call waits for approval. The hub is asking, and will tell you the outcome in a new turn.';
const DEFERRED =
  'This call waits for approval, and the hub will ask. Go on without it: answer with what you have, and say what is missing.';

interface GatewayDeps extends CallDeps, AdmissionDeps {
  clientApprovals: ClientApprovals;
  agentResults: AgentResults;
}

export class Gateway {
  readonly #deps: GatewayDeps;
  readonly #admission: Admission;

  constructor(deps: GatewayDeps) {
    this.#deps = deps;
    this.#admission = new Admission(deps);
  }

  /** The tools that the caller may use. */
  visible(caller: Caller): CatalogTool[] {
    return this.#admission.visible(caller);
  }

  /** Whether some call of a third-party tool would ask, in a session that has read outside data. */
  mayAsk(caller: Caller, entry: CatalogTool): Promise<boolean> {
    return this.#admission.mayAsk(caller, entry);
  }

  mayUse(caller: Caller, upstream: Upstream): boolean {
    return this.visible(caller).some((entry) => entry.upstream === upstream);
  }

  /**
   * What the caller is shown, under catalog names. An agent gets a search in place of deferred tools, and of too many
   * third-party ones. A harness behind the model proxy is told of deferred tools too, so that a model can call one by name.
   */
  tools(caller: Caller, { withDeferred = false } = {}): Tool[] {
    const visible = this.visible(caller);
    const named = ({ name, tool }: CatalogTool): Tool => ({ ...definitionFor(tool, caller), name });
    if (caller.via !== 'agent') return visible.map(named);
    const isShown = (entry: CatalogTool): boolean => withDeferred || !isDeferredFor(entry.tool, caller);
    const own = visible.filter((entry) => !isThirdParty(entry) && isShown(entry)).map(named);
    const deferred = visible.filter(({ tool }) => tool.deferred && !tool.shownWhile);
    const others = visible.filter(isThirdParty);
    // A result that has been marked or cut no longer fits the server's schema.
    const listed = others.map((entry) => ({ ...named(entry), outputSchema: undefined }));
    if (isOverBudget(listed)) return [...own, ...standIns(deferred, others)];
    return [...own, ...listed.map(withPortableSchema), ...(deferred.length > 0 ? standIns(deferred, []) : [])];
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
    const replayed = this.#replay(call);
    if (replayed) return this.#forModel(replayed, call, turn);
    const admitted = await this.#admission.admit(call);
    if (typeof admitted === 'string') return this.refuse(call, admitted);
    const { record, asking } = admitted;
    if ((asking || record.changes) && turn.steered) {
      // The model chose it without knowing what the person has said since, which may be "no, don't".
      this.#deps.journal.add({ ...record, subject: undefined }, { state: 'refused', detail: STEERED });
      return errorResult(STEERED);
    }
    if (asking) return this.#park(call, record, asking, turn);
    return this.#forModel(await this.#make(call, admitted), call, turn);
  }

  #park(call: ToolCall, record: CallEntry, asking: Asking, turn: Turn): CallToolResult {
    const waiting = this.#admission.alreadyAsked(call);
    if (waiting) return this.refuse(call, waiting);
    if (!turn.park(asking))
      return this.refuse(call, 'Another call waits for approval already. Make this one after that.');
    this.#deps.journal.add(record, { state: 'parked' });
    return errorResult(turn.deferred ? DEFERRED : PARKED);
  }

  #make(call: ToolCall, admitted: Admitted): Promise<CallToolResult> {
    return callJournalled(this.#deps, { plan: admitted.assessment.plan, ...call }, admitted);
  }

  #forModel(result: CallToolResult, { tool }: ToolCall, turn: Turn): CallToolResult {
    const entry = this.#deps.catalog.find(tool);
    if (!result.isError) turn.checklist.succeeded(tool);
    return entry ? this.#deps.agentResults.prepare(result, entry, turn) : result;
  }

  /** Makes a call that a person has approved, if the caller still may and the tool is still the same. */
  async callApproved(
    caller: Caller,
    stored: StoredCall,
    options: CallOptions,
    decidedBy = OWNER_PRINCIPAL,
  ): Promise<CallToolResult> {
    const call = { ...options, caller, tool: stored.tool, args: stored.args, approved: true, plan: stored.plan };
    await this.#serverStarted(call);
    const admitted = await this.#admission.admit(call);
    if (typeof admitted === 'string') return this.refuse(call, admitted);
    if (admitted.asking?.decider === OWNER_PRINCIPAL && decidedBy !== OWNER_PRINCIPAL)
      return this.refuse(call, `${stored.tool} has come to need the owner's approval, so it was not run.`);
    if (definitionHash(admitted.entry) !== stored.definition) {
      return this.refuse(call, `${stored.tool} has changed since the question was asked, so it was not run.`);
    }
    return this.#make(call, admitted);
  }

  /** Nobody is asked about a resource or a prompt, so an agent is refused what it would have to ask for. */
  mayRead({ caller, turn, tool: name }: Omit<ToolCall, 'args'>, upstream: Upstream): boolean {
    if (caller.via === 'agent' && !turn) return false;
    const tool = { needs: 'member', changes: false } as const;
    const facts = factsOf({ name, upstream, tool }, caller, this.#deps.groups.get(caller.groupId));
    // An agent composes a resource's URI, and nothing tells where a third-party server takes it.
    const effects: Effect[] =
      upstream.trust === 'builtin' ? [] : [{ kind: upstream.trust === 'trusted' ? 'sends' : 'calls' }];
    return decide(caller, facts, { effects }).kind === 'allow';
  }

  /** Reads a resource or a prompt with `get`. A refusal is thrown. */
  async read<T>(call: ToolCall, upstream: Upstream, get: () => Promise<T>): Promise<T> {
    if (call.turn?.spend('tool') === false || !this.mayRead(call, upstream))
      throw new RpcError(REFUSED, textOf(this.refuse(call, `${call.tool} cannot be read now.`)));
    call.turn?.label({ outside: upstream.trust !== 'builtin', private: true });
    return readJournalled(this.#deps, call, get);
  }

  /** After a crash, a call that was made before gets what it got then. */
  #replay({ caller, turn, tool, args }: ToolCall): CallToolResult | undefined {
    const earlier = turn?.takeEarlier(fingerprintOf(tool, args));
    if (!earlier) return undefined;
    const secrets = this.#deps.catalog.find(tool)?.tool.secrets;
    this.#deps.journal.add({ caller, tool, args, secrets, changes: true, run: turn?.run }, { state: 'replayed' });
    return storedResult(this.#deps.journal, earlier);
  }

  /** A client has no turn to park, so its call stays open while the owner is asked. */
  async #forClient(call: ToolCall): Promise<CallToolResult> {
    const admitted = await this.#admission.admit(call);
    if (typeof admitted === 'string') return this.refuse(call, admitted);
    const { asking } = admitted;
    if (!asking) return this.#make(call, admitted);
    this.#deps.journal.add(admitted.record, { state: 'parked' });
    const refusal = await this.#deps.clientApprovals.ask(call.caller, asking, call);
    return refusal ? this.refuse(call, refusal) : this.callApproved(call.caller, asking.call, call);
  }

  /** A call that comes with the hub's start waits for its server's first attempt, or for its tool to be loaded. */
  async #serverStarted({ tool }: ToolCall): Promise<void> {
    const { catalog } = this.#deps;
    if (catalog.find(tool)) return;
    const upstream = catalog.ownerOf(tool);
    await (upstream?.loadTools ? catalog.loadOperatorTools() : upstream?.started?.());
  }

  #search(call: ToolCall): CallToolResult {
    const { caller, turn, tool, args } = call;
    this.#deps.journal.add({ caller, tool, args, changes: false, run: turn?.run }, { state: 'ok' });
    return search(this.visible(caller).filter(isSearched), args);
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
    const shown = this.#deps.groups.isPrivate(caller.groupId) ? PRIVATE : reason;
    (turn?.log ?? this.#deps.log).info('action', `${record.tool} was refused: ${shown}`, { by: caller.principal });
    return errorResult(reason);
  }
}

function isThirdParty({ upstream }: CatalogTool): boolean {
  return upstream.trust !== 'builtin';
}

function isSearched(entry: CatalogTool): boolean {
  return isThirdParty(entry) || entry.tool.deferred === true;
}
