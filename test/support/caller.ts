import type { Caller } from '../../hub/access/caller.ts';

/** An agent's caller with no rights or marks beyond its tier. */
export const callerOf = (tier: Caller['tier'], principal: string, more: Partial<Caller> = {}): Caller => ({
  via: 'agent',
  name: 'x',
  groupId: 'g',
  admin: false,
  operator: false,
  toolLimits: [],
  ask: false,
  byEmail: false,
  tainted: false,
  private: true,
  tier,
  principal,
  ...more,
});
