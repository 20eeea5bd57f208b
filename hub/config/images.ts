// The names of the agents' images.
import { VERSION } from '../runtime/package.ts';

/** The runtimes whose Dockerfiles are in agent/, and the base that they share. */
export const SHIPPED_IMAGES = ['opencode', 'claude-code', 'codex', 'adk', 'base'] as const;
export type ShippedImage = (typeof SHIPPED_IMAGES)[number];
/** What an image runs. `acp` is the owner's own. */
export type Runtime = Exclude<ShippedImage, 'base'> | 'acp';

export function shippedImage(image: ShippedImage): string {
  return `hubbub-${image === 'opencode' ? 'agent' : image}:${VERSION}`;
}

export function imageVariable(runtime: Runtime): string {
  return `AGENT_IMAGE_${runtime.toUpperCase().replace('-', '_')}`;
}

export const NO_OWN_IMAGE = `The acp harness runs an image of your own. Name it in ${imageVariable('acp')}, and restart the hub.`;
