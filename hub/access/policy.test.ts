import { expect, test } from 'vitest';
import { callerOf as caller } from '../../test/support/caller.ts';
import type { EffectKind } from './flow.ts';
import { decide, type CallFacts, type ToolFacts } from './policy.ts';

/** The table's columns. */
const CALLERS = [
  caller('owner', 'person:owner', { admin: true, groupPersonId: 'owner' }), // the owner in main
  caller('owner', 'person:owner', { admin: true }), // the owner in an admin room
  caller('owner', 'person:owner'), // the owner in a room
  caller('member', 'person:ann', { groupPersonId: 'ann' }), // a member in private
  caller('member', 'person:ann'), // a member in a room
  caller('guest', 'account:tg:9'), // a guest in a room
  caller('guest', 'server:files'), // an event of the server "files"
];

const tool = (more: Partial<ToolFacts>): ToolFacts => ({
  name: 's_t',
  server: 's',
  trust: 'builtin',
  offered: true,
  needs: 'member',
  changes: true,
  ...more,
});

function outcome(who: Caller, facts: ToolFacts, effects: CallFacts) {
  const decision = decide(who, facts, effects);
  if (decision.kind !== 'ask') return decision.kind === 'allow' ? 'yes' : 'no';
  return `${decision.decider === 'person:owner' ? 'owner' : 'self'}${decision.grantable.length > 0 ? '' : '!'}`;
}

const does = (kind: EffectKind): CallFacts => ({ effects: [{ kind }] });
const granted = (kind: EffectKind): CallFacts => ({ ...does(kind), grants: [{ reason: kind, destination: '' }] });

// "owner" and "self" say who is asked, and "!" that "always" is not offered.
test.for<[string, Partial<ToolFacts>, CallFacts, string]>([
  ['talking', { needs: 'guest' }, {}, 'yes yes yes yes yes yes yes'],
  ["a member's tool", {}, {}, 'yes yes yes yes yes no no'],
  ['deleting', {}, does('destroys'), 'owner owner owner self self no no'],
  ['deleting after "always"', {}, granted('destroys'), 'yes yes yes yes yes no no'],
  ['reaching another group', {}, { admin: true }, 'yes owner! no owner! owner! no no'],
  ['reading another group', { changes: false }, { admin: true }, 'yes owner! no no no no no'],
  ['writing shared memory', {}, { admin: true, ...does('shares') }, 'owner owner! no owner! owner! no no'],
  ['installing', {}, granted('installs'), 'owner! owner! owner! self! self! no no'],
  [
    'installing for the owner',
    {},
    { ...does('installs'), ownerDecides: true },
    'owner! owner! owner! owner! owner! no no',
  ],
  ['managing', { needs: 'admin' }, {}, 'yes owner! no no no no no'],
  ['what can be proposed', { needs: 'admin', proposable: true }, {}, 'yes owner! no owner! owner! no no'],
  ['widening rights', { needs: 'admin' }, granted('rights'), 'owner! owner! no no no no no'],
  ['an operation', { needs: 'operator' }, {}, 'no no no no no no no'],
  ["a person's command", { needs: 'person' }, {}, 'no no no no no no no'],
  ["a client's tool", { only: 'clients' }, {}, 'no no no no no no no'],
  ['a trusted tool', { trust: 'trusted', server: 'files' }, {}, 'yes yes yes yes yes no yes'],
  [
    'a trusted destructive tool',
    { trust: 'trusted', server: 'files' },
    does('destroys'),
    'owner owner owner owner owner no owner',
  ],
  ['a limited tool', { trust: 'limited', changes: false }, does('calls'), 'owner owner owner owner owner no no'],
  ['an allowed limited tool', { trust: 'limited' }, granted('calls'), 'yes yes yes yes yes no no'],
  ['an untrusted tool', { trust: 'untrusted' }, granted('calls'), 'owner! owner! owner! no no no no'],
  ['a held tool', { trust: 'limited', held: true }, granted('calls'), 'no no no no no no no'],
  ['a tool that is not offered', { offered: false, needs: 'guest' }, {}, 'no no no no no no no'],
])('%s', ([, facts, effects, expected]) => {
  expect(CALLERS.map((who) => outcome(who, tool(facts), effects)).join(' ')).toBe(expected);
});

test("a member's proposal comes neither by email nor from a client", () => {
  for (const more of [{ byEmail: true }, { via: 'client' as const }])
    expect(outcome({ ...CALLERS[3]!, ...more }, tool({}), { admin: true })).toBe('no');
});

test('what lasts asks only once outside data has entered the turn', () => {
  const outcomes = [false, true].map((tainted) => outcome({ ...CALLERS[3]!, tainted }, tool({}), does('lasts')));
  expect(outcomes).toEqual(['yes', 'self']);
});

test("a client's calls need no approval unless its token asks, and no glob opens the admin server", () => {
  const client = caller('owner', 'token:1', { via: 'client', admin: true, toolLimits: [['*'], ['s_*', 'admin_*']] });
  expect(outcome(client, tool({ trust: 'limited' }), {})).toBe('yes');
  expect(outcome({ ...client, ask: true }, tool({}), {})).toBe('owner!');
  expect(outcome({ ...client, ask: true }, tool({ changes: false }), {})).toBe('yes');
  expect(outcome(client, tool({ name: 'other_t' }), {})).toBe('no');
  expect(outcome(client, tool({ name: 'admin_stop', needs: 'person' }), {})).toBe('no');
});
