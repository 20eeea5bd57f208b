// What people call the groups, callers and chats that tools give by id. The frame keeps these current.
import { dataOf } from './api.js';

/** @type {Record<string, Map<string, string>>} */
const known = {};

export async function loadNames() {
  for (const [kind, names] of Object.entries(await dataOf('admin_names'))) known[kind] = new Map(Object.entries(names));
}

/** @param {string} id */
export const groupName = (id) => known.groups?.get(id) ?? known.deleted_groups?.get(id) ?? id;

/** Every group, as its id and its name. */
export const allGroups = () => [...(known.groups ?? [])];

/** @param {string} principal Such as `person:ann` or `token:3`. */
export const callerName = (principal) => known.callers?.get(principal) ?? principal.replace(':', ' ');

/** Every person, token and hook, also those that are gone, as its principal and its name. */
export const allCallers = () => [...(known.callers ?? [])];

/** @param {string} address Such as `tg:42`. */
export const chatName = (address) => known.chats?.get(address) ?? address;
