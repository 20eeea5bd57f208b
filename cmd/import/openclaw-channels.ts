// OpenClaw's channels, the people who may write on them, and their rooms.
import { join } from 'node:path';
import { z } from 'zod';
import { parseChat } from '../../hub/runtime/address.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Values } from '../setup/interview.ts';
import { anyId, type Home } from './home.ts';
import { secret, type Config } from './openclaw-config.ts';
import { readData, readText, type Tables } from './source.ts';
import { addMatrix } from './variables.ts';

const CARRIED = ['telegram', 'discord', 'matrix'];
/** Keys of `channels` that are no channel. */
const OTHER_KEYS = ['defaults', 'modelByChannel'];

const [text, flag] = [z.string().optional(), z.boolean().optional()];
const senders = z.array(anyId).optional();
const rooms = z.record(z.string(), z.object({ requireMention: flag, enabled: flag, allow: flag })).optional();
const accountEntry = z.object({
  enabled: flag,
  botToken: secret,
  token: secret,
  accessToken: secret,
  tokenFile: text,
  apiRoot: text,
  homeserver: text,
  encryption: flag,
  dmPolicy: text,
  groupPolicy: text,
  allowFrom: senders,
  dm: z.object({ allowFrom: senders, enabled: flag, policy: text }).optional(),
  groups: rooms,
  rooms,
  guilds: z.record(z.string(), z.object({ requireMention: flag, channels: rooms })).optional(),
});
type Account = z.infer<typeof accountEntry>;
const channelEntry = accountEntry.extend({
  defaultAccount: text,
  accounts: z.record(z.string(), accountEntry).default({}),
});
const pairedRow = z.object({ channelKey: z.string(), accountId: z.string(), entry: z.string() });

export function addChannels(home: Home, config: Config, rows: Tables): void {
  const { channels, commands } = config.data;
  home.ownerMayBeOther ||= commands.ownerAllowFrom.some((owner) => owner !== '*');
  for (const owner of commands.ownerAllowFrom) {
    const [, channel, id = owner] = /^([a-z]+):(.+)$/.exec(owner) ?? [];
    // Without a channel, an id counts wherever it may write.
    if (channel) home.addPerson(channel, id, { owner: true });
  }
  for (const [channel, written] of Object.entries(channels)) {
    if (OTHER_KEYS.includes(channel)) continue;
    home.attempt(`The channel ${channel}`, () => {
      if (!CARRIED.includes(channel)) throw new Refusal('The import does not carry it.');
      const { accounts, defaultAccount, ...common } = channelEntry.parse(written);
      const hasOwn = common.botToken ?? common.token ?? common.accessToken ?? common.tokenFile ?? accounts.default;
      const id = defaultAccount ?? (hasOwn ? undefined : Object.keys(accounts)[0]) ?? 'default';
      const account = { ...common, ...accounts[id] };
      if (common.enabled === false || account.enabled === false) throw new Refusal('It is disabled.');
      for (const other of Object.keys(accounts).filter((each) => each !== id))
        home.left.push(`The ${channel} account ${other}: Hubbub has one bot on a channel.`);

      const paired = rows('channel_pairing_allow_entries', pairedRow).filter(
        (row) => row.channelKey === channel && row.accountId === id,
      );
      const closed = (account.dmPolicy ?? account.dm?.policy) === 'disabled' || account.dm?.enabled === false;
      const listed = [...(account.allowFrom ?? []), ...(account.dm?.allowFrom ?? [])];
      // With an allowlist, earlier pairings count for nothing.
      const pairing =
        (account.dmPolicy ?? account.dm?.policy) === 'allowlist'
          ? []
          : [...paired.map(({ entry }) => entry), ...pairedInFiles(config, channel, id)];
      for (const sender of closed ? [] : [...listed, ...pairing])
        home.addPerson(channel, sender, { owner: commands.ownerAllowFrom.includes(sender) });
      addRooms(home, channel, account);
      addLogin(home, config, channel, account);
    });
  }
}

function pairedInFiles({ folder }: Config, channel: string, id: string): string[] {
  return [`${channel}-${id}`, ...(id === 'default' ? [channel] : [])].flatMap(
    (stem) =>
      readData(join(folder, 'credentials', `${stem}-allowFrom.json`), JSON.parse, z.object({ allowFrom: senders }))
        ?.allowFrom ?? [],
  );
}

function addRooms(home: Home, channel: string, { groupPolicy, groups, rooms: older, guilds = {} }: Account): void {
  if (groupPolicy === 'disabled') return;
  const ofGuilds = Object.values(guilds).flatMap(({ requireMention, channels = { '*': {} } }) =>
    Object.entries(channels).map(([id, room]) => [id, { requireMention, ...room }] as const),
  );
  for (const [id, { requireMention, enabled, allow }] of [...Object.entries({ ...older, ...groups }), ...ofGuilds]) {
    if (enabled === false || allow === false) continue;
    const chat = parseChat(`${channel}:${id}`);
    if (chat) home.rooms.push({ chat, alwaysRespond: requireMention === false });
    else home.left.push(`The rooms "${id}" on ${channel}: that is no room's id. Send /register in each.`);
  }
}

function addLogin(home: Home, config: Config, channel: string, account: Account): void {
  const { botToken, token, accessToken, tokenFile, apiRoot, homeserver, encryption = false } = account;
  const key =
    config.reveal(botToken ?? token ?? accessToken) ??
    (tokenFile && readText(config.path(tokenFile))?.trim()) ??
    config.variables[channel === 'matrix' ? 'MATRIX_ACCESS_TOKEN' : `${channel.toUpperCase()}_BOT_TOKEN`];
  if (channel === 'matrix')
    return addMatrix(home, { url: homeserver && config.fill(homeserver), token: key, encrypted: encryption });
  if (!key) throw new Refusal('Its token was not found. "hubbub setup channel" asks for it.');
  if (channel === 'discord') return void home.settings.push({ label: 'Discord', secrets: { DISCORD_TOKEN: key } });
  const root: Values = apiRoot ? { TELEGRAM_API_ROOT: config.fill(apiRoot) } : {};
  home.settings.push({ label: 'Telegram', secrets: { TELEGRAM_BOT_TOKEN: key, ...root } });
}
