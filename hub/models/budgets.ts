// Limits on spending. They are looked at before each call, so a call that has begun is finished.
import { LOCAL_PROVIDER, type ModelSettings, type Provider } from '../config/models.ts';
import type { Directory } from '../directory/directory.ts';
import type { Group } from '../directory/groups.ts';
import type { Messenger } from '../outbound/messenger.ts';
import { DAY_MS } from '../runtime/clock.ts';
import { counted } from '../runtime/text.ts';
import { dollars } from './prices.ts';
import { totalTokens, type Usage } from './usage.ts';

const WARN_AT = 0.8;
/** Longer than any period. */
const QUIET_MS = 32 * DAY_MS;

/** A budget in dollars, as it stands now. */
export interface Budget {
  period: 'daily' | 'monthly';
  /** Unset for the hub's. */
  group?: Group;
  limit: number;
  /** The period's first day. */
  since: string;
  spent: number;
}

/** The budgets of the hub, then those of `groups`. */
export function moneyBudgets(settings: ModelSettings, usage: Usage, groups: Group[]): Budget[] {
  return [undefined, ...groups].flatMap((group) =>
    (['daily', 'monthly'] as const).flatMap((period) => {
      const limit = (group ?? settings)[`${period}Budget`];
      if (limit === undefined) return [];
      const since = period === 'daily' ? usage.today() : `${usage.today().slice(0, -2)}01`;
      return { period, group, limit, since, spent: usage.costSince(since, group?.id) };
    }),
  );
}

export const isUsedUp = ({ spent, limit }: Budget): boolean => spent >= limit;
export const isLow = ({ spent, limit }: Budget): boolean => spent / limit >= WARN_AT - Number.EPSILON;

export const budgetName = ({ period, group }: Budget): string =>
  group ? `${period} budget of ${group.name}` : `hub's ${period} budget`;

/** For a budget that is low or used up. */
export function budgetNotice(budget: Budget): string {
  const { period, group, limit, spent } = budget;
  const state = isUsedUp(budget)
    ? `(${dollars(limit)}) is used up, so models are stopped.`
    : `(${dollars(limit)}) is past ${WARN_AT * 100}%: ${dollars(spent)} is spent.`;
  const again = period === 'daily' ? 'at midnight' : 'on the first of the month';
  const setting = group ? `${period}_budget with groups_update` : `${period.toUpperCase()}_BUDGET`;
  return `The ${budgetName(budget)} ${state} It starts again ${again}, or the owner can raise ${setting}.`;
}

export function hasMoneyBudget({ dailyBudget, monthlyBudget }: Pick<Group, 'dailyBudget' | 'monthlyBudget'>): boolean {
  return (dailyBudget ?? monthlyBudget) !== undefined;
}

export function unpricedNotice({ name, provider }: { name: string; provider: Provider }): string {
  const mend =
    provider.name === LOCAL_PROVIDER
      ? 'Set AI_PRICE_INPUT and AI_PRICE_OUTPUT (0 for a model on your own machine)'
      : 'Choose a model with a known price';
  return `The price of ${name} is unknown, so a budget in dollars cannot hold for it. ${mend}, or use a budget in tokens.`;
}

interface BudgetDeps {
  settings: ModelSettings;
  usage: Usage;
  directory: Directory;
  messenger: Messenger;
}

export class Budgets {
  readonly #deps: BudgetDeps;

  constructor(deps: BudgetDeps) {
    this.#deps = deps;
  }

  /** Those in dollars that bind a group. */
  of(group: Group | undefined): Budget[] {
    return moneyBudgets(this.#deps.settings, this.#deps.usage, group ? [group] : []);
  }

  /** Why the group may spend no more, or `undefined` if it may. */
  refusal(group: Group | undefined): string | undefined {
    const { settings, usage } = this.#deps;
    const usedUp = this.of(group).findLast(isUsedUp);
    if (usedUp) return budgetNotice(usedUp);
    const own = group?.dailyTokens;
    const hub = settings.dailyTokenBudget;
    if (own === undefined && hub === undefined) return undefined;
    const today = usage.since(usage.today());
    if (hub !== undefined && totalTokens(today) >= hub) {
      return `Today's budget of ${counted(hub, 'token')} is used up. It starts again at midnight, or raise DAILY_TOKEN_BUDGET.`;
    }
    if (own !== undefined && totalTokens(today.filter((row) => row.groupId === group?.id)) >= own) {
      return `This group's daily budget of ${counted(own, 'token')} is used up. It starts again at midnight, or the owner can raise it.`;
    }
    return undefined;
  }

  /** Tells the owner, and a group of its own budget: once when one is low, and once when it is used up. */
  warn(group: Group | undefined): void {
    const { directory, messenger } = this.#deps;
    for (const budget of this.of(group).filter(isLow)) {
      const key = ['budget', budget.group?.id, budget.period, budget.since, budget.limit, isUsedUp(budget)].join(' ');
      for (const chat of [directory.ownerChat(), budget.group && directory.homeOf(budget.group.id)])
        if (chat) messenger.notifyOnce(`${key} ${chat}`, QUIET_MS, chat, budgetNotice(budget));
    }
  }
}
