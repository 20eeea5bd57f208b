// The model that a schedule or a hook names for its runs. The owner chooses freely, and a member only what costs less.
import { z } from 'zod';
import type { Caller } from '../hub/access/caller.ts';
import { LOCAL_PROVIDER } from '../hub/config/models.ts';
import type { Settings } from '../hub/config/settings.ts';
import type { Directory } from '../hub/directory/directory.ts';
import { NO_TOKENS } from '../hub/models/meter.ts';
import type { Model, Models } from '../hub/models/models.ts';
import { Refusal } from '../hub/runtime/errors.ts';

export interface OwnModelDeps {
  models: Models;
  directory: Directory;
  settings: Settings;
}

export const modelInput = z.string().trim().optional();

const SAMPLES = [
  { ...NO_TOKENS, inputTokens: 1000 },
  { ...NO_TOKENS, outputTokens: 1000 },
];

/** The model's full name, or `undefined` for the group's own. */
export function ownModel({ models }: OwnModelDeps, written: string | undefined): string | undefined {
  return written && written !== 'default' ? models.find(written).name : undefined;
}

/** Refuses a model that the caller may not choose, that the group's budget cannot price, or that does not exist. */
export async function checkOwnModel(
  deps: OwnModelDeps,
  name: string | undefined,
  groupId: string,
  caller: Caller,
): Promise<void> {
  if (name === undefined) return;
  const { models, directory } = deps;
  const group = directory.groups.named(groupId);
  const [usual] = models.of(group);
  if (name === usual.name) return;
  const model = models.find(name);
  const barred = models.unfit(group, name) ?? models.barred(model, { principal: caller.principal, source: 'schedule' });
  if (barred) throw new Refusal(barred);
  if (!caller.admin && !(await costsNoMore(deps, model, usual))) {
    throw new Refusal(
      `${name} is not known to cost less than this group's ${usual.name}, so only the owner can choose it. Leave out "model".`,
    );
  }
  await models.checkPriced(group, [model]);
  await models.check(name);
}

async function costsNoMore({ models, settings }: OwnModelDeps, model: Model, usual: Model): Promise<boolean> {
  // That server has one stated price, and may offer dearer models than the one that it was stated for.
  if (model.provider.name === LOCAL_PROVIDER && model.id !== settings.models.localModel) return false;
  const [own, other] = await Promise.all([models.price(model), models.price(usual)]);
  return own !== undefined && other !== undefined && SAMPLES.every((sample) => own(sample) <= other(sample));
}
