// Whether an account can see a channel. Discord has no call for that, so it is worked out from roles and overwrites.
import { ChannelType, PermissionFlagsBits } from 'discord-api-types/v10';
import { z } from 'zod';
import { platformId, splitThread } from '../../runtime/address.ts';
import { statusOf, type Api } from './api.ts';

const { Administrator, ViewChannel } = PermissionFlagsBits;
const bits = z.coerce.bigint();
const channelSchema = z.object({
  type: z.number(),
  guild_id: z.string(),
  permission_overwrites: z.array(z.object({ id: z.string(), allow: bits, deny: bits })).default([]),
});
const guildSchema = z.object({ owner_id: z.string(), roles: z.array(z.object({ id: z.string(), permissions: bits })) });
const memberSchema = z.object({ roles: z.array(z.string()) });

export async function canSee(api: Api, chat: string, account: string, signal: AbortSignal): Promise<boolean> {
  const get = (route: `/${string}`): Promise<unknown> => api('Get', route, { signal });
  const userId = platformId(account);
  const { thread } = splitThread(chat);
  try {
    const channel = channelSchema.parse(await get(`/channels/${platformId(chat)}`));
    const member = memberSchema.parse(await get(`/guilds/${channel.guild_id}/members/${userId}`));
    const guild = guildSchema.parse(await get(`/guilds/${channel.guild_id}`));
    // The role of everyone has its server's id.
    const roles = guild.roles.filter(({ id }) => id === channel.guild_id || member.roles.includes(id));
    const given = (right: bigint): boolean => roles.some(({ permissions }) => permissions & right);
    if (guild.owner_id === userId || given(Administrator)) return true;
    if (thread && channelSchema.parse(await get(`/channels/${thread}`)).type === ChannelType.PrivateThread)
      await get(`/channels/${thread}/thread-members/${userId}`);
    // The narrowest overwrite that names the right decides. Among roles, one that allows it wins.
    for (const ids of [[userId], member.roles, [channel.guild_id]]) {
      const overwrites = channel.permission_overwrites.filter(({ id }) => ids.includes(id));
      if (overwrites.some(({ allow }) => allow & ViewChannel)) return true;
      if (overwrites.some(({ deny }) => deny & ViewChannel)) return false;
    }
    return given(ViewChannel);
  } catch (error) {
    if (statusOf(error) === 403 || statusOf(error) === 404) return false;
    throw error;
  }
}
