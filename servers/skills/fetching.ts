// Fetches a skill from its source. That happens before anyone is asked, since the card has to show it.
import { z } from 'zod';
import { webAddress, type Addresses } from '../../hub/access/addresses.ts';
import { labelsOf, type Caller } from '../../hub/access/caller.ts';
import { unapproved } from '../../hub/access/flow.ts';
import { decodeText } from '../../hub/config/env-file.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Gateway } from '../../hub/gateway/gateway.ts';
import { type Files } from '../../hub/queue/files.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import { MINUTE_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { oneLine, parseJson } from '../../hub/runtime/text.ts';
import { AddressRule } from '../../hub/sandboxes/address-rule.ts';
import type { Turn } from '../../hub/sessions/turn.ts';
import { withinTime } from '../time-limit.ts';
import { effectOfOpening, siteToStayOn } from '../web-address.ts';
import { request, unpacked, type RequestOptions } from '../web-request.ts';
import { entriesOf, isArchive, type Entry } from './archive.ts';
import { bundleOf, type Bundle } from './bundle.ts';
import { SKILL_FILE } from './library.ts';
import { repositoryEntries } from './repository.ts';
import { sourceOf, type Source } from './source.ts';
import { FILE_LIMIT, MAX_FILE_BYTES } from '../../hub/runtime/files.ts';
import { collectUpTo } from '../../hub/runtime/streams.ts';

const TIMEOUT_MS = 2 * MINUTE_MS;

export interface FetchDeps {
  settings: Settings;
  gateway: Gateway;
  addresses: Addresses;
  transcript: Transcript;
  files: Files;
  clock: Clock;
}

interface Asker {
  caller: Caller;
  turn?: Turn;
  signal?: AbortSignal;
}

export async function fetchSkill(deps: FetchDeps, written: string, asker: Asker): Promise<Bundle> {
  const { settings, clock } = deps;
  const { caller, turn, signal = new AbortController().signal } = asker;
  const source = sourceOf(written, settings.web.clawHubUrl);
  const stayOn = source.kind === 'attached' ? undefined : admit(deps, source, asker);
  // The card, and even a refusal, quote what a stranger wrote.
  turn?.label({ outside: true });
  if (source.kind === 'attached')
    return bundleOf(await entriesIn(await attached(deps, source.name, caller)), source.folder);
  return withinTime({ what: 'Fetching the skill', timeoutMs: TIMEOUT_MS, clock, signal }, async (limited) => {
    const options = { rule: new AddressRule(settings.web), guest: false, stayOn, signal: limited };
    if (source.kind === 'clawhub') return fromClawHub(source, settings.web.clawHubUrl, options);
    const { file, repository, folder } = source;
    // Most addresses of repositories look like any other, and answer with a page or not at all.
    const bytes =
      file && (await (repository ? download(file, options).catch(() => undefined) : download(file, options)));
    if (!repository || (bytes && isSkill(bytes))) return bundleOf(await entriesIn(bytes), folder);
    const { environment } = settings.source;
    return bundleOf(await repositoryEntries(repository, { ...options, environment }), folder);
  });
}

/**
 * No card comes before the download, so what `web_fetch` would have to ask for is refused. ClawHub is the owner's own
 * choice, as the search service is. Returns the site that redirects may not leave, if there is one.
 */
function admit(
  { settings, gateway, addresses }: FetchDeps,
  source: Source,
  { caller, turn }: Asker,
): string | undefined {
  const offline = settings.agents.network === 'none';
  if (offline || (turn && !gateway.visible(caller).some(({ name }) => name === 'web_fetch')))
    throw new Refusal('A skill is downloaded only for those who have web_fetch. Attach its archive instead.');
  if (source.kind !== 'web' || !turn) return undefined;
  const effects = [effectOfOpening(source.url, caller, addresses)];
  if (unapproved({ labels: labelsOf(caller), effects, grants: [], linksFollowed: turn.linksFollowed }).length > 0)
    throw new Refusal(
      'After outside data, a skill is fetched only from an address exactly as it was given. Ask the person to send it.',
    );
  turn.followLink();
  return siteToStayOn(source.url, caller, addresses);
}

const isSkill = (bytes: Buffer): boolean => isArchive(bytes) || decodeText(bytes.subarray(0, 16)).includes('---');

async function entriesIn(bytes: Buffer | undefined): Promise<Entry[]> {
  if (!bytes || !isSkill(bytes))
    throw new Refusal(
      `That is neither a zip or tar archive nor a ${SKILL_FILE} that starts with ---. Check the source.`,
    );
  return isArchive(bytes) ? entriesOf(bytes) : [{ path: SKILL_FILE, bytes }];
}

/** A client's token may be for skills alone, so only a turn reaches the files of its group's chats. */
async function attached({ transcript, files }: FetchDeps, name: string, { via, groupId }: Caller): Promise<Buffer> {
  const path = via === 'agent' ? transcript.findFile(groupId, name)?.path : undefined;
  const bytes = path && (await files.read(path).catch(() => undefined));
  if (bytes) return bytes;
  throw new Refusal(
    `No file "${oneLine(name, 100)}" was sent in this chat. Give its name, an address, or clawhub:NAME.`,
  );
}

async function download(start: URL, options: RequestOptions): Promise<Buffer> {
  try {
    return await request(start, options, async (response) => {
      const bytes = await collectUpTo(unpacked(response), MAX_FILE_BYTES);
      if (bytes) return bytes;
      throw new Refusal(`${start.href} is too large: the limit is ${FILE_LIMIT}. Give the skill's folder alone.`);
    });
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`${start.href} could not be fetched (${describeError(error)}). Check the address, or try later.`);
  }
}

/** For a skill that is kept on GitHub, ClawHub answers with this in place of an archive. */
const handOff = z.object({ archiveUrl: z.string(), path: z.string().optional() });

async function fromClawHub(
  { slug, owner, version, folder }: Extract<Source, { kind: 'clawhub' }>,
  clawHubUrl: string,
  options: RequestOptions,
): Promise<Bundle> {
  const query = new URLSearchParams({ slug, ...(owner && { ownerHandle: owner }), ...(version && { version }) });
  const bytes = await download(new URL(`${clawHubUrl}/api/v1/download?${query.toString()}`), options).catch(
    (error: unknown) => {
      if (!describeError(error).includes(' answered 409.')) throw error;
      throw new Refusal(`Several skills on ClawHub are called ${slug}. Write @publisher/${slug}.`);
    },
  );
  const elsewhere = isArchive(bytes) ? undefined : handOff.safeParse(parseJson(bytes.toString())).data;
  const archive = elsewhere ? await download(webAddress(elsewhere.archiveUrl), options) : bytes;
  return bundleOf(await entriesIn(archive), elsewhere?.path?.replace(/^\.$/, '') ?? folder);
}
