import type { Browser } from 'playwright-core';
import type { AddressRule } from '../../hub/sandboxes/address-rule.ts';

/** What either kind of browser is started with. */
export interface Launch {
  groupId: string;
  /** The group's own folder for its browser. */
  folder: string;
  rule: AddressRule;
  /** Hears why a request was not made. */
  onFailure: (reason: string) => void;
  /** Takes whatever has to be undone, also when the start fails half way. */
  opened: AsyncDisposableStack;
}

export interface Launched {
  browser: Browser;
  /** Called after each action, to store what a crash would lose. */
  save?(): Promise<void>;
}
