// A group's harness must fit its models and the sandbox. A choice that cannot work is refused when it is made.
import type { Hooks } from '../../hub/access/hooks.ts';
import { needsContainer } from '../../hub/config/harnesses.ts';
import { NO_OWN_IMAGE } from '../../hub/config/images.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Group, GroupChanges } from '../../hub/directory/groups.ts';
import type { Models } from '../../hub/models/models.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';
import type { Schedules } from '../../hub/schedules/schedules.ts';

export interface HarnessDeps {
  settings: Settings;
  models: Models;
  sandbox: Sandbox;
  schedules: Schedules;
  hooks: Hooks;
}

/** Refuses a harness and a model that could not run a turn together. */
export function checkHarness(
  before: GroupChanges,
  fields: GroupChanges,
  { models, sandbox, settings }: HarnessDeps,
): void {
  if (!('harness' in fields || 'model' in fields)) return;
  const uncontained = fields.harness && !sandbox.workspaces && needsContainer(fields.harness);
  const imageless = fields.harness === 'acp' && !settings.containers.images.acp && NO_OWN_IMAGE;
  const problem = uncontained || imageless || models.unfit({ ...before, ...fields });
  if (problem) throw new Refusal(problem);
}

/** Refuses a harness on which a schedule or a hook of the group could no longer run. */
export function checkOwnModels(group: Group, { models, schedules, hooks }: HarnessDeps): void {
  const scheduled = schedules.list({ groupId: group.id, limit: schedules.count(group.id) });
  const users = [
    ...scheduled.map(({ id, model }) => ({ what: `Schedule #${id}`, model })),
    ...hooks.list(group.id).map(({ name, model }) => ({ what: `The hook ${name}`, model })),
  ];
  for (const { what, model } of users) {
    const unfit = model && models.unfit(group, model);
    if (unfit) throw new Refusal(`${what} has a model of its own. ${unfit}`);
  }
}
