// `hubbub image build RUNTIME`: for Claude Code, whose terms the owner must see, for a registry, and for a base of one's own.
import { confirm } from '@clack/prompts';
import { shippedImage, type ShippedImage } from '../hub/config/images.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { describeError, Refusal } from '../hub/runtime/errors.ts';
import { Images } from '../hub/sandboxes/docker/images.ts';
import { print } from './output.ts';
import { openEngine } from './wiring/sandbox.ts';

const CLAUDE_CODE_TERMS = `Claude Code is proprietary software of Anthropic. This downloads it, unchanged, into an image on your engine.
Running it is subject to Anthropic's terms:
  https://www.anthropic.com/legal/commercial-terms
  https://code.claude.com/docs/en/legal-and-compliance
They forbid reselling its use, or providing it to other people on your key: read them before you give it to a group with others in it.
Do not publish the image. After an upgrade the hub builds it again by itself, until you remove all its versions.`;

export async function buildImage(kind: ShippedImage, options: { tag?: string; yes?: boolean }): Promise<void> {
  if (kind === 'claude-code') await acceptTerms(options.yes);
  const name = options.tag ?? shippedImage(kind);
  const log = { info: (_: string, text: string): void => print(text, process.stderr), debug(): void {} };
  const images = new Images(await openEngine(loadSettings()), log);
  await images
    .named(kind, name)
    .build()
    .catch((error: unknown) => {
      throw error instanceof Refusal ? error : new Refusal(`${name} could not be built: ${describeError(error)}`);
    });
  print(`Built ${name}.`);
}

async function acceptTerms(yes = false): Promise<void> {
  print(CLAUDE_CODE_TERMS);
  if (yes) return;
  if (!process.stdin.isTTY) throw new Refusal('Nothing was built. Add --yes to accept these terms.');
  if ((await confirm({ message: 'Accept these terms, and build it?', initialValue: false })) !== true)
    throw new Refusal('Nothing was built.');
}
