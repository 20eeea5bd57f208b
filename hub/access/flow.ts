// What may flow where: which effects of a call need a person's yes, given what its session has read and what has been
// granted. Pure. A server only declares effects, and keeps no rule of its own.
import { z } from 'zod';

export interface Labels {
  /** The session holds text that a stranger could have written, so its model may be working for that stranger. */
  outside: boolean;
  /** The session holds what is not public. */
  private: boolean;
}

const always = (): boolean => true;
const ifOutside = ({ outside }: Labels): boolean => outside;
export const mayLeak = (labels: Labels): boolean => labels.outside && labels.private;

/** For each kind of effect: when it asks, whether an answer may cover later calls, and what its card says. */
const RULES = {
  /** Words that the model chose reach someone other than the asker. */
  sends: {
    asks: mayLeak,
    grantable: true,
    why: 'I have read outside data, and this could carry private data out.',
  },
  acts: { asks: ifOutside, grantable: true, why: 'I have read outside data, and this acts in your name.' },
  lasts: {
    asks: ifOutside,
    grantable: true,
    why: 'I have read outside data, and this outlasts the conversation.',
  },
  /** Any call of a third-party server with limited trust. */
  calls: { asks: always, grantable: true, why: 'Its server has limited trust.' },
  destroys: { asks: always, grantable: true, why: 'It deletes or overwrites something.' },
  /** What it takes depends on a search, so only its card tells. */
  erases: { asks: always, grantable: false, why: 'What it erases cannot be brought back.' },
  mails: { asks: always, grantable: true, why: 'It sends mail in your name.' },
  operates: { asks: always, grantable: true, why: 'It can change a machine, a database or a repository.' },
  shares: { asks: always, grantable: true, why: 'It changes what every group reads.' },
  connects: { asks: always, grantable: true, why: 'The shell could send any of its files there.' },
  installs: { asks: always, grantable: false, why: 'It adds or changes instructions or code that later turns follow.' },
  /** It lets unattended runs make calls unasked. */
  permits: { asks: always, grantable: false, why: 'Nobody will be there to ask when it runs.' },
  rights: { asks: always, grantable: false, why: "It widens somebody's rights." },
} as const;

export type EffectKind = keyof typeof RULES;
const isKind = (kind: unknown): kind is EffectKind => typeof kind === 'string' && Object.hasOwn(RULES, kind);

export const effectSchema = z.object({
  kind: z.custom<EffectKind>(isKind),
  /** The site, recipient, host or place that it reaches, where it has one. */
  destination: z.string().optional(),
  /** It follows a link exactly as somebody else gave it, so all that it sends is the choice of that link. */
  link: z.boolean().optional(),
});
export type Effect = z.infer<typeof effectSchema>;

/** Stands for every reason or every destination in a schedule's grant, whose card has said so. */
export const ANY = '*';

/** The part of a grant that says what it covers. An empty `destination` covers only a call that has none. */
export interface Covered {
  reason: string;
  destination: string;
}

/** The choice among links is a slow leak, so a turn follows only so many unasked. */
export const LINKS_A_TURN = 30;

export interface FlowFacts {
  labels: Labels;
  effects: Effect[];
  /** The grants that hold for this tool, in this task. */
  grants: Covered[];
  linksFollowed: number;
}

/** The effects that a person has to approve. */
export function unapproved({ labels, effects, grants, linksFollowed }: FlowFacts): Effect[] {
  return effects.filter((effect) => {
    if (!RULES[effect.kind].asks(labels)) return false;
    if (effect.kind === 'sends' && effect.link && linksFollowed < LINKS_A_TURN) return false;
    return !grants.some((grant) => covers(grant, effect));
  });
}

export function covers({ reason, destination }: Covered, effect: Effect): boolean {
  const sameReason = reason === effect.kind || reason === ANY;
  const sameDestination = destination === (effect.destination ?? '') || (reason === ANY && destination === ANY);
  return isGrantable(effect) && sameReason && sameDestination;
}

export function isGrantable({ kind }: Effect): boolean {
  return RULES[kind].grantable;
}

export function reasonsFor(effects: Effect[]): string {
  const why = ({ kind, link }: Effect): string =>
    link
      ? `I have followed ${LINKS_A_TURN} links in this turn, and even the choice of links can carry private data out.`
      : RULES[kind].why;
  return [...new Set(effects.map(why))].join(' ');
}
