// Whether the hub's budgets in dollars can be kept with its models.
import { join } from 'node:path';
import { z } from 'zod';
import { findModel, type ModelSettings } from '../config/models.ts';
import { Refusal } from '../runtime/errors.ts';
import { runIsolated } from '../runtime/isolated.ts';
import { hasMoneyBudget, unpricedNotice } from './budgets.ts';
import { isInTable, priceOf } from './prices.ts';

/** Another process looks in the table, so that a hub that has made no call does not hold it. */
export async function checkBudgetsArePriced(settings: ModelSettings): Promise<void> {
  if (!hasMoneyBudget(settings)) return;
  for (const name of [settings.model, settings.fallback]) {
    const model = name && findModel(name, settings.providers);
    if (!model || 'problem' in model) continue;
    const priced = isInTable(model.provider) ? await lookUp(model.provider.name, model.id) : await priceOf(model);
    const setting = settings.dailyBudget ? 'DAILY_BUDGET' : 'MONTHLY_BUDGET';
    if (!priced) throw new Refusal(`${setting}: ${unpricedNotice(model)}`);
  }
}

function lookUp(provider: string, id: string): Promise<boolean> {
  return runIsolated({
    module: join(import.meta.dirname, 'price-check-child.ts'),
    input: { provider, id },
    output: z.boolean(),
    maxMemoryMb: 512,
    tooLarge: 'The price table could not be read for lack of memory.',
    signal: new AbortController().signal,
  });
}
