import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEEDED } from '../../test/support/properties.ts';
import { ANY, LINKS_A_TURN, unapproved, type Effect, type EffectKind, type FlowFacts } from './flow.ts';

const ALWAYS: EffectKind[] = ['calls', 'destroys', 'mails', 'operates', 'shares', 'connects'];
const NEVER_GRANTED: EffectKind[] = ['installs', 'permits', 'rights'];
const kind = fc.constantFrom<EffectKind>('sends', 'acts', 'lasts', ...ALWAYS, ...NEVER_GRANTED);
const place = fc.constantFrom('a.example', 'b.example', ANY);
const effect: fc.Arbitrary<Effect> = fc.record(
  { kind, destination: place, link: fc.boolean() },
  { requiredKeys: ['kind'] },
);
const grant = fc.record({ reason: fc.oneof(kind, fc.constant(ANY)), destination: fc.oneof(place, fc.constant('')) });
const facts: fc.Arbitrary<FlowFacts> = fc.record({
  labels: fc.record({ outside: fc.boolean(), private: fc.boolean() }),
  effects: fc.array(effect, { maxLength: 4 }),
  grants: fc.array(grant, { maxLength: 4 }),
  linksFollowed: fc.nat(2 * LINKS_A_TURN),
});
const expectAlways = (rule: (given: FlowFacts) => void) => fc.assert(fc.property(facts, rule), SEEDED);

test.for<[EffectKind, string]>([
  ['sends', 'runs runs runs asks'],
  ['acts', 'runs runs asks asks'],
  ['lasts', 'runs runs asks asks'],
  ...[...ALWAYS, ...NEVER_GRANTED].map((each): [EffectKind, string] => [each, 'asks asks asks asks']),
])('%s, in a session that is clean, private, outside, and both: %s', ([each, expected]) => {
  const outcomes = [false, true].flatMap((outside) =>
    [false, true].map((isPrivate) => {
      const labels = { outside, private: isPrivate };
      return unapproved({ labels, effects: [{ kind: each }], grants: [], linksFollowed: 0 }).length > 0
        ? 'asks'
        : 'runs';
    }),
  );
  expect(outcomes.join(' ')).toBe(expected);
});

test('reading more, or following more links, never lets more through', async () => {
  await expectAlways((given) => {
    const asked = expect.arrayContaining(unapproved(given));
    expect(unapproved({ ...given, labels: { ...given.labels, outside: true } })).toEqual(asked);
    expect(unapproved({ ...given, labels: { ...given.labels, private: true } })).toEqual(asked);
    expect(unapproved({ ...given, linksFollowed: given.linksFollowed + 1 })).toEqual(asked);
  });
});

test('a grant covers its own reason and destination, and nothing else', async () => {
  await expectAlways((given) => {
    const grants = given.grants.filter(({ reason }) => reason !== ANY);
    const asked = unapproved({ ...given, grants });
    for (const each of unapproved({ ...given, grants: [] })) {
      const granted = grants.some(
        ({ reason, destination }) => reason === each.kind && destination === (each.destination ?? ''),
      );
      expect(asked.includes(each)).toBe(!granted || NEVER_GRANTED.includes(each.kind));
    }
  });
});

test("no grant, not even a schedule's for anything, covers rights, installs or further permits", async () => {
  await expectAlways((given) => {
    const asked = unapproved({ ...given, grants: [...given.grants, { reason: ANY, destination: ANY }] });
    expect(asked).toEqual(given.effects.filter((each) => NEVER_GRANTED.includes(each.kind)));
  });
});

test('a given link excuses only a send, and only so often', async () => {
  await expectAlways((given) => {
    const links = given.effects.map((each) => ({ ...each, link: true }));
    const hijacked = { ...given, labels: { outside: true, private: true }, grants: [], effects: links };
    const excused = given.linksFollowed < LINKS_A_TURN;
    expect(unapproved(hijacked)).toEqual(links.filter((each) => each.kind !== 'sends' || !excused));
  });
});
