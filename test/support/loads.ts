const HOOK = `import { registerHooks } from 'node:module';
  registerHooks({ load: (url, context, next) => (console.error('loads', url), next(url, context)) });`;

/** With these options a process prints `loads URL` for each module. */
export const PRINTING_LOADS = `--import=data:text/javascript,${encodeURIComponent(HOOK)}`;
