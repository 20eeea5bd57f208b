import { h } from './dom.js';

const PATHS = {
  overview: 'M4 4h6v8H4zM14 4h6v4h-6zM14 12h6v8h-6zM4 16h6v4H4z',
  chat: 'M4 5h16v11H10l-4 4v-4H4z',
  approvals: 'M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4',
  queue: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5',
  turns: 'M3 12h4l3-7 4 14 3-7h4',
  schedules: 'M12 3a9 9 0 100 18 9 9 0 000-18zM12 7v5l3 2',
  servers: 'M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01',
  memory: 'M6 3h12v18l-6-4-6 4z',
  people: 'M9 4a3.5 3.5 0 100 7 3.5 3.5 0 000-7zM3 20c0-8 12-8 12 0M16 4.5c3 1 3 5 0 6M18 14.5c2 1 3 3 3 5.5',
  tokens: 'M8 12a4 4 0 100 8 4 4 0 000-8zM11 13l9-9M17 7l3 3M14 10l2 2',
  hooks: 'M13 3L5 14h6l-1 7 8-11h-6z',
  skills: 'M12 6C10 4 6 4 3 5v14c3-1 7-1 9 1 2-2 6-2 9-1V5c-3-1-7-1-9 1zM12 6v14',
  grants: 'M5 11h14v10H5zM8 11V7a4 4 0 017.5-2M12 15v2',
  audit: 'M6 3h9l4 4v14H6zM10 12h5M10 16h5',
  model: 'M12 3l2.5 6.5L21 12l-6.5 2.5L12 21l-2.5-6.5L3 12l6.5-2.5z',
  attach: 'M20 11l-8.5 8.5a5 5 0 01-7-7L13 4a3.3 3.3 0 014.7 4.7L9.3 17a1.7 1.7 0 01-2.4-2.4L14.5 7',
  reply: 'M21 3L3 10l7 4 4 7zM21 3L10 14',
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) => h('svg', { viewBox: '0 0 24 24', 'aria-hidden': true }, h('path', { d: PATHS[name] }));
